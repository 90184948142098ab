package deploy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/deploy"
)

func TestOnlyAProofIsAttached(t *testing.T) {
	for _, proof := range []*cert.Proof{nil, {}} {
		_, err := deploy.Target{Device: "absent0", StateDir: t.TempDir()}.Apply(deploy.Candidate{Proof: proof}, deploy.Options{})
		wantError(t, err, "only a proof")
	}
}

func TestLifeOfADeployment(t *testing.T) {
	s := newSite(t)
	observer := ban(t, first, deploy.PrepareOptions{})
	if change, err := s.try(observer, deploy.Options{DryRun: true}); err != nil || change.Action != deploy.Attach || len(s.traces()) > 0 {
		t.Fatalf("dry run: %+v, %v, %v", change, err, s.traces())
	}
	s.expect(0)

	s.apply(observer, deploy.Attach)
	if s.dropped() != 0 || s.program().Mode != "native" {
		t.Fatal("observing drops packets, or is not native")
	}
	if counters := s.status().Counters; counters.Accepted != 2 || counters.Rejected["Banned"] != 1 || counters.TotalRejected() != 1 {
		t.Fatalf("%+v", counters)
	}
	if !s.transfers(first, time.Minute) {
		t.Fatal("observing stops TCP")
	}
	before := s.traces()
	s.apply(ban(t, first, deploy.PrepareOptions{}), deploy.Nothing)
	if !slices.Equal(before, s.traces()) {
		t.Fatalf("deploying twice changed\n%v\nto\n%v", before, s.traces())
	}

	s.apply(ban(t, first, enforce), deploy.Swap)
	s.expect(first)
	if s.transfers(first, 200*time.Millisecond) || !s.transfers(second, time.Minute) {
		t.Fatal("enforcing does not tell TCP ports apart")
	}
	spec, err := check.LoadBytes("ban7002.p4", []byte(strings.Replace(banSpec, "BANNED", "7002", 1)), claim.LoadOptions{})
	must(t, err)
	must(t, s.Receiver.Do(func() error {
		_, _, err := deploy.Deploy(t.Context(), spec, s.target, enforce, deploy.Options{})
		return err
	}))
	s.expect(second)

	_, err = s.rollback()
	must(t, err)
	s.expect(first)
	_, err = s.rollback()
	must(t, err)
	if s.dropped() != 0 || s.status().Current.Enforces() {
		t.Fatal("the second rollback did not go back to observing")
	}
	_, err = s.rollback()
	wantError(t, err, "no earlier parser")
	s.detachAndCheck()
	s.detachAndCheck()
}

func TestStateIsPrivate(t *testing.T) {
	s := newSite(t)
	s.apply(ban(t, first, enforce), deploy.Attach)
	files, _ := filepath.Glob(s.stored("*", ""))
	for _, path := range append(files, s.stored("", "")) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 || len(files) != 3 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	must(t, os.Chmod(s.target.StateDir, 0o777))
	_, err := s.rollback()
	wantError(t, err, "other users can write")
}

func TestSwapsUnderLoadLoseNothing(t *testing.T) {
	const swaps, window = 1000, 64
	s := newSite(t)
	parsers := []*deploy.Deployment{ban(t, first, enforce), ban(t, second, enforce)}
	s.apply(parsers[1], deploy.Attach)

	// Each burst is waited for and TCP's window is small, so no queue overflows and any loss is the swap's.
	var stop atomic.Bool
	var load sync.WaitGroup
	var datagrams, transfers int
	load.Go(func() {
		for ; !stop.Load(); time.Sleep(100 * time.Microsecond) {
			for range window {
				if _, err := s.from.WriteTo([]byte{1}, s.sockets[open].LocalAddr()); err != nil {
					t.Error(err)
				}
			}
			for range window {
				datagrams++
				if !arrives(s.sockets[open], 30*time.Second) {
					t.Errorf("datagram %d was lost", datagrams)
					return
				}
			}
		}
	})
	load.Go(func() {
		for ; !stop.Load() && s.transfers(open, time.Minute); transfers++ {
			time.Sleep(50 * time.Millisecond)
		}
		if !stop.Load() {
			t.Error("a TCP transfer failed")
		}
	})
	defer load.Wait()
	defer stop.Store(true)
	for i := range swaps {
		s.apply(parsers[i%2], deploy.Swap)
	}
	stop.Store(true)
	load.Wait()
	must(t, s.Sender.Do(func() error {
		device, err := netlink.LinkByName(s.Sender.Device)
		if err == nil {
			t.Logf("%d swaps during %d datagrams and %d TCP transfers of 1 MiB; the sender's queue dropped %d frames",
				swaps, datagrams, transfers, device.Attrs().Statistics.TxDropped)
		}
		return err
	}))
	s.expect(second)
	if datagrams < swaps || transfers == 0 || len(s.status().History) != 5 || len(s.traces()) > 16 {
		t.Errorf("too little load, or too much kept: %v", s.traces())
	}
}

