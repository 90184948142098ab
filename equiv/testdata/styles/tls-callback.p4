#include "common.p4"

// The length of the server name in a ClientHello, if it is among the first 24 extensions.
header name { bit<16> all; bit<8> kind; bit<16> len; }
parser P(packet_in pkt, out key_t key) {
    b8 b; b16 h; tl16 e; name s;
    state start { BEGIN(54); pkt.extract(b); NEED(b.v == 22); SKIP(42); pkt.extract(b); NEED(b.v <= 32); SKIP(b.v);
        pkt.extract(h); NEED(h.v <= 256); SKIP(h.v); pkt.extract(b); SKIP(b.v); SKIP(2); transition extension; }
    state extension { NEED(key.b < 24); pkt.extract(e); transition select(e.kind) { 0: server; default: skip; } }
    state skip { key.b = key.b + 1; NEED(e.len <= 2048); SKIP(e.len); transition extension; }
    state server { pkt.extract(s); NEED(s.kind == 0); key.a = (bit<32>)s.len; transition accept; }
}
