#include "common.p4"

// The length of the cookie among up to eight PPPoE discovery tags, which must fill the payload.
parser P(packet_in pkt, out key_t key) {
    b16 size; tl16 t; bit<16> left; bit<8> n = 0;
    state start { BEGIN(18); pkt.extract(size); NEED(size.v <= 1494); left = size.v; transition more; }
    state more { transition select(left) { 0: accept; 1 .. 3: reject; default: tag; } }
    state tag { NEED(n < 8); n = n + 1; pkt.extract(t); NEED(t.len <= left - 4); left = left - 4 - t.len; SKIP(t.len);
        if (t.kind == 0x104) { key.a = (bit<32>)t.len; }
        transition more; }
}
