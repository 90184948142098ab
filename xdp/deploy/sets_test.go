package deploy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/metrics"
)

// listSpec rejects IPv4 from or to one of hosts, or to one of ports.
const listSpec = `#include <core.p4>
#ifndef SIZE
#define SIZE 4
#endif
#ifndef MATCH
#define MATCH exact
#endif
header front_t { bit<96> macs; bit<16> ether_type; }
enum bit<8> Protocol { TCP = 6, UDP = 17 }
header ipv4_t { bit<72> before; Protocol protocol; bit<16> sum; bit<32> src; bit<32> dst; bit<16> sport; bit<16> dport; }
struct host_t { @match(lpm) bit<32> address; }
struct port_t { @match(MATCH) bit<16> port; }
parser Lists(packet_in p, out front_t front, out ipv4_t ipv4) {
	value_set<host_t>(4) hosts;
	value_set<port_t>(SIZE) ports;
	state start { p.extract(front); transition select(front.ether_type) { 0x0800: ip; default: accept; } }
	state ip {
		p.extract(ipv4);
		transition select(ipv4.src, ipv4.dst, ipv4.dport) {
			(hosts, _, _): reject; (_, hosts, _): reject; (_, _, ports): reject; default: accept;
		}
	}
}`

var live = deploy.PrepareOptions{Enforce: true, AllowDrop: []string{"all"}, Live: []string{"hosts", "ports"}}

func withLists(t testing.TB, options deploy.PrepareOptions, defines ...string) *deploy.Deployment {
	t.Helper()
	spec, err := check.LoadBytes("lists.p4", []byte(listSpec), claim.LoadOptions{SpecOptions: claim.SpecOptions{Defines: defines}})
	must(t, err)
	d, err := deploy.Prepare(t.Context(), spec, options)
	return proven(t, d, err)
}

func (s *site) trySet(name, file string, options deploy.SetOptions) (*deploy.Change, error) {
	edit := deploy.SetEdit{Replace: strings.NewReader(file)}
	return on(s, func() (*deploy.Change, error) { return s.target.ChangeSet(name, edit, options) })
}

func (s *site) set(name, file string) {
	s.Helper()
	_, err := s.trySet(name, file, deploy.SetOptions{})
	must(s, err)
}

// expectPorts checks by traffic, by the listing and by the status that one port is on the list, or none for zero.
func (s *site) expectPorts(port int) {
	s.Helper()
	entries, err := on(s, func() ([]string, error) { return s.target.ListSet("ports") })
	must(s, err)
	want := slices.DeleteFunc([]string{fmt.Sprint(port)}, func(entry string) bool { return entry == "0" })
	if got := s.dropped(); got != port || !slices.Equal(entries, want) || s.status().Sets[1].Entries != len(want) {
		s.Fatalf("port %d is dropped, the list is %v and the status %+v; want %d", got, entries, s.status().Sets, port)
	}
	s.wantProblem("")
}

func (s *site) rebootAndRestore() {
	s.Helper()
	s.reboot()
	_, err := s.restore()
	must(s, err)
}

func (s *site) mustRollBack() *deploy.Change {
	s.Helper()
	change, err := s.rollback()
	must(s, err)
	return change
}

func TestListsOutliveParsers(t *testing.T) {
	s := newSite(t)
	hash, trie := withLists(t, live), withLists(t, live, "MATCH=range")
	s.apply(hash, deploy.Attach)
	s.expectPorts(0)
	s.set("ports", "7001")
	s.expectPorts(first)
	s.apply(hash, deploy.Nothing)
	s.apply(withLists(t, live, "SIZE=3"), deploy.Swap)
	s.expectPorts(first)
	s.apply(trie, deploy.Swap)
	s.set("ports", "7002")
	s.mustRollBack()
	s.expectPorts(second)
	s.rebootAndRestore()
	s.expectPorts(second)

	// A parser without the set takes leave, and the list waits for the next that has it.
	_, err := s.try(ban(t, first, enforce), deploy.Options{})
	wantError(t, err, "AllowLoss=set:ports")
	_, err = s.try(ban(t, first, enforce), deploy.Options{AllowLoss: []string{"set:ports"}})
	must(t, err)
	s.expect(first)
	s.apply(trie, deploy.Swap)
	s.expectPorts(second)

	s.set("ports", "7001\n80\n")
	_, err = s.try(withLists(t, live, "SIZE=1"), deploy.Options{})
	wantError(t, err, "does not fit the new parser: ports is full")
	_, err = s.trySet("ports", "1\n2\n3\n4\n5\n", deploy.SetOptions{})
	wantError(t, err, "the list:5: ports is full")
	_, err = s.trySet("ports", "\n", deploy.SetOptions{})
	wantError(t, err, "is empty, as after a failed download")
	if change, err := s.trySet("ports", "80\n7001\n", deploy.SetOptions{}); err != nil || change.Action != deploy.Nothing {
		t.Errorf("the same list again: %+v, %v", change, err)
	}
	if s.dropped() != first {
		t.Error("a refusal changed the list")
	}

	s.reboot()
	s.set("ports", "7002")
	_, err = s.restore()
	must(t, err)
	s.expectPorts(second)
	s.detachAndCheck()
}

