// DHCP snooping (RFC 2131, RFC 2132): the message's type and requested address, among at most 12 options.
#include "front.p4"

header bootp_t { bit<8> op; bit<24> hardware; bit<32> xid; }
header word_t { bit<32> value; }
header byte_t { bit<8> value; }

struct key_t { bit<32> xid; bit<32> requested; bit<8> message; }

parser Dhcp(packet_in pkt, out key_t key) {
    Front(17) front;
    ipv4_t ipv4;
    udp_t udp;
    bootp_t bootp;
    word_t word;
    byte_t[12] codes;
    byte_t len;

    state start {
        key.requested = 0;
        key.message = 0;
        front.apply(pkt, ipv4);
        pkt.extract(udp);
        transition select(udp.dport) { 67 .. 68: parse_bootp; }
    }
    state parse_bootp {
        pkt.extract(bootp);
        pkt.advance(228 * 8);
        pkt.extract(word);
        key.xid = bootp.xid;
        transition select(word.value) { 0x63825363: option; }
    }
    state option {
        pkt.extract(codes.next);
        transition select(codes.last.value) { 0: option; 255: accept; default: length; }
    }
    state length {
        pkt.extract(len);
        transition select(codes.last.value, len.value) { (53, 1): message; (50, 4): requested; default: skip; }
    }
    state message {
        key.message = pkt.lookahead<bit<8>>();
        transition skip;
    }
    state requested {
        key.requested = pkt.lookahead<bit<32>>();
        transition skip;
    }
    state skip {
        pkt.advance((bit<32>)len.value * 8);
        transition option;
    }
}

Program(Dhcp()) main;
