#include "common.p4"

// Vendor 9's attribute 1 in RADIUS: four attributes, each of which may hold up to three of a vendor's.
parser P(packet_in pkt, out key_t key) {
    tl8 t; tl8 s; b32 vendor; bit<8> n = 0; bit<8> m; bit<8> left;
    state start { BEGIN(62); transition more; }
    state more { transition select(n) { 4: accept; default: head; } }
    state head { n = n + 1; pkt.extract(t); NEED(t.len >= 2); transition select(t.kind) { 26: specific; default: skip; } }
    state skip { SKIP(t.len - 2); transition more; }
    state specific { NEED(t.len >= 6); pkt.extract(vendor); left = t.len - 6; m = 0; transition inner; }
    state inner { transition select(left) { 0: more; default: sub; } }
    state sub { NEED(m < 3); m = m + 1; pkt.extract(s); NEED(s.len >= 2 && s.len <= left); left = left - s.len;
        if (vendor.v == 9 && s.kind == 1) { key.a = (bit<32>)s.len; }
        SKIP(s.len - 2); transition inner; }
}
