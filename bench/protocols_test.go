package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/internal/frame"
)

// protocolFrames is as many as the baselines' captures have.
const protocolFrames = 512

// protocols make one frame for each parser of testdata/protocols.
var protocols = map[string]func(*mix) []byte{
	"gtpu": gtpu, "mpls": mpls, "dhcp": dhcp, "http": http,
	"l2tp": l2tp, "srv6": srv6, "lldp": lldp, "dns": dns,
}

// mix draws the shapes of frames, for one of the three kinds of traffic.
type mix struct {
	*rand.Rand
	kind string
}

func protocolTraffic(name, kind string) [][]byte {
	m := &mix{rand.New(rand.NewPCG(1, 2)), kind}
	if kind == "single" {
		return [][]byte{protocols[name](m)}
	}
	frames := make([][]byte, protocolFrames)
	for i := range frames {
		frames[i] = protocols[name](m)
	}
	return frames
}

// pick gives the index of a shape: the first for a single frame, by these shares in common traffic, and each
// equally often in varied traffic.
func (m *mix) pick(shares ...int) int {
	switch m.kind {
	case "single":
		return 0
	case "varied":
		return m.IntN(len(shares))
	}
	draw := m.IntN(100)
	return slices.IndexFunc(shares, func(share int) bool {
		draw -= share
		return draw < 0
	})
}

func (m *mix) bytes(count int) []byte {
	made := make([]byte, count)
	for i := range made {
		made[i] = byte(m.Uint32())
	}
	return made
}

func be16(value int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(value)) }

// packet is an IP packet with a little TCP in it.
func (m *mix) packet(path frame.Path) []byte {
	return path.Frame(path.TCP(layers.TCP{ACK: true}, nil), frame.Payload(m.bytes(24)))[frame.EthernetSize:]
}

func datagram(port uint16, parts ...[]byte) []byte {
	return frame.Example4.ToPort(port).Datagram(slices.Concat(parts...))
}

func ethernet(kind layers.EthernetType, parts ...[]byte) []byte {
	return frame.Must(frame.Example4.Ethernet(), frame.EtherType(kind, slices.Concat(parts...)))
}

// gtpu is mostly 5G, whose packets have a session container, and then 4G, whose packets do not.
func gtpu(m *mix) []byte {
	session := []byte{1, 0x10, byte(m.IntN(64))}
	shapes := []struct {
		flags, message byte
		optional       []byte
	}{
		{0x34, 255, slices.Concat([]byte{0, 0, 0, 0x85}, session, []byte{0})},
		{0x30, 255, nil},
		{0x32, 255, []byte{0, 7, 0, 0}},
		{0x36, 255, slices.Concat([]byte{0, 7, 0, 0xc0, 1, 0, 9, 0x85}, session, []byte{0})},
		{0x32, 1, []byte{0, 7, 0, 0}}, // an echo request
	}
	shape := shapes[m.pick(70, 22, 5, 2, 1)]
	body := slices.Concat(shape.optional, m.packet(frame.Example4))
	return datagram(2152, []byte{shape.flags, shape.message}, be16(len(body)), m.bytes(4), body)
}

func mpls(m *mix) []byte {
	depth := []int{2, 1, 3, 4, 5, 6}[m.pick(60, 15, 15, 6, 3, 1)]
	var stack []byte
	for i := range depth {
		label := uint32(16+m.IntN(1<<19))<<12 | 64
		if i == depth-1 {
			label |= 0x100
		}
		stack = binary.BigEndian.AppendUint32(stack, label)
	}
	pseudowire := slices.Concat(make([]byte, 4), datagram(443, m.bytes(16)))
	payloads := [][]byte{m.packet(frame.Example4), m.packet(frame.Example6), pseudowire}
	return ethernet(layers.EthernetTypeMPLSUnicast, stack, payloads[m.pick(72, 18, 10)])
}

// dhcp has the lists of options that a few kinds of client and a server send.
func dhcp(m *mix) []byte {
	lists := [][]byte{
		{53, 61, 50, 12, 55},
		{53, 61, 12, 60, 55},
		{53, 55, 57, 61, 50, 54, 12},
		{53, 54, 51, 1, 3, 6},
		{53, 61, 50, 57, 60, 12, 55, 0, 0, 82},
	}
	lengths := map[byte]int{53: 1, 57: 2, 61: 7, 12: 5 + m.IntN(12), 55: 7 + m.IntN(8), 60: 8, 82: 18}
	var options []byte
	for _, code := range lists[m.pick(45, 25, 15, 10, 5)] {
		length, isSpecial := lengths[code]
		if !isSpecial {
			length = 4
		}
		options = append(options, code)
		if code != 0 {
			options = append(append(options, byte(length)), m.bytes(length)...)
		}
	}
	return datagram(67, []byte{1, 1, 6, 0}, m.bytes(4), make([]byte, 228), []byte{0x63, 0x82, 0x53, 0x63}, options, []byte{255})
}

