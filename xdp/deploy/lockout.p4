// The traffic without which a remote machine cannot be reached. Each parser accepts the frames of one
// kind that its standard lets a sender send, and no others: a spec may drop whatever is malformed.
//
// MTU is the longest IP packet, and TAGS the most VLAN tags. With TAGS = 1 the tag is 802.1Q's.
// NO_IP_OPTIONS and NO_FRAGMENTS leave those forms out. OUTBOUND asks for what a host sends.
//
// Other macros save the checker's time. OUTLINE_IP and OUTLINE_PAYLOAD step over the lists of options
// in IP, and in what it carries, unread. They accept more, and so are good only for a proof. BRIEF ends
// each list early, so it has no loops, and is good only for finding a packet. CHECKSUM demands a right
// IPv4 header checksum. No other checksum is read here; the guard fills those in before it shows a packet.
#include <core.p4>

#define NEED(condition) verify(condition, error.NoMatch)
#define PEEK(width) packet.lookahead<bit<width>>()
#define SKIP(bytes) packet.advance((bit<32>)(bytes) * 8)
// TAKE steps over part of a list of which `left` bytes remain.
#define TAKE(bytes) NEED((bytes) <= left); SKIP(bytes); left = left - (bytes)
// EXPECT steps over a field of known value and then over some bytes.
#define EXPECT(width, value, bytes) NEED(PEEK(width) == value); packet.advance(width + 8 * bytes)
// AGAIN goes round a list once more. A brief list must be over, and then comes the state `last`.
#ifdef BRIEF
#define AGAIN(again, last) NEED(left == 0); transition last
#else
#define AGAIN(again, last) transition again
#endif

// ---- Ethernet ----

header ethernet_t { bit<48> dst; bit<48> src; bit<16> ether_type; }
header vlan_t { bit<4> priority; bit<12> id; bit<16> ether_type; }

struct link_t {
    bit<48> dst;
    bit<16> ether_type;
    bit<16> size;   // of the header with its tags
}

#define IS_GROUP(mac) (mac[40:40] == 1)
#define IS_STATION(mac) (mac != 0 && !IS_GROUP(mac))
const bit<48> BROADCAST = 0xffffffffffff;

// A frame ends with its payload, unless it was padded to 60 bytes before or after it was tagged.
#define ENDS_AFTER(link, bytes) NEED(packet.length() == (bit<32>)link.size + (bit<32>)(bytes) || \
    packet.length() > (bit<32>)link.size + (bit<32>)(bytes) && packet.length() <= (bit<32>)link.size + 46)

parser Ethernet(packet_in packet, out link_t link) {
    ethernet_t ethernet;
    vlan_t vlan;
    state start {
        packet.extract(ethernet);
        NEED(IS_STATION(ethernet.src) && ethernet.dst != 0);
        link = { ethernet.dst, ethernet.ether_type, 14 };
        transition select(link.ether_type) {
#if TAGS >= 1
            0x8100: outer_tag;
#endif
#if TAGS >= 2
            0x88a8: outer_tag;
#endif
            default: accept;
        }
    }
    // IEEE 802.1Q: VLAN 0 carries only a priority, and 4095 is reserved.
    state outer_tag {
        packet.extract(vlan);
        NEED(vlan.id != 0xfff);
        link = { link.dst, vlan.ether_type, 18 };
        transition select(link.ether_type) {
#if TAGS >= 2
            0x8100: inner_tag;
#endif
            default: accept;
        }
    }
    state inner_tag {
        packet.extract(vlan);
        NEED(vlan.id != 0xfff);
        link = { link.dst, vlan.ether_type, 22 };
        transition accept;
    }
}

// ---- IP ----

header ipv4_t {
    bit<4> version; bit<4> words; bit<8> tos; bit<16> length;
    bit<16> id; bit<1> reserved; bit<1> dont_fragment; bit<1> more; bit<13> offset;
    bit<8> ttl; bit<8> protocol; bit<16> checksum; bit<32> src; bit<32> dst;
}
header ipv6_t {
    bit<4> version; bit<28> flow; bit<16> length; bit<8> next_header; bit<8> hop_limit; bit<128> src; bit<128> dst;
}
header extension_t { bit<8> next_header; bit<8> units; }
header routing_t { bit<8> next_header; bit<8> units; bit<8> kind; bit<8> segments_left; bit<8> last_entry; }
header fragment_t { bit<8> next_header; bit<8> reserved; bit<13> offset; bit<2> unused; bit<1> more; bit<32> id; }
header option_t { bit<8> kind; bit<8> length; }

// payload_t is what follows an IP header with its options.
struct payload_t {
    bit<8> protocol;
    bit<16> length;
    bool is_cut;   // this is a first fragment. Later ones bear no mark of their kind.
}

const bit<8> ICMP = 1;
const bit<8> TCP = 6;
const bit<8> UDP = 17;
const bit<8> ICMPV6 = 58;

// RFC 1122, 3.2.1.3: not "this network", loopback, multicast or the reserved class E.
#define IS_HOST(address) (address[31:24] != 0 && address[31:24] != 127 && address[31:24] < 224)
#define IS_LINK_LOCAL(address) (address[127:64] == 0xfe80000000000000)
// Link-local, global (RFC 4291), unique local (RFC 4193) and translated (RFC 6052, RFC 8215) addresses.
#define IS_HOST6(address) (IS_LINK_LOCAL(address) || address[127:125] == 1 || address[127:121] == 0x7e || \
    address[127:32] == 0x0064ff9b0000000000000000 || address[127:80] == 0x0064ff9b0001)
