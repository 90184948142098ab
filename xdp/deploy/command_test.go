package deploy_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
)

// shell runs the real command on a site's receiver.
type shell struct {
	*site
	dir string
}

func (s *shell) command(args ...string) *exec.Cmd {
	if !slices.Contains([]string{"build", "verify", "nics"}, args[0]) {
		args = append(args, "--dev", s.target.Device, "--state-dir", s.target.StateDir)
	}
	return s.bare(args...)
}

func (s *shell) check(command *exec.Cmd, code int, want string) string {
	s.Helper()
	output, _ := on(s.site, command.CombinedOutput)
	if command.ProcessState.ExitCode() != code || !strings.Contains(string(output), want) {
		s.Fatalf("%v: %v, want status %d and %q\n%s", command.Args[1:], command.ProcessState, code, want, output)
	}
	s.Logf("$ %s\n%s", strings.Join(command.Args[1:], " "), output)
	return string(output)
}

func (s *shell) exits(code int, line, want string) string {
	s.Helper()
	return s.check(s.command(strings.Fields(line)...), code, want)
}

// start runs a command until the test ends, and gives what it prints.
func (s *shell) start(line string) *bufio.Reader {
	return s.startCommand(s.command(strings.Fields(line)...))
}

func (s *shell) startCommand(command *exec.Cmd) *bufio.Reader {
	output, err := command.StdoutPipe()
	must(s, err)
	command.Stderr = command.Stdout
	must(s, s.Receiver.Do(command.Start))
	s.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return bufio.NewReader(output)
}

func TestCommands(t *testing.T) {
	newSite(t)
	// Another user must be able to run the command.
	dir, err := os.MkdirTemp("", "commands")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	vm.AddCommand(t, dir, "cmd/parsegate")
	for _, port := range []string{"7001", "7002"} {
		vm.Write(t, dir, "ban"+port+".p4", []byte(strings.Replace(banSpec, "BANNED", port, 1)))
	}
	vm.Write(t, dir, "filter.p4", testenv.ReadFile(t, testenv.BaselineSpec(t, "filter")))
	for name, test := range map[string]func(*shell){
		"rollout": rollout, "refusals": refusals, "trial": trial, "monitoring": monitoring, "privilege": privilege,
		"weakening": weakening, "printed commands": printedCommands,
		"fleet": fleet, "existing programs": existingPrograms, "live sets": liveSets,
	} {
		t.Run(name, func(t *testing.T) { test(&shell{newSite(t), dir}) })
	}
}

func rollout(s *shell) {
	s.exits(0, "nics", "receiver0: up, MTU 1500")
	s.exits(0, "status", "nothing is deployed")
	s.exits(0, "deploy ban7001.p4 --dry-run", "would attach ban7001.p4 (observing, native")
	s.exits(0, "deploy ban7001.p4", "attached ban7001.p4 (observing")
	s.exits(0, "deploy ./ban7001.p4 --json", `"changed":false`)
	// The spec reads the ports at a fixed offset, so it can take an IP option for one.
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop ip-options,fragments --reference ban7001.p4", "swapped")
	s.expect(first)
	s.exits(0, "status", "1  Banned")
	s.exits(0, "build ban7002.p4 -o ban.o --export none", "wrote")
	s.exits(0, "deploy ban.o --reference ban7002.p4 --enforce --allow-drop all --export none --json", `"changed":true`)
	s.exits(0, "status", "none: an object is attached as it is")
	s.exits(2, "deploy ban7001.p4 --share --mode offload", "--share cannot go with --mode")
	s.exits(2, "deploy ban7001.p4 --frags --mode offload", "--frags says how to compile")
	s.exits(0, "nics --dev "+s.target.Device, "largest MTU in one buffer: 3506; several buffers: yes")
	s.exits(0, "build ban7002.p4 -o nfp.o --target nfp --cert nfp.cert", "wrote")
	s.exits(0, "verify nfp.cert ban7002.p4 nfp.o --export none --deployed", "the counters")
	s.exits(0, "deploy nfp.o --reference ban7002.p4 --enforce --allow-drop all", "swapped")
	if s.dropped() != second || s.status().Counters.Rejected["Banned"] != 1 {
		s.Fatal("the object for offload does not drop and count in the driver")
	}
	s.exits(0, "rollback", "for ban.o")
	s.exits(0, "rollback --json", `"action":"swap"`)
	s.reboot()
	s.exits(1, "status", "the parser is not attached")
	s.exits(0, "deploy --restore", "attached ban7001.p4")
	s.expect(first)
	s.exits(0, "detach", "detached")
	s.exits(0, "detach", "unchanged")
	s.expect(0)
}

