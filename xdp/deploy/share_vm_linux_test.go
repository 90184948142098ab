package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/dispatch"
)

// neighbour is another owner's program. It drops the port second.
const neighbour = `#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
SEC("xdp") int Another(struct xdp_md *c) {
	__u8 *p = (void *)(long)c->data;
	if ((long)(p + 38) > c->data_end) return XDP_PASS;
	return p[12] == 8 && p[13] == 0 && (p[36] << 8 | p[37]) == 7002 ? XDP_DROP : XDP_PASS;
}
char LICENSE[] SEC("license") = "GPL";`

func addXDPTools(t *testing.T, root string) {
	vm.AddTool(t, root, "xdp-loader")
	must(t, os.Mkdir(filepath.Join(root, "run"), 0o755)) // for its lock
	dispatchers, _ := filepath.Glob("/usr/lib/*/bpf/xdp-dispatcher.o")
	for _, path := range dispatchers {
		vm.Write(t, root, path, testenv.ReadFile(t, path))
	}
	vm.Write(t, root, "another.o", testenv.ReadFile(t, testenv.Clang{}.Compile(t, "another.c", []byte(neighbour))))
	const runsFirst = `struct { __uint(priority, 0); __uint(XDP_PASS, 1); } _Another SEC(".xdp_run_config");`
	vm.Write(t, root, "pushy.o", testenv.ReadFile(t, testenv.Clang{}.Compile(t, "pushy.c", []byte(neighbour+runsFirst))))
}

func sharesWithXDPTools(t *testing.T) {
	must(t, unix.Mount("bpf", "/sys/fs/bpf", "bpf", 0, ""))
	shared := enforce
	shared.Share = true
	banFirst := ban(t, first, shared)
	t.Run("joins a dispatcher", func(t *testing.T) { newSite(t).joinDispatcher(banFirst) })
	t.Run("starts a dispatcher", func(t *testing.T) { newSite(t).startDispatcher(banFirst) })
	t.Run("loses a race", func(t *testing.T) { newSite(t).loseRace(banFirst) })
	t.Run("hands on", func(t *testing.T) { newSite(t).handOnInDispatcher() })
	t.Run("shares jumbo frames", func(t *testing.T) { newSite(t).filterJumboFrames(shared) })
}

