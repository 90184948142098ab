package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/frame"
)

// ruledSpec passes everything but for one rule, which sees the headers in front of it and the 8 bytes
// after them. It reads no transport header behind options or in a fragment.
const ruledSpec = `#include <core.p4>
header eth_t { bit<48> dst; bit<48> src; bit<16> kind; }
header ip4_t {
    bit<4> version; bit<4> words; bit<8> tos; bit<16> length; bit<16> id; bit<3> flags; bit<13> offset;
    bit<8> ttl; bit<8> protocol; bit<16> checksum; bit<32> src; bit<32> dst;
}
header ip6_t { bit<32> first; bit<16> length; bit<8> next; bit<8> hops; bit<128> src; bit<128> dst; }
header tcp_t {
    bit<16> sport; bit<16> dport; bit<64> numbers; bit<4> words; bit<12> flags; bit<16> window; bit<16> checksum;
    bit<16> urgent;
}
header udp_t { bit<16> sport; bit<16> dport; bit<16> length; bit<16> checksum; }
#define NEXT(width) p.lookahead<bit<width>>()
#define HALVES(word) ((bit<32>)(word)[31:16] + (bit<32>)(word)[15:0])
parser P(packet_in p) {
    eth_t eth; ip4_t ip4; ip6_t ip6; tcp_t tcp; udp_t udp;
    state start { p.extract(eth); transition select(eth.kind) { 0x0800: v4; 0x86dd: v6; default: other; } }
    state v4 { p.extract(ip4); transition in_ip4; }
    state after_ip4 {
        transition select(ip4.words, ip4.flags[0:0], ip4.offset, ip4.protocol) {
            (5, 0, 0, 1): in_icmp; (5, 0, 0, 6): to_tcp; (5, 0, 0, 17): to_udp; default: accept;
        }
    }
    state v6 { p.extract(ip6); transition in_ip6; }
    state after_ip6 { transition select(ip6.next) { 0: hop; 6: to_tcp; 17: to_udp; 58: in_icmp6; default: accept; } }
    state hop { transition select(NEXT(16)) { 0x3a00: skip_hop; default: accept; } }
    state skip_hop { p.advance(64); transition in_alerted; }
    state to_tcp { p.extract(tcp); transition in_tcp; }
    state to_udp { p.extract(udp); transition in_udp; }
    state other { transition in_other; }
`

