package deploy_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/isolate"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

func enforceAt(mode deploy.Mode) deploy.PrepareOptions {
	options := enforce
	options.Mode = mode
	return options
}

func runAtTC(t *testing.T) {
	t.Run("ingress", func(t *testing.T) { wholeLifeAtTC(t, deploy.TCIngress) })
	t.Run("egress", func(t *testing.T) { wholeLifeAtTC(t, deploy.TCEgress) })
	t.Run("tags", seesTagsAtTC)
	t.Run("neighbours", sharesTC)
}

func TestTC(t *testing.T) {
	t.Run("tcx", runAtTC)
	defer deploy.WithoutTCX()()
	t.Run("clsact", runAtTC)
}

func TestVMTC(t *testing.T) { vm.Test(t, func(string) {}, runAtTC) }

// operatorAt gives the site as seen by whoever deploys: at egress, that is on the sender.
func (s *site) operatorAt(mode deploy.Mode) *site {
	operator := *s
	if mode == deploy.TCEgress {
		operator.Pair, operator.target.Device = &veth.Pair{Receiver: s.Sender}, s.Sender.Device
	}
	return &operator
}

func (s *site) qdiscs() (found []netlink.Qdisc) {
	all, err := on(s, func() ([]netlink.Qdisc, error) { return netlink.QdiscList(nil) })
	must(s, err)
	return slices.DeleteFunc(all, func(qdisc netlink.Qdisc) bool { return qdisc.Attrs().Parent != netlink.HANDLE_CLSACT })
}

func (s *site) removePins() {
	pins, _ := filepath.Glob(filepath.Join(s.target.StateDir, "bpf", "parsegate-*"))
	for _, dir := range pins {
		must(s, os.RemoveAll(dir))
	}
}

func wholeLifeAtTC(t *testing.T, mode deploy.Mode) {
	s := newSite(t)
	operator := s.operatorAt(mode)
	expect := func(dropped, banned int) {
		t.Helper()
		got, status := s.dropped(), operator.status()
		if got != dropped || !status.Matches || len(status.Problems) > 0 || status.Current.Mode != mode {
			t.Fatalf("port %d is dropped, want %d; the status is %+v", got, dropped, status)
		}
		if status.Current.Source != fmt.Sprintf("ban%d.p4", banned) || status.Counters.Rejected["Banned"] != 1 {
			t.Fatalf("the status is %+v of %v", status.Counters, status.Current)
		}
	}
	operator.apply(ban(t, first, deploy.PrepareOptions{Mode: mode}), deploy.Attach)
	expect(0, first)
	enforcing := ban(t, first, enforceAt(mode))
	operator.apply(enforcing, deploy.Swap)
	operator.apply(enforcing, deploy.Nothing)
	expect(first, first)
	operator.apply(ban(t, second, enforceAt(mode)), deploy.Swap)
	expect(second, second)
	// A veth hands over TCP's packets whole, with up to 64 KB beyond the first buffer.
	if !s.transfers(first, time.Minute) || s.transfers(second, 200*time.Millisecond) {
		t.Fatal("TCP is not filtered by its port")
	}
	_, err := operator.rollback()
	must(t, err)
	expect(first, first)

	_, err = operator.try(ban(t, first, enforce), deploy.Options{})
	wantError(t, err, "runs at "+mode.String())

	// A boot takes the qdisc too.
	operator.removePins()
	for _, qdisc := range operator.qdiscs() {
		must(t, operator.Receiver.Do(func() error { return netlink.QdiscDel(qdisc) }))
	}
	s.await("the parser to go", func() bool { return !operator.status().Attached })
	operator.wantProblem("not attached")
	_, err = operator.restore()
	must(t, err)
	expect(first, first)

	_, err = on(operator, operator.target.Detach)
	must(t, err)
	if got := s.dropped(); got != 0 || len(operator.traces()) > 0 || len(operator.qdiscs()) > 0 {
		t.Fatalf("port %d is dropped; left behind: %v %v", got, operator.traces(), operator.qdiscs())
	}
}

// tagSpec rejects one VLAN, and an untagged frame of the type that the test sends.
const tagSpec = `#include <core.p4>
error { Banned, Untagged }
header front_t { bit<96> macs; bit<16> ether_type; }
header tag_t { bit<4> priority; bit<12> id; bit<16> ether_type; }
parser Tags(packet_in p, out front_t front, out tag_t tag) {
	state start {
		p.extract(front);
		verify(front.ether_type != 0x88b5, error.Untagged);
		transition select(front.ether_type) { 0x8100: tagged; 0x88a8: tagged; default: accept; }
	}
	state tagged { p.extract(tag); verify(tag.id != 7 || tag.ether_type != 0x88b5, error.Banned); transition accept; }
}`

