package build_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp"
)

var liveParsers = []string{"Hash", "Twice", "Odd", "Wide", "Labels", "Options", "Endless", "Spills"}

func loadLive(t testing.TB, parser string) *check.Parser {
	options := claim.LoadOptions{SpecOptions: claim.SpecOptions{Parser: parser}}
	return testenv.Must(check.Load("testdata/live.p4", options))(t)
}

// buildLive fails unless the fastest code is proven.
func buildLive(t testing.TB, spec *check.Parser, variant *object.Variant, options build.Options) []byte {
	t.Helper()
	attempts := 0
	options.Live = []string{"s"}
	options.Rewrite = func(object []byte) ([]byte, error) {
		attempts++
		return object, nil
	}
	built := testenv.Must(build.Variant(t.Context(), spec, variant, options))(t)
	if built.Outcome != cert.Holds || attempts != 1 {
		t.Fatalf("%s, %+v: %v after %d styles: %s", spec.Options().Parser, options, built.Outcome, attempts, built.Reason)
	}
	return built.Object
}

func countingBy(t testing.TB, spec *check.Parser, output string) *object.Variant {
	return &object.Variant{Enforce: true, SampleEvery: 64, CountBy: testenv.Must(build.ClassesBy(spec, output))(t)}
}

// The list is filled with about half of the members that the frames ask for.
func TestLiveSetsAgreeInTheKernel(t *testing.T) {
	testenv.NeedKernel(t)
	for _, name := range liveParsers {
		t.Run(name, func(t *testing.T) {
			spec := loadLive(t, name)
			set := testenv.Must(build.LiveSets(spec, []string{"s"}))(t)[0]
			program := testenv.Must(xdp.Load(buildLive(t, spec, nil, build.Options{}), xdp.Options{}))(t)
			defer func() { _ = program.Close() }()
			random, runner := rand.New(rand.NewPCG(1, 2)), ir.NewRunner(testenv.Must(spec.Automaton())(t))
			isMember, members := map[string]uint64{}, 0
			ask := func(_ string, limbs []uint64) uint64 {
				key := set.Key(set.Member(limbs))
				if _, isDecided := isMember[string(key)]; !isDecided && members < set.Size {
					isMember[string(key)] = random.Uint64N(2)
					if isMember[string(key)] == 1 {
						members++
						testenv.Must(0, program.Map("list_of_set_s").Put(key, uint8(1)))(t)
					}
				}
				return isMember[string(key)]
			}
			for range 200 {
				frame := make([]byte, 14+random.IntN(100))
				for i := range frame {
					frame[i] = byte(random.IntN(8) << random.IntN(2) << (4 * random.IntN(2)))
				}
				want := testenv.Must(runner.Run(ir.World{Packet: frame, Unknown: ask}))(t).Exit.Verdict
				got := testenv.Must(program.Run(frame, xdp.RunOptions{}))(t).Action
				if (got == xdp.Pass) != (want == ir.Accept) {
					t.Fatalf("%x: got %v, want %v", frame, got, want)
				}
			}
			if members == 0 || members == len(isMember) {
				t.Errorf("%d of %d look-ups found a member", members, len(isMember))
			}
		})
	}
}

func TestClassesAreProven(t *testing.T) {
	for _, name := range liveParsers {
		spec := loadLive(t, name)
		buildLive(t, spec, countingBy(t, spec, "class"), build.Options{Export: []string{"none"}})
	}
	spec := loadLive(t, "Labels")
	for _, output := range []string{"labels[1].ttl", "labels[2]"} {
		observing := countingBy(t, spec, output)
		observing.Enforce, observing.Next, observing.Metadata = false, true, true
		buildLive(t, spec, observing, build.Options{Export: []string{"class"}})
	}
}

// everyShape gives the live objects of a parser for each hook, with and without classes.
func everyShape(t *testing.T, parser string) map[string][]byte {
	spec, objects := loadLive(t, parser), map[string][]byte{}
	for name, options := range map[string]build.Options{"xdp": {}, "frags": {Frags: true}, "tc": {Hook: object.HookTCIngress}} {
		options.Export = []string{"none"}
		objects[name] = buildLive(t, spec, nil, options)
		objects[name+"-counting"] = buildLive(t, spec, countingBy(t, spec, "class"), options)
	}
	return objects
}

func TestLiveSetsAreProvenInEveryShape(t *testing.T) {
	for _, name := range []string{"Twice", "Labels"} {
		everyShape(t, name)
	}
}

// linkedLive gives the path of a program that calls the parser Hash as a function.
func linkedLive(t *testing.T) string {
	function := buildLive(t, loadLive(t, "Hash"), nil, build.Options{Function: true, Export: []string{"class"}})
	return linkWith(t, function, `#include <linux/bpf.h>
		struct record { __u16 class; };
		int Hash(struct xdp_md *ctx, struct record *out);
		__attribute__((section("xdp"))) int caller(struct xdp_md *ctx) {
			struct record record;
			return Hash(ctx, &record) ? XDP_DROP : XDP_PASS;
		}`)
}

