#include "common.p4"

// The lengths of the token and of the payload in a QUIC Initial packet.
header first { bit<4> form; bit<4> low; bit<32> version; }
parser P(packet_in pkt, out key_t key) {
    first f; b8 b; b16 h; b32 w;
    state start { BEGIN(42); pkt.extract(f); NEED(f.form == 12 && f.version == 1);
        pkt.extract(b); NEED(b.v <= 20); SKIP(b.v); pkt.extract(b); NEED(b.v <= 20); SKIP(b.v);
        transition select(pkt.lookahead<bit<2>>()) { 0: token1; 1: token2; } }
    state token1 { pkt.extract(b); key.a = (bit<32>)b.v; transition token; }
    state token2 { pkt.extract(h); key.a = (bit<32>)h.v[13:0]; transition token; }
    state token { NEED(key.a <= 512); SKIP(key.a);
        transition select(pkt.lookahead<bit<2>>()) { 0: size1; 1: size2; 2: size4; } }
    state size1 { pkt.extract(b); key.b = (bit<32>)b.v; transition accept; }
    state size2 { pkt.extract(h); key.b = (bit<32>)h.v[13:0]; transition accept; }
    state size4 { pkt.extract(w); key.b = (bit<32>)w.v[29:0]; transition accept; }
}
