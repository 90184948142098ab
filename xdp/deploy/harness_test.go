package deploy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/isolate"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

// childFlag makes the test binary do one operation in place of its tests.
const childFlag = "-child"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childFlag {
		if err := child(os.Args[2], os.Args[3], deploy.Target{Device: os.Args[4], StateDir: os.Args[5]}); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(isolate.Run(m))
}

// child kills itself after the step called fatal.
func child(operation, fatal string, target deploy.Target) error {
	deploy.OnStep(func(name string) {
		if name == fatal {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	})
	var err error
	switch ctx := context.Background(); operation {
	case "guard":
		fmt.Println("waiting")
		_, err = target.Guard(ctx, deploy.Reprover(ctx))
	case "rollback":
		_, err = target.Rollback(deploy.Reprover(ctx))
	case "set":
		_, err = target.ChangeSet("ports", deploy.SetEdit{Replace: strings.NewReader(fmt.Sprint(second))}, deploy.SetOptions{})
	case "detach":
		_, err = target.Detach()
	default:
		port, trial := strings.CutSuffix(operation, " on trial")
		group := deploy.Group{target}
		port, other, withOther := strings.Cut(port, " with ")
		if withOther {
			group = append(group, deploy.Target{Device: other, StateDir: target.StateDir})
		}
		var d *deploy.Deployment
		d, err = prepareBan(port, enforce)
		if err != nil {
			return err
		}
		var options deploy.Options
		if trial {
			options = onTrial(target, time.Second)
		}
		_, err = d.ApplyAll(group, options)
	}
	return err
}

// onStep calls f after the next step of this name.
func onStep(t *testing.T, wanted string, f func()) {
	once := sync.OnceFunc(f)
	deploy.OnStep(func(name string) {
		if name == wanted {
			once()
		}
	})
	t.Cleanup(func() { deploy.OnStep(func(string) {}) })
}

func childArgs(operation, fatal string, target deploy.Target) []string {
	return []string{childFlag, operation, fatal, target.Device, target.StateDir}
}

func onTrial(target deploy.Target, within time.Duration) deploy.Options {
	self, _ := os.Executable()
	return deploy.Options{ConfirmWithin: within, StartGuard: deploy.GuardCommand(self, childArgs("guard", "", target)...)}
}

// banSpec rejects TCP and UDP over IPv4 to the port BANNED.
const banSpec = `#include <core.p4>
error { Banned }
header front_t { bit<96> macs; bit<16> ether_type; }
header ipv4_t { bit<72> before; bit<8> protocol; bit<80> after; bit<16> sport; bit<16> dport; }
parser Ban(packet_in p, out front_t front, out ipv4_t ipv4) {
	state start { p.extract(front); transition select(front.ether_type) { 0x0800: ip; default: accept; } }
	state ip { p.extract(ipv4); verify(ipv4.protocol != 6 && ipv4.protocol != 17 || ipv4.dport != BANNED, error.Banned); transition accept; }
}`

func prepareBan(port string, options deploy.PrepareOptions) (*deploy.Deployment, error) {
	spec, err := check.LoadBytes("ban"+port+".p4", []byte(strings.Replace(banSpec, "BANNED", port, 1)), claim.LoadOptions{})
	if err != nil {
		return nil, err
	}
	return deploy.Prepare(context.Background(), spec, options)
}

// The ports that the tests use. No parser bans the open one.
const first, second, open = 7001, 7002, 7000

var enforce = deploy.PrepareOptions{Enforce: true, AllowDrop: []string{"all"}}

func ban(t testing.TB, port int, options deploy.PrepareOptions) *deploy.Deployment {
	t.Helper()
	d, err := prepareBan(fmt.Sprint(port), options)
	return proven(t, d, err)
}

func proven(t testing.TB, d *deploy.Deployment, err error) *deploy.Deployment {
	t.Helper()
	must(t, err)
	if d.Outcome != cert.Holds {
		t.Fatalf("%v: %s", d.Outcome, d.Reason)
	}
	return d
}

func prepareFile(t testing.TB, path string, options deploy.PrepareOptions) *deploy.Deployment {
	t.Helper()
	d, err := deploy.Prepare(t.Context(), load(t, path), options)
	return proven(t, d, err)
}

func load(t testing.TB, path string) *check.Parser {
	t.Helper()
	p, err := check.Load(path, claim.LoadOptions{})
	must(t, err)
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// site is two hosts, of which the receiver gets the parsers.
type site struct {
	*testing.T
	*veth.Pair
	target  deploy.Target
	from    *net.UDPConn
	sockets map[int]*net.UDPConn
}

func newSite(t *testing.T) *site {
	stateDir := isolate.StateDir(t)
	pair, err := veth.New()
	must(t, err)
	t.Cleanup(func() { _ = pair.Close() })
	s := &site{T: t, Pair: pair, target: deploy.Target{Device: pair.Receiver.Device, StateDir: stateDir}, sockets: map[int]*net.UDPConn{}}
	// Without IPv6 the hosts send nothing of their own accord, so the counters can be exact.
	for _, host := range []*veth.Host{pair.Sender, pair.Receiver} {
		_ = host.Do(func() error { return os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0) })
	}
	s.from = s.listen(pair.Sender, 0)
	for _, port := range []int{first, second, open} {
		s.sockets[port] = s.listen(pair.Receiver, port)
	}
	return s
}

func (s *site) listen(host *veth.Host, port int) *net.UDPConn {
	socket, err := host.ListenUDP(uint16(port))
	must(s, err)
	s.Cleanup(func() { _ = socket.Close() })
	return socket
}

// on calls f on the receiver.
func on[T any](s *site, f func() (T, error)) (result T, err error) {
	err = s.Receiver.Do(func() (err error) {
		result, err = f()
		return err
	})
	return result, err
}

func (s *site) try(d *deploy.Deployment, options deploy.Options) (*deploy.Change, error) {
	return on(s, func() (*deploy.Change, error) { return d.Apply(s.target, options) })
}

func (s *site) apply(d *deploy.Deployment, want deploy.Action) {
	s.Helper()
	change, err := s.try(d, deploy.Options{})
	must(s, err)
	if change.Action != want || len(change.Warnings) > 0 {
		s.Fatalf("got %+v, want %s", change, want)
	}
}

func (s *site) rollback() (*deploy.Change, error) {
	return on(s, func() (*deploy.Change, error) { return s.target.Rollback(deploy.Reprover(s.Context())) })
}

func (s *site) restore() (*deploy.Change, error) {
	return on(s, func() (*deploy.Change, error) { return s.target.Restore(deploy.Reprover(s.Context())) })
}

func (s *site) status() *deploy.Status {
	s.Helper()
	status, err := on(s, s.target.Status)
	must(s, err)
	return status
}

// wantProblem checks that the status has a problem with this text or, for "", that it has none.
func (s *site) wantProblem(text string) {
	s.Helper()
	problems := strings.Join(s.status().Problems, "\n")
	if !strings.Contains(problems, text) || text == "" && problems != "" {
		s.Fatalf("the problems are %q, want %q", problems, text)
	}
}

func (s *site) program() *hw.Program {
	nic, err := on(s, func() (*hw.NIC, error) { return hw.Find(s.target.Device) })
	must(s, err)
	return nic.Program
}

// run runs a program on the receiver.
func (s *site) run(command string, args ...string) ([]byte, error) {
	return on(s, exec.Command(command, args...).CombinedOutput)
}

func (s *site) tool(name string, args ...string) {
	s.Helper()
	if output, err := s.run(testenv.NeedTool(s, name), args...); err != nil {
		s.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
}

// toolHere is tool for code that runs on the receiver already.
func (s *site) toolHere(name string, args ...string) {
	if output, err := exec.Command(testenv.NeedTool(s, name), args...).CombinedOutput(); err != nil {
		s.Errorf("%s %v: %v\n%s", name, args, err, output)
	}
}

// dropped sends a datagram to each port, and gives the one of first and second that did not arrive, or zero.
func (s *site) dropped() (port int) {
	s.Helper()
	must(s, xdp.OnOneCPU(func(int) (err error) { // one CPU's queue keeps the datagrams in order
		for _, to := range []int{first, second, open} {
			_, sendErr := s.from.WriteTo([]byte{1}, s.sockets[to].LocalAddr())
			err = errors.Join(err, sendErr)
		}
		return err
	}))
	if !arrives(s.sockets[open], 10*time.Second) {
		s.Fatal("nothing reaches the open port")
	}
	for _, to := range []int{first, second} {
		if !waiting(s.sockets[to]) {
			port += to
		}
	}
	return port
}

func arrives(socket *net.UDPConn, within time.Duration) bool {
	_ = socket.SetReadDeadline(time.Now().Add(within))
	_, err := socket.Read(make([]byte, 16))
	return err == nil
}

// waiting takes a datagram that is already there.
func waiting(socket *net.UDPConn) (found bool) {
	raw, _ := socket.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 16), syscall.MSG_DONTWAIT)
		found = err == nil
	})
	return found
}

