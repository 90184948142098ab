#include "common.p4"

// Accepts an IPv4 header whose checksum is right, options included.
header ip4 { bit<4> version; bit<4> ihl; bit<152> rest; }
header options { varbit<320> all; }
parser P(packet_in pkt, out key_t key) {
    ip4 ip; options o; InternetChecksum() sum;
    state start { BEGIN(14); pkt.extract(ip); NEED(ip.version == 4 && ip.ihl >= 5);
        pkt.extract(o, ((bit<32>)ip.ihl - 5) * 32);
        sum.clear(); sum.add({ ip.version, ip.ihl, ip.rest, o.all }); NEED(sum.get() == 0); transition accept; }
}