#define IS_GROUP6(address) (address[127:120] == 0xff)
#define LINK_GROUP(id) (0xff020000000000000000000000000000 + id)
#define SOLICITED_NODE(address) (104w0xff0200000000000000000001ff ++ address[23:0])

// RFC 791. Source routes are left out, since RFC 7126 has them dropped, and so are experiments.
parser IPv4Options(packet_in packet, in bit<8> size) {
    bit<8> left = size;
    option_t option;
    state start { transition select(left) { 0: accept; default: next; } }
#ifdef OUTLINE_IP
    // The first word is read all the same: a spec that ignores the header's length takes it for the ports.
    state next {
        transition select(PEEK(32)) {
            0x00000000: body; 0x01000000: body; 0x01010000: body; 0x01010100: body; 0x01010101: body;
            0x01010100 &&& 0xffffff00: after_three;
            0x01010000 &&& 0xffff0000: after_two;
            0x01000000 &&& 0xff000000: after_one;
            default: sized;
        }
    }
    state after_three { TAKE(8w3); transition sized; }
    state after_two { TAKE(8w2); transition sized; }
    state after_one { TAKE(8w1); transition sized; }
    state body { SKIP(left); transition accept; }
#else
    state next { transition select(PEEK(8)) { 0: padding; 1: no_operation; default: sized; } }
    state no_operation { TAKE(8w1); AGAIN(start, accept); }
    state padding { NEED(PEEK(8) == 0); TAKE(8w1); AGAIN(more_padding, accept); }
    state more_padding { transition select(left) { 0: accept; default: padding; } }
    state body { TAKE(option.length); AGAIN(start, accept); }
#endif
    state sized {
        option = packet.lookahead<option_t>();
        NEED(option.length <= left);
        transition select(option.kind, option.length) {
            (7, 3 &&& 3): record_route;
            (68, 0 &&& 3): timestamp;
            (148, 4): router_alert;
            (130, 3 .. 40): security;
        }
    }
    // RFC 2113
    state router_alert { NEED(PEEK(32)[15:0] == 0); transition body; }
    // RFC 1108 has four levels of classification.
    state security { transition select(PEEK(24)[7:0]) { 0x3d: body; 0x5a: body; 0x96: body; 0xab: body; } }
    // Both have a pointer to the next free slot, which counts from 1.
    state record_route {
        bit<8> pointer = PEEK(24)[7:0];
        NEED(option.length >= 7 && pointer >= 4 && pointer[1:0] == 0 && pointer <= option.length + 1);
        NEED(pointer != 4 || PEEK(56)[31:0] == 0);
        transition body;
    }
    state timestamp {
        bit<8> pointer = PEEK(24)[7:0];
        bit<4> form = PEEK(32)[3:0];
        NEED(option.length >= 8 && pointer >= 5 && pointer[1:0] == 1 && pointer <= option.length + 1);
        NEED(form == 0 || (form == 1 || form == 3) && option.length[2:0] == 4 && pointer[2:0] == 5);
        transition body;
    }
}

#define HALVES(word) ((bit<32>)word[31:16] + (bit<32>)word[15:0])
#define ADD_WORD(number, previous) \
    state word##number { sum = sum + HALVES(PEEK((32 * number))[31:0]); transition previous; }

// IPv4Checksum looks ahead at a whole header.
parser IPv4Checksum(packet_in packet) {
    bit<32> sum = 0;
    state start {
        transition select(PEEK(8)[3:0]) {
            5: word5; 6: word6; 7: word7; 8: word8; 9: word9; 10: word10;
            11: word11; 12: word12; 13: word13; 14: word14; 15: word15;
        }
    }
    ADD_WORD(15, word14) ADD_WORD(14, word13) ADD_WORD(13, word12) ADD_WORD(12, word11) ADD_WORD(11, word10)
    ADD_WORD(10, word9) ADD_WORD(9, word8) ADD_WORD(8, word7) ADD_WORD(7, word6) ADD_WORD(6, word5)
    ADD_WORD(5, word4) ADD_WORD(4, word3) ADD_WORD(3, word2) ADD_WORD(2, word1) ADD_WORD(1, fold)
    state fold { NEED(HALVES(sum) == 0xffff); transition accept; }
}

// IPv4 leaves the addresses to its caller.
parser IPv4(packet_in packet, in link_t link, out ipv4_t ipv4, out payload_t payload) {
    state start {
#ifdef CHECKSUM
        IPv4Checksum.apply(packet);
#endif
        packet.extract(ipv4);
        bit<16> size = (bit<16>)ipv4.words * 4;
        NEED(ipv4.version == 4 && ipv4.words >= 5 && ipv4.length >= size && ipv4.length <= MTU);
        NEED(ipv4.reserved == 0 && ipv4.offset == 0 && ipv4.ttl != 0 && ipv4.src != ipv4.dst);
        ENDS_AFTER(link, ipv4.length);
        payload = { ipv4.protocol, ipv4.length - size, ipv4.more == 1 };
#ifdef NO_FRAGMENTS
        NEED(!payload.is_cut);
#else
        NEED(!payload.is_cut || ipv4.dont_fragment == 0 && payload.length[2:0] == 0);
#endif
#ifdef NO_IP_OPTIONS
        NEED(ipv4.words == 5);
#else
        IPv4Options.apply(packet, (bit<8>)size - 20);
#endif
        transition accept;
    }
}

