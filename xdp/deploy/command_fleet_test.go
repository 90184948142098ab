package deploy_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
)

// commandsIn gives each list in a file of examples/fleet that begins with parsegate, for the site's device.
func (s *shell) commandsIn(name string) (commands [][]string) {
	var document yaml.Node
	must(s, yaml.Unmarshal(testenv.ReadFile(s, testenv.Root(s, "examples", "fleet", name)), &document))
	variables := strings.NewReplacer("{{ device }}", s.target.Device, "$(DEVICE)", s.target.Device)
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if node.Kind == yaml.SequenceNode && node.Content[0].Value == "parsegate" {
			var args []string
			for _, word := range node.Content[1:] {
				args = append(args, variables.Replace(word.Value))
			}
			commands = append(commands, append(args, "--state-dir", s.target.StateDir))
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	visit(&document)
	return commands
}

// bare runs the command with no flag added.
func (s *shell) bare(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.dir, "bin", "parsegate"), args...)
	command.Dir = s.dir
	return command
}

func fleet(s *shell) {
	bundle := func(spec string) {
		s.check(s.bare("deploy", spec, "--enforce", "--allow-drop", "all", "--bundle", "edge.bundle"), 0, "wrote edge.bundle")
	}
	bundle("ban7001.p4")
	playbook := s.commandsIn("playbook.yml")
	for _, changed := range []string{`"changed":true`, `"changed":false`} {
		for _, args := range playbook {
			s.check(s.bare(args...), 0, changed)
		}
	}
	s.expect(first)

	bundle("ban7002.p4")
	pod := s.commandsIn("daemonset.yml")
	if len(playbook) != 2 || len(pod) != 3 || !slices.Contains(pod[1], "--metrics") {
		s.Fatalf("the commands are %q and %q", playbook, pod)
	}
	s.check(s.bare(pod[0]...), 0, "swapped")
	s.expect(second)
	s.tool("ip", "link", "set", "lo", "up")
	line, err := s.startCommand(s.bare(pod[1]...)).ReadString('\n')
	if !strings.Contains(line, "127.0.0.1:9435/metrics") {
		s.Errorf("%q, %v", line, err)
	}
	s.check(s.bare(pod[2]...), 0, "runs the proven program")
	s.exits(0, "rollback", "for ban7001.p4")

	s.exits(2, "deploy edge.bundle --sample 2", "--sample cannot go with it")
	s.exits(2, "deploy ban7001.p4 --bundle other.bundle", "--dev is for the host")
	file := testenv.ReadFile(s, filepath.Join(s.dir, "edge.bundle"))
	vm.Write(s.T, s.dir, "cut.bundle", file[:len(file)-1])
	s.exits(2, "deploy cut.bundle", "altered or cut short")
	s.expect(first)
}

// existingPrograms deploys the firewall of docs/gate.md.
func existingPrograms(s *shell) {
	source := testenv.Root(s, "examples", "gate", "firewall.c")
	for name, clang := range map[string]testenv.Clang{
		"firewall.o": {}, "rebuilt.o": {Opt: "1", CPU: "v3"}, "twice.o": {Flags: []string{"-DCOUNT_TWICE"}},
	} {
		vm.Write(s.T, s.dir, name, testenv.ReadFile(s, clang.CompileFile(s, source)))
	}
	vm.Write(s.T, s.dir, "udp.p4", testenv.ReadFile(s, testenv.Root(s, "examples", "gate", "udp.p4")))
	const bySpec = "deploy firewall.o --reference udp.p4 --enforce --at lookup:blocked " +
		"--pair hdr.ipv4.dst=key.address:be --pair hdr.udp.dport=key.port:be"
	s.exits(1, bySpec, "the loader sets min_ttl")
	s.exits(0, bySpec+" --set min_ttl=0", "attached firewall.o")
	s.exits(1, "deploy twice.o --reference firewall.o --enforce", "map blocked")
	s.exits(2, "deploy rebuilt.o --reference firewall.o", "add --enforce")
	s.exits(0, "deploy rebuilt.o --reference firewall.o --enforce", "swapped")
	s.exits(0, "deploy rebuilt.o --reference firewall.o --enforce --json", `"changed":false`)

	// A constant is loaded as it was proven, and the guard knows of it.
	s.exits(1, "deploy rebuilt.o --reference firewall.o --enforce --set min_ttl=200", "SSH")
	s.exits(0, "deploy rebuilt.o --reference firewall.o --enforce --set min_ttl=200 --allow-drop all", "swapped")
	_, err := s.from.WriteTo([]byte{1}, s.sockets[open].LocalAddr())
	must(s, err)
	if arrives(s.sockets[open], 200*time.Millisecond) {
		s.Error("min_ttl was not set")
	}
	s.exits(0, "rollback", "for rebuilt.o")
	s.reboot()
	s.exits(0, "deploy --restore", "attached rebuilt.o")
	s.exits(0, "rollback", "for firewall.o")
	if port := s.dropped(); port != 0 {
		s.Errorf("port %d is dropped", port)
	}
}
