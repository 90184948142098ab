package cert

import "github.com/parsegate/parsegate/equiv/claim"

// Proof shows that Verify accepted a certificate for one statement. Only Verify can fill one in:
// a nil or zero Proof proves nothing.
type Proof struct {
	statement *claim.Statement
	tally     Tally
}

// Statement gives what was proven, or nil.
func (p *Proof) Statement() *claim.Statement {
	if p == nil {
		return nil
	}
	return p.statement
}

// Proves reports whether p is a proof of this very statement.
func (p *Proof) Proves(statement *claim.Statement) bool {
	return statement != nil && p.Statement() == statement
}

// Object gives the ELF file that was proven, the right one if both sides were objects, or nil.
func (p *Proof) Object() []byte {
	if p.Statement() == nil {
		return nil
	}
	for _, side := range []claim.Side{claim.Right, claim.Left} {
		if input := p.statement.Input(side); input != nil && input.IsObject() {
			return input.Object()
		}
	}
	return nil
}

// Tally says what settled the proof's obligations.
func (p *Proof) Tally() Tally {
	if p == nil {
		return Tally{}
	}
	return p.tally
}

// Solver names the solver that had the obligations which steps alone did not settle.
func (p *Proof) Solver() string { return p.Tally().Solver }

// Outcome says what a check established.
type Outcome int

const (
	Undecided Outcome = iota // a limit was reached, or something is not modelled
	Holds                    // backed by a Proof; outside the trusted base it may be compared with, never assigned
	Fails                    // backed by a packet replayed on both sides
)

func (o Outcome) String() string { return [...]string{"undecided", "holds", "fails"}[o] }

// Judge gives the outcome of a question. isAsked says whether a statement is that question, and
// refuted whether a packet shows it false. A proof beside such a packet means a fault somewhere,
// and the packet wins.
func Judge(proof *Proof, isAsked func(*claim.Statement) bool, refuted bool) Outcome {
	switch {
	case refuted:
		return Fails
	case proof.Statement() != nil && isAsked(proof.statement):
		return Holds
	default:
		return Undecided
	}
}
