// A stack of chunks whose lengths of two bytes are padded to whole words, as SCTP's are.
#include <core.p4>
header chunk_t { bit<8> kind; bit<8> flags; bit<16> size; }
header word_t { bit<32> value; }
parser Chunks(packet_in pkt, out word_t sequence) {
    chunk_t[4] chunks;
    state start { pkt.advance(46 * 8); transition chunk; }
    state chunk {
        pkt.extract(chunks.next);
        verify(chunks.last.size >= 4, error.NoMatch);
        transition select(chunks.last.kind) { 0: data; 6: accept; default: skip; }
    }
    state skip { pkt.advance(((((bit<32>)chunks.last.size + 3) & ~32w3) - 4) * 8); transition chunk; }
    state data { pkt.extract(sequence); transition accept; }
}
