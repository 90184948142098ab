// What a neighbour says of itself (IEEE 802.1AB), in at most 12 TLVs.
#include "front.p4"

header tlv_t { bit<7> kind; bit<9> len; }
header vendor_t { bit<32> subject; bit<16> value; }

struct key_t { bit<16> ttl; bit<16> enabled; bit<16> vlan; }

parser Lldp(packet_in pkt, out key_t key) {
    ethernet_t ethernet;
    tlv_t[12] tlvs;
    vendor_t vendor;

    state start {
        key = { 0, 0, 0 };
        pkt.extract(ethernet);
        transition select(ethernet.ether_type) { 0x88cc: tlv; }
    }
    state tlv {
        pkt.extract(tlvs.next);
        transition select(tlvs.last.kind, tlvs.last.len) {
            (0, _): accept;
            (3, 2): ttl;
            (7, 4): capabilities;
            (127, 6): parse_vendor;
            default: skip;
        }
    }
    state ttl {
        key.ttl = pkt.lookahead<bit<16>>();
        transition skip;
    }
    state capabilities {
        key.enabled = pkt.lookahead<bit<32>>()[15:0];
        transition skip;
    }
    state parse_vendor {
        pkt.extract(vendor);
        if (vendor.subject == 0x0080c201) {
            key.vlan = vendor.value;
        }
        transition tlv;
    }
    state skip {
        pkt.advance((bit<32>)tlvs.last.len * 8);
        transition tlv;
    }
}

Program(Lldp()) main;
