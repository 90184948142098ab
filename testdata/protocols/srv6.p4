// Where a packet goes next: the next segment of its routing header (RFC 8754), or else its destination.
#include "front.p4"

header routing_t {
    bit<8> next_header; bit<8> len; bit<8> kind; bit<8> segments_left;
    bit<8> last_entry; bit<8> flags; bit<16> tag;
}
header segment_t { bit<128> address; }

struct key_t { bit<128> next; bit<32> flow; bit<16> tag; bit<8> left; bit<8> payload; }

parser Srv6(packet_in pkt, out key_t key) {
    ethernet_t ethernet;
    ipv6_t ipv6;
    routing_t routing;
    segment_t segment;

    state start {
        pkt.extract(ethernet);
        pkt.extract(ipv6);
        verify(ethernet.ether_type == 0x86dd && ipv6.version == 6, error.Malformed);
        key.next = ipv6.dst;
        key.flow = (bit<32>)ipv6.flow_label;
        key.tag = 0;
        key.left = 0;
        key.payload = ipv6.next_header;
        transition select(ipv6.next_header) { 43: parse_routing; default: accept; }
    }
    state parse_routing {
        pkt.extract(routing);
        verify(routing.kind == 4 && routing.last_entry < 16, error.Malformed);
        verify(routing.segments_left <= routing.last_entry + 1, error.Malformed);
        verify(routing.len >= 2 * routing.last_entry + 2, error.Malformed);
        key.tag = routing.tag;
        key.left = routing.segments_left;
        key.payload = routing.next_header;
        transition select(routing.segments_left) { 0: accept; default: next_segment; }
    }
    state next_segment {
        pkt.advance((bit<32>)routing.segments_left * 128 - 128);
        pkt.extract(segment);
        key.next = segment.address;
        transition accept;
    }
}

Program(Srv6()) main;