// RFC 8200, 4.2: the options of a hop-by-hop or destination header. The router alert (RFC 2711) is
// there exactly if the caller asks for it, and then says "MLD".
parser IPv6Options(packet_in packet, in bit<16> size, in bool wants_alert) {
    bit<16> left = size;
    bool lacks_alert = wants_alert;
    option_t option;
#ifdef OUTLINE_IP
    state start { SKIP(size); transition accept; }
#else
    state start { transition select(left) { 0: end; default: next; } }
    state end { NEED(!lacks_alert); transition accept; }
    state next { transition select(PEEK(8)) { 0: pad_one; 5: alert; default: sized; } }
    state pad_one { TAKE(16w1); AGAIN(start, end); }
    state alert {
        NEED(lacks_alert && PEEK(32) == 0x05020000 && left[0:0] == 0);
        lacks_alert = false;
        TAKE(16w4);
#ifdef BRIEF
        transition sized;
#else
        transition start;
#endif
    }
    // A receiver skips an option that it does not know only if the two top bits are zero.
    state sized {
        option = packet.lookahead<option_t>();
        transition select(option.kind, option.length) {
            (1, 0): body;
            (1, 1 .. 5): padding;
            (4, 1): body;          // tunnel encapsulation limit, RFC 2473
            (0x0f, 10): body;      // performance metrics, RFC 8250
            (0x30, 4): body;       // minimum path MTU, RFC 9268
            (0x10 &&& 0xdc, 2 .. 255): body;   // IOAM and marking, among others
            (0x1e &&& 0xdf, _): body;          // experiments, RFC 4727
        }
    }
    state padding {
        NEED(PEEK(56)[39:0] >> (8 * (5 - option.length)) == 0);
        transition body;
    }
    state body { TAKE((bit<16>)option.length + 2); AGAIN(start, end); }
#endif
}

// IPv6 takes extension headers in the order of RFC 8200, 4.1, as the last hop sees them. It leaves
// the addresses to its caller, but for matching the destination with the link's.
parser IPv6(packet_in packet, in link_t link, in bool is_mld, out ipv6_t ipv6, out payload_t payload) {
    extension_t extension;
    routing_t routing;
    fragment_t fragment;
    bit<16> size;
    state start {
        packet.extract(ipv6);
        NEED(ipv6.version == 6 && ipv6.hop_limit != 0 && ipv6.length <= MTU - 40 && ipv6.src != ipv6.dst);
        // RFC 2464, 7. RFC 6085 lets a group's packet go to one station too.
        NEED(!IS_GROUP(link.dst) || IS_GROUP6(ipv6.dst) && link.dst == 16w0x3333 ++ ipv6.dst[31:0]);
        ENDS_AFTER(link, ipv6.length + 40);
        payload = { ipv6.next_header, ipv6.length, false };
        transition select(is_mld, payload.protocol) {
            (true, 0): hop_by_hop;
#ifndef NO_IP_OPTIONS
            (false, 0): hop_by_hop;
#endif
            (false, _): after_hop_by_hop;
        }
    }
#define OPTIONS_HEADER(wants_alert) packet.extract(extension); size = (bit<16>)extension.units * 8 + 8; \
    NEED(size <= payload.length); IPv6Options.apply(packet, size - 2, wants_alert); \
    payload = { extension.next_header, payload.length - size, payload.is_cut }

    state hop_by_hop { OPTIONS_HEADER(is_mld); transition after_hop_by_hop; }
    state after_hop_by_hop {
        transition select(payload.protocol, IS_GROUP6(ipv6.dst)) {
#ifndef NO_IP_OPTIONS
            (43, false): route;
#endif
            default: after_route;
        }
    }
    // Types 0 to 3 are deprecated (RFC 5095), or never reach a host with no segments left.
    state route {
        packet.extract(routing);
        size = (bit<16>)routing.units * 8 + 8;
        NEED(size <= payload.length && routing.segments_left == 0);
        // RFC 8754, and experiments
        NEED(routing.kind == 4 && (bit<16>)routing.units == (bit<16>)routing.last_entry * 2 + 2 ||
            routing.kind == 253 || routing.kind == 254);
        SKIP(size - 5);
        payload = { routing.next_header, payload.length - size, false };
        transition after_route;
    }
    state after_route {
        transition select(payload.protocol) {
#ifndef NO_FRAGMENTS
            44: first_fragment;
#endif
            default: after_fragment;
        }
    }
    // RFC 8021 ended fragments that are whole, and RFC 7112 has all headers in the first.
    state first_fragment {
        packet.extract(fragment);
        NEED(payload.length >= 8 && payload.length[2:0] == 0);
        NEED(fragment.reserved == 0 && fragment.offset == 0 && fragment.unused == 0 && fragment.more == 1);
        payload = { fragment.next_header, payload.length - 8, true };
        transition after_fragment;
    }
    state after_fragment {
        transition select(payload.protocol) {
#ifndef NO_IP_OPTIONS
            60: destination;
#endif
            default: accept;
        }
    }
    state destination { OPTIONS_HEADER(false); transition accept; }
}

