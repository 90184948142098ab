package claim

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/types"
)

// Statement is a claim that nobody can change. The search and the certificate checker each ask it
// for a Claim of their own, so whatever the first does to its copy, the second checks the original.
type Statement struct {
	state func() (*Claim, error)
	// spare is the claim that making the statement left over, until somebody takes it.
	spare atomic.Pointer[Claim]
	scope Scope
	// conjecture marks a claim that untrusted code may hold or have made.
	conjecture bool

	// The rest is zero in a statement from Compose.
	inputs [2]*Input
	roles  [2]Role
	terms  []byte
	// sides are what state reads. They must not leave this package.
	sides [2]*Reading
	// whole is set, and state is not, in a statement about two objects.
	whole *Whole
}

// State makes the claim that two inputs agree. A limit is a *diag.LimitError.
func State(left, right *Input, options ClaimOptions) (*Statement, error) {
	terms := TermsOf(left, right, options)
	skip, err := newIgnored(terms.Ignore, left, right)
	if err != nil {
		return nil, err
	}
	inputs := [2]*Input{left, right}
	var roles [2]Role
	if err := terms.checkFirstBuffer(inputs); err != nil {
		return nil, err
	}
	switch {
	case left.Design() != nil || right.Design() != nil:
		return stateDesign(inputs, terms)
	case options.Deployed:
		if left.IsObject() || right.Variant() == nil || len(options.Assume)+len(options.Require)+len(skip) > 0 {
			return nil, errors.New("the claim about a deployed variant takes a spec, then the variant, and no conditions")
		}
		roles[Right].Deployed, roles[Right].wire = true, right.Shape().Scattered()
	case left.IsObject() && right.IsObject():
		return stateWhole(inputs, terms, skip)
	default:
		// A spec says nothing of maps or events, but it does say that the packet is left alone.
		for side, in := range inputs {
			roles[side].TC, roles[side].wire = true, in.Shape().Scattered()
			if terms.FirstBuffer != nil && in.IsObject() {
				roles[side].wire, roles[side].firstBuffer = true, *terms.FirstBuffer
			}
			roles[side].parserGen = inputs[Side(side).Other()].file.parserGen
			if in.options.At == "" && !skip.has(IgnorePacket) {
				roles[side].describe = func(subject ir.Subject) bool { return subject.Kind == ir.Packet }
			}
		}
	}
	return stateSides(inputs, roles, terms)
}

// stateSides makes the claim about two automata.
func stateSides(inputs [2]*Input, roles [2]Role, terms Terms) (*Statement, error) {
	s := &Statement{inputs: inputs, roles: roles, terms: terms.JSON()}
	var sides [2]*Reading
	for side, in := range s.inputs {
		s.roles[side].longFrames = terms.MaxFrame > DefaultMergedFrame
		s.roles[side].doubts = ignored(terms.Ignore).doubts(roles[side])
		var err error
		sides[side], err = in.read(s.roles[side])
		if err != nil {
			return nil, err
		}
	}
	first, err := newDraft(sides, terms)
	if err != nil {
		return nil, err
	}
	s.scope, s.sides = first.Scope, sides
	s.spare.Store(first.Claim)
	s.state = func() (*Claim, error) {
		again, err := newDraft(sides, terms)
		if err != nil {
			return nil, err
		}
		return again.Claim, nil
	}
	return s, nil
}

// Compose makes a statement of a claim that is not the comparison of two inputs. Each call of state
// must give the same claim, in memory that nobody else holds. A proof of the statement is worth what
// state is, so only trusted packages may call this; the test of the fence sees to that.
func Compose(state func() (*Claim, error)) *Statement { return &Statement{state: state} }

// Conjecture wraps a claim that serves only to find packets against it. Anyone may make one, so
// equiv/cert refuses every certificate for it. Its Claim can be taken once.
func Conjecture(c *Claim) *Statement {
	s := &Statement{conjecture: true}
	s.spare.Store(c)
	return s
}

// IsConjecture reports whether s came from Conjecture.
func (s *Statement) IsConjecture() bool { return s.conjecture }

// Claim gives a copy of the claim that is the caller's own.
func (s *Statement) Claim() (*Claim, error) {
	if spare := s.spare.Swap(nil); spare != nil {
		return spare, nil
	}
	if s.state == nil {
		return nil, errors.New("the statement is not one claim")
	}
	return s.state()
}

