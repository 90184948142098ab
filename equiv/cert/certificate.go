// Package cert re-checks the certificate of a claim. It does no search, trusts nothing in the
// certificate, and is the only maker of a Proof.
package cert

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Version is the format of certificates that this release writes. It reads all from 1 on.
const Version = 2

// Edition counts the releases that have made a claim about objects stronger. The steps of an earlier one may no
// longer fit, though its claim still holds.
const Edition = 1

// Certificate is an inductive invariant of the two automata run together, with the order in which
// they step. Terms are given by their index in Terms.
//
// It holds no number that a release chooses. A state's nodes are those of the first leaf that leads
// to it, and registers go by name.
type Certificate struct {
	Version int `json:"version"`
	// Edition is that of the release that wrote it. No proof depends on it.
	Edition int `json:"edition,omitempty"`
	// Inputs are the SHA-256 digests of each side's sources.
	Inputs  [2][]string     `json:"inputs"`
	Options json.RawMessage `json:"options,omitempty"`
	// Registers names what the certificate's register numbers stand for: the left side's, and then the
	// right's. Format 1 has no names, and uses the numbers of the release that wrote it.
	Registers [2][]string  `json:"registers,omitzero"`
	Terms     []term.Entry `json:"terms,omitempty"`
	// Start leads from both sides' first nodes, with all registers zero.
	Start      []Move  `json:"start,omitempty"`
	StartSteps []Step  `json:"start_steps,omitempty"`
	States     []State `json:"states,omitempty"`
	// Shared are lists of Equations that several states have.
	Shared [][][3]int `json:"shared,omitempty"`
	// Summary takes the place of Start and States, and of Registers.
	Summary *Summary `json:"summary,omitempty"`
	// Design takes the place of Start and States, if a side is a design.
	Design *clocked.Argument `json:"design,omitempty"`
	// Reasons settle the obligations that the rest gives rise to. Those that they leave out are bit-blasted.
	Reasons []Reasons `json:"reasons,omitempty"`
	// Example shows that the claim covers some packet.
	Example *Example `json:"example,omitempty"`
	// Parts take the place of all from Registers on, for two objects. There is one for each pair of programs.
	Parts []*Certificate `json:"parts,omitempty"`
}

// Reasons are steps over a table of terms of their own, whose registers go by these names.
type Reasons struct {
	Registers [2][]string  `json:"registers,omitzero"`
	Terms     []term.Entry `json:"terms"`
	Steps     []step.Step  `json:"steps"`
}

// State is a set of configurations: those whose registers meet Equations and Facts. Its terms speak
// of the registers, the packet and the inputs.
type State struct {
	// Equations are triples of a register, a bit and a term: the register's bits from that one up
	// equal the term. All other bits are arbitrary.
	Equations [][3]int `json:"equations,omitempty"`
	// Shared are indices into the certificate's, whose equations the state has too.
	Shared []int `json:"shared,omitempty"`
	Facts  []int `json:"facts,omitempty"`
	// Measure falls, in lexicographic unsigned order, from each state to the next. So every run ends.
	Measure []int `json:"measure"`
	// Tree lists moves in preorder. A step is followed by one subtree for each edge of its node.
	Tree  []Move `json:"tree"`
	Steps []Step `json:"steps,omitempty"`
}

// Move is a step or a leaf of a tree. A move of zero or more is a leaf that says "an instance of
// the state with this index".
type Move int

const (
	StepLeft   Move = -1 // the left side runs its node
	StepRight  Move = -2 // the right side does
	Infeasible Move = -3 // no packet comes this way
	Finished   Move = -4 // both sides have ended, and the goals hold
	Excluded   Move = -5 // the assumption is false, however a side that is still running ends
)

// Step is a piece of reasoning that the checker does before a move, so that the solver has less to find.
type Step struct {
	// Move is an index into the tree. Steps are listed in its order.
	Move int  `json:"move"`
	Rule Rule `json:"rule"`
	// Terms are the rule's operands, over the registers as they are at that move.
	Terms []int `json:"terms,omitempty"`
}

// Rule names a kind of Step. A certificate with one that the checker does not know is refused.
type Rule string

// Lemma proves each of its conditions, and takes it as known from there on.
const Lemma Rule = "lemma"

// New gives a certificate that is bound to a claim and numbers registers as it does. It proves nothing yet.
func New(c *claim.Claim) *Certificate {
	return &Certificate{
		Version: Version, Edition: Edition, Inputs: Digests(c), Options: c.Options, Registers: registerNames(c),
	}
}

// Digests identifies the user's files on both sides of a claim. The built-in includes are left out,
// so that a later release may reword them: what they mean is in the automata, and is re-checked.
func Digests(c *claim.Claim) (digests [2][]string) {
	for side, a := range c.Automata {
		for _, source := range a.Sources {
			if source.Builtin {
				continue
			}
			digests[side] = append(digests[side], digest(source.Data))
		}
	}
	return digests
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// CountStates gives the size of the proof.
func (c *Certificate) CountStates() int {
	count := len(c.States)
	if c.Design != nil {
		count = len(c.Design.States)
	}
	for _, part := range c.Parts {
		count += len(part.States)
	}
	return count
}

// Write stores the certificate as JSON.
func (c *Certificate) Write(w io.Writer) error { return json.NewEncoder(w).Encode(c) }

// Read loads a certificate. It checks the format and nothing else.
func Read(r io.Reader) (*Certificate, error) {
	var c Certificate
	err := json.NewDecoder(r).Decode(&c)
	switch {
	case c.Version > Version:
		return nil, fmt.Errorf("certificate format %d needs a newer parsegate; this one reads up to format %d",
			c.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("not a certificate: %w", err)
	case c.Version < 1:
		return nil, errors.New("not a certificate: it has no format version")
	}
	return &c, nil
}
