#include "common.p4"

// Accepts a DNP3 link header whose CRC is right: eight bytes, then the CRC with its low byte first.
header link { bit<64> body; bit<8> low; bit<8> high; }
parser P(packet_in pkt, out key_t key) {
    link l;
    state start { BEGIN(54); pkt.extract(l); NEED(l.body[63:48] == 0x0564); bit<16> crc = 0; bit<64> rest = l.body;
        for (bit<8> i = 0; i < 8; i = i + 1) {
            crc = crc ^ (bit<16>)rest[63:56]; rest = rest << 8;
            for (bit<8> j = 0; j < 8; j = j + 1) { crc = (crc >> 1) ^ (crc[0:0] == 1 ? 16w0xa6bc : 16w0); }
        }
        NEED(~crc == l.high ++ l.low); key.a = (bit<32>)l.body[39:32]; transition accept; }
}
