package deploy_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

// TestVMServers has the devices and the neighbours that not every host's kernel has, in one boot.
func TestVMServers(t *testing.T) {
	vm.Test(t, func(root string) {
		vm.AddTool(t, root, "ip")
		vm.AddTool(t, root, "ethtool")
		addXDPTools(t, root)
		vm.Write(t, root, "to-socket.o", testenv.ReadFile(t, testenv.Clang{}.Compile(t, "to-socket.c", []byte(toSocket))))
	}, func(t *testing.T) {
		t.Run("bond", filtersOnABond)
		t.Run("VLAN device", filtersOnAVLANDevice)
		t.Run("netdevsim", offloadsToNetdevsim)
		t.Run("veth", func(t *testing.T) {
			s := newSite(t)
			s.readMetadataThroughSocket()
			s.filterJumboFrames(enforce)
		})
		t.Run("virtio", func(t *testing.T) {
			s := newVirtioSite(t)
			s.readMetadataThroughSocket()
			s.filterJumboFrames(enforce)
		})
		sharesWithXDPTools(t)
	})
}

// scriptOn is script for either host.
func (s *site) scriptOn(host *veth.Host, commands string) {
	s.Helper()
	must(s, host.Do(func() error {
		for command := range strings.SplitSeq(commands, ";") {
			words := strings.Fields(command)
			s.toolHere(words[0], words[1:]...)
		}
		return nil
	}))
}

// moveTo gives a host's address to another of its devices.
func (s *site) moveTo(host *veth.Host, device string) {
	s.scriptOn(host, "ip addr flush dev "+host.Device+"; ip addr add "+host.IP.String()+"/24 dev "+device+
		"; ip link set "+device+" up")
	host.Device = device
	s.target.Device = s.Receiver.Device
}

// newVirtioSite joins the hosts by the guest's two NICs. Those come back only some time after the test.
func newVirtioSite(t *testing.T) *site {
	s := newSite(t)
	s.borrow(s.Sender, "eth0")
	s.borrow(s.Receiver, "eth1")
	s.moveTo(s.Sender, "eth0")
	s.moveTo(s.Receiver, "eth1")
	return s
}

// wholeLife attaches, swaps, rolls back and detaches, and checks each step by traffic.
func (s *site) wholeLife(options deploy.PrepareOptions) {
	s.Helper()
	s.apply(ban(s, first, options), deploy.Attach)
	s.expect(first)
	s.apply(ban(s, second, options), deploy.Swap)
	s.expect(second)
	s.goBack()
	s.expect(first)
	s.wantProblem("")
	s.detachAndCheck()
}

func filtersOnABond(t *testing.T) {
	s := newSite(t)
	s.script("ip link add bond0 type bond mode active-backup; ip link set receiver0 down; ip link set receiver0 master bond0")
	s.moveTo(s.Receiver, "bond0")
	s.wholeLife(enforce)
}

func filtersOnAVLANDevice(t *testing.T) {
	s := newSite(t)
	for _, host := range []*veth.Host{s.Sender, s.Receiver} {
		s.scriptOn(host, "ip link add vlan5 link "+host.Device+" type vlan id 5")
		s.moveTo(host, "vlan5")
	}
	options := enforce
	options.Mode = deploy.Generic
	s.wholeLife(options)
}

// netdevsim takes programs and maps as a NIC does, but it runs no packets.
func offloadsToNetdevsim(t *testing.T) {
	s := newSite(t)
	must(t, s.Receiver.Do(func() error { return os.WriteFile("/sys/bus/netdevsim/new_device", []byte("1 1"), 0) }))
	defer func() { must(t, os.WriteFile("/sys/bus/netdevsim/del_device", []byte("1"), 0)) }()
	nics, err := on(s, hw.List)
	must(t, err)
	s.target.Device = nics[len(nics)-1].Name
	offloaded := func(source string) {
		t.Helper()
		status, program := s.status(), s.program()
		if !status.Matches || len(status.Problems) > 0 || status.Current.Source != source || status.Counters == nil ||
			program.Mode != "offload" || program.ID != status.Current.ProgramID {
			t.Fatalf("want %s: %+v with %+v", source, status, program)
		}
	}
	options := enforce
	options.Mode = deploy.Offload
	banFirst := ban(t, first, options)
	_, err = s.try(banFirst, deploy.Options{DryRun: true})
	if err != nil || s.program() != nil {
		t.Fatalf("dry run: %v, %+v", err, s.program())
	}
	s.apply(banFirst, deploy.Attach)
	offloaded("ban7001.p4")

	// The counters are read from the device's own map.
	counters, err := ebpf.LoadPinnedMap(filepath.Join(s.status().Maps, "counters"), nil)
	must(t, err)
	must(t, errors.Join(counters.Put(uint32(0), uint64(42)), counters.Close()))
	if got := s.status().Counters.Accepted; got != 42 {
		t.Errorf("%d accepted", got)
	}
	s.apply(banFirst, deploy.Nothing)
	s.apply(ban(t, second, options), deploy.Swap)
	offloaded("ban7002.p4")
	s.goBack()
	offloaded("ban7001.p4")
	s.detachAndCheck()
}

