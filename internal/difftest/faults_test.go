package difftest_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/difftest"
	"github.com/parsegate/parsegate/internal/plant"
	"github.com/parsegate/parsegate/internal/testenv"
)

// fault is a planted fault and what must catch it.
type fault struct {
	plant.Fault
	// cases is the phase and family that must catch it, and kinds are the findings that may.
	cases string
	kinds []string
}

const (
	randomSpecs = "random specs"
	tinySpecs   = "exhaustive specs"
	bytecode    = "random bytecode"
	rewrites    = "random rewrites"
)

var (
	model    = []string{"model against interpreter"}
	lowered  = []string{"interpreter against lowered automaton"}
	compiled = []string{"interpreter against compiled object"}
	lifted   = []string{"lifted object against kernel"}
	terms    = []string{"a term against its normal form"}
	refused  = []string{"the search's certificate is refused"}
	forged   = []string{"a forged certificate is accepted"}
	proven   = []string{`a false "holds"`}
)

const (
	asmPackage   = "github.com/cilium/ebpf/asm"
	claimPackage = "github.com/parsegate/parsegate/equiv/claim"
)

var faults = slices.Concat(parserFaults, effectFaults)

var parserFaults = []fault{
	{plant.Fault{
		Name:    "front end: a push goes the wrong way",
		Package: "p4/types", Function: "checker.shiftStack", Params: "c, stack, method, count",
		Body: `
			opposite := map[string]string{"push_front": "pop_front", "pop_front": "push_front"}
			original(c, stack, opposite[method], count)`,
	}, randomSpecs, model},
	{plant.Fault{
		Name:    "lowering: a length is rounded down",
		Package: "p4", Function: "bytesFor", Params: "bits",
		Body: `return original(bits - bits%8)`,
	}, randomSpecs, lowered},
	{plant.Fault{
		Name:    "lowering: a cast loses the sign",
		Package: "p4", Function: "evaluator.cast", Params: "e, x, width, _",
		Body: `return original(e, x, width, false)`,
	}, randomSpecs, lowered},
	{plant.Fault{
		Name:    "lowering: an empty varbit has an offset",
		Package: "p4", Function: "walker.varbit", Params: "x, offset, length",
		Body: `
			value := original(x, offset, length)
			value[0] = offset
			return value`,
	}, randomSpecs, lowered},
	{plant.Fault{
		Name:    "optimiser: the first constant to arrive wins",
		Package: "ebpf/compile/internal/flow", Function: "keepAgreed", Params: "_, _",
		Body: `return`,
	}, randomSpecs, compiled},
	{plant.Fault{
		Name:    "optimiser: a store is dead if one branch overwrites it",
		Package: "ebpf/compile/internal/flow", Function: "Set.keep", Params: "set, other",
		Body: `copy(set, other)`,
	}, randomSpecs, compiled},
	{plant.Fault{
		Name:    "lifter: an arithmetic shift fills with zeros",
		Package: "ebpf/lift", Function: "machine.operate", Params: "m, op, x, y",
		Imports: []string{asmPackage},
		Body: `
			if op == asm.ArSh {
				op = asm.RSh
			}
			return original(m, op, x, y)`,
	}, bytecode, lifted},
	{plant.Fault{
		Name:    "lifter: a signed jump is taken on equality",
		Package: "ebpf/lift", Function: "machine.condition", Params: "m, ins",
		Imports: []string{asmPackage},
		Body: `
			if ins.OpCode.JumpOp() == asm.JSGT {
				ins.OpCode = ins.OpCode.SetJumpOp(asm.JSGE)
			}
			return original(m, ins)`,
	}, bytecode, lifted},
	{plant.Fault{
		Name:    "lifter: a quotient by zero is all ones",
		Package: "ebpf/lift", Function: "machine.operate", Params: "m, op, x, y",
		Imports: []string{asmPackage},
		Body: `
			if op == asm.Div {
				return m.b.UDiv(x, y)
			}
			return original(m, op, x, y)`,
	}, bytecode, lifted},
	{plant.Fault{
		Name:    "rewriter: a lower bound is off by one",
		Package: "equiv/ir/term", Function: "Builder.Ule", Params: "b, x, y",
		Body: `
			if x.IsConst() && !y.IsConst() && x.Value > 0 && x.Value <= y.Max() {
				return b.Not(original(b, y, x))
			}
			return original(b, x, y)`,
	}, randomSpecs, slices.Concat(lowered, compiled, refused)},
	{plant.Fault{
		Name:    "rewriter: the largest value is taken for impossible",
		Package: "equiv/ir/term", Function: "Builder.eqConst", Params: "b, t, value",
		Body: `
			if !t.IsConst() && t.Width > 1 && value == t.Max() {
				return b.Bool(false)
			}
			return original(b, t, value)`,
	}, bytecode, lifted},
	{plant.Fault{
		Name:    "rewriter: a constant crosses an equation with its sign",
		Package: "equiv/ir/term", Function: "Builder.eqConst", Params: "b, t, value",
		Body: `
			if t.Op == OpSum && len(t.Args) == 1 && t.Coefs[0] == 1 && value <= t.Max() {
				return original(b, t.Args[0], (value+t.Value)&Mask(t.Width))
			}
			return original(b, t, value)`,
	}, rewrites, terms},
	{plant.Fault{
		Name:    "search: a state loses its equations",
		Package: "equiv", Function: "search.certificate", Params: "s",
		Body: `
			c, err := original(s)
			for i := 0; err == nil && i < len(c.States); i++ {
				c.States[i].Equations = nil
			}
			return c, err`,
	}, tinySpecs, refused},
	{plant.Fault{
		Name:    "search: fields are not compared",
		Package: "equiv", Function: "search.finish", Params: "s, p, exits",
		Imports: []string{"slices", claimPackage},
		Body: `
			original(s, p, exits)
			isField := func(raised alarm) bool { return raised.kind.kind == claim.Field }
			s.current.alarms = slices.DeleteFunc(s.current.alarms, isField)
			s.halted = s.halted && len(s.current.alarms) > 0`,
	}, randomSpecs, refused},
	{plant.Fault{
		Name:    "certificate checker: goals are not proven",
		Package: "equiv/cert", Function: "walker.finish", Params: "_, _",
		Body: `return`,
	}, randomSpecs, forged},
	{plant.Fault{
		Name:    "certificate checker: facts are taken on trust",
		Package: "equiv/cert", Function: "walker.enter", Params: "w, target",
		Body: `
			trusted := *target
			trusted.facts = nil
			original(w, &trusted)`,
	}, randomSpecs, forged},
	{plant.Fault{
		Name:    "certificate checker: any sum of inequalities is a contradiction",
		Package: "internal/smt/step", Function: "Checker.sum", Params: "c, o",
		Body: `return c.refutes(Resting(o.From))`,
	}, randomSpecs, forged},
	{plant.Fault{
		Name:    "certificate checker: a cycle needs no progress",
		Package: "equiv/cert", Function: "walker.enter", Params: "w, target",
		Body: `
			w.current.measure = nil
			original(w, target)`,
	}, randomSpecs, forged},
	{plant.Fault{
		Name:    "certificate checker: a state stands for any nodes",
		Package: "equiv/cert", Function: "walker.place", Params: "w, s, at",
		Body: `
			original(w, s, at)
			return true`,
	}, randomSpecs, forged},
	{plant.Fault{
		Name:    "claim: reject reasons are not compared",
		Package: "equiv/claim", Function: "Claim.Goals", Params: "c, exits",
		Body: `
			lax := *c
			lax.CompareReasons = false
			return original(&lax, exits)`,
	}, tinySpecs, proven},
}

