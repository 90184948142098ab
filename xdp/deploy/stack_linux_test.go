package deploy_test

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket/layers"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

const (
	// quarantineSpec depends on the tag: it rejects VLAN 666.
	quarantineSpec = `#include <core.p4>
		header h_t { bit<96> macs; bit<16> kind; bit<4> priority; bit<12> id; }
		parser P(packet_in p, out h_t h) {
			state start { p.extract(h); transition select(h.kind, h.id) { (0x8100, 666): reject; default: accept; } }
		}`
	// feedSpec cannot be proven for long frames: it loops over the messages of a datagram.
	feedSpec = `#include <core.p4>
		header front_t { bit<96> macs; bit<16> kind; bit<224> ip_and_udp; }
		header message_t { bit<8> more; bit<504> body; }
		parser P(packet_in p, out front_t front, out message_t m) {
			state start { p.extract(front); transition select(front.kind) { 0x0800: message; default: accept; } }
			state message { p.extract(m); transition select(m.more) { 0: accept; default: message; } }
		}`
	// ipv4Spec depends on neither. It rejects all IPv4.
	ipv4Spec = `#include <core.p4>
		header h_t { bit<96> macs; bit<16> kind; }
		parser P(packet_in p, out h_t h) {
			state start { p.extract(h); transition select(h.kind) { 0x0800: reject; default: accept; } }
		}`
)

// stack is a parser on the device "top", which lies on one end of the veth pair near and far.
type stack struct {
	name string
	// setup is commands, joined by semicolons.
	setup string
	spec  string
	mode  deploy.Mode
	// refusal is part of the error, or empty if there is none. If the error has commands, they must help.
	refusal string
}

const (
	bare    = "ip link set near name top"
	bridge  = "ip link add top type bridge; ip link set near master top"
	macvlan = "ip link add top link near type macvlan"
	bond    = "ip link add top type bond mode balance-xor; ip link set near master top"
	vlan    = "ip link add top link near type vlan id 5"
	tower   = "ip link add bond0 type bond mode balance-xor; ip link set near master bond0; " +
		"ip link add vlan0 link bond0 type vlan id 5; ip link add top type bridge; ip link set vlan0 master top"

	untagged   = "removes the outer VLAN tag before a frame reaches top"
	segmenting = "segmentation offload on far sends longer ones"
)

var commonStacks = []stack{
	{"veth strips", bare, quarantineSpec, deploy.Native, "ethtool -K top rxvlan off"},
	{
		"the peer leaves the tag out",
		bare + "; ethtool -K top rxvlan off; ip link add br0 type bridge; ip link set far master br0",
		quarantineSpec, deploy.Native, "ethtool -K far txvlan off",
	},
	{"veth segments", bare, feedSpec, deploy.Generic, segmenting},
	{"veth segments for a native parser", bare, feedSpec, deploy.Native, ""},
	{"veth with long frames proven", bare, ipv4Spec, deploy.Generic, ""},
	{"bridge untags", bridge + "; ethtool -K near rxvlan off", quarantineSpec, deploy.Generic, untagged},
	{"bridge with long frames proven", bridge, ipv4Spec, deploy.Generic, ""},
	{"bridge port merges", bridge + "; ethtool -K near gro on", feedSpec, deploy.Generic, "near merges segments"},
	{
		"bridge port has a larger MTU",
		bridge + "; ip link set top mtu 1400; ip link set near mtu 12000",
		feedSpec, deploy.Generic, "ip link set dev near mtu 9194",
	},
	{"macvlan untags", macvlan, quarantineSpec, deploy.Generic, "deploy beneath it, on near"},
	{"macvlan has siblings", macvlan, feedSpec, deploy.Generic, "top gets longer ones from local senders"},
}

