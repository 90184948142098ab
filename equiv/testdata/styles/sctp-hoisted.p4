#include "common.p4"

// The stream of the first DATA chunk among the first six chunks of SCTP. Chunks are padded to four bytes.
header chunk { bit<8> kind; bit<8> flags; bit<16> len; }
header body { bit<32> tsn; bit<16> stream; bit<48> rest; }
parser P(packet_in pkt, out key_t key) {
    chunk c; body d;
    state start { BEGIN(46); transition head; }
    state head { NEED(key.b < 6); pkt.extract(c); NEED(c.len >= 4 && c.len <= 1024);
        transition select(c.kind) { 0: payload; default: skip; } }
    state skip { key.b = key.b + 1; SKIP((c.len - 1) & 0xfffc); transition head; }
    state payload { pkt.extract(d); key.a = (bit<32>)d.stream; transition accept; }
}