func TestKillDuringSet(t *testing.T) {
	d := withLists(t, live)
	for fatal, want := range map[string]int{"stored": first, "staged": first, "switched": second, "recorded": second} {
		s := newSite(t)
		s.apply(d, deploy.Attach)
		s.set("ports", "7001")
		s.kill("set", fatal)
		s.expectPorts(want)
		s.rebootAndRestore()
		s.expectPorts(want)
		s.detachAndCheck()
	}
}

// Either list drops every datagram, the one by its source and the other by its destination.
func TestEachPacketSeesOneList(t *testing.T) {
	s := newSite(t)
	s.apply(withLists(t, live), deploy.Attach)
	s.set("hosts", s.Sender.IP.String())
	var isOver atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sent := 0; sent < 200_000 && !isOver.Load(); sent++ {
			_, _ = s.from.WriteTo([]byte{1}, s.sockets[open].LocalAddr())
		}
	}()
	for range 10 {
		s.set("hosts", s.Receiver.IP.String())
		s.set("hosts", s.Sender.IP.String())
	}
	isOver.Store(true)
	<-done
	if counters := s.status().Counters; counters.Accepted != 0 || counters.TotalRejected() == 0 {
		t.Errorf("%+v", counters)
	}
}

func TestListsOnTrial(t *testing.T) {
	s := newSite(t)
	s.apply(withLists(t, live), deploy.Attach)
	s.set("ports", "7001")
	try := func(within time.Duration) {
		start := onTrial(s.target, within).StartGuard
		options := deploy.SetOptions{ConfirmWithin: within, StartGuardOf: func(deploy.Target) error { return start() }}
		_, err := s.trySet("ports", "7002", options)
		must(t, err)
	}
	try(100 * time.Millisecond)
	s.await("the trial to end", func() bool { return s.status().Deadline.IsZero() })
	s.expectPorts(first)
	_, err := on(s, s.target.Confirm)
	wantError(t, err, "with a list that was rolled back, for want of confirmation")

	// A further change joins the trial, and one to another set does not.
	try(time.Hour)
	s.expectPorts(second)
	s.set("ports", "# none today")
	s.set("hosts", "198.51.100.0/24")
	_, err = s.try(withLists(t, live, "SIZE=3"), deploy.Options{})
	wantError(t, err, "awaits confirmation")
	s.mustRollBack()
	s.expectPorts(first)
	if s.status().Sets[0].Entries != 1 {
		t.Error("the confirmed list of hosts went too")
	}

	try(time.Hour)
	s.rebootAndRestore()
	s.expectPorts(first)
	try(time.Hour)
	_, err = on(s, s.target.Confirm)
	must(t, err)
	s.rebootAndRestore()
	s.expectPorts(second)
}

func TestDamagedLists(t *testing.T) {
	s := newSite(t)
	s.apply(withLists(t, live), deploy.Attach)
	s.set("ports", "7001")
	slot, err := ebpf.LoadPinnedMap(filepath.Join(s.status().Maps, "set_ports"), nil)
	must(t, err)
	defer func() { _ = slot.Close() }()
	var listMap *ebpf.Map
	must(t, slot.Lookup(uint32(0), &listMap))
	if err := listMap.Put(uint16(1), uint8(0)); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a write to the list in use: %v", err)
	}
	must(t, errors.Join(listMap.Close(), slot.Delete(uint32(0))))
	s.wantProblem("does not hold the stored list of ports")
	_, err = s.restore()
	must(t, err)
	s.expectPorts(first)

	files, _ := filepath.Glob(s.stored("*", ".list"))
	must(t, os.WriteFile(files[0], []byte("7002\n"), 0o600))
	s.wantProblem("the stored list of ports cannot be read")
	s.set("ports", "7001")
	s.expectPorts(first)
}

// connect leaves a TCP connection open from the sender to a port of the receiver.
func (s *site) connect(port int) {
	listener, err := on(s, func() (net.Listener, error) { return net.Listen("tcp", fmt.Sprint(":", port)) })
	must(s, err)
	var client net.Conn
	must(s, s.Sender.Do(func() (err error) {
		client, err = net.DialTimeout("tcp4", fmt.Sprint(s.Receiver.IP, ":", port), time.Minute)
		return err
	}))
	server, err := listener.Accept()
	must(s, err)
	s.Cleanup(func() { _, _, _ = client.Close(), server.Close(), listener.Close() })
}

