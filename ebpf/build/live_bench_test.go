package build_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/p4/valueset"
)

// BenchmarkLiveLookUp times lookup.p4 beside lookup.c, which has the same maps, and beside its DIRECT form,
// whose list cannot be replaced. One source in ten is on the list. It is meant for -benchtime 1x.
func BenchmarkLiveLookUp(b *testing.B) {
	testenv.NeedKernel(b)
	for _, kind := range []string{"HASH", "TRIE"} {
		spec, sameMaps := byHand(b, kind)
		_, direct := byHand(b, kind+" DIRECT")
		set := testenv.Must(build.LiveSets(spec, []string{"s"}))(b)[0]
		objects := [][]byte{buildLive(b, spec, nil, build.Options{}), sameMaps.Object(), direct.Object()}
		for _, size := range []int{100, 10_000} {
			b.Run(fmt.Sprint(kind, "-", size), func(b *testing.B) {
				entries, frames := lookUpTraffic(set.Set, size)
				options := bench.TimeOptions{Entries: map[string][]ebpf.MapKV{set.FirstList(): entries}}
				var timings *bench.Timings
				for b.Loop() {
					timings = testenv.Must(bench.Time(objects, frames, options))(b)
				}
				ours := timings.Parsers[0].Nanoseconds
				b.ReportMetric(ours, "ns/op")
				b.ReportMetric(ours/timings.Parsers[1].Nanoseconds, "x-C")
				b.ReportMetric(ours/timings.Parsers[2].Nanoseconds, "x-direct-C")
				b.ReportMetric(ours/timings.Control.Nanoseconds, "x-itself")
				b.Log(timings.Method, " ", timings.Fallback)
			})
		}
	}
}

func lookUpTraffic(set valueset.Set, size int) (entries []ebpf.MapKV, frames [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func() []byte { return binary.BigEndian.AppendUint32(nil, random.Uint32()) }
	listed := make([][]byte, size)
	for i := range listed {
		listed[i] = address()
		entries = append(entries, ebpf.MapKV{Key: set.Key([]valueset.Bits{valueset.Bits(listed[i])}), Value: uint8(0)})
	}
	mac := make([]byte, 6)
	for i := range 4096 {
		ip := &layers.IPv4{Version: 4, SrcIP: address(), DstIP: address()}
		if i%10 == 0 {
			ip.SrcIP = listed[random.IntN(size)]
		}
		frames = append(frames, frame.Must(&layers.Ethernet{SrcMAC: mac, DstMAC: mac}, ip, &layers.UDP{}))
	}
	return entries, frames
}
