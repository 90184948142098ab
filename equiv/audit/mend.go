package audit

import (
	"encoding/binary"
	"iter"
	"net/netip"
	"slices"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/frame"
)

// A claim's domain leaves open what its terms cannot say: the checksum of a transport header, IPv4 options
// and a chain of extension headers. That makes a proof cover more. A finding must get those right as well.

// maxShortPayload holds a TCP header with all its options.
const maxShortPayload = 64

// maxAddedPayload leaves a short frame within the size of plain Ethernet.
const maxAddedPayload = 1024

// plainer yields packets like a witness's: first short ones with no padding, and then one of its own size. Those
// that were resized may have left the claim's domain.
func plainer(packet []byte, c holes.Case) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var sized [][]byte
		if c.Network != holes.Anything && c.Network != holes.Other {
			start := payloadStart(packet, c)
			for size := range maxShortPayload + 1 {
				sized = append(sized, withPayload(packet, c, start, size))
			}
			sized = append(sized, withPayload(packet, c, start, len(packet)-start))
		}
		// Two fragments must not differ in their padding.
		if c.Kind != holes.LaterFragment {
			sized = append(sized, slices.Clone(packet))
		}
		// Only the program knows the headers of another protocol, and the witness may end within them.
		for more := 1; c.Network == holes.Other && more <= maxAddedPayload; more *= 2 {
			sized = append(sized, slices.Concat(packet, make([]byte, more)))
		}
		for _, one := range sized {
			if slices.ContainsFunc(mended(one, c), func(whole []byte) bool { return !yield(whole) }) {
				return
			}
		}
	}
}

func isIPv4(c holes.Case) bool { return c.Network == holes.IPv4 || c.Network == holes.OptionsIPv4 }

// payloadStart goes by the case, since a claim's packet need not have the fields that the case fixes.
func payloadStart(packet []byte, c holes.Case) int {
	switch c.Network {
	case holes.IPv4:
		return frame.EthernetSize + frame.IPv4Size
	case holes.OptionsIPv4:
		return frame.EthernetSize + 4*int(packet[frame.EthernetSize]&15)
	default:
		return frame.EthernetSize + frame.IPv6Size
	}
}

// payloadSize is the one that the IP header states.
func payloadSize(packet []byte, c holes.Case) int {
	ip := packet[frame.EthernetSize:]
	if isIPv4(c) {
		return frame.EthernetSize + int(binary.BigEndian.Uint16(ip[2:])) - payloadStart(packet, c)
	}
	return int(binary.BigEndian.Uint16(ip[4:]))
}

// withPayload cuts or extends the payload of an IP packet, and mends the lengths that IP and UDP state.
func withPayload(packet []byte, c holes.Case, start, size int) []byte {
	resized := make([]byte, start+size)
	copy(resized, packet)
	ip := resized[frame.EthernetSize:]
	protocol, isWhole := ip[6], c.Kind != holes.LaterFragment
	if isIPv4(c) {
		protocol, isWhole = ip[9], binary.BigEndian.Uint16(ip[6:])&fragmentBits == 0
		binary.BigEndian.PutUint16(ip[2:], uint16(len(ip)))
	} else {
		binary.BigEndian.PutUint16(ip[4:], uint16(size))
	}
	if isWhole && layers.IPProtocol(protocol) == layers.IPProtocolUDP && size >= frame.UDPSize {
		binary.BigEndian.PutUint16(resized[start+4:], uint16(size))
	}
	return resized
}

// fragmentBits are the flag for more fragments and the offset, in IPv4.
const fragmentBits = 0x3fff

