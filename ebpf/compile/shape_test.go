package compile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

var shapes = map[string]object.Shape{
	"frags":          {Frags: true},
	"tc":             {Hook: object.HookTCIngress},
	"function":       {Function: true},
	"frags-function": {Function: true, Frags: true},
	"tc-function":    {Function: true, Hook: object.HookTCEgress},
}

func shaped(a *ir.Automaton, shape object.Shape) Options {
	options := Options{Build: object.Build{Shape: shape}, MaxFrame: claim.DefaultMaxFrameOf(shape)}
	if specName(a.Name) == "spills" {
		options.MaxFrame = DefaultMaxFrame // a callback and its caller cannot both hold so many values
	}
	return options
}

// holdTag has a TC program begin by giving the packet the tag that its mark and priority describe, which
// no test run can. The kernel holds the first tag that is pushed apart.
func holdTag(_ *ebpf.CollectionSpec, spec *ebpf.ProgramSpec) error {
	const mark, priority = 8, 32
	push := asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.LoadMem(asm.R2, asm.R1, mark, asm.Word),
		asm.Instruction{OpCode: asm.JEq.Op(asm.ImmSource), Dst: asm.R2, Offset: 2},
		asm.LoadMem(asm.R3, asm.R1, priority, asm.Word),
		asm.FnSkbVlanPush.Call(),
		asm.Mov.Reg(asm.R1, asm.R6),
	}
	push[0].Metadata, spec.Instructions[0].Metadata = spec.Instructions[0].Metadata, asm.Metadata{}
	spec.Instructions = append(push, spec.Instructions...)
	return nil
}

// arrivals gives ways in which a shape can be handed a frame. Only recent kernels can split it at will.
func arrivals(shape object.Shape, frame []byte, splits bool) []xdp.Input {
	if len(frame) > xdp.MaxTestFrame && !shape.Frags {
		return nil
	}
	inputs := []xdp.Input{{Frame: frame}}
	if shape.Hook.Kind() == object.TC && len(frame) >= xdp.MinFrame+machine.TagSize {
		tag := frame[machine.TagOffset:][:machine.TagSize]
		if kind := binary.BigEndian.Uint16(tag); kind == 0x8100 || kind == 0x88a8 {
			inputs = append(inputs, xdp.Input{
				Frame: slices.Concat(frame[:machine.TagOffset], frame[machine.TagOffset+machine.TagSize:]),
				Context: xdp.Context{
					Mark: uint32(binary.LittleEndian.Uint16(tag)), Priority: uint32(binary.BigEndian.Uint16(tag[2:])),
				},
			})
		}
	}
	if !splits || !shape.Scattered() {
		return inputs
	}
	for _, input := range slices.Clone(inputs) {
		for _, first := range []int{xdp.MinFrame, len(input.Frame) / 2, len(input.Frame) - 1} {
			if first >= xdp.MinFrame && first < xdp.MaxTestFrame {
				input.FirstBuffer = first
				inputs = append(inputs, input)
			}
		}
	}
	return inputs
}

// wantResult gives what a shape must return at an exit of its spec.
func wantResult(build *object.Build, exit ir.Exit) int32 {
	accepts := exit.Verdict == ir.Accept
	switch {
	case build.Function && accepts:
		return 0
	case build.Function:
		return object.TooShortCode + int32(slices.Index(build.Codes, exit.Reason))
	case build.Hook.Kind() == object.TC && accepts:
		return -1
	case build.Hook.Kind() == object.TC:
		return 2
	case accepts:
		return int32(xdp.Pass)
	default:
		return int32(xdp.Drop)
	}
}