// Unicast reads the IP header of a packet from one host to another.
parser Unicast(packet_in packet, out ipv4_t ipv4, out ipv6_t ipv6, out payload_t payload) {
    link_t link;
    state start {
        Ethernet.apply(packet, link);
        NEED(!IS_GROUP(link.dst));
        transition select(link.ether_type) { 0x0800: v4; 0x86dd: v6; }
    }
    state v4 {
        IPv4.apply(packet, link, ipv4, payload);
        NEED(IS_HOST(ipv4.src) && IS_HOST(ipv4.dst));
        transition accept;
    }
    state v6 {
        IPv6.apply(packet, link, false, ipv6, payload);
        NEED(IS_HOST6(ipv6.src) && IS_HOST6(ipv6.dst));
        transition accept;
    }
}

header icmp_t { bit<8> kind; bit<8> code; bit<16> checksum; bit<32> rest; }

// ---- ARP: RFC 826, with the probes and announcements of RFC 5227 ----

header arp_t {
    bit<48> format; bit<16> operation; bit<48> sender; bit<32> sender_ip; bit<48> target; bit<32> target_ip;
}

parser arp(packet_in packet) {
    link_t link;
    arp_t message;
    state start {
        Ethernet.apply(packet, link);
        NEED(link.ether_type == 0x0806 && (link.dst == BROADCAST || !IS_GROUP(link.dst)));
        packet.extract(message);
        ENDS_AFTER(link, 28);
        // The sender need not be the frame's source: it is not for a virtual router (RFC 5798).
        NEED(message.format == 0x000108000604 && IS_STATION(message.sender));
        transition select(message.operation) { 1: request; 2: reply; }
    }
    state request {
        NEED((IS_HOST(message.sender_ip) || message.sender_ip == 0) && IS_HOST(message.target_ip));
        transition accept;
    }
    state reply {
        NEED(IS_HOST(message.sender_ip) && (IS_HOST(message.target_ip) || message.target_ip == 0));
        transition accept;
    }
}

// ---- Neighbour discovery: RFC 4861. RFC 6980 forbids fragments. ----

header target_t { bit<128> address; }

parser nd(packet_in packet) {
    link_t link;
    ipv6_t ipv6;
    payload_t payload;
    icmp_t icmp;
    target_t target;
    option_t option;
    bit<16> left;
    // The option that gives the sender's or the target's link-layer address, or 0 if none may.
    bit<8> address_option;
    state start {
        Ethernet.apply(packet, link);
        NEED(link.ether_type == 0x86dd);
        IPv6.apply(packet, link, false, ipv6, payload);
        packet.extract(icmp);
        NEED(payload.protocol == ICMPV6 && !payload.is_cut && payload.length >= 8);
        NEED(ipv6.hop_limit == 255 && icmp.code == 0);
        left = payload.length - 8;
        address_option = ipv6.src == 0 ? 8w0 : 8w1;
        transition select(icmp.kind) {
            133: router_solicitation;
            134: router_advertisement;
            135: solicitation;
            136: advertisement;
        }
    }
    state router_solicitation {
        NEED(icmp.rest == 0);
        NEED(ipv6.dst == LINK_GROUP(2) && ipv6.src == 0 ||
            IS_HOST6(ipv6.src) && (ipv6.dst == LINK_GROUP(2) || IS_HOST6(ipv6.dst)));
        transition options;
    }
    state router_advertisement {
        NEED(IS_LINK_LOCAL(ipv6.src) && (ipv6.dst == LINK_GROUP(1) || IS_HOST6(ipv6.dst)));
        TAKE(16w8);
        transition options;
    }
    // The unspecified source is that of duplicate address detection (RFC 4862, 5.4.2).
    state solicitation {
        target = packet.lookahead<target_t>();
        NEED(icmp.rest == 0 && IS_HOST6(target.address));
        NEED(ipv6.dst == SOLICITED_NODE(target.address) && (ipv6.src == 0 || IS_HOST6(ipv6.src)) ||
            ipv6.dst == target.address && IS_HOST6(ipv6.src));
        TAKE(16w16);
        transition options;
    }
    // The flags are Router, Solicited and Override.
    state advertisement {
        target = packet.lookahead<target_t>();
        NEED(icmp.rest[28:0] == 0 && IS_HOST6(target.address) && IS_HOST6(ipv6.src));
        NEED(IS_HOST6(ipv6.dst) || ipv6.dst == LINK_GROUP(1) && icmp.rest[30:30] == 0);
        address_option = 2;
        TAKE(16w16);
        transition options;
    }
#ifdef OUTLINE_PAYLOAD
    state options { NEED(left[2:0] == 0); transition accept; }
#else
    // Lengths count 8 bytes. A receiver must skip the options that it does not know.
    state options { transition select(left) { 0: accept; default: next; } }
    state next {
        option = packet.lookahead<option_t>();
        NEED(option.length != 0);
        transition select(option.kind, option.length, icmp.kind) {
            (1 .. 2, 1, _): address;
            (3, 4, 134): prefix;
            (5, 1, 134): mtu;
            (24, 1 .. 3, 134): prefix;       // route information, RFC 4191
            (25, 3 .. 255, 134): servers;    // RFC 8106
            (31, 2 .. 255, 134): body;
            (0 .. 5, _, _): reject;
            (24 .. 25, _, _): reject;
            (31, _, _): reject;
            default: body;
        }
    }
    state address {
        bit<48> mac = PEEK(64)[47:0];
        NEED(option.kind == address_option && IS_STATION(mac));
        transition body;
    }
    state prefix {
        bit<8> bits = PEEK(24)[7:0];
        NEED(bits <= 128 && (option.length >= 3 || bits <= (option.length - 1) * 64));
        transition body;
    }
    state mtu { NEED(PEEK(64)[47:16] == 0 && PEEK(64)[15:0] >= 1280); transition body; }
    state servers { NEED(option.length[0:0] == 1); transition body; }
    state body { TAKE((bit<16>)option.length * 8); AGAIN(options, accept); }
#endif
}