func refusals(s *shell) {
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop all", "attached")
	s.exits(0, "build ban7002.p4 -o plain.o", "wrote")
	s.exits(1, "deploy ban7002.p4 --reference ban7001.p4", "receiver0 was not changed")
	s.exits(1, "deploy plain.o --reference ban7001.p4 --enforce --json", `"outcome":"fails"`)
	s.exits(3, "deploy filter.p4 --timeout 1ns", "undecided")
	s.exits(1, "deploy filter.p4 --enforce", "--allow-drop arp,mld,lacp,lldp,ip-options,fragments")
	s.exits(1, "deploy filter.p4 --enforce --allow-drop mld,lacp,lldp,ip-options,fragments --json", `"drops":[{"kind":"arp"`)
	s.exits(4, "deploy filter.p4 --export hdr.vlan", "ethtool -K receiver0 rxvlan off")
	s.exits(4, "deploy filter.p4 --mode offload", "does not run XDP programs in hardware")
	s.exits(2, "deploy plain.o", "--reference")
	s.exits(2, "deploy plain.o --reference ban7002.p4", "add --enforce")
	s.exits(2, "deploy plain.o --reference ban7002.p4 --enforce --set ctx.ingress_ifindex=1", "only a constant")
	s.exits(2, "deploy plain.o --reference ban7002.p4 --enforce --accept pass,drop", "--accept drop")
	s.exits(2, "deploy ban7002.p4 --enforce --allow-drop bgp", "the kinds are")
	s.exits(2, "deploy ban7002.p4 --sample 3", "power of two")
	s.exits(2, "deploy ban7002.p4 --restore", "cannot go with")
	s.exits(2, "rollback", "no earlier parser")
	s.expect(first)
}

func trial(s *shell) {
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop all --confirm-within 1h", "unless you run: parsegate confirm")
	s.exits(0, "status", "unconfirmed")
	s.exits(0, "confirm", "confirmed")
	// The terminal goes, and takes all of its processes with it. SIGHUP would not do under nohup.
	command := s.command("deploy", "ban7002.p4", "--enforce", "--allow-drop", "all", "--confirm-within", "1s")
	command.Args = append([]string{"sh", "-c", `"$@" && kill -KILL 0`, "sh"}, command.Args...)
	command.Path, command.SysProcAttr = testenv.NeedTool(s, "sh"), &syscall.SysProcAttr{Setsid: true}
	s.check(command, -1, "swapped")
	s.await("the rollback", func() bool { return s.status().Deadline.IsZero() })
	s.expect(first)
	s.exits(2, "confirm", "for want of confirmation")
}

func weakening(s *shell) {
	s.addDevice("other0")
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop all --dev other0 --json", `"devices":[{"device":"other0"`)
	s.exits(2, "deploy ban7002.p4 --dev other0", "add: --allow-loss enforce")
	s.expect(first)
	s.exits(0, "deploy ban7002.p4 --allow-loss enforce --dev other0", "other0: swapped")
	s.exits(0, "rollback --dev other0", "other0: swapped")
	s.exits(0, "deploy ban7002.p4 --enforce=false", "observing")
	s.exits(0, "status --dev other0", "other0: ban7001.p4 (enforcing")
	s.exits(0, "detach --dev other0", "other0: detached")
}

// printedCommands runs each hint in a shell, from another directory.
func printedCommands(s *shell) {
	s.target.StateDir = filepath.Join(s.target.StateDir, "it's $HOME; *")
	s.target = s.addDevice("-a'$b;,")
	follow := func(output, verb, want string) {
		s.Helper()
		start := strings.Index(output, "parsegate "+verb)
		if start < 0 {
			s.Fatalf("no hint to %s in\n%s", verb, output)
		}
		hint, _, _ := strings.Cut(output[start:], "\n")
		command := exec.Command(testenv.NeedTool(s, "sh"), "-c", hint)
		command.Dir, command.Env = "/", []string{"PATH=" + filepath.Join(s.dir, "bin")}
		s.check(command, 0, want)
	}
	pins := filepath.Join(filepath.Dir(s.target.StateDir), "bpf")
	deployOne := func(line string) string {
		return s.check(s.command(append(strings.Fields(line), "--bpffs", pins)...), 0, "attached")
	}
	s.addDevice("other0")
	follow(deployOne("deploy ban7001.p4 --confirm-within 1h --dev other0"), "confirm", "other0: confirmed")
	follow(s.exits(2, "rollback", "no earlier parser"), "detach", "detached")
	deployOne("deploy ban7001.p4 --confirm-within 1h")
	follow(s.exits(0, "status", "unconfirmed"), "confirm", "confirmed")
	must(s, os.WriteFile(s.stored("state", ".json"), nil, 0o600))
	follow(s.exits(1, "status", "is damaged"), "deploy --restore", "unchanged")
	s.exits(0, "status", "runs the proven program")
	follow(s.exits(4, "deploy ban7001.p4 --mode generic", "cannot swap"), "detach", "detached")
}

