#include "common.p4"

// The length of a question's name of up to ten labels, and its type.
parser P(packet_in pkt, out key_t key) {
    b8 len; tl16 q; bit<8> n = 0;
    state start { BEGIN(54); transition label; }
    state label { pkt.extract(len); key.a = key.a + 1 + (bit<32>)len.v;
        transition select(len.v) { 0: question; 1 .. 63: text; } }
    state text { NEED(n < 10); n = n + 1; SKIP(len.v); transition label; }
    state question { NEED(key.a <= 255); pkt.extract(q); key.b = (bit<32>)q.kind; transition accept; }
}
