// Drops IP packets from or to an address that is on a list, and sorts the rest by protocol.
#include <core.p4>

error { Blocked, BadVersion }

header ethernet_t { bit<48> dst; bit<48> src; bit<16> ether_type; }
header vlan_t { bit<16> tag; bit<16> ether_type; }
header ipv4_t {
    bit<4> version; bit<4> ihl; bit<8> tos; bit<16> length; bit<32> fragment;
    bit<8> ttl; bit<8> protocol; bit<16> checksum; bit<32> src; bit<32> dst;
}
header ipv6_t {
    bit<4> version; bit<28> flow; bit<16> length; bit<8> next_header; bit<8> hop_limit; bit<128> src; bit<128> dst;
}
struct headers_t { ethernet_t ethernet; vlan_t[2] vlan; ipv4_t ipv4; ipv6_t ipv6; }

enum Kind { Other, IPv4, IPv6 }

// The annotation asks for prefixes. Without it, a set holds single values.
struct prefix4_t { @match(lpm) bit<32> address; }
struct prefix6_t { @match(lpm) bit<128> address; }

parser Blocklist(packet_in p, out headers_t hdr, out Kind kind) {
    value_set<prefix4_t>(2000000) blocked;
    value_set<prefix6_t>(200000) blocked6;

    state start {
        kind = Kind.Other;
        p.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            0x8100: vlan;
            0x88a8: vlan;
            0x0800: ipv4;
            0x86dd: ipv6;
            default: accept;
        }
    }
    state vlan {
        p.extract(hdr.vlan.next);
        transition select(hdr.vlan.last.ether_type) {
            0x8100: vlan;
            0x88a8: vlan;
            0x0800: ipv4;
            0x86dd: ipv6;
            default: accept;
        }
    }
    state ipv4 {
        kind = Kind.IPv4;
        p.extract(hdr.ipv4);
        verify(hdr.ipv4.version == 4, error.BadVersion);
        transition select(hdr.ipv4.src, hdr.ipv4.dst) {
            (blocked, _): listed;
            (_, blocked): listed;
            default: accept;
        }
    }
    state ipv6 {
        kind = Kind.IPv6;
        p.extract(hdr.ipv6);
        verify(hdr.ipv6.version == 6, error.BadVersion);
        transition select(hdr.ipv6.src, hdr.ipv6.dst) {
            (blocked6, _): listed;
            (_, blocked6): listed;
            default: accept;
        }
    }
    state listed {
        verify(false, error.Blocked);
        transition reject;
    }
}