// dropping gives a spec that drops what meets a condition at one place.
func dropping(t *testing.T, place, condition string) *check.Parser {
	t.Helper()
	text := ruledSpec
	for _, state := range []string{"other", "ip4", "ip6", "icmp", "icmp6", "alerted", "tcp", "udp"} {
		rule, next := "", "accept"
		if state == place {
			rule = "verify(!(" + condition + "), error.NoMatch);"
		}
		if strings.HasPrefix(state, "ip") {
			next = "after_" + state
		}
		text += fmt.Sprintf("state in_%s { %s transition %s; }\n", state, rule, next)
	}
	spec, err := check.LoadBytes("rule.p4", []byte(text+"}"), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

// guardOver asks about one kind only, which keeps the tests quick. It gives the kinds reported.
func guardOver(t *testing.T, kind string, spec *check.Parser, options PrepareOptions) string {
	t.Helper()
	for _, other := range vitalKinds {
		if other.name != kind {
			options.AllowDrop = append(options.AllowDrop, other.name)
		}
	}
	result, lockouts, err := findLockouts(t.Context(), spec, options, options.link())
	if err != nil {
		t.Fatal(err)
	}
	if result != nil && result.Outcome == cert.Undecided {
		return "undecided"
	}
	var kinds []string
	for _, lockout := range lockouts {
		kinds = append(kinds, lockout.Kind)
		checkChecksums(t, lockout.Packet)
		checkIsOfKind(t, kind, lockout.Packet, options)
	}
	if (result == nil) != (kinds == nil) {
		t.Fatalf("the result %+v does not go with %v", result, kinds)
	}
	return strings.Join(kinds, " ")
}

// checkIsOfKind runs the kind's whole grammar, with no short cut, in the reference interpreter.
func checkIsOfKind(t *testing.T, name string, packet []byte, options PrepareOptions) {
	t.Helper()
	parser, err := vitalKind{name: name}.load(options.link(), nil, "CHECKSUM")
	if err != nil {
		t.Fatal(err)
	}
	interpreter, err := parser.Interpreter(false)
	if err != nil {
		t.Fatal(err)
	}
	if parsed, err := interpreter.Run(packet); err != nil || !parsed.Accepted {
		t.Errorf("%x is not well-formed %s (%v)", packet, name, err)
	}
}

// checkChecksums has gopacket find the headers.
func checkChecksums(t *testing.T, data []byte) {
	t.Helper()
	packet := gopacket.NewPacket(data, layers.LayerTypeEthernet, gopacket.Default)
	if packet.Layer(gopacket.LayerTypeFragment) != nil || packet.ErrorLayer() != nil {
		return // checkIsOfKind has to do
	}
	var addresses []byte
	var message []byte
	for _, layer := range packet.Layers() {
		whole := slices.Concat(layer.LayerContents(), layer.LayerPayload())
		pseudoHeader := func(protocol byte) []byte {
			return slices.Concat(addresses, []byte{0, protocol, byte(len(whole) >> 8), byte(len(whole))})
		}
		switch layer := layer.(type) {
		case *layers.IPv4:
			addresses, message = layer.Contents[12:20], layer.Contents
		case *layers.IPv6:
			addresses = layer.Contents[8:40]
		case *layers.ICMPv4:
			message = whole
		case *layers.ICMPv6:
			message = slices.Concat(pseudoHeader(58), whole)
		case *layers.TCP:
			message = slices.Concat(pseudoHeader(6), whole)
		case *layers.UDP:
			if layer.Checksum != 0 || len(addresses) == 32 {
				message = slices.Concat(pseudoHeader(17), whole)
			}
		}
		if message != nil && frame.Sum(0, message) != 0xffff {
			t.Errorf("the checksum of %v is wrong in %x", layer.LayerType(), data)
		}
	}
}

// The rules leave the rare forms to a test of their own.
var ordinaryLink = PrepareOptions{MTU: 1500, AllowDrop: []string{"ip-options", "fragments"}}

func TestGuardKnowsEachKindByItsGrammar(t *testing.T) {
	for _, test := range []struct{ kind, what, place, condition string }{
		{"arp", "a probe", "other", "eth.kind == 0x0806 && NEXT(144)[31:0] == 0"},
		{"arp", "a virtual router's reply", "other", "eth.kind == 0x0806 && NEXT(112)[47:0] != eth.src"},
		{"arp", "an unpadded frame", "other", "p.length() < 60"},
		{"nd", "duplicate address detection", "ip6", "ip6.src == 0"},
		{"nd", "a solicitation with no option", "icmp6", "NEXT(8) == 135 && ip6.length < 32"},
		{"nd", "a prefix", "icmp6", "NEXT(8) == 134 && ip6.length > 16 && NEXT(136)[7:0] == 3"},
		{"nd", "a long advertisement", "icmp6", "NEXT(8) == 134 && ip6.length > 200"},
		{"mld", "a hop-by-hop header", "ip6", "ip6.next == 0"},
		{"mld", "a hop limit of 1", "ip6", "ip6.hops == 1"},
		{"mld", "a query of version 1", "alerted", "NEXT(8) == 130 && ip6.length == 32"},
		{"mld", "a query for sources", "alerted", "NEXT(8) == 130 && ip6.length > 36"},
		{"mld", "a report without an address", "alerted", "NEXT(8) == 131 && ip6.src == 0"},
		{"mld", "done", "alerted", "NEXT(8) == 132"},
		{"mld", "a report of several groups", "alerted", "NEXT(8) == 143 && NEXT(64)[15:0] > 1"},
		{"mld", "a long report", "alerted", "NEXT(8) == 143 && ip6.length > 1000"},
		{"lacp", "version 2", "other", "eth.kind == 0x8809 && NEXT(16) == 0x0102"},
		{"lacp", "a marker", "other", "eth.kind == 0x8809 && NEXT(8) == 2"},
		{"lldp", "a chassis with a name", "other", "eth.kind == 0x88cc && NEXT(24)[7:0] != 4"},
		{"lldp", "optional items", "other", "eth.kind == 0x88cc && p.length() > 300"},
		{"dhcp", "many options", "udp", "udp.sport == 67 && udp.length > 308"},
		{"dhcp", "a relay", "udp", "udp.sport == 67 && udp.dport == 67"},
		{"dhcp", "no checksum", "udp", "udp.checksum == 0"},
		{"dhcp", "a relay of version 6", "udp", "udp.dport == 547 && NEXT(8) == 12"},
		{"dhcp", "a long reply of version 6", "udp", "udp.dport == 546 && udp.length > 200"},
		{"ssh", "ECN", "tcp", "tcp.flags == 0x0c2"},
		{"ssh", "a reset", "tcp", "tcp.flags[2:2] == 1"},
		{"ssh", "urgent data", "tcp", "tcp.urgent != 0"},
		{"ssh", "a closed window", "tcp", "tcp.window == 0"},
		{"ssh", "a low source port", "tcp", "tcp.sport < 1024"},
		{"ssh", "a jumbo MSS", "tcp", "tcp.words > 5 && NEXT(16) == 0x0204 && NEXT(32)[15:0] > 1460"},
		{"ssh", "SACK", "tcp", "tcp.words > 5 && NEXT(24) == 0x010105"},
		{"ssh", "multipath", "tcp", "tcp.words > 5 && NEXT(8) == 30"},
		{"ssh", "a full segment", "ip4", "ip4.length == 1500"},
		{"ssh", "a translated source", "ip6", "ip6.src[127:96] == 0x0064ff9b"},
		{"too-big", "a long quote", "icmp", "ip4.length > 128"},
		{"too-big", "a small MTU", "icmp", "NEXT(64)[15:0] == 576"},
		{"too-big", "quoted UDP", "icmp6", "NEXT(120)[7:0] == 17"},
	} {
		if got := guardOver(t, test.kind, dropping(t, test.place, test.condition), ordinaryLink); got != test.kind {
			t.Errorf("%s: a spec that drops %s gives %q", test.kind, test.what, got)
		}
	}
}

func TestGuardLetsASpecDropWhatIsMalformed(t *testing.T) {
	const sum = "HALVES(ip4.version ++ ip4.words ++ ip4.tos ++ ip4.length) + HALVES(ip4.id ++ ip4.flags ++ ip4.offset) + " +
		"HALVES(ip4.ttl ++ ip4.protocol ++ ip4.checksum) + HALVES(ip4.src) + HALVES(ip4.dst)"
	for _, test := range []struct{ kind, what, place, condition string }{
		{"arp", "a group as the sender", "other", "eth.kind == 0x0806 && NEXT(72)[0:0] == 1"},
		{"arp", "a trailer", "other", "p.length() > 60"},
		{"nd", "a message from beyond the link", "icmp6", "ip6.hops != 255"},
		{"nd", "an option of length zero", "icmp6", "NEXT(8) == 135 && ip6.length > 24 && NEXT(208)[7:0] == 0"},
		{"nd", "a global router", "icmp6", "NEXT(8) == 134 && ip6.src[127:118] != 0x3fa"},
		{"mld", "a query without a source", "alerted", "NEXT(8) == 130 && ip6.src == 0"},
		{"mld", "a message without the alert", "icmp6", "true"},
		{"lldp", "a missing chassis", "other", "eth.kind == 0x88cc && NEXT(7) != 1"},
		{"dhcp", "a wrong length", "udp", "ip4.isValid() && udp.length != ip4.length - 20"},
		{"dhcp", "no checksum over IPv6", "udp", "ip6.isValid() && udp.checksum == 0"},
		{"ssh", "impossible flags", "tcp", "tcp.flags[1:0] == 3 || tcp.flags[2:1] == 3 || tcp.flags[4:0] == 1"},
		{"ssh", "a wrong option length", "tcp", "tcp.words > 5 && NEXT(8) == 2 && NEXT(16)[7:0] != 4"},
		{"ssh", "martians", "ip4", "ip4.src[31:24] == 127 || ip4.src[31:29] == 7 || ip4.src == ip4.dst"},
		{"ssh", "a cut packet", "ip4", "(bit<32>)ip4.length + 14 > p.length()"},
		{"ssh", "more than the MTU", "ip4", "ip4.length > 1500"},
		{"ssh", "a wrong header checksum", "ip4", "HALVES(" + sum + ") != 0xffff"},
		{"too-big", "an MTU that IPv6 forbids", "icmp6", "NEXT(64)[31:0] < 1280"},
	} {
		if got := guardOver(t, test.kind, dropping(t, test.place, test.condition), ordinaryLink); got != "" {
			t.Errorf("%s: a spec that drops only %s gives %q", test.kind, test.what, got)
		}
	}
}

func TestRareFormsAreAllowedApart(t *testing.T) {
	for _, test := range []struct {
		place, condition string
		allowed          []string
		want             string
	}{
		{"ip4", "ip4.words != 5", nil, "ip-options"},
		{"ip6", "ip6.next == 60", nil, "ip-options"},
		{"ip6", "ip6.next == 44", nil, "fragments"},
		{"ip4", "ip4.words != 5 || ip4.flags[0:0] == 1", nil, "ip-options fragments"},
		{"ip4", "ip4.words != 5 || ip4.flags[0:0] == 1", []string{"ip-options"}, "fragments"},
		{"ip4", "ip4.words != 5 || ip4.tos == 3", []string{"ip-options"}, "ssh"},
		{"ip4", "ip4.words > 5 && NEXT(8) == 131", nil, ""},         // a source route
		{"ip4", "ip4.words > 5 && NEXT(32)[15:0] == 5000", nil, ""}, // a port, if there were no options
		{"ip4", "ip4.words > 5 && NEXT(32) == 0x01010100", nil, "ip-options"},
		{"ip4", "ip4.words > 5 && NEXT(24) == 0x010707", nil, "ip-options"},
	} {
		options := PrepareOptions{AllowDrop: test.allowed}
		if got := guardOver(t, "ssh", dropping(t, test.place, test.condition), options); got != test.want {
			t.Errorf("%s, allowing %v: %q, want %q", test.condition, test.allowed, got, test.want)
		}
	}
}

func TestGuardFollowsTheLink(t *testing.T) {
	for _, test := range []struct {
		place, condition string
		link             PrepareOptions
		want             string
	}{
		{"ip4", "ip4.length > 1500", PrepareOptions{MTU: 3000}, "ssh"},
		{"ip4", "ip4.length > 1500", PrepareOptions{}, "ssh"},
		{"other", "eth.kind == 0x88a8", PrepareOptions{Tagged: true}, ""},
		{"other", "eth.kind == 0x88a8", PrepareOptions{DoubleTagged: true}, "ssh"},
		{"other", "eth.kind == 0x8100 && NEXT(32)[15:0] == 0x8100", PrepareOptions{DoubleTagged: true}, "ssh"},
	} {
		if got := guardOver(t, "ssh", dropping(t, test.place, test.condition), test.link); got != test.want {
			t.Errorf("%s on %+v: %q, want %q", test.condition, test.link, got, test.want)
		}
	}
}

// One segment in 65,536 has this checksum, so the spec is not harmless. But no packet is shown with a wrong one.
func TestSpecThatReadsATransportChecksumIsUndecided(t *testing.T) {
	if got := guardOver(t, "ssh", dropping(t, "tcp", "tcp.checksum == 7"), ordinaryLink); got != "undecided" {
		t.Errorf("got %q", got)
	}
}

// A proof about the outline stands for the whole kind, so the outline may refuse none of it. Brief lists
// keep this quick, and take each branch of an option's grammar too.
func TestOutlineCoversEachKind(t *testing.T) {
	for _, kind := range vitalKinds {
		wider, err := kind.load(ordinaryLink.link(), rareForms, outline.macros...)
		if err != nil {
			t.Fatal(err)
		}
		search := lockoutSearch{spec: wider, link: ordinaryLink.link(), options: ordinaryLink}
		result, err := search.ask(t.Context(), kind, rareForms, "BRIEF")
		if err != nil || result.Outcome != cert.Holds {
			t.Errorf("%s: %v, %+v", kind.name, err, result)
		}
	}
}
