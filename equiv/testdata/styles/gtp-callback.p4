#include "common.p4"

// The tunnel and the flow of GTP-U, behind up to six extension headers.
header gtp { bit<5> a; bit<1> e; bit<2> spn; bit<24> b; bit<32> teid; }
parser P(packet_in pkt, out key_t key) {
    gtp g; b8 next; b8 len; b16 body; bit<8> n = 0;
    state start { BEGIN(42); pkt.extract(g); key.a = g.teid; transition select(g.e) { 0: accept; 1: first; } }
    state first { SKIP(3); transition link; }
    state link { pkt.extract(next); transition select(next.v) { 0: accept; default: extension; } }
    state extension { NEED(n < 6); n = n + 1; pkt.extract(len); NEED(len.v != 0); pkt.extract(body);
        if (next.v == 0x85) { key.b = (bit<32>)body.v[5:0]; }
        SKIP(((bit<16>)len.v - 1) * 4); transition link; }
}
