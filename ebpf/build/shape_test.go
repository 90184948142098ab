package build_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

// labelsSpec has a loop that only the frame's length bounds, and an error name as long as lift.StartsOver.
const labelsSpec = `#include <core.p4>
error { ReservedLabels }
header eth_t { bit<96> addresses; bit<16> kind; }
header tag_t { bit<16> id; bit<16> kind; }
header label_t { bit<23> value; bit<1> last; bit<8> ttl; }
parser Labels(packet_in p, out tag_t tag, out label_t label) {
	eth_t eth;
	state start { p.extract(eth); transition select(eth.kind) { 0x8100: tagged; 0x8847: labels; default: accept; } }
	state tagged { p.extract(tag); transition select(tag.kind) { 0x8847: labels; default: reject; } }
	state labels {
		p.extract(label);
		verify(label.value != 9, error.ReservedLabels);
		transition select(label.last) { 0: labels; 1: accept; }
	}
}`

// lengthSpec's result depends on bytes that it does not read.
const lengthSpec = `#include <core.p4>
header eth_t { bit<96> addresses; bit<16> size; }
parser Exact(packet_in p, out eth_t eth) {
	state start { p.extract(eth); verify(p.length() == (bit<32>)eth.size, error.NoMatch); transition accept; }
}`

func loadSpec(t *testing.T, source string) *check.Parser {
	spec, err := check.LoadBytes("spec.p4", []byte(source), claim.LoadOptions{SpecOptions: claim.SpecOptions{Unspecified: claim.Zero}})
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

var (
	frags    = build.Options{Frags: true}
	tc       = build.Options{Hook: object.HookTCIngress}
	function = build.Options{Function: true}
)

func TestEveryShapeIsProven(t *testing.T) {
	observing := &object.Variant{SampleEvery: 64, Next: true}
	orders := []struct {
		build.Options
		variant *object.Variant
	}{
		{frags, nil}, {tc, nil}, {function, nil},
		{build.Options{Function: true, Frags: true}, nil},
		{build.Options{Function: true, Hook: object.HookTCEgress}, nil},
		{frags, &object.Variant{Enforce: true, Metadata: true}}, {frags, observing}, {tc, observing},
	}
	for _, source := range []string{labelsSpec, lengthSpec} {
		for _, order := range orders {
			styles := 0
			order.Rewrite = func(file []byte) ([]byte, error) {
				styles++
				return file, nil
			}
			built, err := build.Variant(t.Context(), loadSpec(t, source), order.variant, order.Options)
			if err != nil || built.Outcome != cert.Holds || styles != 1 {
				t.Fatalf("%+v: %v after %d styles, %+v", order, err, styles, built.Result)
			}
		}
	}
}

// slot is an instruction as a section has it.
type slot struct {
	Op        uint8
	Registers uint8
	Offset    int16
	Constant  int32
}

func (s slot) is(op asm.OpCode, dst asm.Register) bool {
	return s.Op == uint8(op) && asm.Register(s.Registers&15) == dst
}

// edit changes the code of a section in place.
func edit(t *testing.T, file []byte, name string, change func(code []slot)) {
	parsed, err := elf.NewFile(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	section := parsed.Section(name)
	data, code := file[section.Offset:][:section.Size], make([]slot, section.Size/asm.InstructionSize)
	if _, err := binary.Decode(data, binary.LittleEndian, code); err != nil {
		t.Fatal(err)
	}
	change(code)
	if _, err := binary.Encode(data, binary.LittleEndian, code); err != nil {
		t.Fatal(err)
	}
}

func first(code []slot, op asm.OpCode, dst asm.Register) *slot {
	return &code[slices.IndexFunc(code, func(s slot) bool { return s.is(op, dst) })]
}

// moveLastFetch adds to the offset of the last call of a helper that loads bytes.
func moveLastFetch(by int32) func(code []slot) {
	return func(code []slot) {
		for i := len(code) - 1; ; i-- {
			setsOffset := code[i].is(asm.Add.Op(asm.ImmSource), asm.R2) || code[i].is(asm.Mov.Op(asm.ImmSource), asm.R2)
			if setsOffset && code[i+4].is(asm.Mov.Op(asm.ImmSource), asm.R4) {
				code[i].Constant += by
				return
			}
		}
	}
}

func returnInPlaceOf(old, fresh int32) func(code []slot) {
	return func(code []slot) {
		for i := range code[1:] {
			if code[i].is(asm.Mov.Op(asm.ImmSource), asm.R0) && code[i].Constant == old && code[i+1].is(asm.Exit.Op(asm.ImmSource), 0) {
				code[i].Constant = fresh
			}
		}
	}
}

// TestFaultsOfShapesAreCaught plants faults that no frame in one buffer would show.
func TestFaultsOfShapesAreCaught(t *testing.T) {
	neverRestart := func(code []slot) {
		measure := slices.IndexFunc(code, func(s slot) bool {
			return s.is(asm.Call.Op(asm.ImmSource), 0) && s.Constant == int32(asm.FnXdpGetBuffLen)
		})
		first(code[measure:], asm.JGT.Op(asm.RegSource), asm.R1).Registers = 0x11 // r1 > r1
	}
	ignoreTag := func(code []slot) { *first(code, asm.LoadMemOp(asm.Word), asm.R3) = slot{Op: 0xb7, Registers: 3} } // r3 = 0
	restart := regexp.MustCompile(`"restart":\d+`)
	restartAtOnce := func(file []byte) []byte {
		return restart.ReplaceAllFunc(file, func(old []byte) []byte { return fmt.Appendf(nil, `"restart":%*d`, len(old)-10, 1) })
	}
	excuseACode := func(file []byte) []byte {
		return bytes.Replace(file, []byte(`"ReservedLabels"`), []byte(`"it starts over"`), 1)
	}
	faults := map[string]struct {
		options build.Options
		section string
		change  func(code []slot)
		retell  func(file []byte) []byte
	}{
		"the second copy reads the wrong byte":     {frags, "xdp.frags", moveLastFetch(-1), nil},
		"a callback reads the wrong byte":          {frags, ".text", moveLastFetch(-1), nil},
		"a split frame counts as too short":        {frags, "xdp.frags", neverRestart, nil},
		"the file names another restart":           {frags, "xdp.frags", neverRestart, restartAtOnce},
		"a tag that is held apart is overlooked":   {tc, "tc", ignoreTag, nil},
		"offsets count a tag that is held apart":   {tc, ".text", moveLastFetch(4), nil},
		"later programs are passed by":             {tc, "tc", returnInPlaceOf(-1, 0), nil},
		"an action drops in clsact but not in tcx": {tc, "tc", returnInPlaceOf(2, 4), nil},
		"a function gives the wrong reason":        {function, ".text", returnInPlaceOf(1, 2), nil},
		"a code is named like a restart":           {function, ".text", returnInPlaceOf(0, 3), excuseACode},
	}
	spec := loadSpec(t, labelsSpec)
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			built, err := build.Object(t.Context(), spec, fault.options)
			if err != nil || built.Outcome != cert.Holds {
				t.Fatal(err, built.Result)
			}
			file := bytes.Clone(built.Object)
			edit(t, file, fault.section, fault.change)
			if fault.retell != nil {
				file = fault.retell(file)
			}
			code, err := check.LoadBytes("faulty.o", file, claim.LoadOptions{})
			if err != nil || bytes.Equal(file, built.Object) {
				t.Fatal("no fault was planted: ", err)
			}
			result, err := check.Compare(t.Context(), spec, code, check.Options{})
			if err != nil {
				result, err = check.LimitAsResult(err)
			}
			if err != nil || result.Outcome == cert.Holds {
				t.Fatal(err, result)
			}
			if strings.Contains(result.Reason, "not confirmed") {
				t.Error(result.Reason)
			}
		})
	}
}

