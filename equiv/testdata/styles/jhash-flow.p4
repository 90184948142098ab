#include "common.p4"

// The final mix of Jenkins's lookup3 over the addresses and ports.
#define ROL(x, n) (x[31 - n:0] ++ x[31:32 - n])
header flow { bit<32> a; bit<32> b; bit<32> c; }
parser P(packet_in pkt, out key_t key) {
    flow f;
    state start { BEGIN(26); pkt.extract(f);
        bit<32> a = f.a + 0xdeadbefb; bit<32> b = f.b + 0xdeadbefb; bit<32> c = f.c + 0xdeadbefb;
        c = (c ^ b) - ROL(b, 14); a = (a ^ c) - ROL(c, 11); b = (b ^ a) - ROL(a, 25); c = (c ^ b) - ROL(b, 16);
        a = (a ^ c) - ROL(c, 4); b = (b ^ a) - ROL(a, 14); c = (c ^ b) - ROL(b, 24);
        key.a = c; key.b = c & 1023; transition accept; }
}
