#include "common.p4"

// The GRE key, and the inner source address.
header gre { bit<1> c; bit<1> r; bit<1> k; bit<1> s; bit<9> zero; bit<3> version; bit<16> proto; }
parser P(packet_in pkt, out key_t key) {
    gre g; b32 w;
    state start { BEGIN(34); pkt.extract(g); NEED(g.r == 0 && g.version == 0);
        transition select(g.c) { 1: sum; 0: keyed; } }
    state sum { SKIP(4); transition keyed; }
    state keyed { transition select(g.k) { 1: id; 0: ordered; } }
    state id { pkt.extract(w); key.a = w.v; transition ordered; }
    state ordered { transition select(g.s) { 1: number; 0: inner; } }
    state number { SKIP(4); transition inner; }
    state inner { transition select(g.proto) { 0x6558: bridged; 0x800: ip; } }
    state bridged { SKIP(14); transition ip; }
    state ip { SKIP(12); pkt.extract(w); key.b = w.v; SKIP(4); transition accept; }
}