func TestTimedRollback(t *testing.T) {
	s := newSite(t)
	one, two := ban(t, first, enforce), ban(t, second, enforce)
	settled := func() bool { return s.status().Deadline.IsZero() }
	trial := func(d *deploy.Deployment, within time.Duration) {
		t.Helper()
		_, err := s.try(d, onTrial(s.target, within))
		must(t, err)
	}

	trial(one, 300*time.Millisecond)
	s.await("the first parser to go", settled)
	s.expect(0)
	if len(s.traces()) > 0 {
		t.Fatalf("left behind: %v", s.traces())
	}

	trial(one, time.Hour)
	if change, err := on(s, s.target.Confirm); err != nil || change.Action != deploy.Confirm || !settled() {
		t.Fatalf("confirm: %+v, %v", change, err)
	}
	s.expect(first)

	// What was never confirmed is nothing to go back to.
	trial(ban(t, open+3, enforce), time.Hour)
	trial(two, 300*time.Millisecond)
	s.await("the rollback", settled)
	s.expect(first)
	_, err := on(s, s.target.Confirm)
	wantError(t, err, "for want of confirmation")

	// With no way back, no parser is safer than the unconfirmed one.
	must(t, os.WriteFile(s.stored(s.status().Current.Object, ".o"), []byte("altered"), 0o600))
	trial(two, 300*time.Millisecond)
	s.await("the detach", settled)
	s.expect(0)
}

func TestRestore(t *testing.T) {
	s := newSite(t)
	expectRestore := func(want deploy.Action, port int) {
		t.Helper()
		if change, err := s.restore(); err != nil || change.Action != want {
			t.Fatalf("got %+v, %v; want %s", change, err, want)
		}
		s.expect(port)
	}
	expectRestore(deploy.Nothing, 0)
	s.apply(ban(t, first, enforce), deploy.Attach)
	expectRestore(deploy.Nothing, first)
	s.reboot()
	if status := s.status(); status.Attached || status.Current == nil || len(status.Problems) != 1 {
		t.Fatalf("%+v", status)
	}
	expectRestore(deploy.Attach, first)

	_, err := s.try(ban(t, second, enforce), onTrial(s.target, time.Hour))
	must(t, err)
	s.reboot()
	expectRestore(deploy.Attach, first)
}

func TestAlteredObjectIsRefused(t *testing.T) {
	s := newSite(t)
	one, two := ban(t, first, enforce), ban(t, second, enforce)
	s.apply(one, deploy.Attach)
	s.apply(two, deploy.Swap)
	status := s.status()
	old := status.History[0].Object
	must(t, os.WriteFile(s.stored(old, ".o"), two.Object(), 0o600))
	if _, err := s.rollback(); !errors.Is(err, deploy.ErrAltered) {
		t.Fatalf("got %v", err)
	}

	// With the digest changed to match, and no mirror to say otherwise, it is the proof that fails.
	must(t, os.Remove(filepath.Join(filepath.Dir(status.Maps), "mirror-of-state")))
	state := s.stored("state", ".json")
	must(t, os.WriteFile(state, bytes.ReplaceAll(testenv.ReadFile(t, state), []byte(old), []byte(status.Current.Object)), 0o600))
	_, err := s.rollback()
	wantError(t, err, "is refused")
	if errors.Is(err, deploy.ErrAltered) {
		t.Fatalf("the proof was not tried: %v", err)
	}
	s.expect(second)

	must(t, os.WriteFile(s.stored(status.Current.Object, ".o"), one.Object(), 0o600))
	if status := s.status(); status.Matches || !status.Attached {
		t.Fatalf("%+v", status)
	}
	s.apply(two, deploy.Swap)
	s.expect(second)
}

