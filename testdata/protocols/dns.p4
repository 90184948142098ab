// A DNS query (RFC 1035): its type, and the length of a name of at most eight labels.
#include "front.p4"

header dns_t { bit<16> id; bit<1> is_response; bit<4> opcode; bit<11> flags; bit<16> questions; bit<48> counts; }
header size_t { bit<8> value; }
header question_t { bit<16> kind; bit<16> class; }

struct key_t { bit<32> client; bit<16> id; bit<16> kind; bit<16> name_len; bit<8> labels; }

parser Dns(packet_in pkt, out key_t key) {
    Front(17) front;
    ipv4_t ipv4;
    udp_t udp;
    dns_t dns;
    size_t[9] sizes;
    question_t question;

    state start {
        front.apply(pkt, ipv4);
        pkt.extract(udp);
        pkt.extract(dns);
        key.client = ipv4.src;
        key.id = dns.id;
        key.name_len = 0;
        key.labels = 0;
        transition select(udp.dport, dns.is_response, dns.opcode, dns.questions) { (53, 0, 0, 1): size; }
    }
    state size {
        pkt.extract(sizes.next);
        transition select(sizes.last.value) { 0: parse_question; 1 .. 63: label; }
    }
    state label {
        pkt.advance((bit<32>)sizes.last.value * 8);
        key.name_len = key.name_len + (bit<16>)sizes.last.value + 1;
        key.labels = key.labels + 1;
        transition size;
    }
    state parse_question {
        pkt.extract(question);
        key.kind = question.kind;
        transition select(question.class) { 1: accept; }
    }
}

Program(Dns()) main;
