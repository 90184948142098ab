#include "common.p4"

// The last contributing source of RTP, and the first byte of the payload.
header rtp { bit<2> version; bit<1> p; bit<1> x; bit<4> count; bit<88> rest; }
parser P(packet_in pkt, out key_t key) {
    rtp r; b32 w; tl16 e; b8 b;
    state start { BEGIN(42); pkt.extract(r); NEED(r.version == 2); transition more; }
    state more { transition select(r.count, r.x) { (0, 0): payload; (0, 1): extension; default: source; } }
    state source { pkt.extract(w); key.a = w.v; r.count = r.count - 1; transition more; }
    state extension { pkt.extract(e); NEED(e.len < 64); SKIP(e.len * 4); transition payload; }
    state payload { pkt.extract(b); key.b = (bit<32>)b.v; transition accept; }
}
