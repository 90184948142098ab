// Two flags, each of which depends on both in every step. Written as a tree, the last would have 2^24 leaves.
#include <core.p4>
header input_t { bit<32> first; bit<32> second; }
header port_t { bit<16> value; }
#define STEP(i) old = x; \
    x = (x && input.first[i:i] == 1) || (y && input.first[i:i] == 0); \
    y = (old && input.second[i:i] == 1) || (y && input.second[31:24] != (i));
#define STEPS(i) STEP(i) STEP(i + 1) STEP(i + 2) STEP(i + 3) STEP(i + 4) STEP(i + 5)
parser Tangled(packet_in pkt, out port_t port) {
    input_t input;
    state start {
        pkt.advance(112);
        pkt.extract(input);
        bool x = input.first[31:31] == 1;
        bool y = input.first[30:30] == 1;
        bool old;
        STEPS(0) STEPS(6) STEPS(12) STEPS(18)
        transition select(x) { true: far; false: near; }
    }
    state far { pkt.advance(32); transition near; }
    state near { pkt.extract(port); transition accept; }
}
