#include "common.p4"

// The innermost of up to four VLAN tags, and the destination port.
header ip4 { bit<4> version; bit<4> ihl; bit<152> rest; }
parser P(packet_in pkt, out key_t key) {
    b16 t; b16 tci; ip4 ip; b32 ports; bit<8> n = 0;
    state start { BEGIN(12); transition kind; }
    state kind { pkt.extract(t); transition select(t.v) { 0x8100: tag; 0x88a8: tag; 0x800: v4; 0x86dd: v6; } }
    state tag { NEED(n < 4); n = n + 1; pkt.extract(tci); key.a = (bit<32>)tci.v[11:0]; transition kind; }
    state v4 { pkt.extract(ip); NEED(ip.ihl >= 5); SKIP(((bit<8>)ip.ihl - 5) * 4); transition l4; }
    state v6 { SKIP(40); transition l4; }
    state l4 { pkt.extract(ports); key.b = (bit<32>)ports.v[15:0]; transition accept; }
}
