#include "common.p4"

// Counts the sources of an IGMPv3 report of up to three records of up to four sources. None may be multicast.
header group { bit<8> kind; bit<8> aux; bit<16> sources; bit<32> address; }
parser P(packet_in pkt, out key_t key) {
    b16 records; group g; b32 s;
    state start { BEGIN(44); pkt.extract(records); NEED(records.v <= 3); transition more; }
    state more { transition select(records.v) { 0: accept; default: head; } }
    state head { records.v = records.v - 1; pkt.extract(g); NEED(g.sources <= 4); key.b = g.address; transition list; }
    state list { transition select(g.sources) { 0: tail; default: source; } }
    state source { pkt.extract(s); NEED(s.v[31:28] != 14); g.sources = g.sources - 1; key.a = key.a + 1; transition list; }
    state tail { SKIP((bit<16>)g.aux * 4); transition more; }
}