// linkWith gives the path of a compiled object that is linked with some C.
func linkWith(t *testing.T, compiled []byte, source string) string {
	dir := t.TempDir()
	vm.Write(t, dir, "compiled.o", compiled)
	other := testenv.Clang{}.Compile(t, "other.c", []byte(source))
	linked := filepath.Join(dir, "linked.o")
	bpftool := testenv.NeedTool(t, "bpftool")
	link := exec.Command(bpftool, "gen", "object", linked, other, filepath.Join(dir, "compiled.o"))
	if output, err := link.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return linked
}

func TestLinkedFunctionHasItsLiveSet(t *testing.T) {
	testenv.NeedKernel(t)
	path := linkedLive(t)
	function := testenv.Must(check.Load(path, claim.LoadOptions{ObjectOptions: claim.ObjectOptions{Program: "Hash"}}))(t)
	options := check.Options{ClaimOptions: claim.ClaimOptions{Export: []string{"class"}}}
	spec := loadLive(t, "Hash")
	if result := testenv.Must(check.Compare(t.Context(), spec, function, options))(t); result.Outcome != cert.Holds {
		t.Errorf("%v: %s", result.Outcome, result.Reason)
	}
	// The counterexample needs a member, and is repeated in the kernel.
	empty, _ := spec.ZeroInputs()
	if result := testenv.Must(check.Compare(t.Context(), empty, function, options))(t); result.Outcome != cert.Fails {
		t.Errorf("against the empty set, %v: %s", result.Outcome, result.Reason)
	}
	program := testenv.Must(xdp.Load(testenv.ReadFile(t, path), xdp.Options{}))(t)
	defer func() { _ = program.Close() }()
	testenv.Must(0, program.Map("list_of_set_s").Put([]byte{0, 7}, uint8(0)))(t)
	for kind, want := range map[byte]xdp.Action{7: xdp.Drop, 8: xdp.Pass} {
		if got := testenv.Must(program.Run(append(make([]byte, 13), kind), xdp.RunOptions{}))(t).Action; got != want {
			t.Errorf("kind %d: got %v, want %v", kind, got, want)
		}
	}
}

func TestWrongTalliesAreNotProven(t *testing.T) {
	encode := func(code ...asm.Instruction) []byte {
		var encoded bytes.Buffer
		testenv.Must(0, asm.Instructions(code).Marshal(&encoded, binary.LittleEndian))(t)
		return encoded.Bytes()
	}
	storeBytes := asm.StoreMem(asm.R0, 8, asm.R2, asm.DWord)
	for name, change := range map[string][2][]byte{
		"two packets": {
			encode(asm.Add.Imm(asm.R1, 1), asm.Add.Reg(asm.R2, asm.R3)),
			encode(asm.Add.Imm(asm.R1, 2), asm.Add.Reg(asm.R2, asm.R3)),
		},
		"half the bytes": {encode(asm.RSh.Imm(asm.R3, 32)), encode(asm.RSh.Imm(asm.R3, 33))},
		"no bytes":       {encode(storeBytes), encode(asm.Mov.Imm(asm.R2, 0))},
		"one word twice": {encode(storeBytes), encode(asm.StoreMem(asm.R0, 0, asm.R1, asm.DWord))},
		"another class": {
			encode(asm.StoreMem(asm.RFP, -8, asm.R1, asm.Word)),
			encode(asm.StoreImm(asm.RFP, -8, 1, asm.Word)),
		},
	} {
		spec := loadLive(t, "Hash")
		variant := &object.Variant{CountBy: testenv.Must(build.ClassesBy(spec, "class"))(t)}
		plant := func(object []byte) ([]byte, error) {
			if bytes.Count(object, change[0]) != 1 {
				t.Fatalf("%s: the code has no one place for the fault", name)
			}
			return bytes.Replace(object, change[0], change[1], 1), nil
		}
		options := build.Options{Export: []string{"none"}, Rewrite: plant}
		if built := testenv.Must(build.Variant(t.Context(), spec, variant, options))(t); built.Outcome == cert.Holds {
			t.Errorf("%s: the claim holds", name)
		}
	}
}

