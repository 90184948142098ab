// Lengths of one and two bytes in a row, as before the server's name in a TLS ClientHello.
#include <core.p4>
header byte_t { bit<8> value; }
header word_t { bit<16> value; }
header extension_t { bit<16> kind; bit<16> size; }
parser Hello(packet_in pkt, out word_t name) {
    byte_t narrow;
    word_t wide;
    extension_t[8] extensions;
    state start {
        pkt.advance(96);
        pkt.extract(wide);
        transition select(wide.value) { 0x0800: ipv4; 0x86dd: ipv6; }
    }
    state ipv4 {
        pkt.extract(narrow);
        verify(narrow.value[3:0] >= 5, error.NoMatch);
        pkt.advance((bit<32>)narrow.value[3:0] * 32 - 8);
        transition hello;
    }
    state ipv6 { pkt.advance(40 * 8); transition hello; }
    state hello {
        pkt.advance(96);
        pkt.extract(narrow);
        verify(narrow.value[7:4] >= 5, error.NoMatch);
        pkt.advance(56);
        pkt.advance(((bit<32>)narrow.value[7:4] - 5) * 32);
        pkt.extract(wide);
        verify(wide.value == 0x1603, error.NoMatch);
        pkt.advance(41 * 8);
        pkt.extract(narrow);
        verify(narrow.value <= 32, error.NoMatch);
        pkt.advance((bit<32>)narrow.value * 8);
        pkt.extract(wide);
        pkt.advance((bit<32>)wide.value * 8);
        pkt.extract(narrow);
        pkt.advance((bit<32>)narrow.value * 8);
        pkt.extract(wide);
        transition extension;
    }
    state extension {
        pkt.extract(extensions.next);
        transition select(extensions.last.kind) { 0: found; default: skip; }
    }
    state skip { pkt.advance((bit<32>)extensions.last.size * 8); transition extension; }
    state found { pkt.advance(24); pkt.extract(name); transition accept; }
}
