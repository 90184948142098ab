// Sorts TCP segments by their first bytes: an HTTP request's method, or a response's status (RFC 9112).
#include "front.p4"

header tcp_t { bit<16> sport; bit<16> dport; bit<64> numbers; bit<4> data_offset; bit<60> rest; }
header status_line_t { bit<56> version; bit<8> minor; bit<8> space; bit<8> hundreds; bit<8> tens; bit<8> ones; }

enum bit<8> kind_t { OTHER = 0, GET = 1, PUT = 2, POST = 3, HEAD = 4, DELETE = 5, RESPONSE = 6 }
struct key_t { bit<16> sport; bit<16> dport; bit<16> status; kind_t kind; }

parser Http(packet_in pkt, out key_t key) {
    Front(6) front;
    ipv4_t ipv4;
    tcp_t tcp;
    status_line_t line;

    state start {
        front.apply(pkt, ipv4);
        pkt.extract(tcp);
        verify(tcp.data_offset >= 5, error.Malformed);
        pkt.advance(((bit<32>)tcp.data_offset - 5) * 32);
        key.sport = tcp.sport;
        key.dport = tcp.dport;
        key.status = 0;
        key.kind = kind_t.OTHER;
        pkt.extract(line);
        transition select(line.version) {
            0x47455420000000 &&& 0xffffffff000000: get;
            0x50555420000000 &&& 0xffffffff000000: put;
            0x504f5354200000 &&& 0xffffffffff0000: post;
            0x48454144200000 &&& 0xffffffffff0000: head;
            0x44454c45544520: delete;
            0x485454502f312e: response;
            default: accept;
        }
    }
    state get { key.kind = kind_t.GET; transition accept; }
    state put { key.kind = kind_t.PUT; transition accept; }
    state post { key.kind = kind_t.POST; transition accept; }
    state head { key.kind = kind_t.HEAD; transition accept; }
    state delete { key.kind = kind_t.DELETE; transition accept; }
    state response {
        transition select(line.space, line.hundreds, line.tens, line.ones) {
            (0x20, 0x31 .. 0x35, 0x30 .. 0x39, 0x30 .. 0x39): status;
        }
    }
    state status {
        key.kind = kind_t.RESPONSE;
        key.status = (bit<16>)line.hundreds[3:0] * 100 + (bit<16>)line.tens[3:0] * 10 + (bit<16>)line.ones[3:0];
        transition accept;
    }
}

Program(Http()) main;
