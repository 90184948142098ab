#include "common.p4"

// The MTU among the first five options of a router advertisement. An option of type 0 ends them.
header mtu { bit<16> zero; bit<32> v; }
parser P(packet_in pkt, out key_t key) {
    tl8 o; mtu m; bit<8> n = 0;
    state start { BEGIN(70); transition head; }
    state head { pkt.extract(o); n = n + 1;
        transition select(o.kind, o.len) { (0, _): accept; (_, 0): reject; (5, 1): link; default: skip; } }
    state link { pkt.extract(m); key.a = m.v; transition more; }
    state skip { SKIP((bit<16>)o.len * 8 - 2); transition more; }
    state more { transition select(n) { 5: accept; default: head; } }
}
