package compile

import (
	"slices"
	"testing"

	"github.com/cilium/ebpf/asm"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/testenv"
)

// TestEachPassKeepsTheMeaning needs no kernel, and names the pass at fault.
func TestEachPassKeepsTheMeaning(t *testing.T) {
	paths := specs(t)
	for _, name := range testenv.Baselines {
		paths = append(paths, testenv.BaselineSpec(t, name))
	}
	for _, path := range paths {
		t.Run(specName(path), func(t *testing.T) {
			a := lowerFile(t, path)
			frames := steeredFrames(a, 10)
			checkEachPass(t, a, frames, frames)
		})
	}
}

// checkEachPass holds the program to its automaton after each pass, and gives the last.
func checkEachPass(t *testing.T, a *ir.Automaton, profile, frames [][]byte) *flow.Program {
	t.Helper()
	layout, err := record.New(a, nil)
	if err != nil {
		t.Fatal(err)
	}
	runner := ir.NewRunner(a)
	last, err := optimise(a, layout, Options{Profile: profile}, func(pass string, p *flow.Program) {
		optimised := p.NewRunner()
		for _, frame := range frames {
			run, err := runner.Run(ir.World{Packet: frame})
			if err != nil {
				t.Fatal(err)
			}
			trace := optimised.Run(frame)
			same := trace.Accepted == (run.Exit.Verdict == ir.Accept)
			for i, cell := range layout.Cells {
				value, stored := trace.Cells[i]
				same = same && (!trace.Accepted || stored && value == runner.Values([]*term.Term{cell.Value})[0])
			}
			if !same {
				t.Fatalf("%q changes the result for %.200x:\n%v", pass, frame, p)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return last
}

// likeliestPath gives the instructions up to the first exit, which is where the layout puts that path.
func likeliestPath(t *testing.T, baseline string, options Options) (path []asm.Instruction) {
	t.Helper()
	options.Exports = keyOf(baseline)
	file, _ := readObject(t, mustCompile(t, lowerFile(t, testenv.BaselineSpec(t, baseline)), options))
	program, err := file.Program("")
	if err != nil {
		t.Fatal(err)
	}
	for _, ins := range program.Instructions {
		path = append(path, ins.Instruction)
		if ins.OpCode.JumpOp() == asm.Exit {
			break
		}
	}
	return path
}

func countOf(path []asm.Instruction, is func(asm.Instruction) bool) int {
	return len(slices.DeleteFunc(slices.Clone(path), func(ins asm.Instruction) bool { return !is(ins) }))
}

func TestLikeliestPathIsShort(t *testing.T) {
	isCheck := func(ins asm.Instruction) bool { return ins.OpCode == asm.JGT.Op(asm.RegSource) }
	compares := func(value int64) func(asm.Instruction) bool {
		return func(ins asm.Instruction) bool { return ins.OpCode.Class().IsJump() && ins.Constant == value }
	}
	if merged, plain := countOf(likeliestPath(t, "filter", Options{}), isCheck), countOf(likeliestPath(t, "filter", Options{Style: Plain}), isCheck); merged != 2 || plain != 4 {
		t.Errorf("TCP over IPv4 takes %d bounds checks, and %d in plain code; want 2 and 4", merged, plain)
	}
	if stores := countOf(likeliestPath(t, "flowkey", Options{}), func(ins asm.Instruction) bool { return ins.OpCode.Class().IsStore() }); stores > 9 {
		t.Errorf("the flow key takes %d stores", stores)
	}
	const timestampOptions, ipv6Version = 0x0a080101, 0x60
	if countOf(likeliestPath(t, "tcpopts", Options{}), compares(timestampOptions)) != 1 {
		t.Error("the usual TCP options are not recognised by one comparison")
	}
	profile := [][]byte{frame.Example6.Frame(frame.Example6.TCP(layers.TCP{ACK: true}, nil))}
	if countOf(likeliestPath(t, "filter", Options{}), compares(ipv6Version)) != 0 ||
		countOf(likeliestPath(t, "filter", Options{Profile: profile}), compares(ipv6Version)) != 1 {
		t.Error("a profile of IPv6 does not put IPv6 first")
	}
}