// ---- Multicast listener discovery: RFC 2710 and RFC 3810 ----

header record_t { bit<8> kind; bit<8> extra_words; bit<16> sources; bit<128> group; }
header sources_t { varbit<524288> addresses; }

// A group that listeners report: its scope is the link or wider, and it is not "all nodes".
#define IS_REPORTED(group) (IS_GROUP6(group) && group[115:112] >= 2 && group != LINK_GROUP(1))
#define IS_RECORD(record) (record.kind >= 1 && record.kind <= 6 && record.extra_words == 0 && IS_REPORTED(record.group))

parser mld(packet_in packet) {
    link_t link;
    ipv6_t ipv6;
    payload_t payload;
    icmp_t icmp;
    target_t group;
    record_t record;
    bit<16> left;
    bit<16> records;
    bit<16> sources;
    state start {
        Ethernet.apply(packet, link);
        NEED(link.ether_type == 0x86dd);
        IPv6.apply(packet, link, true, ipv6, payload);
        packet.extract(icmp);
        NEED(payload.protocol == ICMPV6 && !payload.is_cut && payload.length >= 24);
        NEED(ipv6.hop_limit == 1 && icmp.code == 0);
        // A host that has no address yet reports from the unspecified one (RFC 3590).
        NEED(IS_LINK_LOCAL(ipv6.src) || ipv6.src == 0 && icmp.kind != 130);
        left = payload.length - 8;
        records = 0;
        transition select(icmp.kind) { 130: query; 131: report; 132: done; 143: report_v2; }
    }
    // RFC 3810, 5.1.15: a query may also go to any address of the interface.
    state query {
        packet.extract(group);
        NEED(icmp.rest[15:0] == 0 && (group.address == 0 || IS_REPORTED(group.address)));
        NEED(ipv6.dst == (group.address == 0 ? LINK_GROUP(1) : group.address) || IS_HOST6(ipv6.dst));
        transition select(left) { 16: accept; default: query_v2; }
    }
    state query_v2 {
        sources = PEEK(32)[15:0];
        NEED(PEEK(4) == 0 && (sources == 0 || group.address != 0) && (bit<32>)left == 20 + (bit<32>)sources * 16);
        packet.advance(32);
        transition source_list;
    }
    state report {
        packet.extract(group);
        NEED(left == 16 && icmp.rest == 0 && IS_REPORTED(group.address) && ipv6.dst == group.address);
        transition accept;
    }
    state done {
        packet.extract(group);
        NEED(left == 16 && icmp.rest == 0 && IS_REPORTED(group.address) && ipv6.dst == LINK_GROUP(2));
        transition accept;
    }
    state report_v2 {
        NEED(icmp.rest[31:16] == 0 && (ipv6.dst == LINK_GROUP(0x16) || IS_HOST6(ipv6.dst)));
        records = icmp.rest[15:0];
        transition next_record;
    }
#ifdef OUTLINE_PAYLOAD
    state next_record { transition accept; }
    state source_list { transition accept; }
#else
    state next_record {
        packet.extract(record);
        NEED(records != 0 && left >= 20 && (bit<32>)record.sources * 16 <= (bit<32>)left - 20);
        NEED(IS_RECORD(record));
        records = records - 1;
        sources = record.sources;
        left = left - 20 - sources * 16;
        transition source_list;
    }
#ifdef BRIEF
    // The guard fills in these addresses too.
    state source_list {
        sources_t unread;
        packet.extract(unread, (bit<32>)sources * 128);
        transition select(icmp.kind, records, left) { (130, _, _): accept; (_, 0, 0): accept; (_, 1, 20): last_record; }
    }
    state last_record {
        packet.extract(record);
        NEED(record.sources == 0 && IS_RECORD(record));
        transition accept;
    }
#else
    state source_list { transition select(sources) { 0: after_sources; default: source; } }
    state source {
        packet.extract(group);
        NEED(IS_HOST6(group.address));
        sources = sources - 1;
        transition source_list;
    }
    state after_sources {
        transition select(icmp.kind, records, left) { (130, _, _): accept; (_, 0, 0): accept; default: next_record; }
    }
#endif
#endif
}

// ---- Link aggregation: IEEE 802.1AX ----