func planted() []plant.Fault {
	var all []plant.Fault
	for _, f := range faults {
		all = append(all, f.Fault)
	}
	return all
}

// This is quick and needs no kernel, so a renamed function shows at once.
func TestFaultsHaveTheirFunctions(t *testing.T) { plant.Locate(t, planted()) }

func runFaulty(t *testing.T, binary plant.Binary, fault string, wantExit int, args ...string) difftest.Summary {
	t.Helper()
	var log bytes.Buffer
	command := binary.Command(fault, append(args, "--json")...)
	command.Stderr = &log
	output, err := command.Output()
	var summary difftest.Summary
	if command.ProcessState.ExitCode() != wantExit || json.Unmarshal(output, &summary) != nil {
		t.Fatalf("%v with the fault %q: %v, want exit status %d\n%s%s", args, fault, err, wantExit, output, &log)
	}
	return summary
}

func TestPlantedFaults(t *testing.T) {
	// A helper alone takes up to ten instructions for its arguments, and some faults need two.
	const maxStates, maxInstructions, maxWithEffects = 4, 15, 30
	if len(parsegate.Solvers()) > 1 {
		t.Skip("the faulty command is a plain build, so the plain build's tests cover it")
	}
	testenv.NeedKernel(t)
	binary := plant.Build(t, planted())
	for _, f := range faults {
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			phase, family, _ := strings.Cut(f.cases, " ")
			found := runFaulty(t, binary, f.Name, 1, "difftest", "--phase", phase, "--family", family,
				"--cases", "2000", "--timeout", "5s", "--fail-fast", "--workers", "1", "--output", t.TempDir()).Findings[0]
			t.Logf("case %d, shrunk to %v: %s: %s", found.Number, found.Size, found.Kind, found.Detail)
			if !slices.Contains(f.kinds, found.Kind) {
				t.Errorf("want one of %q", f.kinds)
			}
			instructions := found.Size["instructions"] + found.Size["terms"]
			most := maxInstructions
			if f.cases == effects || f.cases == changes {
				most = maxWithEffects
			}
			if !found.Minimal || found.Size["states"] > maxStates || instructions > most {
				t.Error("it is not small enough")
			}
			// The stored command shows the fault, and without the fault the same case is decided and agrees.
			again := strings.Fields(found.Command)[1:]
			if kind := runFaulty(t, binary, f.Name, 1, again...).Findings[0].Kind; kind != found.Kind {
				t.Errorf("it comes back as %q", kind)
			}
			runFaulty(t, binary, "", 0, again...)
		})
	}
}