const toSocket = `#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
struct { __uint(type, BPF_MAP_TYPE_XSKMAP); __uint(max_entries, 1); __type(key, __u32); __type(value, __u32); } sockets SEC(".maps");
SEC("xdp") int to_socket(struct xdp_md *c) { return bpf_redirect_map(&sockets, 0, XDP_PASS); }`

func (s *site) readMetadataThroughSocket() {
	options := deploy.PrepareOptions{Export: []string{"ipv4.dport"}, Metadata: true, Next: load(s, "/to-socket.o")}
	s.apply(ban(s, first, options), deploy.Attach)
	// This also lets ARP do its work before every frame goes to the socket.
	if s.dropped() != 0 {
		s.Fatal("an observer drops")
	}
	socket := s.openXDPSocket()
	sockets, err := ebpf.LoadPinnedMap(filepath.Join(s.status().Maps, "next-program", "sockets"), nil)
	must(s, err)
	must(s, errors.Join(sockets.Put(uint32(0), uint32(socket.descriptor)), sockets.Close()))

	// The record has the header's validity, the port at byte 2 and the flag accepted at 4. A reject's is all zeros.
	const recordSize, portOffset = 8, 36
	for port, want := range map[int][2]int{open: {open, 1}, first: {0, 0}} {
		_, err := s.from.WriteTo([]byte{1}, s.sockets[port].LocalAddr())
		must(s, err)
		at := socket.await(s)
		for binary.BigEndian.Uint16(socket.memory[at+portOffset:]) != uint16(port) {
			at = socket.await(s)
		}
		record := socket.memory[at-recordSize : at]
		if got := [2]int{int(binary.NativeEndian.Uint16(record[2:])), int(record[4])}; got != want {
			s.Errorf("port %d: the record is %x", port, record)
		}
	}
	s.detachAndCheck()
}

// xdpSocket receives as many frames as its rings have slots, and no more.
type xdpSocket struct {
	descriptor int
	memory     []byte
	produced   *atomic.Uint32
	frames     []unix.XDPDesc
	taken      uint32
}

func (s *site) openXDPSocket() *xdpSocket {
	const slots, chunk = 16, 2048
	descriptor, err := on(s, func() (int, error) { return unix.Socket(unix.AF_XDP, unix.SOCK_RAW, 0) })
	must(s, err)
	s.Cleanup(func() { _ = unix.Close(descriptor) })
	mmap := func(file int, offset int64, length, flags int) []byte {
		memory, err := unix.Mmap(file, offset, length, unix.PROT_READ|unix.PROT_WRITE, flags)
		must(s, err)
		s.Cleanup(func() { _ = unix.Munmap(memory) })
		return memory
	}
	x := &xdpSocket{descriptor: descriptor, memory: mmap(-1, 0, slots*chunk, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)}
	region := unix.XDPUmemReg{Addr: uint64(uintptr(unsafe.Pointer(&x.memory[0]))), Len: slots * chunk, Size: chunk}
	raw := unsafe.String((*byte)(unsafe.Pointer(&region)), unsafe.Sizeof(region))
	must(s, unix.SetsockoptString(descriptor, unix.SOL_XDP, unix.XDP_UMEM_REG, raw))
	for _, ring := range []int{unix.XDP_UMEM_FILL_RING, unix.XDP_UMEM_COMPLETION_RING, unix.XDP_RX_RING} {
		must(s, unix.SetsockoptInt(descriptor, unix.SOL_XDP, ring, slots))
	}
	var offsets unix.XDPMmapOffsets
	size := uint32(unsafe.Sizeof(offsets))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(descriptor), unix.SOL_XDP, unix.XDP_MMAP_OFFSETS,
		uintptr(unsafe.Pointer(&offsets)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		s.Fatal(errno)
	}
	fill := mmap(descriptor, unix.XDP_UMEM_PGOFF_FILL_RING, int(offsets.Fr.Desc)+8*slots, unix.MAP_SHARED)
	for slot := range uint64(slots) {
		binary.NativeEndian.PutUint64(fill[offsets.Fr.Desc+8*slot:], slot*chunk)
	}
	binary.NativeEndian.PutUint32(fill[offsets.Fr.Producer:], slots)
	received := mmap(descriptor, unix.XDP_PGOFF_RX_RING, int(offsets.Rx.Desc)+16*slots, unix.MAP_SHARED)
	x.produced = (*atomic.Uint32)(unsafe.Pointer(&received[offsets.Rx.Producer]))
	x.frames = unsafe.Slice((*unix.XDPDesc)(unsafe.Pointer(&received[offsets.Rx.Desc])), slots)
	nic, err := on(s, func() (*hw.NIC, error) { return hw.Find(s.target.Device) })
	must(s, err)
	must(s, unix.Bind(descriptor, &unix.SockaddrXDP{Flags: unix.XDP_COPY, Ifindex: uint32(nic.Index)}))
	return x
}

// await gives the place in memory of the next frame.
func (x *xdpSocket) await(s *site) int {
	s.await("a frame on the socket", func() bool { return x.produced.Load() > x.taken })
	x.taken++
	return int(x.frames[x.taken-1].Addr)
}
