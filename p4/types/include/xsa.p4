// The parts of the architecture of AMD's Vitis Networking P4 that a program can name. See its user guide, UG1308.
#ifndef PARSEGATE_XSA
#define PARSEGATE_XSA
#include <core.p4>

error { HeaderDepthLimitExceeded }
match_kind { field_mask, range, unused }
enum CounterType_t { PACKETS, BYTES, PACKETS_AND_BYTES }
enum HashAlgorithm_t { CRC32, CRC16, ONES_COMPLEMENT16 }

struct standard_metadata_t { bit<1> drop; bit<64> ingress_timestamp; bit<16> parsed_bytes; error parser_error; }

// For controls.
extern Checksum<H> {
    Checksum(HashAlgorithm_t hash);
    void apply<T, W>(in T data, out W result);
}

extern Counter<W, S> {
    Counter(bit<32> n_counters, CounterType_t type);
    void count(in S index);
}

extern InternetChecksum {
    InternetChecksum();
    void add<T>(in T data);
    void clear();
    void get<W>(out W result);
    void subtract<T>(in T data);
}

extern UserExtern<I, O> {
    UserExtern(bit<16> latency);
    void apply(in I input, out O output);
}

// Only the order of a package's parameters matters: it leads to the parser.
package XilinxPipeline<P, C>(P p, C ma, C dep);

#endif
