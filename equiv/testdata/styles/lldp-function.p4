#include "common.p4"

// The time to live in LLDP, and the number of TLVs before the end mark, which is among the first ten.
header tlv { bit<7> kind; bit<9> len; }
parser P(packet_in pkt, out key_t key) {
    tlv t; b16 v;
    state start { BEGIN(14); transition head; }
    state head { NEED(key.b < 10); pkt.extract(t);
        transition select(t.kind, t.len) { (0, 0): accept; (0, _): reject; (3, 2): ttl; default: skip; } }
    state ttl { pkt.extract(v); key.a = (bit<32>)v.v; key.b = key.b + 1; transition head; }
    state skip { SKIP(t.len); key.b = key.b + 1; transition head; }
}
