#include "common.p4"

// The length of the path of a GET or POST, below 48, and the number of slashes in it.
parser P(packet_in pkt, out key_t key) {
    b32 w; b8 c;
    state start { BEGIN(54); pkt.extract(w); transition select(w.v) { 0x47455420: path; 0x504f5354: space; } }
    state space { pkt.extract(c); transition select(c.v) { 32: path; } }
    state path { NEED(key.a < 48); pkt.extract(c);
        transition select(c.v) { 32: accept; 0 .. 31: reject; 47: slash; default: letter; } }
    state slash { key.b = key.b + 1; transition letter; }
    state letter { key.a = key.a + 1; transition path; }
}