var guestStacks = []stack{
	{"bond member strips", bond + "; ethtool -K top rxvlan off", quarantineSpec, deploy.Native, "ethtool -K near rxvlan off"},
	{"bond's own setting", bond + "; ethtool -K near rxvlan off", quarantineSpec, deploy.Native, ""},
	{"bond untags", bond + "; ethtool -K near rxvlan off", quarantineSpec, deploy.Generic, untagged},
	{"bond has a jumbo MTU", bond + "; ip link set top mtu 9000", ipv4Spec, deploy.Native, ""},
	{"bond broadcasts", strings.Replace(bond, "balance-xor", "broadcast", 1), ipv4Spec, deploy.Native, "in mode broadcast"},
	{"bond member lacks XDP", bond + "; ip link add br0 type bridge; ip link set br0 master top", ipv4Spec, deploy.Native, "br0 (driver bridge) has no native XDP"},
	{"VLAN device has no native XDP", vlan, ipv4Spec, deploy.Native, "has no native XDP"},
	{"VLAN device untags", vlan, quarantineSpec, deploy.Generic, untagged},
	{"VLAN device's parent segments", vlan, feedSpec, deploy.Generic, segmenting},
	{"VLAN device on a NIC", "ip link add top link eth1 type vlan id 5", feedSpec, deploy.Generic, "eth1 merges segments"},
	{"tower untags", tower, quarantineSpec, deploy.Generic, "deploy beneath it, on near"},
	{"tower segments", tower, feedSpec, deploy.Generic, segmenting},
	{"tap", "ip tuntap add top mode tap", feedSpec, deploy.Native, "top passes on frames of any length"},
	{"tap with long frames proven", "ip tuntap add top mode tap", ipv4Spec, deploy.Native, ""},
}

func TestPreflightLooksBeneath(t *testing.T) {
	for _, test := range commonStacks {
		t.Run(test.name, test.run)
	}
}

// Not every host's kernel has bonds and VLAN devices.
func TestVMPreflightLooksBeneath(t *testing.T) {
	vm.Test(t, func(root string) {
		vm.AddTool(t, root, "ip")
		vm.AddTool(t, root, "ethtool")
	}, func(t *testing.T) {
		for _, test := range guestStacks {
			t.Run(test.name, test.run)
		}
	})
}

// build makes the stack on a site's receiver, with every device up.
func (k stack) build(t *testing.T) *site {
	s := newSite(t)
	s.target.Device = "top"
	if strings.Contains(k.setup, "eth1") {
		s.borrow(s.Receiver, "eth1")
	}
	s.script("ip link add near type veth peer name far; " + k.setup)
	nics, err := on(s, hw.List)
	must(t, err)
	for _, nic := range nics {
		s.tool("ip", "link", "set", nic.Name, "up")
	}
	return s
}

func (s *site) script(commands string) {
	s.Helper()
	for command := range strings.SplitSeq(commands, ";") {
		words := strings.Fields(command)
		s.tool(words[0], words[1:]...)
	}
}

// borrow moves one of the guest's NICs to a host. It returns when that namespace ends.
func (s *site) borrow(host *veth.Host, name string) {
	device, err := netlink.LinkByName(name)
	must(s, err)
	var there netns.NsHandle
	must(s, host.Do(func() (err error) {
		there, err = netns.Get()
		return err
	}))
	must(s, errors.Join(netlink.LinkSetNsFd(device, int(there)), there.Close()))
}

func (k stack) prepare(s *site) *deploy.Deployment {
	nic, err := on(s, func() (*hw.NIC, error) { return hw.Find("top") })
	must(s, err)
	options := deploy.PrepareOptions{Mode: k.mode}
	options.Suit(nic)
	spec, err := check.LoadBytes("stack.p4", []byte(k.spec), claim.LoadOptions{})
	must(s, err)
	d, err := deploy.Prepare(s.Context(), spec, options)
	return proven(s, d, err)
}

