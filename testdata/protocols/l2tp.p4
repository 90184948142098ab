// A subscriber's PPP session in an L2TP data message (RFC 2661), with each of its optional fields.
#include "front.p4"

header flags_t {
    bit<1> is_control; bit<1> has_length; bit<2> spare; bit<1> has_sequence; bit<1> spare2;
    bit<1> has_offset; bit<5> spare3; bit<4> version;
}
header ids_t { bit<16> tunnel; bit<16> session; }
header half_t { bit<16> value; }

struct key_t { bit<32> subscriber; bit<16> tunnel; bit<16> session; bit<16> protocol; }

parser L2tp(packet_in pkt, out key_t key) {
    Front(17) front;
    ipv4_t ipv4;
    ipv6_t ipv6;
    udp_t udp;
    flags_t flags;
    ids_t ids;
    half_t half;

    state start {
        front.apply(pkt, ipv4);
        pkt.extract(udp);
        pkt.extract(flags);
        verify(udp.dport == 1701 && flags.version == 2 && flags.is_control == 0, error.Malformed);
        transition select(flags.has_length) { 1: length; 0: parse_ids; }
    }
    state length { pkt.advance(16); transition parse_ids; }
    state parse_ids {
        pkt.extract(ids);
        key.tunnel = ids.tunnel;
        key.session = ids.session;
        transition select(flags.has_sequence) { 1: sequence; 0: before_offset; }
    }
    state sequence { pkt.advance(32); transition before_offset; }
    state before_offset { transition select(flags.has_offset) { 1: offset; 0: ppp; } }
    state offset {
        pkt.extract(half);
        verify(half.value <= 64, error.Malformed);
        pkt.advance((bit<32>)half.value * 8);
        transition ppp;
    }
    state ppp {
        pkt.extract(half);
        transition select(half.value) { 0xff03: addressed; default: protocol; }
    }
    state addressed { pkt.extract(half); transition protocol; }
    state protocol {
        key.protocol = half.value;
        key.subscriber = 0;
        transition select(half.value) { 0x0021: parse_ipv4; 0x0057: parse_ipv6; 0x8000 &&& 0x8000: accept; }
    }
    state parse_ipv4 {
        pkt.extract(ipv4);
        key.subscriber = ipv4.src;
        transition accept;
    }
    state parse_ipv6 {
        pkt.extract(ipv6);
        key.subscriber = ipv6.src[95:64];
        transition accept;
    }
}

Program(L2tp()) main;