parser lacp(packet_in packet) {
    link_t link;
    option_t option;
    bit<16> left;
    state start {
        Ethernet.apply(packet, link);
        NEED(link.size == 14 && link.ether_type == 0x8809);
        // The slow protocols' address, or that of the nearest customer bridge or other bridge.
        NEED(link.dst == 0x0180c2000002 || link.dst == 0x0180c2000000 || link.dst == 0x0180c2000003);
        NEED(packet.length() >= 124 && packet.length() <= 1514);
        transition select(PEEK(16)) { 0x0101 .. 0x0102: parties; 0x0201: marker; }
    }
    // The actor, the partner and the collector.
    state parties {
        bit<8> version = PEEK(16)[7:0];
        packet.advance(16);
        EXPECT(16, 0x0114, 18);
        EXPECT(16, 0x0214, 18);
        EXPECT(16, 0x0310, 14);
        left = (bit<16>)packet.length() - 72;
        NEED(version == 2 || packet.length() == 124 && PEEK(16) == 0);
        transition more;
    }
    // Version 2 may have further items in front of the terminator.
    state more {
        option = packet.lookahead<option_t>();
        transition select(option.kind, option.length) { (0, 0): accept; (4 .. 11, 3 .. 255): item; }
    }
    state item { TAKE((bit<16>)option.length); transition more; }
    // A marker or its response.
    state marker {
        packet.advance(16);
        NEED(packet.length() == 124 && (PEEK(16) == 0x0110 || PEEK(16) == 0x0210));
        SKIP(16);
        EXPECT(16, 0, 0);
        transition accept;
    }
}

// ---- Link layer discovery: IEEE 802.1AB ----

header item_t { bit<7> kind; bit<9> length; }

parser lldp(packet_in packet) {
    link_t link;
    item_t item;
    bit<16> left;
#define READ_ITEM item = packet.lookahead<item_t>()
#define TAKE_ITEM TAKE((bit<16>)item.length + 2)
// An identifier has one of seven subtypes, of which one is a MAC address.
#define IDENTIFIER(number, mac) READ_ITEM; NEED(item.kind == number && item.length >= 2 && item.length <= 256); \
    NEED(PEEK(24)[7:0] >= 1 && PEEK(24)[7:0] <= 7 && (PEEK(24)[7:0] != mac || item.length == 7)); TAKE_ITEM
    state start {
        Ethernet.apply(packet, link);
        NEED(link.size == 14 && link.ether_type == 0x88cc && packet.length() <= 1514);
        NEED(link.dst == 0x0180c200000e || link.dst == 0x0180c2000003 || link.dst == 0x0180c2000000);
        left = (bit<16>)packet.length() - 14;
        transition chassis;
    }
    state chassis { IDENTIFIER(1, 4); transition port; }
    state port { IDENTIFIER(2, 3); transition time_to_live; }
    state time_to_live { NEED(PEEK(16) == 0x0602); TAKE(16w4); transition first_item; }
#ifdef OUTLINE_PAYLOAD
    state first_item { transition accept; }
#else
#ifdef BRIEF
    state first_item { transition next; }
    state after_item { NEED(PEEK(16) == 0); transition end; }
#else
    state first_item { transition after_item; }
    state after_item { transition select(left) { 0: accept; default: next; } }
#endif
    state next {
        READ_ITEM;
        transition select(item.kind, item.length) {
            (0, 0): end;
            (4 .. 6, 0 .. 255): body;   // names and descriptions
            (7, 4): body;               // capabilities
            (8, 9 .. 167): management;
            (127, 4 .. 511): body;      // an organisation's own
        }
    }
    // An address with its length in front, an interface in 5 bytes, and an object identifier likewise.
    state management {
        bit<16> length = (bit<16>)item.length;
        bit<16> address = (bit<16>)PEEK(24)[7:0];
        NEED(address >= 2 && address <= 32 && address + 7 <= length);
        TAKE(address + 8);
        bit<16> identifier = (bit<16>)PEEK(8);
        NEED(identifier <= 128 && address + 7 + identifier == length);
        TAKE(identifier + 1);
        transition after_item;
    }
    state body { TAKE_ITEM; transition after_item; }
    state end { NEED(left == 2 || packet.length() <= 60); transition accept; }
#endif
}

// ---- DHCP: RFC 2131 and RFC 2132; RFC 8415. Between clients, relays and servers. ----

header udp_t { bit<16> sport; bit<16> dport; bit<16> length; bit<16> checksum; }
header bootp_t {
    bit<8> operation; bit<8> hardware; bit<8> address_length; bit<8> hops;
    bit<48> id_and_time; bit<1> broadcast; bit<15> reserved;
}
header option6_t { bit<16> kind; bit<16> length; }

#define READ_UDP packet.extract(udp); NEED(payload.protocol == UDP && payload.length >= 8); \
    NEED(payload.is_cut ? udp.length > payload.length : udp.length == payload.length); left = payload.length - 8

