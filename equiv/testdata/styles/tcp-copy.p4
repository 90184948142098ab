#include "common.p4"

// The window scale among the TCP options.
header tcp { bit<96> a; bit<4> words; bit<60> b; }
parser P(packet_in pkt, out key_t key) {
    tcp t; b8 k; b8 l; b8 v; bit<8> left;
    state start { BEGIN(34); pkt.extract(t); NEED(t.words >= 5); left = ((bit<8>)t.words - 5) * 4; transition more; }
    state more { transition select(left) { 0: accept; default: kind; } }
    state kind { pkt.extract(k); left = left - 1; transition select(k.v) { 0: rest; 1: more; default: length; } }
    state rest { SKIP(left); transition accept; }
    state length { NEED(left > 0); pkt.extract(l); NEED(l.v >= 2 && l.v <= left + 1); left = left + 1 - l.v;
        transition select(k.v, l.v) { (3, 3): scale; default: skip; } }
    state scale { pkt.extract(v); key.a = (bit<32>)v.v; transition more; }
    state skip { SKIP(l.v - 2); transition more; }
}