func http(m *mix) []byte {
	status := []int{200, 304, 404, 503}[m.pick(80, 10, 8, 2)]
	texts := []string{
		"GET /index.html HTTP/1.1\r\n", string(m.bytes(32)), fmt.Sprintf("HTTP/1.1 %d Status\r\n", status),
		"POST /form HTTP/1.1\r\n", "HEAD / HTTP/1.1\r\n", "PUT /file HTTP/1.1\r\n", "DELETE /file HTTP/1.1\r\n",
	}
	timestamps := slices.Concat([]byte{1, 1, 8, 10}, m.bytes(8))
	path := frame.Example4.ToPort(80)
	tcp := path.TCP(layers.TCP{ACK: true, PSH: true}, [][]byte{timestamps, nil}[m.pick(80, 20)])
	return path.Frame(tcp, frame.Payload(texts[m.pick(18, 55, 20, 4, 1, 1, 1)]))
}

func l2tp(m *mix) []byte {
	ids := m.bytes(4)
	headers := [][]byte{
		slices.Concat(be16(0x0002), ids),
		slices.Concat(be16(0x4002), be16(80), ids),
		slices.Concat(be16(0x0202), ids, be16(0)),
		slices.Concat(be16(0x4802), be16(84), ids, m.bytes(4)),
		slices.Concat(be16(0xc802), be16(84), ids, m.bytes(4)), // a control message
	}
	payloads := [][]byte{
		slices.Concat(be16(0x0021), m.packet(frame.Example4)),
		slices.Concat(be16(0x0057), m.packet(frame.Example6)),
		slices.Concat(be16(0xc021), []byte{9, 1, 0, 8}, m.bytes(4)), // an LCP echo
	}
	address := [][]byte{be16(0xff03), nil}[m.pick(90, 10)]
	return datagram(1701, headers[m.pick(70, 20, 6, 3, 1)], address, payloads[m.pick(75, 22, 3)])
}

func srv6(m *mix) []byte {
	path := frame.Example6
	segments := []int{3, 0, 1, 2, 5, 8}[m.pick(35, 20, 15, 20, 7, 3)]
	if segments == 0 {
		return path.Datagram(m.bytes(32))
	}
	left := [...]int{max(1, m.IntN(segments)), 0}[m.pick(75, 25)]
	routing := []byte{byte(layers.IPProtocolIPv4), byte(2 * segments), 4, byte(left), byte(segments - 1), 0, 0, 0}
	return path.Frame(frame.Protocol(layers.IPProtocolIPv6Routing, slices.Concat(routing, m.bytes(16*segments), m.packet(frame.Example4))))
}

// lldp comes from switches, from servers and from the least that the standard allows.
func lldp(m *mix) []byte {
	tlv := func(kind int, value []byte) []byte { return slices.Concat(be16(kind<<9|len(value)), value) }
	text := func(kind, least int) []byte { return tlv(kind, m.bytes(least+m.IntN(least))) }
	mandatory := slices.Concat(tlv(1, m.bytes(7)), text(2, 6), tlv(3, be16(120)))
	capabilities, address := tlv(7, []byte{0, 0x14, 0, 4}), tlv(8, m.bytes(12))
	vlan := tlv(127, slices.Concat([]byte{0, 0x80, 0xc2, 1}, be16(m.IntN(4095))))
	frameSize := tlv(127, slices.Concat([]byte{0, 0x12, 0x0f, 4}, be16(9216)))
	optional := [][]byte{
		slices.Concat(text(4, 10), text(5, 8), text(6, 30), capabilities, address, vlan, frameSize),
		slices.Concat(text(5, 8), text(6, 30), capabilities, address, text(4, 4)),
		slices.Concat(text(5, 8), capabilities, vlan),
		nil,
	}
	return ethernet(layers.EthernetTypeLinkLayerDiscovery, mandatory, optional[m.pick(55, 30, 10, 5)], tlv(0, nil))
}

func dns(m *mix) []byte {
	var name []byte
	for range []int{3, 2, 4, 5, 6, 8}[m.pick(45, 15, 22, 10, 6, 2)] {
		size := 2 + m.IntN(12)
		name = append(append(name, byte(size)), m.bytes(size)...)
	}
	flags := []int{0x0100, 0x8180}[m.pick(97, 3)]
	kind := []int{1, 28, 65, 12}[m.pick(55, 25, 15, 5)]
	return datagram(53, m.bytes(2), be16(flags), be16(1), make([]byte, 6), name, []byte{0}, be16(kind), be16(1))
}