// expect checks, by traffic and by status, that the parser that bans a port is enforcing, or none for zero.
func (s *site) expect(port int) {
	s.Helper()
	if got := s.dropped(); got != port {
		s.Fatalf("datagrams to port %d are dropped, want %d", got, port)
	}
	status := s.status()
	switch {
	case port == 0 && (status.Attached || status.Matches || s.program() != nil):
		s.Fatalf("nothing is dropped, but the status is %+v", status)
	case port != 0 && (!status.Attached || !status.Matches || status.Current.Source != fmt.Sprintf("ban%d.p4", port) ||
		status.Current.ProgramID != s.program().ID || status.Counters.Rejected["Banned"] == 0):
		s.Fatalf("port %d is dropped, but the status is %+v of %v", port, status, status.Current)
	}
}

// transfers reports whether a megabyte gets through a TCP connection to a port.
func (s *site) transfers(port int, patience time.Duration) bool {
	s.Helper()
	// Under XDP a veth queues 256 frames. A large window could fill that, and other traffic would be dropped.
	smallWindow := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		must(s, raw.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 32<<10) }))
		return err
	}}
	listener, err := on(s, func() (net.Listener, error) {
		return smallWindow.Listen(s.Context(), "tcp4", fmt.Sprint(s.Receiver.IP, ":", port))
	})
	must(s, err)
	defer func() { _ = listener.Close() }()
	var client net.Conn
	if s.Sender.Do(func() (err error) {
		client, err = net.DialTimeout("tcp4", listener.Addr().String(), patience)
		return err
	}) != nil {
		return false
	}
	sent := bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	go func() {
		_, _ = client.Write(sent)
		_ = client.Close()
	}()
	server, err := listener.Accept()
	must(s, err)
	defer func() { _ = server.Close() }()
	must(s, server.SetDeadline(time.Now().Add(time.Minute)))
	got, err := io.ReadAll(server)
	return err == nil && bytes.Equal(got, sent)
}

// traces lists what is in the state directory and its BPF file system, with the time of each file.
func (s *site) traces() (paths []string) {
	must(s, filepath.WalkDir(s.target.StateDir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(s.target.StateDir, path)
		if err != nil || name == "." || name == "bpf" || strings.HasSuffix(name, ".debug") {
			return err
		}
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			name += " " + info.ModTime().String()
		}
		paths = append(paths, name)
		return err
	}))
	return paths
}

func (s *site) detachAndCheck() {
	s.Helper()
	_, err := on(s, s.target.Detach)
	must(s, err)
	s.expect(0)
	if len(s.traces()) > 0 {
		s.Fatalf("left behind: %v", s.traces())
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			s.Fatal("still waiting for " + what)
		}
	}
}

// reboot takes away all that a boot would: the link, the pins and the maps.
func (s *site) reboot() {
	pins, _ := filepath.Glob(filepath.Join(s.target.StateDir, "bpf", "parsegate-*"))
	for _, dir := range pins {
		must(s, os.RemoveAll(dir))
	}
	s.await("the link to go", func() bool { return s.program() == nil })
}

func (s *site) stored(digest, suffix string) string {
	return filepath.Join(s.target.StateDir, "dev-"+s.target.Device, digest+suffix)
}
