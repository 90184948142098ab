#include <psa.p4>
error { Bad }
header b8 { bit<8> v; }
header b16 { bit<16> v; }
header b32 { bit<32> v; }
header tl8 { bit<8> kind; bit<8> len; }
header tl16 { bit<16> kind; bit<16> len; }
struct key_t { bit<32> a; bit<32> b; }
#define SKIP(bytes) pkt.advance((bit<32>)(bytes) * 8)
#define BEGIN(bytes) key.a = 0; key.b = 0; SKIP(bytes)
#define NEED(condition) verify(condition, error.Bad)
