// Each parser consults a set called s in another way, and has an output called class.
#include <core.p4>

header front_t { bit<96> macs; bit<16> kind; }
header pair_t { bit<32> src; bit<32> dst; }
header odd_t { bit<3> a; int<9> b; bit<12> c; }
header flow_t { bit<128> src; bit<128> dst; bit<8> protocol; bit<16> port; }
header label_t { bit<20> label; bit<3> priority; bit<1> last; bit<8> ttl; }
header option_t { bit<8> kind; bit<8> size; }
header many_t { bit<8> a; bit<8> b; bit<8> c; bit<8> d; bit<8> e; bit<8> f; bit<8> g; bit<8> h; bit<8> i; }

struct prefix_t { @match(lpm) bit<32> address; }
struct odd_key_t { @match(range) int<9> b; bit<3> a; bool flag; }
struct flow_key_t { @match(lpm) bit<128> src; bit<128> dst; bit<8> protocol; bit<16> port; }
enum Size { Small, Middling, Large }

parser Hash(packet_in p, out front_t front, out bit<16> class) {
    value_set<bit<16>>(100) s;
    state start { p.extract(front); class = front.kind; transition select(front.kind) { s: reject; _: accept; } }
}

parser Twice(packet_in p, out front_t front, out pair_t pair, out Size class) {
    value_set<prefix_t>(100) s;
    state start {
        p.extract(front);
        class = p.length() > 100 ? Size.Large : Size.Small;
        p.extract(pair);
        transition select(pair.src, pair.dst) { (s, s): accept; (s, _): reject; (_, s): reject; _: accept; }
    }
}

parser Odd(packet_in p, out front_t front, out odd_t odd, out int<9> class) {
    value_set<odd_key_t>(100) s;
    state start {
        p.extract(front);
        p.extract(odd);
        class = odd.b;
        transition select(odd.b, odd.a, odd.c == 0) { s: accept; }
    }
}

parser Wide(packet_in p, out front_t front, out flow_t flow, out bool class) {
    value_set<flow_key_t>(100) s;
    state start {
        p.extract(front);
        p.extract(flow);
        class = false;
        transition select(flow.src, flow.dst, flow.protocol, flow.port) { s: known; _: accept; }
    }
    state known { class = true; transition accept; }
}

parser Labels(packet_in p, out front_t front, out label_t[4] labels, out bit<2> class) {
    value_set<bit<20>>(100) s;
    state start { p.extract(front); class = 0; transition label; }
    state label {
        p.extract(labels.next);
        class = class + 1;
        transition select(labels.last.label, labels.last.last) { (s, _): reject; (_, 0): label; _: accept; }
    }
}

parser Options(packet_in p, out front_t front, out option_t option, out bit<8> class) {
    value_set<bit<8>>(100) s;
    bit<8> left = 40;
    state start { p.extract(front); class = 0; transition next; }
    state next {
        p.extract(option);
        verify(option.size >= 2 && option.size <= left, error.HeaderTooShort);
        left = left - option.size;
        p.advance(8 * (bit<32>)(option.size - 2));
        class = option.kind;
        transition select(option.kind, left) { (s, _): accept; (_, 0): reject; _: next; }
    }
}

// Only the frame's length ends this loop.
parser Endless(packet_in p, out front_t front, out label_t label, out bit<3> class) {
    value_set<bit<20>>(100) s;
    state start { p.extract(front); transition next; }
    state next {
        p.extract(label);
        class = label.priority;
        transition select(label.label, label.last) { (s, _): reject; (_, 0): next; _: accept; }
    }
}

// More values outlive the look-up than there are registers that a call keeps.
parser Spills(packet_in p, out front_t front, out bit<8> class) {
    value_set<bit<8>>(100) s;
    many_t m;
    option_t option;
    state start { p.extract(front); transition select(front.kind) { 0: here; _: further; } }
    state here { p.extract(m); transition ask; }
    state further { p.advance(8); p.extract(m); transition ask; }
    state ask { p.extract(option); transition select(option.kind ^ m.a) { s: add; _: subtract; } }
    state add { p.extract(option); class = m.a + m.b + m.c + m.d + m.e + m.f + m.g + m.h + m.i; transition accept; }
    state subtract { class = m.a ^ m.b ^ m.c ^ m.d ^ m.e ^ m.f ^ m.g ^ m.h ^ m.i; transition accept; }
}