parser dhcp(packet_in packet) {
    link_t link;
    ipv4_t ipv4;
    ipv6_t ipv6;
    payload_t payload;
    udp_t udp;
    bootp_t bootp;
    option_t option;
    option6_t option6;
    bit<16> left;
    bool lacks_type = true;
    state start {
        Ethernet.apply(packet, link);
        transition select(link.ether_type) { 0x0800: v4; 0x86dd: v6; }
    }

    state v4 {
        IPv4.apply(packet, link, ipv4, payload);
        READ_UDP;
        NEED(IS_HOST(ipv4.dst) || ipv4.dst == 0xffffffff);
        NEED(link.dst == BROADCAST || !IS_GROUP(link.dst));
        // Only a client that has no address yet sends from none.
        NEED(IS_HOST(ipv4.src) || ipv4.src == 0 && udp.sport == 68 && ipv4.dst == 0xffffffff);
        bootp = packet.lookahead<bootp_t>();
        NEED(bootp.reserved == 0 && bootp.hops <= 16);
        NEED(bootp.hardware == 1 ? bootp.address_length == 6 : bootp.hardware != 0 && bootp.address_length <= 16);
        TAKE(16w236);
        NEED(PEEK(32) == 0x63825363);
        TAKE(16w4);
        transition select(udp.sport, udp.dport, bootp.operation) {
            (68, 67, 1): options;
            (67, 68, 2): options;
            (67, 67, 1 .. 2): options;
        }
    }
#ifdef OUTLINE_PAYLOAD
    state options { NEED(payload.is_cut || left >= 4); transition accept; }
#else
    state options { transition select(left, payload.is_cut) { (0, true): accept; (0, false): reject; default: next; } }
    state next { transition select(PEEK(8)) { 0: pad; 255: end; default: sized; } }
    state pad { TAKE(16w1); AGAIN(options, reject); }
    state end { NEED(!lacks_type); transition accept; }
    state sized {
        option = packet.lookahead<option_t>();
        transition select(option.kind) {
            1 .. 2: one_word; 16: one_word; 28: one_word; 50 .. 51: one_word; 54: one_word; 58 .. 59: one_word;
            3 .. 11: addresses; 41 .. 42: addresses; 44 .. 45: addresses;
            26: half_word; 57: half_word;
            52: overload;
            53: message_type;
            61: client;
            80: rapid_commit;
            default: other;
        }
    }
    state one_word { NEED(option.length == 4); transition body; }
    state addresses { NEED(option.length != 0 && option.length[1:0] == 0); transition body; }
    state half_word { NEED(option.length == 2); transition body; }
    state overload { NEED(PEEK(24) >= 0x340101 && PEEK(24) <= 0x340103); transition body; }
    state client { NEED(option.length >= 2); transition body; }
    state rapid_commit { NEED(option.length == 0); transition body; }
    state other { NEED(option.length != 0); transition body; }
    // Servers send OFFER, ACK, NAK and FORCERENEW (RFC 3203), and clients the others.
    state message_type {
        bit<8> kind = PEEK(24)[7:0];
        NEED(lacks_type && option.length == 1 && kind >= 1 && kind <= 9);
        NEED((bootp.operation == 2) == (kind == 2 || kind == 5 || kind == 6 || kind == 9));
        lacks_type = false;
        transition body;
    }
#ifdef BRIEF
    state body { TAKE((bit<16>)option.length + 2); NEED(left != 0 && PEEK(8) == 255); transition end; }
#else
    state body { TAKE((bit<16>)option.length + 2); transition options; }
#endif
#endif

    // The standard fixes only the ports that are listened on. Some servers answer from a dynamic one.
    state v6 {
        IPv6.apply(packet, link, false, ipv6, payload);
        READ_UDP;
        NEED(udp.checksum != 0 && IS_HOST6(ipv6.src));
        NEED(IS_HOST6(ipv6.dst) || udp.dport == 547 &&
            (ipv6.dst == LINK_GROUP(0x10002) || ipv6.dst == 0xff050000000000000000000000010003));
        transition select(PEEK(8)) {
            2: from_server; 7: from_server; 10: from_server;
            1 .. 11: from_client;
            12 .. 13: relayed;
        }
    }
#define PORTS(from, to) NEED((udp.sport == from || udp.sport >= 32768) && udp.dport == to)
    state from_client { PORTS(546, 547); TAKE(16w4); transition options6; }
    state from_server { PORTS(547, 546); TAKE(16w4); transition options6; }
    state relayed { PORTS(547, 547); NEED(PEEK(16)[7:0] <= 32); TAKE(16w34); transition options6; }
#ifdef OUTLINE_PAYLOAD
    state options6 { NEED(left >= 4); transition accept; }
#else
    state options6 {
        option6 = packet.lookahead<option6_t>();
        NEED(option6.length <= 65000);
        transition select(option6.kind, option6.length) {
            (1 .. 2, 3 .. 130): body6;   // the client's and the server's identifier
            (3, 12 .. 65000): body6;     // associations
            (25, 12 .. 65000): body6;
            (4, 4 .. 65000): body6;
            (6, 0 &&& 1): body6;         // the options asked for
            (7, 1): body6;               // preference
            (8, 2): body6;               // elapsed time
            (9, 4 .. 65000): body6;      // a relayed message
            (13, 2 .. 65000): body6;     // status
            (14, 0): body6;              // rapid commit
            (23, 0 &&& 15): body6;       // name servers, RFC 3646
            (0 .. 10, _): reject;
            (13 .. 14, _): reject;
            (23, _): reject;
            (25 .. 26, _): reject;
            default: body6;
        }
    }
    state body6 { TAKE(option6.length + 4); AGAIN(after_option6, accept); }
    state after_option6 { transition select(left) { 0: accept; default: options6; } }
#endif
}

// ---- SSH: any segment to TCP port 22, or from it (RFC 9293) ----

#ifdef OUTBOUND
#define IS_SSH(tcp) (tcp.sport == 22 && tcp.dport != 0)
#else
#define IS_SSH(tcp) (tcp.dport == 22 && tcp.sport != 0)
#endif

