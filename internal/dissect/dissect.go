// Package dissect names the fields of an Ethernet frame that no spec describes. It follows the type
// fields whatever else is wrong with a header, as the program under test may, and it says where each
// field lies, which gopacket's decoders do not.
package dissect

import (
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Field is a stretch of a frame.
type Field struct {
	// Path is the Header, a dot and the field's name. The second header of a kind is as in ipv4[1].
	Header, Path string
	// Offset and Width count bits.
	Offset, Width int
	Value         string

	style string
}

// Bytes gives the range of the bytes that the field touches.
func (f Field) Bytes() (from, to int) { return f.Offset / 8, (f.Offset + f.Width + 7) / 8 }

// layouts lists each header's fields with their widths. After a second colon, a says that the field is an
// address and x that it reads best in hexadecimal.
var layouts = map[string]string{
	"ethernet": "dst:48:a src:48:a type:16:x",
	"vlan":     "pcp:3 dei:1 vid:12 type:16:x",
	"mpls":     "label:20 tc:3 bottom:1 ttl:8",
	"arp":      "htype:16 ptype:16:x hlen:8 plen:8 op:16 sha:48:a spa:32:a tha:48:a tpa:32:a",
	"ipv4": "version:4 ihl:4 tos:8 length:16 id:16 flags:3 fragment_offset:13 ttl:8 protocol:8 checksum:16:x " +
		"src:32:a dst:32:a",
	"ipv6":      "version:4 traffic_class:8 flow_label:20 length:16 next_header:8 hop_limit:8 src:128:a dst:128:a",
	"extension": "next_header:8 length:8",
	"fragment":  "next_header:8 reserved:8 offset:13 flags:3 id:32",
	"tcp":       "sport:16 dport:16 seq:32 ack:32 data_offset:4 reserved:4 flags:8:x window:16 checksum:16:x urgent:16",
	"udp":       "sport:16 dport:16 length:16 checksum:16:x",
	"icmp":      "type:8 code:8 checksum:16:x rest:32:x",
	"icmpv6":    "type:8 code:8 checksum:16:x rest:32:x",
	"gre":       "has_checksum:1 has_routing:1 has_key:1 has_sequence:1 reserved:9 version:3 type:16:x",
	"ah":        "next_header:8 length:8 reserved:16 spi:32:x sequence:32",
	"esp":       "spi:32:x sequence:32",
	"sctp":      "sport:16 dport:16 tag:32:x checksum:32:x",
	"vxlan":     "flags:8:x reserved:24 vni:24 reserved2:8",
}

// tails names what lies between a header's fixed fields and the next header.
var tails = map[string]string{"ipv4": "options", "tcp": "options", "extension": "data", "ah": "data", "gre": "options"}

var (
	byEtherType = map[uint64]string{
		0x0800: "ipv4", 0x0806: "arp", 0x6558: "ethernet", 0x8100: "vlan", 0x86dd: "ipv6", 0x8847: "mpls", 0x88a8: "vlan",
	}
	byProtocol = map[uint64]string{
		1: "icmp", 4: "ipv4", 6: "tcp", 17: "udp", 41: "ipv6", 47: "gre", 50: "esp", 51: "ah", 58: "icmpv6", 132: "sctp",
	}
	// byNextHeader has what only IPv6 carries.
	byNextHeader = map[uint64]string{0: "extension", 43: "extension", 44: "fragment", 60: "extension"}
	byPort       = map[uint64]string{4789: "vxlan"}
)

// Fields lists the fields that a frame holds whole, in order. They do not overlap.
func Fields(frame []byte) (fields []Field) {
	add := func(header, name string, offset, width int, style string) {
		value := format(Bits(frame, offset, width), width, style)
		fields = append(fields, Field{header, header + "." + name, offset, width, value, style})
	}
	seen := map[string]int{}
	for kind, start := "ethernet", 0; kind != ""; {
		header := kind
		if seen[kind] > 0 {
			header = fmt.Sprintf("%s[%d]", kind, seen[kind])
		}
		seen[kind]++
		values, offset := map[string]uint64{}, 8*start
		for entry := range strings.FieldsSeq(layouts[kind]) {
			parts := strings.Split(entry+":", ":")
			width, _ := strconv.Atoi(parts[1]) // the table is ours
			if offset+width > 8*len(frame) {
				return fields
			}
			values[parts[0]] = Bits(frame, offset, width).Uint64()
			add(header, parts[0], offset, width, parts[2])
			offset += width
		}
		next, beyond := after(kind, values)
		if name := tails[kind]; name != "" && beyond > 0 && offset/8+beyond <= len(frame) {
			add(header, name, offset, 8*beyond, "x")
		}
		kind, start = next, offset/8+beyond
	}
	return fields
}

// Part is a field or a run of bytes, as each of two frames has it.
type Part struct{ Name, First, Second string }

// Contrast gives the parts in which two frames differ, named as the first has them.
func Contrast(first, second []byte) (parts []Part) {
	if len(first) != len(second) {
		parts = append(parts, Part{"the length", strconv.Itoa(len(first)), strconv.Itoa(len(second))})
	}
	size := min(len(first), len(second))
	named := make([]bool, size)
	for _, field := range Fields(first[:size]) {
		from, to := field.Bytes()
		copy(named[from:to], slices.Repeat([]bool{true}, to-from))
		if other := format(Bits(second, field.Offset, field.Width), field.Width, field.style); other != field.Value {
			parts = append(parts, Part{field.Path, field.Value, other})
		}
	}
	for _, run := range DifferingRuns(first, second, named) {
		show := func(frame []byte) string { return fmt.Sprintf("%#x", frame[run.From:run.To]) }
		parts = append(parts, Part{run.String(), show(first), show(second)})
	}
	return parts
}

// Run is the bytes from From up to To.
type Run struct{ From, To int }

func (r Run) String() string {
	if r.To == r.From+1 {
		return fmt.Sprintf("byte %d", r.From)
	}
	return fmt.Sprintf("bytes %d-%d", r.From, r.To-1)
}

// DifferingRuns gives the runs of bytes that differ and are not covered. covered says how far to look.
func DifferingRuns(x, y []byte, covered []bool) (runs []Run) {
	for from := 0; from < len(covered); from++ {
		to := from
		for to < len(covered) && !covered[to] && x[to] != y[to] {
			to++
		}
		if to > from {
			runs, from = append(runs, Run{from, to}), to
		}
	}
	return runs
}

// after gives the kind of the next header, and how many bytes lie between the named fields and that.
func after(kind string, values map[string]uint64) (next string, beyond int) {
	const ipv4Words, tcpWords = 5, 5
	switch kind {
	case "ethernet", "vlan":
		return byEtherType[values["type"]], 0
	case "ipv4":
		// A program that ignores a length below the least finds the next header behind the fixed part.
		return byProtocol[values["protocol"]], 4 * int(max(values["ihl"], ipv4Words)-ipv4Words)
	case "ipv6", "fragment":
		return afterIPv6(values["next_header"]), 0
	case "extension":
		return afterIPv6(values["next_header"]), 6 + 8*int(values["length"])
	case "gre":
		return byEtherType[values["type"]], 4 * int(values["has_checksum"]+values["has_key"]+values["has_sequence"])
	case "tcp":
		return "", 4 * int(max(values["data_offset"], tcpWords)-tcpWords)
	case "ah":
		// The length leaves out 8 bytes, and the fields above have 12 (RFC 4302).
		return afterIPv6(values["next_header"]), 4 * int(max(values["length"], 1)-1)
	case "udp":
		return byPort[values["dport"]], 0
	case "vxlan":
		return "ethernet", 0
	case "mpls":
		if values["bottom"] == 0 {
			return "mpls", 0
		}
	}
	return "", 0
}

func afterIPv6(nextHeader uint64) string { return byNextHeader[nextHeader] + byProtocol[nextHeader] }

// Bits reads a number in network order, at an offset and of a width in bits.
func Bits(frame []byte, offset, width int) *big.Int {
	end := offset + width
	value := new(big.Int).SetBytes(frame[offset/8 : (end+7)/8])
	value.Rsh(value, uint(-end&7))
	return value.Mod(value, new(big.Int).Lsh(big.NewInt(1), uint(width)))
}

func format(value *big.Int, width int, style string) string {
	switch style {
	case "x":
		return fmt.Sprintf("0x%0*x", width/4, value)
	case "a":
		bytes := value.FillBytes(make([]byte, width/8))
		if address, isIP := netip.AddrFromSlice(bytes); isIP {
			return address.String()
		}
		return net.HardwareAddr(bytes).String()
	default:
		return value.String()
	}
}
