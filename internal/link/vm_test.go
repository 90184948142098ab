package link

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/internal/vm"
)

// Some kernels refuse live frames, so they are tested in those that do not. The programs that the
// harness makes for test runs must load there too.
func TestVMHarness(t *testing.T) {
	vm.Test(t, func(root string) {
		vm.Write(t, root, "flowkey.p4", testenv.ReadFile(t, testenv.BaselineSpec(t, "flowkey")))
		vm.Write(t, root, "varied.pcap", testenv.ReadFile(t, flowkeyTraffic(t)))
		vm.Write(t, root, "flowkey.o", testenv.ReadFile(t, testenv.Clang{}.Baseline(t, "flowkey")))
	}, func(t *testing.T) {
		s, source := prove(t, "/flowkey.p4", "key"), variedTraffic(t, "/varied.pcap")
		t.Run("test runs", func(t *testing.T) { testRuns(t, s, source) })
		t.Run("veth", func(t *testing.T) { liveFramesOnVeth(t, s, source) })

		for name, address := range map[string]string{"eth0": "192.0.2.1/24", "eth1": "192.0.2.2/24"} {
			device := testenv.Must(netlink.LinkByName(name))(t)
			parsed := testenv.Must(netlink.ParseAddr(address))(t)
			if err := errors.Join(netlink.AddrAdd(device, parsed), netlink.LinkSetUp(device)); err != nil {
				t.Fatal(err)
			}
		}
		for _, method := range Methods() {
			t.Run("virtio/"+string(method), func(t *testing.T) {
				from, to := Port{Device: "eth0"}, Port{Device: "eth1"}
				l := testenv.Must(Between(t.Context(), s.Parser, from, to, Options{Method: method}))(t)
				closeLater(t, l.Close)
				if l.Medium != NIC {
					t.Errorf("got %+v", l.Setup)
				}
				load := s.load(t, l, traffic.Generate(), 128)
				defer load.Close()
				checkDelivery(t, testenv.Must(load.Run(t.Context(), 500, 3*moment))(t), true)
				checkDelivery(t, testenv.Must(load.Run(t.Context(), 0, 2*moment))(t), false)
			})
		}
	})
}

func testRuns(t *testing.T, s subject, source traffic.Frames) {
	file := testenv.Must(object.Read("flowkey.o", testenv.ReadFile(t, "/flowkey.o")))(t)
	got := testenv.Must(bench.Replay(t.Context(), s.spec.Program(), file, "/varied.pcap", bench.ReplayOptions{}))(t)
	if got.Packets != len(source) || got.Mismatches > 0 {
		t.Errorf("replay: got %+v", got)
	}
	if got := testenv.Must(bench.CountInstructions(file.Data, "", source))(t); got < 20 {
		t.Errorf("counted %v instructions a packet", got)
	}
}

func liveFramesOnVeth(t *testing.T, s subject, source traffic.Frames) {
	l := testenv.Must(Private(t.Context(), s.Parser, Options{}))(t)
	closeLater(t, l.Close)
	if l.Method != LiveFrames {
		t.Fatalf("got %+v", l.Setup)
	}
	// Mixed lengths show whether a reused buffer keeps anything of its last frame.
	load := s.load(t, l, source, traffic.AsTheyAre)
	defer load.Close()
	checkDelivery(t, testenv.Must(load.Run(t.Context(), 500, 4*moment))(t), true)

	search := testenv.Must(ZeroLoss(0, func(rate uint64) (*Trial, error) {
		return load.Run(t.Context(), rate, 3*moment)
	}))(t)
	for _, trial := range search.Trials {
		checkDelivery(t, trial, trial.Lost.Total() == 0)
	}
	if search.Best == nil || len(search.Best.Counted) < 2 {
		t.Errorf("got %+v", search)
	}

	// The guest has one CPU, which two senders must then share.
	l.Queues = 2
	shared := s.trial(t, l, source, traffic.IMIX, 400, 5*moment)
	checkDelivery(t, shared, true)

	ctx, cancel := context.WithTimeout(t.Context(), 3*moment)
	defer cancel()
	if _, err := load.Run(ctx, 100, time.Minute); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("cancelled: got %v", err)
	}
}
