// Package confirm repeats one side's part in a counterexample on an executor that shares no code
// with its automaton: the reference interpreter for a spec, and a kernel test run for an object.
package confirm

import (
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Replay is one side's part in a witness.
type Replay struct {
	// Sent, if set, is the frame that an object must leave behind.
	Sent []byte
	// Read, if set, gives the interpreter the unspecified values that it reads.
	Read func(pos diag.Pos, width int) *big.Int
	// NeedsChoices says that the run depends on arbitrary values that are not zero.
	NeedsChoices bool
	// Scene, if set, has the effects that an object must leave behind.
	Scene *evidence.Scene
	// Routes gives a test run the routes that make bpf_fib_lookup return what it does in the witness.
	Routes bool
	// Scripted names, after Confirm, the helpers that were made to give the witness's results.
	Scripted []string
	// WentOtherwise says, after Confirm, that a test run which lacked something did not do as the automaton.
	WentOtherwise bool

	which   claim.Side
	side    *claim.Reading
	witness *equiv.Witness
	run     *ir.Run
	atExit  term.Evaluator
}

// New prepares the replay of one side of a witness.
func New(side *claim.Reading, which claim.Side, witness *equiv.Witness) *Replay {
	r := &Replay{which: which, side: side, witness: witness, run: witness.Runs[which]}
	r.NeedsChoices = slices.ContainsFunc(witness.Choices, func(choice equiv.Choice) bool { return choice.Side == which })
	world := witness.World(which)
	world.Memories = r.run.Memories
	r.atExit.Symbol = func(symbol *term.Term, args []uint64) uint64 {
		if symbol.Op == term.OpReg {
			return r.run.Registers[symbol.Value]
		}
		return world.Symbol(symbol, args)
	}
	return r
}

// Confirm repeats the run and says how. It is an error if the executor and the automaton disagree.
func (r *Replay) Confirm() (how string, err error) {
	if r.side.Code != nil {
		return r.inKernel()
	}
	if r.side.Spec == nil {
		return "as automata", nil
	}
	return r.inInterpreter()
}

// Needs says what the run takes besides its packet.
func (r *Replay) Needs() []string {
	if r.side.Code != nil {
		return evidence.Needs(r.side, r.environment(), r.witness.Packet)
	}
	if r.side.Spec == nil {
		return nil
	}
	return r.specNeeds()
}

// Entries gives the map entries that the run takes.
func (r *Replay) Entries() []evidence.Entry {
	if r.side.Code == nil {
		return nil
	}
	return evidence.AppendEntries(nil, r.side, r.environment())
}

// number evaluates limbs of the side's automaton at the end of its run.
func (r *Replay) number(limbs []*term.Term) *big.Int {
	values := make([]uint64, len(limbs))
	for i, limb := range limbs {
		values[i] = r.atExit.Value(limb)
	}
	return term.JoinLimbs(values)
}
