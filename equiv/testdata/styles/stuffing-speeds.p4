#include "common.p4"

// The number of stuffing bytes, at most 32, and the byte after them. The frame has room for all.
parser P(packet_in pkt, out key_t key) {
    b8 c;
    state start { BEGIN(46); bit<288> room = pkt.lookahead<bit<288>>(); transition next; }
    state next { pkt.extract(c); transition select(c.v) { 0xff: stuffing; default: done; } }
    state stuffing { NEED(key.a < 32); key.a = key.a + 1; transition next; }
    state done { key.b = (bit<32>)c.v; transition accept; }
}
