// The headers that several of these parsers begin with.
#include <core.p4>

error { Malformed }

header ethernet_t { bit<48> dst; bit<48> src; bit<16> ether_type; }
header ipv4_t {
    bit<4> version; bit<4> ihl; bit<8> tos; bit<16> total_len;
    bit<16> id; bit<3> flags; bit<13> frag_offset;
    bit<8> ttl; bit<8> protocol; bit<16> checksum;
    bit<32> src; bit<32> dst;
}
header ipv6_t {
    bit<4> version; bit<8> traffic_class; bit<20> flow_label;
    bit<16> payload_len; bit<8> next_header; bit<8> hop_limit;
    bit<128> src; bit<128> dst;
}
header udp_t { bit<16> sport; bit<16> dport; bit<16> len; bit<16> checksum; }

// Takes Ethernet and IPv4 with its options, and rejects later fragments and other protocols.
parser Front(packet_in pkt, out ipv4_t ipv4)(bit<8> protocol) {
    ethernet_t ethernet;
    state start {
        pkt.extract(ethernet);
        transition select(ethernet.ether_type) { 0x0800: parse_ipv4; }
    }
    state parse_ipv4 {
        pkt.extract(ipv4);
        verify(ipv4.version == 4 && ipv4.ihl >= 5, error.Malformed);
        pkt.advance(((bit<32>)ipv4.ihl - 5) * 32);
        transition select(ipv4.frag_offset, ipv4.protocol) { (0, protocol): accept; }
    }
}

parser Parser<K>(packet_in pkt, out K key);
package Program<K>(Parser<K> p);
