package compile

import (
	"slices"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/internal/frame"
)

// maxSamples bounds the time spent on a profile. That many frames give a share of a few percent, the
// least that any pass acts on, to within a tenth of itself.
const maxSamples = 4096

// samples gives the traffic that decides what is made fastest: the profile, evenly thinned, or
// else a model of a server's.
func samples(profile [][]byte) []flow.Sample {
	if len(profile) == 0 {
		return serverTraffic()
	}
	count := min(len(profile), maxSamples)
	chosen := make([]flow.Sample, count)
	for i := range chosen {
		chosen[i] = flow.Sample{Frame: profile[i*len(profile)/count], Share: 1 / float64(count)}
	}
	return chosen
}

// alternative is some headers, and their share among those that can stand in the same place.
type alternative struct {
	stack []frame.Layer
	share float64
}

func either(share float64, stack ...frame.Layer) alternative { return alternative{stack, share} }

// each gives every way to put one of the inner alternatives behind one of the outer.
func each(outer, inner []alternative) (both []alternative) {
	for _, first := range outer {
		for _, second := range inner {
			both = append(both, alternative{slices.Concat(first.stack, second.stack), first.share * second.share})
		}
	}
	return both
}

// serverTraffic is mostly TCP over untagged IPv4, with some of everything that is common beside it.
// Only the order of the shares matters much.
func serverTraffic() (traffic []flow.Sample) {
	const portVXLAN, portGeneve = 4789, 6081
	ethernet, tag := frame.Example4.Ethernet(), func() frame.Layer { return &layers.Dot1Q{VLANIdentifier: 1} }
	udp := func(port uint16) frame.Layer { return frame.Example4.ToPort(port).UDP() }
	// gopacket cannot write Geneve. This header has no options, carries Ethernet and has VNI 1.
	geneve := frame.Payload{0, 0, 0x65, 0x58, 0, 0, 1, 0}
	vxlan := &layers.VXLAN{ValidIDFlag: true, VNI: 1}
	links := []alternative{
		either(0.81, ethernet),
		either(0.07, ethernet, tag()),
		either(0.03, ethernet, tag(), tag()),
		either(0.06, ethernet, serverIPv4(), udp(portVXLAN), vxlan, frame.Example4.Ethernet()),
		either(0.02, ethernet, serverIPv4(), udp(portGeneve), geneve, frame.Example4.Ethernet()),
		either(0.01, ethernet, serverIPv4(), &layers.GRE{}),
	}
	networks := []alternative{either(0.75, serverIPv4()), either(0.25, frame.Example6.IP())}
	// A parser that reads on beyond these headers still finds bytes to read.
	payload := make(frame.Payload, 128)
	for _, kind := range each(each(links, networks), serverTransports()) {
		traffic = append(traffic, flow.Sample{Frame: frame.Must(append(kind.stack, payload)...), Share: kind.share})
	}
	return traffic
}

func serverIPv4() *layers.IPv4 {
	ip := frame.Example4.IPv4()
	ip.Id, ip.Flags = 1, layers.IPv4DontFragment
	return ip
}

func serverTransports() []alternative {
	const portDNS, portHTTPS = 53, 443
	tcp := func(options []byte) frame.Layer {
		return frame.Example4.ToPort(portHTTPS).TCP(layers.TCP{Seq: 1, Ack: 1, ACK: true, Window: 512}, options)
	}
	// RFC 7323, appendix A, recommends this layout for timestamps.
	timestamps := []byte{1, 1, 8, 10, 0, 0, 0, 1, 0, 0, 0, 1}
	synOptions := slices.Concat([]byte{2, 4, 5, 180, 4, 2}, timestamps[2:], []byte{1, 3, 3, 7})
	echo := &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(layers.ICMPv4TypeEchoRequest, 0)}
	return []alternative{
		either(0.55, tcp(timestamps)),
		either(0.15, tcp(nil)),
		either(0.04, tcp(synOptions)),
		either(0.25, frame.Example4.ToPort(portDNS).UDP()),
		either(0.01, echo),
	}
}
