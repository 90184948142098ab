// It refuses more than four probes, and knows no tags.
#include <core.p4>
header ethernet_t { bit<96> addresses; bit<16> type; }
header probe_t { bit<1> is_last; bit<31> data; }
struct headers_t { ethernet_t ethernet; probe_t[4] probes; }

parser Probes(packet_in packet, out headers_t h) {
    state start {
        packet.extract(h.ethernet);
        transition select(h.ethernet.type) { 0x88b5: probe; default: accept; }
    }
    state probe {
        packet.extract(h.probes.next);
        transition select(h.probes.last.is_last) { 1: accept; 0: probe; }
    }
}