// mended gives the well-formed packets that have the bytes of one but for a checksum. It may change that one.
func mended(packet []byte, c holes.Case) [][]byte {
	ip := packet[frame.EthernetSize:]
	var carried transport
	switch {
	case c.Kind == holes.StaleBytes, c.Network == holes.Other, c.Network == holes.OpenIPv6:
		return [][]byte{packet}
	case isIPv4(c):
		carried = inIPv4(ip, payloadStart(packet, c)-frame.EthernetSize)
	default:
		carried = inIPv6(ip)
	}
	if carried.isBroken {
		return nil
	}
	least := map[layers.IPProtocol]int{
		layers.IPProtocolTCP: frame.TCPSize, layers.IPProtocolUDP: frame.UDPSize,
		layers.IPProtocolICMPv4: frame.ICMPSize, layers.IPProtocolICMPv6: frame.ICMPSize,
	}[carried.protocol]
	switch {
	case least == 0, carried.isFragment:
		return [][]byte{packet}
	case len(carried.message) < least:
		return nil
	}
	frame.Seal(carried.message, carried.protocol, carried.from, carried.to)
	packets := [][]byte{slices.Clone(packet)}
	// Over IPv4, UDP may go without a checksum (RFC 768).
	if carried.protocol == layers.IPProtocolUDP && carried.from.Is4() {
		clear(carried.message[frame.UDPSize-2 : frame.UDPSize])
		packets = append(packets, packet)
	}
	return packets
}

// transport is the payload of an IP packet. message lies within the packet.
type transport struct {
	protocol             layers.IPProtocol
	from, to             netip.Addr
	message              []byte
	isFragment, isBroken bool
}

// inIPv4 relies on the claim for the lengths. Of options, it takes only those that mean nothing.
func inIPv4(ip []byte, size int) transport {
	const noOperation = 1
	options := ip[frame.IPv4Size:size]
	first := slices.IndexFunc(options, func(option byte) bool { return option != noOperation })
	return transport{
		protocol: layers.IPProtocol(ip[9]), message: ip[size:binary.BigEndian.Uint16(ip[2:])],
		from: netip.AddrFrom4([4]byte(ip[12:])), to: netip.AddrFrom4([4]byte(ip[16:])),
		isFragment: binary.BigEndian.Uint16(ip[6:])&fragmentBits != 0,
		isBroken:   first >= 0 && options[first] != 0,
	}
}

func inIPv6(ip []byte) transport {
	const blockSize, placeBits = 8, 0xfff9
	t := transport{
		protocol: layers.IPProtocol(ip[6]), message: ip[frame.IPv6Size:][:binary.BigEndian.Uint16(ip[4:])],
		from: netip.AddrFrom16([16]byte(ip[8:])), to: netip.AddrFrom16([16]byte(ip[24:])),
	}
	// An extension header's length leaves out its first block, and counts in these units.
	units := map[layers.IPProtocol]int{
		layers.IPProtocolIPv6HopByHop: 8, layers.IPProtocolIPv6Routing: 8, layers.IPProtocolIPv6Destination: 8,
		layers.IPProtocolAH: 4, layers.IPProtocolIPv6Fragment: 0,
	}
	for isFirst := true; !t.isFragment; isFirst = false {
		unit, isExtension := units[t.protocol]
		if !isExtension {
			break
		}
		isMisplaced := t.protocol == layers.IPProtocolIPv6HopByHop && !isFirst
		if isMisplaced || len(t.message) < blockSize || len(t.message) < blockSize+unit*int(t.message[1]) {
			return transport{isBroken: true}
		}
		t.isFragment = unit == 0 && binary.BigEndian.Uint16(t.message[2:])&placeBits != 0
		t.protocol, t.message = layers.IPProtocol(t.message[0]), t.message[blockSize+unit*int(t.message[1]):]
	}
	return t
}

// BrokenHeader gives the offset of the IPv4 header behind a frame's tags, if that has a wrong checksum.
func BrokenHeader(sent []byte) (start int, isBroken bool) {
	for start = frame.EthernetSize; start+frame.IPv4Size <= len(sent); start += frame.TagSize {
		switch layers.EthernetType(binary.BigEndian.Uint16(sent[start-2:])) {
		case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ:
		case layers.EthernetTypeIPv4:
			end := start + 4*int(sent[start]&15)
			return start, end <= len(sent) && frame.Sum(0, sent[start:end]) != 0xffff
		default:
			return 0, false
		}
	}
	return 0, false
}