func (k stack) run(t *testing.T) {
	s := k.build(t)
	d := k.prepare(s)
	if k.refusal != "" {
		_, err := s.try(d, deploy.Options{DryRun: true})
		wantError(t, err, k.refusal)
		_, err = s.try(d, deploy.Options{})
		wantError(t, err, k.refusal)
		if s.program() != nil {
			t.Fatal("a refusal left a program")
		}
		problems := strings.Split(err.Error(), "\n")[1:]
		// The advice to deploy at TC is another way round, and no further problem.
		problems = slices.DeleteFunc(problems, func(line string) bool { return strings.Contains(line, "or leave the device") })
		if len(problems) == 0 {
			return
		}
		for _, problem := range problems {
			_, command, hasRemedy := strings.Cut(problem, "run: ")
			if !hasRemedy {
				return
			}
			s.script(command)
		}
	}
	s.apply(d, deploy.Attach)
	if problems := s.status().Problems; len(problems) > 0 {
		t.Errorf("status disagrees with deploy: %v", problems)
	}
	if k.spec == quarantineSpec {
		s.sendOnFar(nil, frame.Must(testPath.Ethernet(), &layers.Dot1Q{VLANIdentifier: 666}, frame.Payload("padding")))
		s.await("the parser to see the tag", func() bool { return s.status().Counters.TotalRejected() == 1 })
	}
	s.detachAndCheck()
}

// testPath leads from far to whatever lies on near.
var testPath = func() frame.Path {
	path := frame.Example4
	path.ToMAC = net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	return path
}()

// sendOnFar sends one frame. offload, if not nil, is a struct virtio_net_hdr.
func (s *site) sendOnFar(offload, data []byte) {
	must(s, s.Receiver.Do(func() error {
		far, err := net.InterfaceByName("far")
		if err != nil {
			return err
		}
		socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
		if err != nil {
			return err
		}
		if offload != nil {
			err = unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1)
		}
		to := &unix.SockaddrLinklayer{Ifindex: far.Index}
		return errors.Join(err, unix.Sendto(socket, slices.Concat(offload, data), 0, to), unix.Close(socket))
	}))
}

func TestUnsegmentedFrameIsParsedWhole(t *testing.T) {
	const size = 12_800
	long := `#include <core.p4>
		header h_t { bit<96> macs; bit<16> kind; }
		parser P(packet_in p, out h_t h) {
			state start { p.extract(h); verify(p.length() < 12800, error.NoMatch); transition accept; }
		}`
	k := stack{setup: bare, spec: long, mode: deploy.Generic}
	s := k.build(t)
	s.apply(k.prepare(s), deploy.Attach)

	// The checksum is left to the device, and so is cutting the datagram into pieces of 1,280 bytes.
	const needsChecksum, udpSegments = 1, 5
	offload := []byte{needsChecksum, udpSegments}
	for _, field := range []uint16{42, 1280, 34, 6} {
		offload = binary.NativeEndian.AppendUint16(offload, field)
	}
	s.sendOnFar(offload, testPath.Frame(testPath.UDP(), frame.Payload(make([]byte, size))))
	s.await("the parser to see one long frame", func() bool { return s.status().Counters.TotalRejected() == 1 })
}

func TestStatusLooksBeneathToo(t *testing.T) {
	k := stack{setup: "ip link add top type bridge", spec: feedSpec, mode: deploy.Generic}
	s := k.build(t)
	s.apply(k.prepare(s), deploy.Attach)
	s.script("ip link set near master top")
	if problems := s.status().Problems; len(problems) != 1 || !strings.Contains(problems[0], segmenting) {
		t.Errorf("a new port goes unreported: %v", problems)
	}
}

// The first release proved no long frames, and took every tag that a spec stepped over to matter.
func TestRestoreProvesWhatAnOldDeploymentLacks(t *testing.T) {
	s := newSite(t)
	must(t, os.CopyFS(s.target.StateDir, os.DirFS("testdata/state-v1")))
	must(t, os.Chmod(s.stored("", ""), 0o700))
	path := s.stored("state", ".json")
	native := regexp.MustCompile(`"mode": *"native"`)
	stored := testenv.ReadFile(t, path)
	if !native.Match(stored) {
		t.Fatalf("the state has no mode: %s", stored)
	}
	must(t, os.WriteFile(path, native.ReplaceAll(stored, []byte(`"mode": "generic", "vlan_tags": [33024]`)), 0o600))

	_, err := s.restore()
	must(t, err)
	s.expect(second)
	if current := s.status().Current; current.MaxFrame != claim.LongestFrame || len(current.VLANTags) > 0 {
		t.Errorf("%+v", current)
	}
}