func TestStatusNoticesAnotherProgramInTheLink(t *testing.T) {
	s := newSite(t)
	d := ban(t, first, enforce)
	s.apply(d, deploy.Attach)
	other, err := xdp.Load(ban(t, second, enforce).Object(), xdp.Options{})
	must(t, err)
	defer func() { _ = other.Close() }()
	pinned, err := link.LoadPinnedLink(filepath.Join(filepath.Dir(s.status().Maps), "link"), nil)
	must(t, err)
	must(t, errors.Join(pinned.Update(other.Handle()), pinned.Close()))
	if status := s.status(); status.Matches || status.Counters != nil || !strings.Contains(status.Problems[0], "not the proven program") {
		t.Fatalf("%+v", status)
	}
	s.apply(d, deploy.Swap)
	s.expect(first)
}

func TestAnotherOwnersProgramStays(t *testing.T) {
	s := newSite(t)
	other, err := xdp.Load(ban(t, second, enforce).Object(), xdp.Options{})
	must(t, err)
	defer func() { _ = other.Close() }()
	must(t, s.Receiver.Do(func() error {
		device, err := netlink.LinkByName(s.target.Device)
		if err != nil {
			return err
		}
		return netlink.LinkSetXdpFd(device, other.Handle().FD())
	}))
	_, err = s.try(ban(t, first, enforce), deploy.Options{})
	wantError(t, err, "already has the XDP program Ban (id ")
	_, err = on(s, s.target.Detach)
	must(t, err)
	if s.dropped() != second || !strings.Contains(s.status().OtherOwner, "Ban") || len(s.traces()) > 0 {
		t.Fatalf("%+v", s.status())
	}
}

func TestNamesakeInAnotherNamespaceIsLeftAlone(t *testing.T) {
	s, other := newSite(t), newSite(t)
	s.apply(ban(t, first, enforce), deploy.Attach)
	other.target = s.target
	_, err := other.try(ban(t, second, enforce), deploy.Options{})
	wantError(t, err, "another network namespace")
	_, err = on(other, other.target.Detach)
	wantError(t, err, "another network namespace")
	s.expect(first)
}

func TestDeviceThatGoesAway(t *testing.T) {
	s := newSite(t)
	s.apply(ban(t, first, enforce), deploy.Attach)
	s.tool("ip", "link", "del", s.target.Device)
	if status := s.status(); status.Attached || status.Matches {
		t.Fatalf("%+v", status)
	}
	_, err := on(s, s.target.Detach)
	must(t, err)
	if len(s.traces()) > 0 {
		t.Fatalf("left behind: %v", s.traces())
	}
}

func TestMountsAFileSystemIfThereIsNone(t *testing.T) {
	s := newSite(t)
	s.target.StateDir = filepath.Join(t.TempDir(), "fresh")
	// The shell stands for whoever keeps the mount namespace, in which it leaves no BPF file system.
	self, _ := os.Executable()
	const script = `umount -a -l -t bpf && "$0" -child 7001 "" "$1" "$2" && ls "$2"/bpf/parsegate-*/link &&
		"$0" -child detach "" "$1" "$2" && [ -z "$(ls "$2")" ]`
	s.tool("unshare", "--mount", "sh", "-c", script, self, s.target.Device, s.target.StateDir)

	// Here the namespace ends with the command, as it does under ip netns exec.
	output, _ := s.run("unshare", "--mount", "sh", "-c", `umount -a -l -t bpf && exec "$0" -child 7001 "" "$1" "$2"`, self, s.target.Device, s.target.StateDir)
	if !strings.Contains(string(output), "would vanish with this command") || len(s.traces()) > 0 {
		t.Errorf("%s%v", output, s.traces())
	}
}

