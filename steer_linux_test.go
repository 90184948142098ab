package parsegate_test

import (
	"bytes"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/veth"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// linkSteer builds examples/steer with the stock 5-tuple parser, and proves the function again in the result.
func linkSteer(t *testing.T) []byte {
	spec := load(t, testenv.Root(t, "internal", "stock", "specs", "five-tuple.p4"), parsegate.LoadOptions{})
	built, err := parsegate.Build(t.Context(), spec, parsegate.BuildOptions{Function: true, Export: []string{"flow"}})
	must(t, err)
	wantHolds(t, built.Result)
	header, err := built.CHeader()
	must(t, err)
	source := testenv.ReadFile(t, testenv.Root(t, "examples", "steer", "steer.c"))
	caller := testenv.Clang{}.Compile(t, "steer.c", bytes.Replace(source, []byte(`#include "parser.h"`), header, 1))
	linked := testenv.Link(t, testenv.ReadFile(t, caller), built.Object)

	var options parsegate.LoadOptions
	options.Program = "FiveTuple"
	function, err := parsegate.LoadBytes("linked.o", linked, options)
	must(t, err)
	wantHolds(t, mustCheck(t, spec, function, parsegate.ClaimOptions{}))
	return linked
}

// runSteer fills one of the two slots, so that the action tells which a flow has been given.
func runSteer(t *testing.T, linked []byte, frames [][]byte) {
	program, err := xdp.Load(linked, xdp.Options{})
	must(t, err)
	defer func() { _ = program.Close() }()
	const queueSize = 64
	must(t, program.Map("cpus").Put(uint32(0), uint32(queueSize)))
	actions := map[xdp.Action]int{}
	for _, frame := range frames {
		result, err := program.Run(frame, xdp.RunOptions{})
		must(t, err)
		actions[result.Action]++
	}
	if len(actions) != 2 || actions[xdp.Redirect] < len(frames)/4 || actions[xdp.Pass] < len(frames)/4 {
		t.Errorf("the flows are not spread: %v", actions)
	}

	pair, err := veth.New()
	must(t, err)
	defer func() { _ = pair.Close() }()
	must(t, pair.Receiver.Do(func() error {
		device, err := net.InterfaceByName(pair.Receiver.Device)
		must(t, err)
		attached, err := link.AttachXDP(link.XDPOptions{Program: program.Handle(), Interface: device.Index})
		if err == nil {
			t.Cleanup(func() { _ = attached.Close() })
		}
		return err
	}))
	from, err := pair.Sender.ListenUDP(0)
	must(t, err)
	// A veth leaves the checksum to an offload, which a redirected frame no longer gets.
	socket, err := from.SyscallConn()
	must(t, err)
	must(t, socket.Control(func(fd uintptr) { must(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_NO_CHECK, 1)) }))
	// Of so many flows, some go through the CPU map.
	for port := uint16(7000); port < 7016; port++ {
		to, err := pair.Receiver.ListenUDP(port)
		must(t, err)
		_, sendErr := from.WriteTo([]byte{1}, to.LocalAddr())
		must(t, errors.Join(sendErr, to.SetReadDeadline(time.Now().Add(10*time.Second))))
		_, err = to.Read(make([]byte, 1))
		must(t, errors.Join(err, to.Close()))
	}
	must(t, from.Close())
}

func TestSteerExample(t *testing.T) {
	linked := linkSteer(t)
	testenv.NeedKernel(t)
	runSteer(t, linked, capturetest.Traffic(t, "flowkey", "common")[:200])
}

func TestVMSteerExample(t *testing.T) {
	vm.Test(t, func(root string) {
		vm.Write(t, root, "linked.o", linkSteer(t))
		for i, frame := range capturetest.Traffic(t, "flowkey", "common")[:200] {
			vm.Write(t, root, filepath.Join("frames", strconv.Itoa(i)), frame)
		}
	}, func(t *testing.T) {
		paths, _ := filepath.Glob("/frames/*")
		var frames [][]byte
		for _, path := range paths {
			frames = append(frames, testenv.ReadFile(t, path))
		}
		runSteer(t, testenv.ReadFile(t, "/linked.o"), frames)
	})
}
