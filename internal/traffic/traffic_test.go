package traffic

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/testenv"
)

func address(t *testing.T, source Frames, size Size) Frames {
	t.Helper()
	frames, _, err := TestRun().Address(source, size)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

// decode finds what Geneve carries by the header's length, where gopacket would believe the options.
func decode(data []byte, first gopacket.Decoder) []gopacket.Layer {
	found := gopacket.NewPacket(data, first, gopacket.NoCopy).Layers()
	for i, layer := range found {
		if udp, ok := layer.(*layers.UDP); ok && udp.DstPort == portGeneve && len(udp.Payload) >= 8 {
			inner := udp.Payload[min(8+4*int(udp.Payload[0]&0x3f), len(udp.Payload)):]
			return append(found[:i], decode(inner, layers.EthernetType(binary.BigEndian.Uint16(udp.Payload[2:])))...)
		}
	}
	return found
}

// checkAddresses has gopacket, which shares no code with the walker, look for addresses.
func checkAddresses(t *testing.T, name string, frames Frames) {
	t.Helper()
	r := TestRun()
	from6, to6 := r.From.ipv6(), r.To.ipv6()
	for _, frame := range frames {
		if !bytes.HasPrefix(frame, slices.Concat(r.To.MAC[:], r.From.MAC[:])) {
			t.Fatalf("%s: wrongly addressed: %x", name, frame)
		}
		for _, layer := range decode(frame, layers.LayerTypeEthernet) {
			var got, want []byte
			switch l := layer.(type) {
			case *layers.Ethernet:
				got, want = slices.Concat(l.SrcMAC, l.DstMAC), slices.Concat(r.From.MAC[:], r.To.MAC[:])
			case *layers.IPv4:
				got, want = slices.Concat(l.SrcIP, l.DstIP), slices.Concat(r.From.IPv4[:], r.To.IPv4[:])
			case *layers.IPv6:
				got, want = slices.Concat(l.SrcIP, l.DstIP), slices.Concat(from6[:], to6[:])
			case *layers.ARP:
				got = slices.Concat(l.SourceHwAddress, l.SourceProtAddress, l.DstHwAddress, l.DstProtAddress)
			}
			if !bytes.Equal(got, want) && bytes.Count(got, []byte{0}) != len(got) {
				t.Fatalf("%s: %v has the addresses %x in %x", name, layer.LayerType(), got, frame)
			}
		}
	}
}

func TestNoAddressOfACaptureSurvives(t *testing.T) {
	check := func(t *testing.T, pattern string) {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatal("no capture matches", pattern)
		}
		for _, path := range paths {
			sample, err := ReadSample(path, capture.Options{})
			if err != nil && strings.Contains(err.Error(), "no packet to measure on") {
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			var frames Frames
			for _, frame := range sample.Frames {
				frames = append(frames, TestRun().fill(shapeOf(frame), max(len(frame), minFrame)))
			}
			checkAddresses(t, path, frames)
		}
	}
	check(t, filepath.Join(testenv.Testdata(t, "baselines", "traffic"), "*.pcap"))
	t.Run("corpus", func(t *testing.T) { check(t, filepath.Join(testenv.Corpus(t, "captures"), "*", "*cap*")) })
}

// In these frames every byte of a foreign address, wherever it hides, is 0xee.
func TestAddressesOutsideTheUsualFieldsAreBlanked(t *testing.T) {
	const ether, four = "eeeeeeeeeeee eeeeeeeeeeee ", " eeeeeeee "
	const six = four + four + four + four
	ip := func(protocol string) string { return "0800 45000000 00000000 40" + protocol + "0000" + four + four }
	for name, text := range map[string]string{
		"source route":     ether + "0800 47000000 00000000 40110000" + four + four + "01830704" + four + "00010002 00080000",
		"routing header":   ether + "86dd 60000000 00182b40" + six + six + "3b020001 00000000" + six,
		"multipath TCP":    ether + ip("06") + "00010002 00000000 00000000 70100000 00000000 1e083001" + four,
		"ICMP redirect":    ether + ip("01") + "05000000" + four + "45000000 00000000 40110000" + four + four,
		"ARP":              ether + "0806 00010800 06040001 eeeeeeeeeeee" + four + "eeeeeeeeeeee" + four,
		"Geneve option":    ether + ip("11") + "000117c1 00000000 02006558 00000100 01020301" + four + ether + ip("3b"),
		"GRE routing":      ether + ip("2f") + "40000800 00000000 08000004" + four,
		"pseudowire":       ether + "8847 00001140 42eeeeeeeeee eeeeeeeeeeee" + ip("3b"),
		"later fragment":   ether + "0800 45000000 00000001 40060000" + four + four + six + four,
		"cut header":       ether + "0800 45000000 00000000 40060000" + four,
		"unknown protocol": ether + "88cc" + six,
	} {
		frame, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		if err != nil {
			t.Fatal(name, err)
		}
		if got := address(t, Frames{frame}, AsTheyAre)[0]; bytes.Contains(got, []byte{0xee, 0xee}) {
			t.Errorf("%s: got %x", name, got)
		}
	}
}

func TestDamagedFramesAreAddressedToo(t *testing.T) {
	sample, err := ReadSample(testenv.Testdata(t, "baselines", "traffic", "tunnel-varied.pcap"), capture.Options{})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var damaged Frames
	for range 8 {
		for _, frame := range sample.Frames {
			frame = bytes.Clone(frame[:1+random.IntN(len(frame))])
			frame[random.IntN(len(frame))] = byte(random.Uint32())
			damaged = append(damaged, frame)
		}
	}
	checkAddresses(t, "damaged", address(t, damaged, AsTheyAre))
}

func TestGeneratedFramesAreWellFormed(t *testing.T) {
	for _, size := range StandardSizes() {
		frames, want := address(t, Generate(), size), float64(size)
		if size == IMIX {
			want = (7*64 + 4*594 + 1518) / 12.0
		}
		if got := frames.MeanSize(); got != want {
			t.Errorf("size %v: the mean is %v", size, got)
		}
		checkAddresses(t, size.String(), frames[:200])
		kinds := map[gopacket.LayerType]bool{}
		for _, frame := range frames[:200] {
			if binary.BigEndian.Uint16(frame[12:]) == EtherTypeExperiment {
				continue
			}
			packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
			kinds[packet.NetworkLayer().LayerType()], kinds[packet.TransportLayer().LayerType()] = true, true
			transport := packet.TransportLayer().(interface {
				SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
			})
			again := gopacket.NewSerializeBuffer()
			if err := transport.SetNetworkLayerForChecksum(packet.NetworkLayer()); err != nil {
				t.Fatal(err)
			}
			if err := gopacket.SerializePacket(again, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, packet); err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(again.Bytes(), frame) {
				t.Fatalf("size %v: lengths or checksums:\n got %x\nwant %x", size, frame, again.Bytes())
			}
		}
		if !kinds[layers.LayerTypeTCP] || !kinds[layers.LayerTypeUDP] || kinds[layers.LayerTypeIPv6] == (size == 64) {
			t.Errorf("size %v: got %v", size, kinds)
		}
	}
}

func TestFramesThatDoNotFitAreCounted(t *testing.T) {
	route := TestRun()
	route.MTU = 1500
	frames, leftOut, err := route.Address(Frames{make([]byte, 1514), make([]byte, 1515), make([]byte, 20)}, AsTheyAre)
	if err != nil || leftOut != 1 || frames.MeanSize() != (1518+64)/2 {
		t.Errorf("left out %d, error %v", leftOut, err)
	}
	if _, _, err := route.Address(Generate(), 1519); err == nil || !strings.Contains(err.Error(), "MTU of 1500") {
		t.Errorf("past the MTU: got %v", err)
	}
}

func TestSampleDrawsOnTheWholeCapture(t *testing.T) {
	frames := Frames{{1}, make([]byte, 9000)}
	for i := range 10 * maxSample {
		frames = append(frames, binary.BigEndian.AppendUint16(make([]byte, 12), uint16(i)))
	}
	read := func(frames Frames) (*Sample, error) {
		var file bytes.Buffer
		if err := capture.WriteFrames(&file, frames...); err != nil {
			t.Fatal(err)
		}
		return ReadSample("-", capture.Options{Stdin: &file})
	}
	sample, err := read(frames)
	if err != nil {
		t.Fatal(err)
	}
	late := 0
	for _, frame := range sample.Frames {
		late += int(binary.BigEndian.Uint16(frame[12:])) / (5 * maxSample)
	}
	if sample.Packets != len(frames) || len(sample.Frames) != maxSample || late < maxSample*45/100 || late > maxSample*55/100 {
		t.Errorf("%d of %d packets, %d from the second half", len(sample.Frames), sample.Packets, late)
	}
	if _, err := read(frames[:2]); err == nil || !strings.Contains(err.Error(), "2 skipped") {
		t.Errorf("nothing usable: got %v", err)
	}
}

func TestLinkLocalAddress(t *testing.T) {
	got := Host{MAC: [6]byte{0x34, 0x56, 0x78, 0x9a, 0xbc, 0xde}}.ipv6()
	if text := net.IP(got[:]).String(); text != "fe80::3656:78ff:fe9a:bcde" {
		t.Error(text)
	}
}

func TestMarkTakesOnlyWhatHeadersLeave(t *testing.T) {
	const ipv4TCP = "0800" + "450000280000000040060000c0000201c0000202" + "1234005000000001000000015010ffff00000000"
	route := TestRun()
	route.Marked = true
	for _, test := range []struct {
		tags string
		size Size
		// length is zero if the frame does not fit.
		length int
	}{
		{"", 64, 60},
		{"81000005", 64, 60},
		{"88a8000581000005", 64, 0},
		{"88a8000581000005", AsTheyAre, 64},
		{"", 1518, 1514},
	} {
		source, _ := hex.DecodeString("020000000009020000000008" + test.tags + ipv4TCP)
		frames, _, err := route.Address(Frames{source}, test.size)
		if (err != nil) != (test.length == 0) {
			t.Fatalf("%+v: %v", test, err)
		}
		if err != nil {
			continue
		}
		checkAddresses(t, test.tags, frames[:1])
		tcp, _ := gopacket.NewPacket(frames[0], layers.LayerTypeEthernet, gopacket.NoCopy).TransportLayer().(*layers.TCP)
		if len(frames[0]) != test.length || !bytes.HasSuffix(frames[0], []byte(Mark)) || tcp == nil || tcp.Window != 0xffff {
			t.Errorf("%+v: got %x", test, frames[0])
		}
	}
}