// byHand gives lookup.p4 and lookup.c with the same macros.
func byHand(t testing.TB, macros string) (spec, code *check.Parser) {
	var options claim.LoadOptions
	var source bytes.Buffer
	for macro := range strings.FieldsSeq(macros) {
		options.Defines = append(options.Defines, macro)
		fmt.Fprintf(&source, "#define %s\n", strings.Replace(macro, "=", " ", 1))
	}
	source.Write(testenv.ReadFile(t, "testdata/lookup.c"))
	path := testenv.Clang{}.Compile(t, "lookup.c", source.Bytes())
	spec = testenv.Must(check.Load("testdata/lookup.p4", options))(t)
	return spec, testenv.Must(check.Load(path, claim.LoadOptions{}))(t)
}

func TestOnlyOneListAndTheRightKeyAreProven(t *testing.T) {
	for macros, want := range map[string]cert.Outcome{
		"":                cert.Holds,
		"TRIE":            cert.Holds,
		"SWAPPED":         cert.Fails,
		"TRIE SWAPPED":    cert.Fails,
		"TRIE BITS=24":    cert.Undecided,
		"DIRECT":          cert.Fails,
		"TRIE FIND_AGAIN": cert.Undecided,
	} {
		spec, code := byHand(t, macros)
		result := testenv.Must(check.Compare(t.Context(), spec, code, check.Options{}))(t)
		if result.Outcome != want || want == cert.Undecided && !strings.Contains(result.Reason, "look-up in") {
			t.Errorf("%s: got %v (%s), want %v", macros, result.Outcome, result.Reason, want)
		}
	}
}

// A list that was found before the parser started over may have been replaced since.
func TestNoListOutlivesARestart(t *testing.T) {
	for macros, want := range map[string]bool{"RESTART": true, "RESTART KEEP_LIST": false} {
		spec, code := byHand(t, macros)
		holds := false
		// One of these instructions lies between the two look-ups of the list.
		for restart := 8; restart < 16; restart++ {
			file := bytes.Replace(code.Object(), []byte(`"restart":99`), fmt.Appendf(nil, `"restart":%2d`, restart), 1)
			retold := testenv.Must(check.LoadBytes("lookup.o", file, claim.LoadOptions{}))(t)
			holds = holds ||
				testenv.Must(check.Compare(t.Context(), spec, retold, check.Options{}))(t).Outcome == cert.Holds
		}
		if holds != want {
			t.Errorf("%s: that the claim holds is %t", macros, holds)
		}
	}
}

func TestRefusedNames(t *testing.T) {
	spec := loadLive(t, "Labels")
	for output, want := range map[string]string{
		"front.macs": "it is a bit<96>",
		"ttl":        "could be labels[0].ttl or labels[1].ttl",
		"labels":     "no such output",
	} {
		if _, err := build.ClassesBy(spec, output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", output, err, want)
		}
	}
	fixed := check.NewParser(testenv.Must(spec.Input().Fix("s=1"))(t))
	for name, want := range map[string]string{"s": "fixes its contents", "t": "no input or value_set is named t"} {
		if _, err := build.LiveSets(fixed, []string{name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestVMLoadsLiveSetsAndClasses(t *testing.T) {
	vm.Test(t, func(root string) {
		vm.Write(t, root, "objects/linked.o", testenv.ReadFile(t, linkedLive(t)))
		// With no call in it, this loop still has a counter that the spec itself tests for zero.
		fixed := check.NewParser(testenv.Must(loadLive(t, "Options").Input().Fix("s=3"))(t))
		vm.Write(t, root, "objects/fixed.o", testenv.Must(build.Object(t.Context(), fixed, build.Options{}))(t).Object)
		for _, name := range liveParsers {
			vm.Write(t, root, "objects/"+name+".o", buildLive(t, loadLive(t, name), nil, build.Options{}))
			for shape, code := range everyShape(t, name) {
				vm.Write(t, root, "objects/"+name+"-"+shape+".o", code)
			}
		}
	}, func(t *testing.T) {
		paths, _ := filepath.Glob("/objects/*.o")
		if len(paths) == 0 {
			t.Fatal("found no objects")
		}
		for _, path := range paths {
			loaded, err := ebpf.LoadCollection(path)
			if err != nil {
				t.Errorf("%s: %v", path, err)
				continue
			}
			loaded.Close()
		}
	})
}

func TestAFixedSetIsNotSaidToVary(t *testing.T) {
	spec := loadLive(t, "Hash")
	code := testenv.Must(claim.LoadBytes("live.o", buildLive(t, spec, nil, build.Options{}), claim.LoadOptions{}))(t)
	zeroed, _ := spec.Input().ZeroInputs()
	fixed := testenv.Must(spec.Input().Fix("s="))(t)
	for input, varies := range map[*claim.Input]bool{spec.Input(): true, zeroed: false, fixed: false} {
		compared := testenv.Must(claim.State(input, code, claim.ClaimOptions{}))(t).Scope().Compared
		if strings.Contains(strings.Join(compared, "\n"), "every content of the value_set") != varies {
			t.Errorf("%+v: %q", input.Options(), compared)
		}
	}
}
