// Rejects IPv4 from or to a member of the set, which is a trie with -D TRIE and else a hash.
#include <core.p4>

header front_t { bit<96> macs; bit<16> kind; }
header ipv4_t { bit<96> first; bit<32> src; bit<32> dst; }
#ifdef TRIE
struct address_t { @match(lpm) bit<32> address; }
#else
struct address_t { bit<32> address; }
#endif

parser Lookup(packet_in p) {
    value_set<address_t>(100000) s;
    front_t front;
    ipv4_t ipv4;
    state start { p.extract(front); transition select(front.kind) { 0x0800: ip; default: accept; } }
    state ip { p.extract(ipv4); transition select(ipv4.src, ipv4.dst) { (s, _): reject; (_, s): reject; _: accept; } }
}
