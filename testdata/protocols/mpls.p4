// What a label switch balances on: the top and bottom of at most six labels, and a word of what they carry.
#include "front.p4"

header label_t { bit<20> label; bit<3> class; bit<1> bottom; bit<8> ttl; }
header control_word_t { bit<32> value; }

struct key_t { bit<32> top; bit<32> bottom; bit<32> flow; bit<8> depth; bit<8> payload; }

parser Mpls(packet_in pkt, out key_t key) {
    ethernet_t ethernet;
    label_t[6] labels;
    ipv4_t ipv4;
    ipv6_t ipv6;
    control_word_t control_word;

    state start {
        key.depth = 0;
        pkt.extract(ethernet);
        transition select(ethernet.ether_type) { 0x8847: label; 0x8848: label; }
    }
    state label {
        pkt.extract(labels.next);
        key.depth = key.depth + 1;
        transition select(labels.last.bottom) { 0: label; 1: payload; }
    }
    state payload {
        key.top = (bit<32>)labels[0].label;
        key.bottom = (bit<32>)labels.last.label;
        key.payload = (bit<8>)pkt.lookahead<bit<4>>();
        transition select(key.payload) { 4: parse_ipv4; 6: parse_ipv6; 0: pseudowire; }
    }
    state parse_ipv4 {
        pkt.extract(ipv4);
        key.flow = ipv4.src ^ ipv4.dst;
        transition accept;
    }
    state parse_ipv6 {
        pkt.extract(ipv6);
        key.flow = (bit<32>)ipv6.flow_label;
        transition accept;
    }
    state pseudowire {
        pkt.extract(control_word);
        pkt.extract(ethernet);
        key.flow = ethernet.src[31:0];
        transition accept;
    }
}

Program(Mpls()) main;