func TestTheClaimAboutAVariantIsAboutTheNamedProgram(t *testing.T) {
	spec := loadSpec(t, lengthSpec)
	built := testenv.Must(build.Variant(t.Context(), spec, &object.Variant{Enforce: true}, frags))(t)
	path := linkWith(t, built.Object, `__attribute__((section("tc"))) int other(void *ctx) { return 2; }`)
	options := check.Options{ClaimOptions: claim.ClaimOptions{Deployed: true, MaxFrame: claim.DefaultMergedFrame}}
	for program, want := range map[string]bool{"Exact": true, "other": false} {
		chosen := claim.ObjectOptions{Program: program}
		code := testenv.Must(check.Load(path, claim.LoadOptions{ObjectOptions: chosen}))(t)
		result, err := check.Compare(t.Context(), spec, code, options)
		if holds := err == nil && result.Outcome == cert.Holds; holds != want {
			t.Errorf("%s: %v, %+v", program, err, result)
		}
	}
}

// TestLiveSetsAgreeOnSplitFrames runs the copies that use the helper against the one that does not.
func TestLiveSetsAgreeOnSplitFrames(t *testing.T) {
	testenv.NeedKernel(t)
	for _, name := range []string{"Twice", "Labels", "Options"} {
		spec := loadLive(t, name)
		set := testenv.Must(build.LiveSets(spec, []string{"s"}))(t)[0]
		buildLive(t, spec, &object.Variant{Enforce: true}, tc)
		sandbox := testenv.Must(xdp.NewSandbox(buildLive(t, spec, nil, frags), xdp.SandboxOptions{}))(t)
		defer func() { _ = sandbox.Close() }()
		random, runner := rand.New(rand.NewPCG(1, 2)), ir.NewRunner(testenv.Must(spec.Automaton())(t))
		isMember := map[string]uint64{}
		ask := func(_ string, limbs []uint64) uint64 {
			key := set.Key(set.Member(limbs))
			if _, isDecided := isMember[string(key)]; !isDecided && len(isMember) < set.Size {
				isMember[string(key)] = uint64(len(isMember) % 2)
				if isMember[string(key)] == 1 {
					testenv.Must(0, sandbox.Put("list_of_set_s", xdp.Entry{Key: key, Value: []byte{1}}))(t)
				}
			}
			return isMember[string(key)]
		}
		for range 100 {
			frame := make([]byte, 15+random.IntN(100))
			for i := range frame {
				frame[i] = byte(random.IntN(8) << random.IntN(2) << (4 * random.IntN(2)))
			}
			want := testenv.Must(runner.Run(ir.World{Packet: frame, Unknown: ask}))(t).Exit.Verdict
			got, err := sandbox.Run(xdp.Input{Frame: frame, FirstBuffer: xdp.MinFrame})
			if errors.Is(err, syscall.EINVAL) {
				got, err = sandbox.Run(xdp.Input{Frame: frame}) // this kernel's test run cannot split a frame
			}
			if err != nil || (xdp.Action(got.Return) == xdp.Pass) != (want == ir.Accept) {
				t.Fatalf("%s on %x: got %v, %v, want %v", name, frame, got.Return, err, want)
			}
		}
	}
}
