#include "common.p4"

// Source routes are refused, and the router alert is exported. At most twelve options are read.
header ip4 { bit<4> version; bit<4> ihl; bit<152> rest; }
parser P(packet_in pkt, out key_t key) {
    ip4 ip; b8 k; b8 l; b16 v; bit<8> at = 20; bit<8> size;
    state start { BEGIN(14); pkt.extract(ip); NEED(ip.ihl >= 5); size = (bit<8>)ip.ihl * 4; transition more; }
    state more { transition select(at < size && key.b < 12) { true: kind; false: accept; } }
    state kind { pkt.extract(k); key.b = key.b + 1; at = at + 1;
        transition select(k.v) { 0: accept; 1: more; 131: reject; 137: reject; default: length; } }
    state length { pkt.extract(l); NEED(l.v >= 2 && l.v - 1 <= size - at); at = at + l.v - 1;
        transition select(k.v) { 148: alert; default: skip; } }
    state alert { NEED(l.v == 4); pkt.extract(v); key.a = (bit<32>)v.v; transition more; }
    state skip { SKIP(l.v - 2); transition more; }
}
