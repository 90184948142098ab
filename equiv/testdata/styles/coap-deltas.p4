#include "common.p4"

// The number of Uri-Path options of CoAP, whose option numbers are sums of deltas. At most five precede the payload.
header nibbles { bit<4> high; bit<4> low; }
parser P(packet_in pkt, out key_t key) {
    nibbles o; b8 x; bit<8> n = 0; bit<16> len;
    state start { BEGIN(42); pkt.extract(o); NEED(o.low <= 8); SKIP(3); SKIP(o.low); transition head; }
    state head { pkt.extract(o); transition select(o.high, o.low) { (15, 15): accept; (0 .. 13, 0 .. 13): option; } }
    state option { NEED(n < 5); n = n + 1; key.b = key.b + (bit<32>)o.high; len = (bit<16>)o.low;
        transition select(o.high) { 13: far; default: size; } }
    state far { pkt.extract(x); key.b = key.b + (bit<32>)x.v; transition size; }
    state size { transition select(o.low) { 13: long; default: value; } }
    state long { pkt.extract(x); len = len + (bit<16>)x.v; transition value; }
    state value { SKIP(len); if (key.b == 11) { key.a = key.a + 1; } transition head; }
}
