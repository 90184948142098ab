// Package equiv searches for a bisimulation between two automata, or for a packet on which they
// differ. It is not trusted: a proof comes only from equiv/cert, and a difference only from a replay.
package equiv

import (
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Options tune a check. The zero value works.
type Options struct {
	// Likely says that the claim nearly always holds, so that concrete runs wait for a suspicion.
	Likely bool
	// OnlyConcrete makes those runs, and nothing else. It gives no proof.
	OnlyConcrete bool
	// ProofOnly says that a packet is of no use, so the search does not look for one. A false claim may then be
	// undecided.
	ProofOnly bool
	// AboutChecksums has the solver reason about sums from the start.
	AboutChecksums bool
	// Brief stops after the first strategy and a short try of the second, for a caller who has another claim to try.
	Brief bool
	// Rechecker is the solver that re-checks the certificate.
	Rechecker cert.Solver
	// All asks for one witness for each distinct kind of difference, not only the shortest.
	All bool
	// IsPossible, if set, rules out witnesses whose unknowns cannot have their values together.
	IsPossible func([]Unknown) bool
	// Progress, if set, is called often with the work done so far.
	Progress func(Stats)
}

// Stats measure a check.
type Stats struct {
	// Phase is "searching", "finding a packet" or "re-checking".
	Phase       string
	States      int
	Steps       int
	SolverCalls int
	// FailedStrategies counts those that have ended without a proof. The phases do not tell, since a
	// strategy may look for a packet and then go on.
	FailedStrategies int
}

// Result is what the search came back with: a Proof, witnesses, or neither and a Reason. It has no
// outcome, since that is not for the search to say; see cert.Judge.
type Result struct {
	// Claim is the search's copy, which the witnesses speak of.
	Claim *claim.Claim
	// Reason is why there is no answer. With witnesses and Options.All, it says why their list may
	// be incomplete.
	Reason string
	// Unassigned is the Reason if that is an action of which the options do not say whether it means accept.
	Unassigned string
	// Proof is from equiv/cert, which accepted Certificate.
	Proof       *cert.Proof
	Certificate *cert.Certificate
	// Witnesses are shortest first.
	Witnesses []Witness
	// SearchSolver and RecheckSolver name the solvers.
	SearchSolver, RecheckSolver string
	Stats                       Stats
}

// Witness is a situation in which the claim is false, replayed on both automata.
type Witness struct {
	Packet []byte
	// Unknowns are the inputs and function values (map entries, earlier record contents) that the
	// two runs read.
	Unknowns []Unknown
	// Choices are the arbitrary values that are not zero and that the difference needs.
	Choices []Choice
	// Runs are by side, with their Spans.
	Runs [2]*ir.Run
	// Differences are the goals that fail, coarsest first. There is at least one.
	Differences []Difference

	situation *situation.Situation
}

// World gives all that one side's run depends on, with memories of its own.
func (w *Witness) World(side claim.Side) ir.World {
	s := &situation.Situation{Packet: w.Packet, Unknowns: w.Unknowns}
	for _, choice := range w.Choices {
		if choice.Side == side {
			s.Choices = append(s.Choices, situation.Choice{Site: choice.Site, Step: choice.Step, Value: choice.Value})
		}
	}
	world := s.World()
	world.Memories = new(term.Memories)
	return world
}

// Unknown is the value of a term.OpInput, or of a term.OpApply for Args.
type Unknown = situation.Unknown

// Choice is the value of one of a side's Havocs in the Step'th node of its run.
type Choice struct {
	Side  claim.Side
	Site  int
	Step  int
	Value uint64
}

// Difference is a goal that fails.
type Difference struct {
	Kind claim.Kind
	Name string
	// Values are those of the goal's limbs, by side.
	Values [2][]uint64
}