// Scope says in words what the claim covers.
func (s *Statement) Scope() Scope {
	if s.whole != nil {
		return s.wholeScope()
	}
	return Scope{
		Compared:    slices.Clone(s.scope.Compared),
		NotCompared: slices.Clone(s.scope.NotCompared),
		Notes:       slices.Clone(s.scope.Notes),
		Unpaired:    slices.Clone(s.scope.Unpaired),
	}
}

// Terms gives the options as a certificate stores them.
func (s *Statement) Terms() json.RawMessage { return bytes.Clone(s.terms) }

// Input gives a side, or nil if the statement came from Compose.
func (s *Statement) Input(side Side) *Input { return s.inputs[side] }

// Read gives a side as the claim reads it, in memory that is the caller's own.
func (s *Statement) Read(side Side) (*Reading, error) {
	// A large program takes far longer to lift again than to copy.
	if shared := s.sides[side]; shared != nil && shared.Code != nil {
		return shared.copyOf(s.inputs[side])
	}
	return s.inputs[side].Read(s.roles[side])
}

// Question gives a test of whether a statement is the one that State makes of these arguments.
func Question(left, right *Input, options ClaimOptions) func(*Statement) bool {
	terms := TermsOf(left, right, options).JSON()
	return func(s *Statement) bool {
		// A part of a statement about two objects has their inputs and terms, but is not the question.
		isPart := s.roles[Left].Rival != nil
		return s.inputs == [2]*Input{left, right} && bytes.Equal(s.terms, terms) && !isPart
	}
}

// draft is a claim that is being stated, with its wording.
type draft struct {
	*Claim
	Scope
	sides   [2]*Reading
	options ClaimOptions
}

// newDraft only reads sides. The claim holds no pointer into them.
func newDraft(sides [2]*Reading, terms Terms) (*draft, error) {
	c, err := New(sides[Left].Automaton.Clone(), sides[Right].Automaton.Clone())
	if err != nil {
		return nil, err
	}
	c.Options = terms.JSON()
	d := &draft{Claim: c, sides: sides, options: terms.ClaimOptions}
	steps := []func() error{
		d.addComparison, d.relateGraphAndTable, d.addRecordOnReject, d.addEffects, d.addClassifierGoals,
		d.restrictToRealRuns, d.addConditions, d.shareInputs, d.excludeResubmits, d.addDesign,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	d.describe()
	return d, nil
}

func (d *draft) addComparison() (err error) {
	asked := comparison{
		Level:    d.options.Compare,
		Errors:   d.options.Errors,
		Pairs:    d.options.Pair,
		Export:   d.options.Export,
		MaxFrame: d.options.MaxFrame,
		Sides:    [2]operand{d.sides[Left].operand(d.Terms), d.sides[Right].operand(d.Terms)},
	}
	asked.GraphAndTable = d.hasGraphAndTable()
	if d.options.Deployed {
		d.Scope, err = d.compareDeployed(asked, d.sides[Right])
	} else {
		d.Scope, err = d.compare(asked)
	}
	return err
}

func (r *Reading) operand(b *term.Builder) operand {
	switch {
	case r.Code != nil:
		kind := "XDP"
		if r.Code.Program.Kind == object.TC {
			kind = "TC"
		}
		return operand{Kind: kind, Split: r.split || r.wire, Wire: r.wire,
			Layout: r.Code.Layout, IsKey: r.Options.At != "", Build: r.Object.Build}
	case r.Design != nil:
		return operand{Layout: r.ports, IsDesign: true}
	case r.parserGen != nil:
		return parserGenOperand()
	case r.Spec == nil:
		return operand{}
	}
	inputs := map[string]types.InputLeaf{}
	isArchitecture := map[string]bool{}
	for _, input := range r.Spec.Program.Inputs {
		inputs[input.Path] = input
		isArchitecture[ParamOf(input.Path)] = input.Key != input.Path
	}
	var made operand
	roles := map[string]types.Role{}
	for _, declared := range r.Spec.Program.Params {
		name := declared.Var.Name
		roles[name] = declared.Role
		made.Params = append(made.Params, param{Name: name, Type: declared.Var.Type.Name, Architecture: isArchitecture[name]})
	}
	made.Initial = func(path string, width int) []*term.Term {
		if input, found := inputs[path]; found {
			return p4.InputLimbs(b, input, r.Spec.LowerOptions())
		}
		if roles[ParamOf(path)] == types.Out && r.Options.Unspecified != Zero {
			return nil
		}
		return b.Wide().Zeros(width)
	}
	return made
}