header tcp_t {
    bit<16> sport; bit<16> dport; bit<64> numbers;
    bit<4> words; bit<3> reserved;
    bit<3> congestion;   // RFC 3168, and the bit that accurate ECN adds
    bit<1> urg; bit<1> ack; bit<1> psh; bit<1> rst; bit<1> syn; bit<1> fin;
    bit<16> window; bit<16> checksum; bit<16> urgent;
}

parser ssh(packet_in packet) {
    ipv4_t ipv4;
    ipv6_t ipv6;
    payload_t payload;
    tcp_t tcp;
    option_t option;
    bit<8> left;
    state start {
        Unicast.apply(packet, ipv4, ipv6, payload);
        packet.extract(tcp);
        NEED(payload.protocol == TCP && IS_SSH(tcp) && tcp.reserved == 0);
        NEED(tcp.words >= 5 && (bit<16>)tcp.words * 4 <= payload.length);
        left = (bit<8>)tcp.words * 4 - 20;
        transition select(tcp.syn, tcp.rst, tcp.fin, tcp.ack, tcp.psh, tcp.urg) {
            (1, 0, 0, _, 0, 0): options;
            (1, 0, 0, _, _, _): has_data;
            (0, 1, 0, 0, 0, 0): options;
            (0, 1, 0, 1, _, 0): options;
            (0, 0, _, 1, _, _): options;
        }
    }
    state has_data { NEED((bit<16>)left + 20 < payload.length); transition options; }
#ifdef OUTLINE_PAYLOAD
    // That the options are there follows from the lengths, but this spares the solver the sums.
    state options { SKIP(left); transition accept; }
#else
    state options { transition select(left) { 0: accept; default: next; } }
    state next { transition select(PEEK(8)) { 0: padding; 1: no_operation; default: sized; } }
    state no_operation { TAKE(8w1); AGAIN(options, accept); }
    state padding { NEED(PEEK(8) == 0); TAKE(8w1); AGAIN(more_padding, accept); }
    state more_padding { transition select(left) { 0: accept; default: padding; } }
    // A receiver must skip the options that it does not know.
    state sized {
        option = packet.lookahead<option_t>();
        transition select(option.kind, option.length, tcp.syn) {
            (2, 4, 1): segment_size;
            (3, 3, 1): window_scale;    // RFC 7323
            (4, 2, 1): body;            // RFC 2018: SACK is permitted
            (5, 2 &&& 7, 0): blocks;
            (8, 10, _): body;           // timestamps
            (19, 18, _): body;          // RFC 2385
            (2 .. 8, _, _): reject;
            (19, _, _): reject;
            (34, 2 .. 18, 1): cookie;   // RFC 7413
            (34, _, _): reject;
            (28 .. 30, 2, _): reject;   // user timeout, authentication and multipath all have a value
            (_, 2 .. 40, _): body;
        }
    }
    // The least is what the smallest MTU of RFC 791 leaves.
    state segment_size { NEED(PEEK(32)[15:0] >= 28); transition body; }
    state window_scale { NEED(PEEK(24)[7:0] <= 14); transition body; }
    state blocks { NEED(option.length >= 10); transition body; }
    state cookie { NEED(option.length != 4 && option.length[0:0] == 0); transition body; }
    state body { TAKE(option.length); AGAIN(options, accept); }
#endif
}

// ---- Path MTU discovery: RFC 1191 and RFC 8201. The quoted packet is one that this host sent. ----

parser too_big(packet_in packet) {
    ipv4_t ipv4;
    ipv6_t ipv6;
    payload_t payload;
    icmp_t icmp;
    state start {
        Unicast.apply(packet, ipv4, ipv6, payload);
        packet.extract(icmp);
        NEED(!payload.is_cut);
        transition select(ipv4.isValid(), payload.protocol, icmp.kind, icmp.code) {
            (true, ICMP, 3, 4): v4;
            (false, ICMPV6, 2, 0): v6;
        }
    }
    // The quote has at least 8 bytes after its header, and may have any more (RFC 1122, 3.2.2). Old
    // routers give no MTU, and RFC 4884 puts the quote's length in the second of the unused bytes.
    state v4 {
        ipv4_t quoted = packet.lookahead<ipv4_t>();
        bit<16> mtu = icmp.rest[15:0];
        NEED(icmp.rest[31:24] == 0 && (bit<16>)icmp.rest[23:16] * 4 + 8 <= payload.length);
        NEED((mtu == 0 || mtu >= 68) && quoted.length > mtu && quoted.length > 68);
        NEED(quoted.version == 4 && quoted.words >= 5 && payload.length >= (bit<16>)quoted.words * 4 + 16);
        NEED(quoted.reserved == 0 && quoted.dont_fragment == 1 && quoted.offset == 0);
        NEED(quoted.src == ipv4.dst && IS_HOST(quoted.dst));
        transition accept;
    }
    // RFC 4443, 3.2: the whole fits the least MTU. A translator (RFC 7915) may have less to quote.
    state v6 {
        ipv6_t quoted = packet.lookahead<ipv6_t>();
        NEED(payload.length >= 56 && ipv6.length <= 1240);
        NEED(icmp.rest >= 1280 && icmp.rest < (bit<32>)quoted.length + 40);
        NEED(quoted.version == 6 && quoted.src == ipv6.dst && (IS_HOST6(quoted.dst) || IS_GROUP6(quoted.dst)));
        transition accept;
    }
}