func loadSource(t *testing.T, source string) *check.Parser {
	spec, err := check.LoadBytes("spec.p4", []byte(source), claim.LoadOptions{})
	must(t, err)
	return spec
}

// seesTagsAtTC sends tagged frames, whose outer tag the kernel takes out before ingress.
func seesTagsAtTC(t *testing.T) {
	s := newSite(t)
	options := enforceAt(deploy.TCIngress)
	options.CountBy = "tag.id"
	d, err := deploy.Prepare(t.Context(), loadSource(t, tagSpec), options)
	s.apply(proven(t, d, err), deploy.Attach)

	frame := func(tag ...byte) []byte {
		return slices.Concat(s.Receiver.MAC, s.Sender.MAC, tag, []byte{0x88, 0xb5}, bytes.Repeat([]byte("payload"), 10))
	}
	passing, banned := frame(0x81, 0, 0xa0, 8), [][]byte{frame(0x81, 0, 0xa0, 7), frame(0x88, 0xa8, 0x10, 7), frame()}
	must(t, s.Sender.Do(func() error {
		device, err := netlink.LinkByName(s.Sender.Device)
		must(t, err)
		socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
		must(t, err)
		for _, data := range append(banned, passing) {
			must(t, unix.Sendto(socket, data, 0, &unix.SockaddrLinklayer{Ifindex: device.Attrs().Index}))
		}
		return unix.Close(socket)
	}))
	s.await("the frames", func() bool { return s.status().Counters.Accepted+s.status().Counters.TotalRejected() == 4 })
	counters := s.status().Counters
	isPassing := func(class deploy.Class) bool { return class.Packets == 1 && class.Bytes == uint64(len(passing)) }
	if counters.Rejected["Banned"] != 2 || counters.Rejected["Untagged"] != 1 || !slices.ContainsFunc(counters.Classes, isPassing) {
		t.Errorf("the counters are %+v", counters)
	}
	samples, err := on(s, s.target.Samples)
	must(t, err)
	for _, data := range banned {
		if !slices.ContainsFunc(samples, func(sample deploy.Sample) bool { return bytes.Equal(sample.Data, data) }) {
			t.Errorf("%x is not among the samples %v", data, samples)
		}
	}
}

// attachNeighbour puts a program that returns an action in front of the receiver's others.
func (s *site) attachNeighbour(action int32, handle uint32) {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.SchedCLS, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, action), asm.Return()},
	})
	must(s, err)
	s.Cleanup(func() { _ = program.Close() })
	must(s, s.Receiver.Do(func() error {
		device, err := netlink.LinkByName(s.Receiver.Device)
		must(s, err)
		index := device.Attrs().Index
		if deploy.HasTCX() {
			options := link.TCXOptions{Interface: index, Program: program, Attach: ebpf.AttachTCXIngress, Anchor: link.Head()}
			attached, err := link.AttachTCX(options)
			must(s, err)
			s.Cleanup(func() { _ = attached.Close() })
			return nil
		}
		qdisc := netlink.QdiscAttrs{LinkIndex: index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT}
		_ = netlink.QdiscAdd(&netlink.GenericQdisc{QdiscAttrs: qdisc, QdiscType: "clsact"}) // it may be there
		filter := netlink.FilterAttrs{
			LinkIndex: index, Parent: netlink.HANDLE_MIN_INGRESS, Handle: handle, Priority: 1, Protocol: unix.ETH_P_ALL,
		}
		return netlink.FilterAdd(&netlink.BpfFilter{FilterAttrs: filter, Fd: program.FD(), Name: "other", DirectAction: true})
	}))
}

// sharesTC has other owners on the hook: a program that passes all, and a second deployment.
func sharesTC(t *testing.T) {
	const actionOK = 0
	s := newSite(t)
	s.attachNeighbour(actionOK, 1)
	later := *s
	later.target.StateDir = isolate.StateDir(t)
	later.apply(ban(t, second, enforceAt(deploy.TCIngress)), deploy.Attach)
	s.apply(ban(t, first, enforceAt(deploy.TCIngress)), deploy.Attach)
	if got := s.dropped(); got != first+second {
		t.Fatalf("the dropped ports add up to %d, want both", got)
	}
	s.wantProblem("")
	_, err := on(&later, later.target.Detach)
	must(t, err)
	s.attachNeighbour(actionOK, 2)
	s.wantProblem("another program now runs before the parser")

	if !deploy.HasTCX() {
		s.removePins() // the filter stays, and must still be found
	}
	change, err := on(s, s.target.Detach)
	must(t, err)
	filters, err := on(s, func() ([]netlink.Filter, error) {
		device, _ := netlink.LinkByName(s.Receiver.Device)
		return netlink.FilterList(device, netlink.HANDLE_MIN_INGRESS)
	})
	if err != nil || change.Action != deploy.Detach || !deploy.HasTCX() && len(filters) != 2 {
		t.Errorf("got %+v, %v, and the filters %v", change, err, filters)
	}
}

