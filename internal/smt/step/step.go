// Package step checks the steps by which a certificate settles its obligations. It is in the trusted base.
// It looks for nothing: each step names its rule and all that the rule needs.
//
// A step derives a Fact from earlier ones. The invariant of every rule is that its Fact is true for all values
// of the symbols that meet the Fact's Given. So a Fact that concludes false shows that its Given cannot hold
// together, and settles each obligation that has them all. No step is tied to a place in a proof, so none can
// be in the wrong place.
package step

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Rule names a kind of step. The method of the same name says what it takes and what it concludes.
type Rule string

// The rules.
const (
	Given   Rule = "given"
	Deny    Rule = "deny"
	Part    Rule = "part"
	Rewrite Rule = "rewrite"

	Split Rule = "split"
	Range Rule = "range"

	Sum     Rule = "sum"
	Equate  Rule = "equate"
	Differ  Rule = "differ"
	Unwrap  Rule = "unwrap"
	Shift   Rule = "shift"
	Regroup Rule = "regroup"

	Fork       Rule = "fork"
	Congruence Rule = "congruence"
	Choices    Rule = "choices"
	Blast      Rule = "blast"
	Sweep      Rule = "sweep"
)

// rules has each rule's check, and the least numbers of premises, terms and numbers that it takes. A check
// gives nil if the step does not follow.
var rules = map[Rule]struct {
	check                func(*Checker, Operands) *Fact
	from, terms, numbers int
}{
	Given:      {(*Checker).given, 0, 1, 0},
	Deny:       {(*Checker).deny, 1, 1, 0},
	Part:       {(*Checker).part, 1, 1, 0},
	Rewrite:    {(*Checker).rewrite, 1, 0, 0},
	Split:      {(*Checker).split, 0, 3, 0},
	Range:      {(*Checker).rangeOf, 0, 1, 1},
	Sum:        {(*Checker).sum, 0, 0, 0},
	Equate:     {(*Checker).equate, 1, 1, 0},
	Differ:     {(*Checker).differ, 1, 1, 0},
	Unwrap:     {(*Checker).unwrap, 0, 1, 3},
	Shift:      {(*Checker).shift, 0, 1, 2},
	Regroup:    {(*Checker).regroup, 0, 1, 0},
	Fork:       {(*Checker).fork, 0, 3, 1},
	Congruence: {(*Checker).congruence, 0, 2, 0},
	Choices:    {(*Checker).choices, 0, 1, 0},
	Blast:      {(*Checker).blast, 0, 0, 1},
	Sweep:      {(*Checker).sweep, 0, 0, 0},
}

// Step is one use of a rule, as it is stored. From has indices of earlier steps, and Terms those of a table.
type Step struct {
	Rule    Rule     `json:"rule"`
	From    []int    `json:"from,omitempty"`
	Terms   []int    `json:"terms,omitempty"`
	Numbers []int64  `json:"numbers,omitempty"`
	Circuit *Circuit `json:"circuit,omitempty"`
}

// Operands are those of a Step, with its indices looked up.
type Operands struct {
	From    []*Fact
	Terms   []*term.Term
	Numbers []int64
	Circuit *Circuit
}

// Fact says that Left equals Right, or else that Row holds, wherever all of Given do.
type Fact struct {
	// Given are conditions, in the order of their IDs.
	Given       []*term.Term
	Left, Right *term.Term
	Row         *Row
	// Blasted says that gini had a part in it.
	Blasted bool
}

// Condition gives the condition that the fact says is true, or nil if it is of another kind.
func (f *Fact) Condition() *term.Term {
	if f.Right != nil && f.Right.Width == 1 && f.Right.IsOnes() {
		return f.Left
	}
	return nil
}

// IsRefutation reports whether the fact says that its Given cannot hold together.
func (f *Fact) IsRefutation() bool { return f.Condition() != nil && f.Left.IsZero() }

// Checker applies rules to the terms of one Builder.
type Checker struct {
	ctx   context.Context
	terms *term.Builder
	// The memos hold only what depends on a term alone.
	soles  term.Memo[sole]
	tables term.Memo[[]uint64]
	truths term.Memo[*Set]
	values term.Memo[*Form]
	rows   term.Memo[*Row]
	// replaced belongs to one substitution.
	replaced term.Memo[*term.Term]
}

// NewChecker returns a Checker that gives up when ctx is done.
func NewChecker(ctx context.Context, b *term.Builder) *Checker { return &Checker{ctx: ctx, terms: b} }

// Apply gives the fact that a rule derives, or nil if the step does not follow or time is up.
func (c *Checker) Apply(rule Rule, o Operands) *Fact {
	r, isKnown := rules[rule]
	if !isKnown || len(o.From) < r.from || len(o.Terms) < r.terms || len(o.Numbers) < r.numbers {
		return nil
	}
	return r.check(c, o)
}

// ErrInvalid is the error for a step that does not follow.
var ErrInvalid = errors.New("does not follow")

// Replay checks steps over a table of terms, and adds the refutations among them to found. The error is
// ErrInvalid, or else the context's cause.
func (c *Checker) Replay(steps []Step, table []*term.Term, found *Refutations) error {
	facts := make([]*Fact, 0, len(steps))
	for i, s := range steps {
		from, hasPremises := lookUp(facts, s.From)
		terms, hasTerms := lookUp(table, s.Terms)
		var fact *Fact
		if hasPremises && hasTerms {
			fact = c.Apply(s.Rule, Operands{from, terms, s.Numbers, s.Circuit})
		}
		if c.ctx.Err() != nil {
			return context.Cause(c.ctx)
		}
		if fact == nil {
			return fmt.Errorf("step %d, by the rule %.40q, %w", i, s.Rule, ErrInvalid)
		}
		if fact.IsRefutation() {
			found.Add(fact)
		}
		facts = append(facts, fact)
	}
	return nil
}

func lookUp[T any](table []T, indices []int) (found []T, ok bool) {
	found = make([]T, len(indices))
	for i, index := range indices {
		if index < 0 || index >= len(table) {
			return nil, false
		}
		found[i] = table[index]
	}
	return found, true
}

// Resting gives a fact that has no conclusion yet, and that rests on some premises and further conditions.
func Resting(premises []*Fact, conditions ...*term.Term) *Fact {
	fact := &Fact{Given: append(make([]*term.Term, 0, len(conditions)+len(premises)), conditions...)}
	for _, premise := range premises {
		fact.Given = append(fact.Given, premise.Given...)
		fact.Blasted = fact.Blasted || premise.Blasted
	}
	slices.SortFunc(fact.Given, func(x, y *term.Term) int { return x.ID() - y.ID() })
	fact.Given = slices.Compact(fact.Given)
	return fact
}

func (f *Fact) equating(left, right *term.Term) *Fact {
	f.Left, f.Right = left, right
	return f
}

func (f *Fact) bounding(form Form, isZero bool) *Fact {
	if form.IsTooLarge {
		return nil
	}
	f.Row = &Row{form, isZero}
	return f
}

func (c *Checker) holds(fact *Fact, condition *term.Term) *Fact {
	return fact.equating(condition, c.terms.Bool(true))
}

func (c *Checker) refutes(fact *Fact) *Fact { return c.holds(fact, c.terms.Bool(false)) }
