package traffic

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/internal/frame"
)

// cycle is too long for a branch predictor to learn, and holds whole rounds of IMIX.
const cycle = 8208

// Host is one end of the traffic. Its IPv6 address is the link-local one that follows from MAC.
type Host struct {
	MAC  [6]byte
	IPv4 [4]byte
}

func (h Host) ipv6() [16]byte {
	m := h.MAC
	return [16]byte{0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]}
}

func (h Host) address(network layerKind) netip.Addr {
	if network == ipv4 {
		return netip.AddrFrom4(h.IPv4)
	}
	return netip.AddrFrom16(h.ipv6())
}

// Route says how to address frames.
type Route struct {
	From, To Host
	// MTU bounds what follows the Ethernet header and one VLAN tag.
	MTU int
	// Marked ends each frame with Mark. A frame whose headers leave no room for it does not fit its size,
	// or grows if it is to keep its length.
	Marked bool
}

// Mark tells test frames from a port's other traffic. Their addresses cannot: a network may let a port
// send only from its own, and may rewrite them on the way. Any four bytes would do that are rare in payloads.
const Mark = "pg\xb5\xe7"

// RFC 2544, appendix C.2.2, keeps 198.18.0.0/15 for benchmarks.
var (
	BenchmarkSender   = netip.MustParseAddr("198.18.0.1").As4()
	BenchmarkReceiver = netip.MustParseAddr("198.19.0.1").As4()
)

// TestRun is the route for frames that reach no device.
func TestRun() Route {
	return Route{
		From: Host{[6]byte{2, 5: 1}, BenchmarkSender},
		To:   Host{[6]byte{2, 5: 2}, BenchmarkReceiver},
		MTU:  int(MaxSize),
	}
}

// Address makes a long shuffled cycle of frames of the given size, with the headers of the source
// frames. Every address in them, inside tunnels too, is one of the route's. Whatever might hold
// another is zero: payloads, and headers and options that are not understood. It also counts the
// source frames that are left out because they never fit.
func (r Route) Address(source Frames, size Size) (frames Frames, leftOut int, err error) {
	var shapes []*shape
	for _, frame := range source {
		shapes = append(shapes, shapeOf(frame))
	}
	random, usable := seeded(), map[*shape]bool{}
	// Each length draws in turn from the shapes that fit it, so all get an equal share.
	waiting := map[int][]*shape{}
	for index := range cycle {
		key := size.length(index, 0)
		if len(waiting[key]) == 0 {
			fitting := slices.DeleteFunc(slices.Clone(shapes), func(s *shape) bool {
				return !r.fits(s, size.length(index, max(s.length, r.least(s))))
			})
			if len(fitting) == 0 {
				const none = "no frame has headers that fit the size and a length that fits the MTU"
				return nil, 0, fmt.Errorf("size %v: %s of %d", size, none, r.MTU)
			}
			random.Shuffle(len(fitting), func(i, j int) { fitting[i], fitting[j] = fitting[j], fitting[i] })
			for _, s := range fitting {
				usable[s] = true
			}
			waiting[key] = fitting
		}
		s := waiting[key][0]
		waiting[key] = waiting[key][1:]
		frames = append(frames, r.fill(s, size.length(index, max(s.length, r.least(s)))))
	}
	random.Shuffle(len(frames), func(i, j int) { frames[i], frames[j] = frames[j], frames[i] })
	return frames, len(shapes) - len(usable), nil
}

// least is the length of the shortest frame with this shape.
func (r Route) least(s *shape) int {
	if !r.Marked {
		return len(s.headers)
	}
	// The mark may take a TCP header's urgent pointer, so that a tag and TCP still fit in 64 bytes.
	const urgentPointer = 2
	if last := s.layers[len(s.layers)-1]; last.kind == tcp && last.at+tcpHeader == len(s.headers) {
		return len(s.headers) - urgentPointer + len(Mark)
	}
	return len(s.headers) + len(Mark)
}

func (r Route) fits(s *shape, length int) bool {
	room := ethernetHeader + r.MTU
	if len(s.headers) >= ethernetHeader && binary.BigEndian.Uint16(s.headers[12:]) == etherTypeVLAN {
		room += vlanTag
	}
	return r.least(s) <= length && length <= min(room, int(MaxSize)-Checksum)
}

// fill edits the shape's own bytes, so that a damaged header stays as damaged as it was captured.
// It goes from the innermost header outwards, since a checksum covers what follows it.
func (r Route) fill(s *shape, length int) []byte {
	filled := make([]byte, length)
	copy(filled, s.headers)
	if r.Marked {
		copy(filled[length-len(Mark):], Mark)
	}
	for _, l := range slices.Backward(s.layers) {
		rest := filled[l.at:]
		switch l.kind {
		case ethernet:
			copy(rest, slices.Concat(r.To.MAC[:], r.From.MAC[:]))
		case ipv4:
			copy(rest[12:], slices.Concat(r.From.IPv4[:], r.To.IPv4[:]))
			binary.BigEndian.PutUint16(rest[2:], uint16(len(rest)))
			frame.SealIPv4(rest)
		case ipv6:
			from, to := r.From.ipv6(), r.To.ipv6()
			copy(rest[8:], slices.Concat(from[:], to[:]))
			binary.BigEndian.PutUint16(rest[4:], uint16(len(rest)-ipv6Header))
		case udp:
			binary.BigEndian.PutUint16(rest[4:], uint16(len(rest)))
		}
		if protocol, ok := checksummed[l.kind]; ok {
			frame.Seal(rest, protocol, r.From.address(l.network), r.To.address(l.network))
		}
	}
	return filled
}

// checksummed are the layers whose checksum covers all that follows them.
var checksummed = map[layerKind]layers.IPProtocol{
	tcp:        protocolTCP,
	udp:        protocolUDP,
	icmp:       protocolICMP,
	icmpv6:     protocolICMPv6,
	checkedGRE: protocolGRE,
}
