#include "common.p4"

// The value of Geneve's option 0x0108/1. Unknown critical options are refused, as are more than eight.
header geneve { bit<2> version; bit<6> words; bit<24> a; bit<24> vni; bit<8> b; }
header option { bit<16> class; bit<8> kind; bit<3> r; bit<5> words; }
parser P(packet_in pkt, out key_t key) {
    geneve g; option o; b32 w; bit<8> left; bit<8> n = 0;
    state start { BEGIN(42); pkt.extract(g); key.a = (bit<32>)g.vni; left = (bit<8>)g.words; transition more; }
    state more { transition select(left) { 0: accept; default: head; } }
    state head { NEED(n < 8); n = n + 1; pkt.extract(o); NEED((bit<8>)o.words < left);
        left = left - 1 - (bit<8>)o.words;
        transition select(o.class, o.kind, o.words) { (0x108, 1, 1): ours; (_, 0x80 &&& 0x80, _): reject; default: skip; } }
    state ours { pkt.extract(w); key.b = w.v; transition more; }
    state skip { SKIP((bit<8>)o.words * 4); transition more; }
}
