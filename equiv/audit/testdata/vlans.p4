// It refuses UDP and some VLANs, behind any number of tags. Each macro plants a hole.
#include <core.p4>
header ethernet_t { bit<96> addresses; bit<16> type; }
header tag_t { bit<4> priority; bit<12> id; bit<16> type; }
header ipv4_t { bit<72> first; bit<8> protocol; bit<80> rest; }
struct headers_t { ethernet_t ethernet; tag_t tag; ipv4_t ipv4; }

parser Vlans(packet_in packet, out headers_t h) {
    value_set<bit<12>>(8) closed;
    bit<8> count = 0;
    state start {
        packet.extract(h.ethernet);
        transition select(h.ethernet.type) { 0x8100: tag; 0x88a8: tag; 0x0800: ipv4; default: accept; }
    }
    state tag {
        packet.extract(h.tag);
#ifdef ONLY_FIRST
        // Behind that many tags, no id is looked at.
        count = count |+| 1;
        transition select(count > ONLY_FIRST) { true: behind_tag; false: judge; }
    }
    state judge {
#endif
#ifdef TRUST_ZERO
        transition select(h.tag.id) { 0: accept; 666: reject; closed: reject; default: behind_tag; }
#else
        transition select(h.tag.id) { 0: behind_tag; 666: reject; closed: reject; default: behind_tag; }
#endif
    }
    state behind_tag {
        transition select(h.tag.type) { 0x8100: tag; 0x88a8: tag; 0x0800: ipv4; default: accept; }
    }
    state ipv4 {
        packet.extract(h.ipv4);
        transition select(h.ipv4.protocol) { 17: reject; default: accept; }
    }
}