func (s *site) loader(args ...string) string {
	s.Helper()
	output, err := s.run("xdp-loader", args...)
	if err != nil {
		s.Fatalf("xdp-loader %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// wantShared checks the sum of the ports that are dropped, and the programs beside the parser.
func (s *site) wantShared(dropped, others int) {
	s.Helper()
	if got, status := s.dropped(), s.status(); got != dropped || len(status.SharesWith) != others || !status.Matches {
		s.Fatalf("the ports dropped add up to %d, want %d; %+v", got, dropped, status)
	}
	s.wantDispatchers(1)
}

func (s *site) wantDispatchers(count int) {
	s.Helper()
	if pinned, _ := filepath.Glob("/sys/fs/bpf/xdp/dispatch-*"); len(pinned) != count {
		s.Fatalf("pinned: %v", pinned)
	}
}

func (s *site) joinDispatcher(banFirst *deploy.Deployment) {
	s.loader("load", s.target.Device, "/another.o")
	_, err := s.try(ban(s, first, enforce), deploy.Options{})
	wantError(s, err, "DeployOptions.Share joins")
	_, err = s.try(ban(s, first, deploy.PrepareOptions{Share: true, Mode: deploy.Generic}), deploy.Options{DryRun: true})
	wantError(s, err, "another mode")
	before := s.program().ID
	if _, err := s.try(banFirst, deploy.Options{DryRun: true}); err != nil || s.program().ID != before {
		s.Fatalf("dry run: %v", err)
	}

	s.apply(ban(s, first, deploy.PrepareOptions{Share: true}), deploy.Attach)
	s.wantShared(second, 1)
	// The parser runs first, so it also counts what its neighbour drops.
	if counters := s.status().Counters; counters.Accepted != 2 || counters.Rejected["Banned"] != 1 {
		s.Errorf("%+v", counters)
	}
	s.apply(banFirst, deploy.Swap)
	s.wantShared(first+second, 1)
	s.apply(banFirst, deploy.Nothing)
	listed := s.loader("status", s.target.Device)
	if ours := strings.Index(listed, fmt.Sprint(" ", s.status().Current.ProgramID, " ")); ours < 0 || ours > strings.Index(listed, "Another") {
		s.Errorf("xdp-loader lists:\n%s", listed)
	}
	s.goBack()
	s.wantShared(second, 1)

	_, err = on(s, s.target.Detach)
	must(s, err)
	if s.dropped() != second || len(s.traces()) > 0 {
		s.Fatalf("the neighbour is gone, or this is left: %v", s.traces())
	}
	s.loader("unload", "--all", s.target.Device)
	s.wantDispatchers(0)
}

func (s *site) startDispatcher(banFirst *deploy.Deployment) {
	s.apply(banFirst, deploy.Attach)
	s.wantShared(first, 0)
	_, err := s.try(ban(s, first, enforce), deploy.Options{})
	wantError(s, err, "runs in native mode with DeployOptions.Share")

	// Among equal priorities libxdp goes by name, and Another comes before Ban.
	s.loader("load", s.target.Device, "/pushy.o")
	s.wantProblem("Another (id")
	_, err = s.restore()
	must(s, err)
	s.wantShared(first+second, 1)

	s.loader("unload", "--id", fmt.Sprint(s.status().Current.ProgramID), s.target.Device)
	s.wantProblem("the parser is not attached")
	_, err = s.restore()
	must(s, err)
	s.wantShared(first+second, 1)

	var id uint32
	_, err = fmt.Sscanf(s.status().SharesWith[0], "Another (id %d)", &id)
	must(s, err)
	s.loader("unload", "--id", fmt.Sprint(id), s.target.Device)
	s.wantShared(first, 0)

	// Where the dispatcher's pins cannot be seen, a detach would erase the state and leave the parser.
	must(s, unix.Mount("bpf", "/sys/fs/bpf", "bpf", 0, ""))
	_, err = on(s, s.target.Detach)
	must(s, unix.Unmount("/sys/fs/bpf", 0))
	wantError(s, err, "cannot be seen from here")
	s.detachAndCheck()
	s.wantDispatchers(0)
}

// loseRace has the device's program change between the building of a dispatcher and the exchange.
func (s *site) loseRace(banFirst *deploy.Deployment) {
	s.loader("load", s.target.Device, "/another.o")
	theirs, _ := filepath.Glob("/sys/fs/bpf/xdp/dispatch-*")
	var steps []string
	unload := sync.OnceFunc(func() {
		s.toolHere("ip", "link", "set", s.target.Device, "xdpdrv", "off")
		must(s, os.RemoveAll(theirs[0]))
	})
	dispatch.Step = func(name string) {
		steps = append(steps, name)
		unload()
	}
	defer func() { dispatch.Step = func(string) {} }()
	s.apply(banFirst, deploy.Attach)
	if !slices.Equal(steps, []string{"dispatcher built", "dispatcher built", "dispatcher exchanged"}) {
		s.Errorf("steps: %v", steps)
	}
	s.wantShared(first, 0)

	// A device that is deleted leaves its dispatcher pinned.
	s.tool("ip", "link", "del", s.target.Device)
	_, err := on(s, s.target.Detach)
	must(s, err)
	s.wantDispatchers(0)
}

func (s *site) handOnInDispatcher() {
	options := enforce
	options.Share, options.Next, options.Export = true, load(s, "/another.o"), []string{"ipv4.dport"}
	s.apply(ban(s, first, options), deploy.Attach)
	s.wantShared(first+second, 0)
	program, err := ebpf.NewProgramFromID(ebpf.ProgramID(s.status().Current.ProgramID))
	must(s, err)
	if program.Type() != ebpf.Extension {
		s.Errorf("the parser is of type %v", program.Type())
	}
	must(s, program.Close())
	s.detachAndCheck()
}
