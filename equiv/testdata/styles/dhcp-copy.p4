#include "common.p4"

// The message type, if its option begins within the first 30 bytes of DHCP's options, which take at least 32.
parser P(packet_in pkt, out key_t key) {
    b8 k; b8 l; b8 v; bit<16> at = 0;
    state start { BEGIN(282); bit<256> room = pkt.lookahead<bit<256>>(); transition kind; }
    state kind { NEED(at < 30); pkt.extract(k); transition select(k.v) { 0: pad; 255: reject; 53: found; default: skip; } }
    state pad { at = at + 1; transition kind; }
    state skip { pkt.extract(l); at = at + 2 + (bit<16>)l.v; SKIP(l.v); transition kind; }
    state found { pkt.extract(l); NEED(l.v == 1); pkt.extract(v); key.a = (bit<32>)v.v; transition accept; }
}