func TestSamples(t *testing.T) {
	s := newSite(t)
	s.apply(ban(t, first, deploy.PrepareOptions{SampleEvery: 4}), deploy.Attach)
	start := time.Now()
	must(t, xdp.OnOneCPU(func(int) (err error) {
		for i := range 41 {
			_, sendErr := s.from.WriteTo(bytes.Repeat([]byte{byte(i)}, 10*(i+1)), s.sockets[first].LocalAddr())
			err = errors.Join(err, sendErr)
		}
		return err
	}))
	s.await("the rejects", func() bool { return s.status().Counters.Rejected["Banned"] == 41 })
	samples, err := on(s, s.target.Samples)
	must(t, err)
	var numbers []byte
	for _, sample := range samples {
		const headers = 42
		number := sample.Data[len(sample.Data)-1]
		numbers = append(numbers, number)
		if sample.Reason != "Banned" || sample.Length != headers+10*(int(number)+1) || len(sample.Data) != min(sample.Length, 256) ||
			binary.BigEndian.Uint16(sample.Data[36:]) != first || sample.Time.Sub(start).Abs() > time.Minute {
			t.Errorf("%+v", sample)
		}
	}
	if want := []byte{12, 16, 20, 24, 28, 32, 36, 40}; !bytes.Equal(numbers, want) {
		t.Errorf("sampled %v, want %v", numbers, want)
	}
}

func compileConsumer(t testing.TB, name string) string {
	dir := testenv.Root(t, "examples", "consumer")
	source := bytes.Replace(testenv.ReadFile(t, filepath.Join(dir, name)), []byte(`#include "record.h"`), testenv.ReadFile(t, filepath.Join(dir, "record.h")), 1)
	return testenv.Clang{}.Compile(t, name, source)
}

func TestNextProgramGetsTheRecord(t *testing.T) {
	s := newSite(t)
	edge := testenv.Root(t, "examples", "edge", "edge.p4")
	options := deploy.PrepareOptions{Export: []string{"key"}, NextSlot: true}
	s.apply(prepareFile(t, edge, options), deploy.Attach)
	if s.dropped() != 0 || s.status().NextID != 0 {
		t.Fatal("packets do not pass an empty slot")
	}

	seen := func() (packets uint64) {
		sources, err := ebpf.LoadPinnedMap(filepath.Join(s.status().Maps, "next-program", "sources"), nil)
		must(t, err)
		must(t, errors.Join(sources.Lookup(binary.BigEndian.Uint32(s.Sender.IP.AsSlice()), &packets), sources.Close()))
		return packets
	}
	options.Next = load(t, compileConsumer(t, "consumer.c"))
	s.apply(prepareFile(t, edge, options), deploy.Swap)
	s.dropped()
	// edge.p4 rejects this, so it travels on with an empty record.
	_, err := s.listen(s.Sender, 1900).WriteTo([]byte{1}, s.sockets[open].LocalAddr())
	must(t, err)
	if !arrives(s.sockets[open], 10*time.Second) || seen() != 3 || s.status().NextID == 0 {
		t.Fatalf("the consumer saw %d packets", seen())
	}

	options.Enforce = true
	s.apply(prepareFile(t, edge, options), deploy.Swap)
	s.dropped()
	_, err = s.rollback()
	must(t, err)
	if s.dropped() != 0 || seen() != 9 {
		t.Fatalf("across a swap and a rollback the consumer saw %d packets", seen())
	}

	options.Export = []string{"hdr.udp", "key.src"}
	_, err = s.try(prepareFile(t, edge, options), deploy.Options{})
	wantError(t, err, "its record is not the one")
}

