#include "common.p4"

// The remaining length of an MQTT PUBLISH, seven bits a byte, and its packet identifier.
header fixed { bit<4> kind; bit<1> dup; bit<2> qos; bit<1> retain; }
header digit { bit<1> more; bit<7> v; }
parser P(packet_in pkt, out key_t key) {
    fixed f; digit d; b16 h;
    state start { BEGIN(54); pkt.extract(f); NEED(f.kind == 3 && f.qos != 3); pkt.extract(d); key.a[6:0] = d.v;
        transition select(d.more) { 0: topic; 1: second; } }
    state second { pkt.extract(d); key.a[13:7] = d.v; transition select(d.more) { 0: topic; 1: third; } }
    state third { pkt.extract(d); key.a[20:14] = d.v; transition select(d.more) { 0: topic; 1: fourth; } }
    state fourth { pkt.extract(d); key.a[27:21] = d.v; transition select(d.more) { 0: topic; } }
    state topic { pkt.extract(h); NEED(h.v <= 255 && (bit<32>)h.v + 2 <= key.a);
        transition select(f.qos) { 0: accept; default: id; } }
    state id { SKIP(h.v); pkt.extract(h); key.b = (bit<32>)h.v; transition accept; }
}
