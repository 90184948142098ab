package lift_test

import (
	"bytes"
	"debug/elf"
	"regexp"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/testenv"
)

func TestRefusals(t *testing.T) {
	const path = "testdata/refusals.c"
	o := read(t, testenv.Clang{}.CompileFile(t, path))
	expectation, found := regexp.MustCompile(`/\* (\w+) (fault|unmodelled) (.*) \*/$`), 0
	for i, line := range strings.Split(string(testenv.ReadFile(t, path)), "\n") {
		want := expectation.FindStringSubmatch(line)
		if want == nil {
			continue
		}
		found++
		a := mustLift(t, o, lift.Options{Program: want[1], AnyAction: true}).Automaton
		run, err := ir.NewRunner(a).Run(ir.World{Packet: make([]byte, 32), Unknown: func(string, []uint64) uint64 { return 1 }})
		if err != nil {
			t.Fatal(err)
		}
		if pos := a.Nodes[run.End].Pos; run.Exit.Verdict.String() != want[2] || !strings.Contains(run.Exit.Reason, want[3]) || pos.Line != i+1 {
			t.Errorf("%s:%d: %s ends at line %d with %v", path, i+1, want[1], pos.Line, run.Exit)
		}
	}
	if found == 0 {
		t.Fatal("no expectations")
	}
}

func TestUnwrittenStackIsArbitrary(t *testing.T) {
	o := read(t, testenv.Clang{}.CompileFile(t, "testdata/refusals.c"))
	a := mustLift(t, o, lift.Options{Program: "unwritten", AnyAction: true}).Automaton
	run, err := ir.NewRunner(a).Run(ir.World{Havoc: func(int, int) uint64 { return 2<<32 | 2 }})
	if err != nil || run.Exit.Reason != "XDP_PASS" || len(a.Havocs) != 1 {
		t.Errorf("got %v, %v, with havocs %v", run, err, a.Havocs)
	}
}

// FuzzLift changes instructions of real programs. Whatever comes of that must lift or be refused.
func FuzzLift(f *testing.F) {
	o := read(f, testenv.Clang{}.CompileFile(f, "testdata/constructs.c"))
	programs := []string{"calls", "stack_array", "globals", "load_bytes", "loop", "lookups", "update_record", "statistics", "shrink", "redirect"}
	for i := range programs {
		f.Add(uint8(i), uint16(97*i), []byte{0x07, 0x01, 0, 0, 1, 0, 0, 0})
	}
	start, size := codeSpan(f, o)
	f.Fuzz(func(t *testing.T, program uint8, at uint16, patch []byte) {
		data := append([]byte(nil), o.Data...)
		copy(data[start+int(at)%size:start+size], patch)
		changed, err := object.Read("fuzz.o", data)
		if err != nil {
			return
		}
		if result, err := lift.Lift(changed, lift.Options{Program: programs[int(program)%len(programs)], AnyAction: true}); err == nil {
			if err := result.Automaton.Validate(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// codeSpan finds the programs' instructions in the file.
func codeSpan(t testing.TB, o *object.Object) (start, size int) {
	file, err := elf.NewFile(bytes.NewReader(o.Data))
	if err != nil {
		t.Fatal(err)
	}
	return int(file.Section("xdp").Offset), int(file.Section("xdp").Size)
}

func TestEachCallHasItsOwnBudget(t *testing.T) {
	o := read(t, testenv.Clang{}.CompileFile(t, "testdata/budget.c"))
	for program, want := range map[string]string{"two_calls": "XDP_PASS", "one_call": "XDP_DROP"} {
		a := mustLift(t, o, lift.Options{Program: program, AnyAction: true}).Automaton
		// Where unknowns are zero, a budget is the least that it can be.
		run, err := ir.NewRunner(a).Run(ir.World{Packet: make([]byte, 32)})
		if err != nil || run.Exit.Reason != want {
			t.Errorf("%s: got %v, %v", program, run, err)
		}
	}
}
