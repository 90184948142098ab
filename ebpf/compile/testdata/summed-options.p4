// Checks the IPv4 checksum, which covers the options.
#include <psa.p4>

error { BadSum }
header fixed_t { bit<4> version; bit<4> words; bit<152> rest; }
header options_t { varbit<320> all; }

parser P(packet_in pkt, out options_t options) {
    fixed_t fixed;
    InternetChecksum() sum;
    state start {
        pkt.advance(14 * 8);
        pkt.extract(fixed);
        verify(fixed.words >= 5, error.HeaderTooShort);
        pkt.extract(options, ((bit<32>)fixed.words - 5) * 32);
        sum.add({ fixed.version, fixed.words, fixed.rest, options.all });
        verify(sum.get() == 0, error.BadSum);
        transition accept;
    }
}