func monitoring(s *shell) {
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop all", "attached")
	s.expect(first)
	s.exits(0, "status --samples rejects.pcap", "1 rejected packets")
	frames, err := capture.ReadFrames(filepath.Join(s.dir, "rejects.pcap"))
	must(s, err)
	if len(frames) != 1 || len(frames[0]) != 43 {
		s.Errorf("%x", frames)
	}

	watch := json.NewDecoder(s.start("status --watch=20ms --json"))
	s.dropped()
	s.await("the watch to show it", func() bool {
		var line struct{ Counters struct{ Accepted int } }
		must(s, watch.Decode(&line))
		return line.Counters.Accepted == 4
	})

	s.tool("ip", "link", "set", "lo", "up")
	line, err := s.start("status --metrics 0").ReadString('\n')
	address := strings.TrimSuffix(strings.TrimPrefix(line, "serving http://"), "/metrics\n")
	must(s, err)
	if !strings.HasPrefix(address, "127.0.0.1:") {
		s.Fatal(line)
	}
	connection, err := on(s.site, func() (net.Conn, error) { return net.Dial("tcp", address) })
	must(s, err)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return connection, nil }}}
	response, err := client.Get("http://" + address + "/metrics")
	must(s, err)
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	for _, want := range []string{`parsegate_rejected_packets_total{device="receiver0",reason="Banned"} 2`, `parsegate_matches{device="receiver0"} 1`} {
		if !bytes.Contains(page, []byte(want)) {
			s.Errorf("no %s in\n%s", want, page)
		}
	}
}

func privilege(s *shell) {
	s.exits(0, "deploy ban7001.p4 --enforce --allow-drop all", "attached")
	asNobody := func(line string) *exec.Cmd {
		command := s.command(strings.Fields(line)...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return command
	}
	for _, line := range []string{"deploy ban7002.p4", "deploy ban7002.p4 --dry-run", "deploy --restore", "rollback"} {
		s.check(asNobody(line), 4, "lacks CAP_BPF, CAP_NET_ADMIN, CAP_PERFMON")
	}
	for _, line := range []string{"status", "status --metrics 0", "status --samples x.pcap", "confirm", "detach"} {
		s.check(asNobody(line), 4, "lacks CAP_BPF, CAP_NET_ADMIN")
	}
	s.check(asNobody("nics"), 0, "veth")
	s.expect(first)
}

// TestSystemdUnit boots beside a service that, like cloud-init, runs after the network and before sysinit.target.
func TestSystemdUnit(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Skip("this machine has no systemd")
	}
	// systemd-analyze wants the programs to exist.
	program := testenv.NeedTool(t, "true")
	ours := string(testenv.ReadFile(t, testenv.Root(t, "examples", "systemd", "parsegate@.service")))
	const early = "[Unit]\nDefaultDependencies=no\n"
	runs := "[Service]\nType=oneshot\nExecStart=" + program
	units := map[string]string{
		"parsegate@.service": strings.ReplaceAll(ours, "/usr/local/bin/parsegate", program),
		"net.service":        early + "After=network-pre.target\n" + runs,
		"cloud.service":      early + "After=net.service\nBefore=sysinit.target\n" + runs,
		"boot.target":        early + "Wants=sysinit.target net.service cloud.service parsegate@eth0.service",
	}
	for _, target := range []string{"sysinit", "basic", "network-pre", "shutdown"} {
		units[target+".target"] = early
	}
	dir := t.TempDir()
	for name, text := range units {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o644))
	}
	verify := exec.Command(analyze, "verify", "--man=no", "boot.target", "parsegate@eth0.service")
	verify.Env = append(os.Environ(), "SYSTEMD_UNIT_PATH="+dir)
	output, err := verify.CombinedOutput()
	if err != nil || bytes.Contains(output, []byte("parsegate@")) {
		t.Errorf("%v\n%s", err, output)
	}
}
