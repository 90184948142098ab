#include "common.p4"

// The entropy label, which follows label 7, and the depth of a stack of up to eight.
header shim { bit<20> label; bit<3> tc; bit<1> bottom; bit<8> ttl; }
parser P(packet_in pkt, out key_t key) {
    shim s;
    state start { BEGIN(14); transition label; }
    state label { NEED(key.b < 8); key.b = key.b + 1; pkt.extract(s);
        transition select(s.label, s.bottom) { (7, 1): reject; (7, 0): entropy; (_, 1): accept; default: label; } }
    state entropy { NEED(key.b < 8); key.b = key.b + 1; pkt.extract(s); key.a = (bit<32>)s.label;
        transition select(s.bottom) { 1: accept; 0: label; } }
}