func TestPreflight(t *testing.T) {
	s := newSite(t)
	// A parser that depends on tags comes with a warning here, since the peer cannot be read.
	attach := func(d *deploy.Deployment) {
		t.Helper()
		change, err := s.try(d, deploy.Options{})
		must(t, err)
		if change.Action != deploy.Attach || len(change.Warnings) != min(1, len(change.To.VLANTags)) {
			t.Fatalf("%+v", change)
		}
	}
	// follow expects a refusal, and runs the command that it ends with.
	follow := func(d *deploy.Deployment, cause string) {
		t.Helper()
		_, err := s.try(d, deploy.Options{})
		wantError(t, err, cause)
		if s.program() != nil || len(s.traces()) > 0 {
			t.Fatal("a refusal left something")
		}
		_, command, _ := strings.Cut(err.Error(), "run: ")
		command, _, _ = strings.Cut(command, "\n")
		s.tool(strings.Fields(command)[0], strings.Fields(command)[1:]...)
		attach(d)
		s.detachAndCheck()
	}
	filter := prepareFile(t, testenv.BaselineSpec(t, "filter"), deploy.PrepareOptions{Export: []string{"hdr.vlan"}})
	follow(filter, "VLAN stripping hides tags")
	follow(ban(t, first, deploy.PrepareOptions{MaxFrame: 1400}), "1522 bytes, and 1400 are proven")
	s.tool("ip", "link", "set", s.target.Device, "mtu", "9000")
	follow(filter, "split over several buffers")

	attach(filter)
	s.tool("ethtool", "-K", s.target.Device, "rxvlan", "on")
	if status := s.status(); !status.Matches || len(status.Problems) != 1 {
		t.Errorf("a later change to the device goes unreported: %+v", status)
	}
}

func TestModes(t *testing.T) {
	s := newSite(t)
	options := enforce
	options.Mode = deploy.Offload
	_, err := s.try(ban(t, first, options), deploy.Options{})
	wantError(t, err, "cannot offload to receiver0 (driver veth)")
	_, err = on(s, func() (*deploy.Change, error) {
		return ban(t, first, deploy.PrepareOptions{MaxFrame: 9216}).Apply(deploy.Target{Device: "absent0", StateDir: s.target.StateDir}, deploy.Options{})
	})
	wantError(t, err, "no network device is called absent0")
	s.tool("ip", "link", "set", "lo", "mtu", "1500")
	_, err = on(s, func() (*deploy.Change, error) {
		return ban(t, first, enforce).Apply(deploy.Target{Device: "lo", StateDir: s.target.StateDir}, deploy.Options{})
	})
	wantError(t, err, "no native XDP")
	if len(s.traces()) > 0 {
		t.Fatalf("left behind: %v", s.traces())
	}
	s.expect(0)

	options.Mode = deploy.Generic
	_, err = s.try(ban(t, first, options), deploy.Options{})
	must(t, err)
	if s.program().Mode != "generic" {
		t.Fatalf("%+v", s.program())
	}
	_, err = s.try(ban(t, second, enforce), deploy.Options{})
	wantError(t, err, "cannot swap it for one in native mode")
	s.expect(first)

	// A boot lets the mode change, and the way back must change it back.
	s.reboot()
	s.apply(ban(t, second, enforce), deploy.Attach)
	s.goBack()
	s.expect(first)
	if s.program().Mode != "generic" {
		t.Fatalf("%+v", s.program())
	}
}

func TestMetadataIsProbedFor(t *testing.T) {
	s := newSite(t)
	s.tool("ethtool", "-K", s.target.Device, "rxvlan", "off", "rx-vlan-stag-hw-parse", "off")
	// No kernel has room for this much.
	wide, err := check.LoadBytes("wide.p4", []byte(`#include <core.p4>
		header h_t { bit<2400> all; }
		parser P(packet_in p, out h_t h) { state start { p.extract(h); transition accept; } }`), claim.LoadOptions{})
	must(t, err)
	d, err := deploy.Prepare(t.Context(), wide, deploy.PrepareOptions{Metadata: true})
	_, err = s.try(proven(t, d, err), deploy.Options{})
	wantError(t, err, "metadata")
	s.expect(0)
}
