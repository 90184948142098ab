package deploy

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/frame"
)

// sealWitness fills in what the parsers of lockoutSource do not read of a result's packet, above all its
// checksums. It reports whether the parser rejects that packet too, and only then changes the result.
func sealWitness(result *check.Result) (stillDropped bool, err error) {
	witness := &result.Witnesses[0]
	packet := bytes.Clone(witness.Packet)
	headersOf(witness).seal(packet)

	var runs [2]*ir.Run
	for side, automaton := range result.Claim.Automata {
		world := witness.World(claim.Side(side))
		world.Packet = packet
		runner := ir.NewRunner(automaton)
		runner.KeepSpans = true
		runs[side], err = runner.Run(world)
		if err != nil {
			return false, err
		}
	}
	if runs[claim.Right].Exit.Verdict == ir.Accept {
		return false, nil
	}
	witness.Runs = runs
	witness.Packet = packet
	return true, nil
}

// headerPlaces says where a vital packet's headers begin, in bytes. Zero means that there is none.
type headerPlaces struct {
	ipv4, ipv6, transport int
	protocol              layers.IPProtocol
	isFragment            bool
	// sources is an MLD message's list of addresses that the parser left unread.
	sources ir.Span
}

// headersOf goes by the headers that the parser of lockoutSource extracted.
func headersOf(witness *equiv.Witness) (l headerPlaces) {
	for _, span := range witness.Runs[claim.Left].Spans {
		at := int(span.Offset / 8)
		switch span.Path {
		case "ipv4.version":
			l.ipv4 = at
		case "ipv4.more":
			l.isFragment = witness.Packet[at]>>(7-span.Offset%8)&1 == 1
		case "ipv6.version":
			l.ipv6 = at
		case "fragment.more":
			l.isFragment = true
		case "unread.addresses":
			l.sources = span
		case "tcp.sport":
			l.transport, l.protocol = at, layers.IPProtocolTCP
		case "udp.sport":
			l.transport, l.protocol = at, layers.IPProtocolUDP
		case "icmp.kind":
			l.transport, l.protocol = at, layers.IPProtocolICMPv6
			if l.ipv4 != 0 {
				l.protocol = layers.IPProtocolICMPv4
			}
		}
	}
	return l
}

func (l headerPlaces) seal(packet []byte) {
	var from, to netip.Addr
	var end int
	switch {
	case l.ipv4 != 0:
		ip := packet[l.ipv4:]
		frame.SealIPv4(ip)
		from, to = netip.AddrFrom4([4]byte(ip[12:])), netip.AddrFrom4([4]byte(ip[16:]))
		end = l.ipv4 + int(binary.BigEndian.Uint16(ip[2:]))
	case l.ipv6 != 0:
		ip := packet[l.ipv6:]
		from, to = netip.AddrFrom16([16]byte(ip[8:])), netip.AddrFrom16([16]byte(ip[24:]))
		end = l.ipv6 + frame.IPv6Size + int(binary.BigEndian.Uint16(ip[4:]))
	default:
		return
	}
	source := frame.Example6.From.Addr()
	for address := range slices.Chunk(packet[l.sources.Offset/8:][:l.sources.Width/8], net.IPv6len) {
		copy(address, source.AsSlice())
		source = source.Next()
	}
	message := packet[l.transport:end]
	const icmpSize, udpChecksumAt = 8, 6
	switch {
	case l.isFragment:
		// The checksum covers the later fragments too, so any is right.
	case l.protocol == layers.IPProtocolUDP && l.ipv4 != 0 && binary.BigEndian.Uint16(message[udpChecksumAt:]) == 0:
		// RFC 768: the sender computed none.
	case l.protocol == layers.IPProtocolICMPv4:
		frame.SealIPv4(message[icmpSize:]) // the packet that it quotes
		fallthrough
	default:
		frame.Seal(message, l.protocol, from, to)
	}
}
