#include "common.p4"

// Accepts a neighbour solicitation of 24 bytes whose checksum, with the pseudo-header, is right.
header body { bit<256> addresses; bit<8> kind; bit<184> rest; }
parser P(packet_in pkt, out key_t key) {
    body b; InternetChecksum() sum;
    state start { BEGIN(22); pkt.extract(b); NEED(b.kind == 135);
        sum.clear(); sum.add({ b.addresses, 32w24, 32w58, b.kind, b.rest }); NEED(sum.get() == 0); transition accept; }
}
