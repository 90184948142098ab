// A stack of options that count down a length, as Geneve's do. The search's first strategy does not prove its code.
#include <core.p4>
header kind_t { bit<16> value; }
header base_t { bit<2> version; bit<6> words; bit<8> flags; bit<16> protocol; bit<32> network; }
header option_t { bit<16> class; bit<8> kind; bit<3> spare; bit<5> words; }
header address_t { bit<32> value; }
parser Budget(packet_in pkt, out address_t source, out bit<8> found) {
    kind_t kind;
    base_t base;
    option_t[4] options;
    bit<9> left;
    state start {
        found = 0;
        pkt.advance(96);
        pkt.extract(kind);
        transition select(kind.value) { 0x0800: outer4; 0x86dd: outer6; }
    }
    state outer4 {
        bit<4> words = pkt.lookahead<bit<8>>()[3:0];
        verify(words >= 5, error.NoMatch);
        pkt.advance((bit<32>)words * 32 + 64);
        transition tunnel;
    }
    state outer6 { pkt.advance(48 * 8); transition tunnel; }
    state tunnel {
        pkt.extract(base);
        left = (bit<9>)base.words * 4;
        transition more;
    }
    state more {
        transition select(left, base.protocol) { (0, 0x6558): bridged; (0, 0x0800): inner; (0, _): reject; default: option; }
    }
    state option {
        pkt.extract(options.next);
        bit<9> size = 4 + (bit<9>)options.last.words * 4;
        verify(size <= left, error.NoMatch);
        if (options.last.class == 0x102) { found = options.last.kind; }
        pkt.advance((bit<32>)(size - 4) * 8);
        left = left - size;
        transition more;
    }
    state bridged {
        pkt.advance(96);
        pkt.extract(kind);
        transition select(kind.value) { 0x0800: inner; 0x86dd: inner6; default: accept; }
    }
    state inner { pkt.advance(96); pkt.extract(source); pkt.advance(32); transition accept; }
    state inner6 { pkt.advance(160); pkt.extract(source); pkt.advance(128); transition accept; }
}