func TestCurrentSSHConnectionsAreGuarded(t *testing.T) {
	s := newSite(t)
	s.connect(22)
	s.connect(80)
	guarded := live
	guarded.AllowDrop = slices.DeleteFunc(deploy.VitalKinds(), func(kind string) bool { return kind == "ssh" })
	enforcing := withLists(t, guarded)
	wantRefusal := func(_ *deploy.Change, err error) {
		t.Helper()
		refusal, is := errors.AsType[*deploy.SSHError](err)
		if !is || len(refusal.Connections) != 1 || refusal.Connections[0].Remote.Addr() != s.Sender.IP {
			t.Fatalf("got %v", err)
		}
	}
	// While the parser observes, nothing is dropped. It is the step to enforcing that is refused then.
	s.apply(withLists(t, deploy.PrepareOptions{Live: live.Live}), deploy.Attach)
	s.set("hosts", "192.0.2.0/24")
	wantRefusal(s.try(enforcing, deploy.Options{}))
	s.set("hosts", "198.51.100.0/24")
	s.apply(enforcing, deploy.Swap)

	wantRefusal(s.trySet("hosts", s.Sender.IP.String(), deploy.SetOptions{}))
	wantRefusal(s.trySet("hosts", s.Receiver.IP.String(), deploy.SetOptions{DryRun: true}))
	wantRefusal(s.trySet("ports", "20..25", deploy.SetOptions{}))
	s.expectPorts(0)
	s.set("ports", "80")
	_, err := s.trySet("ports", "22", deploy.SetOptions{AllowDrop: []string{"ssh"}})
	must(t, err)
	// What is dropped already is not this change's doing.
	s.set("ports", "22\n23")
}

func TestClassesAreCounted(t *testing.T) {
	s := newSite(t)
	for output, want := range map[string]string{
		"protocol": "[{TCP {0 0}} {UDP {2 86}} {(invalid) {0 0}}]",
		"dport":    "[{7000 {1 43}} {7002 {1 43}} {(invalid) {0 0}}]",
	} {
		options := live
		options.CountBy = output
		_, err := s.try(withLists(t, options), deploy.Options{})
		must(t, err)
		s.set("ports", "7001")
		s.expectPorts(first)
		status := s.status()
		if got := fmt.Sprint(status.Counters.Classes); got != want || status.Counters.CountBy != "ipv4."+output {
			t.Errorf("by %s: got %s, want %s", status.Counters.CountBy, got, want)
		}
		page := httptest.NewRecorder()
		read := func() ([]*deploy.Status, error) { return []*deploy.Status{status}, nil }
		metrics.Handler(read).ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
		text, _ := io.ReadAll(page.Body)
		lines := []string{`parsegate_set_entries{device="receiver0",set="ports"} 1`}
		if output == "protocol" {
			lines = append(lines, `parsegate_class_bytes_total{device="receiver0",output="ipv4.protocol",value="UDP"} 86`)
		}
		for _, line := range lines {
			if !strings.Contains(string(text), line) {
				t.Errorf("no %s in\n%s", line, text)
			}
		}
	}
}

// liveSets is a part of TestCommands.
func liveSets(s *shell) {
	vm.Write(s, s.dir, "lists.p4", []byte(listSpec))
	vm.Write(s, s.dir, "ports.txt", []byte("# ports\r\n7002\r\n\r\n7002 ; again\r\n"))
	vm.Write(s, s.dir, "bad.txt", []byte("80\nhttp\n"))
	s.exits(2, "deploy lists.p4 --live hosts", "--live ports")
	s.exits(2, "deploy lists.p4 --live hosts,ports --count-by src", "up to 16 bits")
	s.exits(0, "deploy lists.p4 --live hosts,ports --count-by protocol --enforce --allow-drop all", "attached")
	s.exits(0, "set ports --add 7001", "ports now has 1 entry, in place of 0")
	s.exits(0, "set ports --add 7001 --json", `"changed":false`)
	s.expectPorts(first)
	s.exits(0, "status", "ports has 1 entry of 4, in a hash")
	s.exits(0, "status", "86 bytes  UDP")
	s.exits(2, "set ports --replace bad.txt", `bad.txt:2: "http": expected a number`)
	s.exits(2, "set port", "it has hosts, ports")
	s.exits(0, "set ports --replace ports.txt --confirm-within 1h", "unless you run")
	s.exits(0, "confirm", "confirmed ports with 1 entry")
	s.exits(0, "set ports --json", `"entries":["7002"]`)
	s.exits(0, "set ports --remove 7002 --dry-run", "would have 0 entries")
	s.connect(22)
	s.exits(1, "set hosts --add 192.0.2.0/24", "--allow-drop ssh")
	s.exits(0, "build lists.p4 --live hosts,ports --export none -o lists.o", "every content of the value_set ports")
	s.exits(0, "deploy lists.o --reference lists.p4 --export none --enforce --allow-drop all", "swapped")
	s.expectPorts(second)
	s.exits(0, "set ports --clear", "now has 0 entries")
	s.expectPorts(0)
}

func TestVMChangesLists(t *testing.T) {
	vm.Test(t, func(string) {}, func(t *testing.T) {
		s := newSite(t)
		options := live
		options.CountBy = "protocol"
		s.apply(withLists(t, options), deploy.Attach)
		s.set("hosts", "198.51.100.0/24\n203.0.113.5-203.0.113.200")
		s.set("ports", "7001")
		s.expectPorts(first)
		if got := fmt.Sprint(s.status().Counters.Classes[1]); got != "{UDP {2 86}}" {
			t.Error(got)
		}
		s.connect(22)
		_, err := s.trySet("hosts", "192.0.2.0/24", deploy.SetOptions{})
		wantError(t, err, "SSH connections")
	})
}
