// A user's packet in GTP-U (3GPP TS 29.281), behind at most three extension headers.
#include "front.p4"

header gtp_t {
    bit<3> version; bit<1> is_gtp; bit<1> spare; bit<1> extended; bit<2> numbered;
    bit<8> message; bit<16> len; bit<32> teid;
}
header gtp_optional_t { bit<16> sequence; bit<8> npdu; }
header session_t { bit<10> kind; bit<6> qfi; }
header byte_t { bit<8> value; }

struct key_t { bit<32> teid; bit<32> user; bit<8> qfi; bit<8> proto; }

parser Gtpu(packet_in pkt, out key_t key) {
    Front(17) front;
    ipv4_t ipv4;
    udp_t udp;
    gtp_t gtp;
    gtp_optional_t optional;
    byte_t next;
    byte_t[3] words;
    session_t session;

    state start {
        key.qfi = 0;
        front.apply(pkt, ipv4);
        pkt.extract(udp);
        pkt.extract(gtp);
        verify(udp.dport == 2152 && gtp.version == 1 && gtp.is_gtp == 1 && gtp.message == 255, error.Malformed);
        key.teid = gtp.teid;
        transition select(gtp.extended, gtp.numbered) {
            (0, 0): inner;
            default: parse_optional;
        }
    }
    state parse_optional {
        pkt.extract(optional);
        pkt.extract(next);
        transition select(gtp.extended, next.value) {
            (0, _): inner;
            (1, 0): inner;
            default: extension;
        }
    }
    state extension {
        pkt.extract(words.next);
        pkt.extract(session);
        verify(words.last.value != 0, error.Malformed);
        if (next.value == 0x85) {
            key.qfi = (bit<8>)session.qfi;
        }
        pkt.advance((bit<32>)words.last.value * 32 - 32);
        pkt.extract(next);
        transition select(next.value) {
            0: inner;
            default: extension;
        }
    }
    state inner {
        pkt.extract(ipv4);
        verify(ipv4.version == 4, error.Malformed);
        key.user = ipv4.src;
        key.proto = ipv4.protocol;
        transition accept;
    }
}

Program(Gtpu()) main;