func loadShape(t *testing.T, result *Result) *xdp.Sandbox {
	t.Helper()
	file, _ := readObject(t, result)
	var options xdp.SandboxOptions
	if file.Build.Hook.Kind() == object.TC {
		options.Rewrite = holdTag
	}
	sandbox, err := xdp.NewSandbox(result.Object, options)
	if refusal, found := errors.AsType[*xdp.VerifierError](err); found {
		t.Log(strings.Join(refusal.Log[max(0, len(refusal.Log)-30):], "\n"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return sandbox
}

// agreeInShape is agree for every way in which the frames can arrive. It counts the runs that had
// a split, and those with a tag held apart.
func agreeInShape(t *testing.T, a *ir.Automaton, result *Result, frames [][]byte, splits bool) (split, tagged int) {
	t.Helper()
	file, record := readObject(t, result)
	sandbox := loadShape(t, result)
	defer func() { _ = sandbox.Close() }()
	runner, slot := ir.NewRunner(a), make([]byte, 4)
	for _, frame := range frames {
		run, err := runner.Run(ir.World{Packet: frame})
		if err != nil {
			t.Fatal(err)
		}
		for _, input := range arrivals(file.Build.Shape, frame, splits) {
			junk := xdp.Entry{Key: slot, Value: bytes.Repeat([]byte{xdp.Junk}, result.RecordSize)}
			if record != nil && sandbox.Put(record.Map, junk) != nil {
				t.Fatal("cannot fill the record")
			}
			got, err := sandbox.Run(input)
			if file.Build.Hook.Kind() == object.TC && errors.Is(err, syscall.EINVAL) {
				continue // a test run wants the IP header whole, and in the first buffer
			}
			what := fmt.Sprintf("%d of the %d bytes %.200x, mark %#x", input.FirstBuffer, len(frame), frame, input.Context.Mark)
			if want := wantResult(file.Build, run.Exit); err != nil || int32(got.Return) != want {
				t.Fatalf("got %d, %v, want %d, for %s", int32(got.Return), err, want, what)
			}
			split, tagged = split+min(input.FirstBuffer, 1), tagged+min(int(input.Context.Mark), 1)
			if record != nil && run.Exit.Verdict == ir.Accept {
				value, err := sandbox.Lookup(record.Map, nil, slot)
				if err != nil {
					t.Fatal(err)
				}
				wantRecord(t, file, record, value, outputValues(a, runner), what)
			}
		}
	}
	return split, tagged
}

// withTags adds each frame again, with a VLAN tag's type in place.
func withTags(frames [][]byte) [][]byte {
	for _, frame := range slices.Clone(frames) {
		frames = append(frames, slices.Concat(frame[:machine.TagOffset], []byte{0x81, 0}, frame[xdp.MinFrame:]))
	}
	return frames
}

// canSplit reports whether this kernel's test run takes the size of the first buffer.
func canSplit(t *testing.T) bool {
	a := lowerFile(t, testenv.BaselineSpec(t, "filter"))
	sandbox, err := xdp.NewSandbox(mustCompile(t, a, shaped(a, shapes["tc"])).Object, xdp.SandboxOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sandbox.Close() }()
	_, err = sandbox.Run(xdp.Input{Frame: make([]byte, 64), FirstBuffer: 32})
	return err == nil
}

func TestShapesAgreeInTheKernel(t *testing.T) {
	testenv.NeedKernel(t)
	paths, splits := specs(t), canSplit(t)
	for _, name := range testenv.Baselines {
		paths = append(paths, testenv.BaselineSpec(t, name))
	}
	var split, tagged int
	for _, path := range paths {
		a := lowerFile(t, path)
		frames := withTags(steeredFrames(a, 10))
		for name, shape := range shapes {
			// The shared cases are about the language, which the shapes treat alike.
			if strings.HasSuffix(path, "case.p4") && name != "tc-function" {
				continue
			}
			t.Run(specName(path)+"/"+name, func(t *testing.T) {
				moreSplit, moreTagged := agreeInShape(t, a, mustCompile(t, a, shaped(a, shape)), frames, splits)
				split, tagged = split+moreSplit, tagged+moreTagged
			})
		}
	}
	if splits && split == 0 || tagged == 0 {
		t.Errorf("%d runs had a split, and %d a tag held apart", split, tagged)
	}
}
