// It refuses UDP behind any number of tags. With GIVE_UP, it accepts whatever follows that many.
#include <core.p4>
header ethernet_t { bit<96> addresses; bit<16> type; }
header tag_t { bit<16> tci; bit<16> type; }
header ipv4_t { bit<72> first; bit<8> protocol; bit<80> rest; }
struct headers_t { ethernet_t ethernet; tag_t tag; ipv4_t ipv4; }

parser Tags(packet_in packet, out headers_t h) {
    bit<8> count = 0;
    state start {
        packet.extract(h.ethernet);
        transition select(h.ethernet.type) { 0x8100: tag; 0x88a8: tag; 0x0800: ipv4; default: accept; }
    }
    state tag {
        packet.extract(h.tag);
#ifdef GIVE_UP
        count = count + 1;
        transition select(count) { GIVE_UP: accept; default: behind_tag; }
    }
    state behind_tag {
#endif
        transition select(h.tag.type) { 0x8100: tag; 0x88a8: tag; 0x0800: ipv4; default: accept; }
    }
    state ipv4 {
        packet.extract(h.ipv4);
        transition select(h.ipv4.protocol) { 17: reject; default: accept; }
    }
}