func TestNextProgramAtTC(t *testing.T) {
	const source = `#include <linux/bpf.h>
__attribute__((section(SECTION))) int next(struct CONTEXT *ctx) { return 2; }`
	compile := func(section, context string) *check.Parser {
		clang := testenv.Clang{Flags: []string{`-DSECTION="` + section + `"`, "-DCONTEXT=" + context}}
		return load(t, clang.Compile(t, "next.c", []byte(source)))
	}
	s := newSite(t)
	options := deploy.PrepareOptions{Mode: deploy.TCIngress, Next: compile("xdp", "xdp_md")}
	_, err := s.try(ban(t, first, options), deploy.Options{})
	wantError(t, err, "not a TC classifier")
	options.Next = compile("tc", "__sk_buff")
	s.apply(ban(t, first, options), deploy.Attach)
	_, err = s.from.WriteTo([]byte{1}, s.sockets[open].LocalAddr())
	must(t, err)
	s.await("the datagram", func() bool { return s.status().Counters.Accepted == 1 })
	if arrives(s.sockets[open], 100*time.Millisecond) {
		t.Error("the next program drops everything, but a datagram arrived")
	}
}

func TestGuardKnowsTheDirection(t *testing.T) {
	allButSSH := slices.DeleteFunc(deploy.VitalKinds(), func(kind string) bool { return kind == "ssh" })
	for port, lockedAt := range map[string]deploy.Mode{"dport": deploy.TCIngress, "sport": deploy.TCEgress} {
		// The other port is 22 only by chance, and that may pass.
		condition := "ipv4." + port + " != 22 || ipv4.sport == ipv4.dport || ipv4.before[67:64] != 5"
		spec := loadSource(t, strings.Replace(banSpec, "ipv4.dport != BANNED", condition, 1))
		for _, mode := range []deploy.Mode{deploy.TCIngress, deploy.TCEgress} {
			d, err := deploy.Prepare(t.Context(), spec, deploy.PrepareOptions{Mode: mode, Enforce: true, AllowDrop: allButSSH})
			must(t, err)
			if (d.Outcome == cert.Fails) != (mode == lockedAt) || d.Outcome == cert.Undecided {
				t.Errorf("a ban on the %s at %v: %v %s", port, mode, d.Outcome, d.Reason)
			}
		}
	}
}

func TestRefusalNamesTC(t *testing.T) {
	s := newSite(t)
	must(t, s.Receiver.Do(func() error {
		bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "bridge"}}
		must(t, netlink.LinkAdd(bridge))
		port, _ := netlink.LinkByName(s.Receiver.Device)
		return netlink.LinkSetMaster(port, bridge)
	}))
	s.target.Device = "bridge"
	deployAt := func(mode deploy.Mode) error {
		_, err := on(s, func() (*deploy.Change, error) {
			_, change, err := deploy.Deploy(t.Context(), loadSource(t, tagSpec), s.target, enforceAt(mode), deploy.Options{})
			return change, err
		})
		return err
	}
	wantError(t, deployAt(deploy.Generic), "Hook=tc-ingress")
	must(t, deployAt(deploy.TCIngress))
	s.wantProblem("")
}

func TestLiveSetsAtTC(t *testing.T) {
	s := newSite(t)
	s.connect(22)
	options := live
	options.Mode = deploy.TCIngress
	s.apply(withLists(t, options), deploy.Attach)
	s.set("ports", fmt.Sprint(first))
	s.expectPorts(first)
	_, err := s.trySet("ports", "22", deploy.SetOptions{})
	wantError(t, err, "SSH connections")

	// What the host sends has port 22 as its source, so only a ban on the other end's ports loses it.
	s.target.StateDir, options.Mode = isolate.StateDir(t), deploy.TCEgress
	s.apply(withLists(t, options), deploy.Attach)
	s.set("ports", "22")
	_, err = s.trySet("hosts", s.Sender.IP.String(), deploy.SetOptions{})
	wantError(t, err, "from "+s.Sender.IP.String())
}
