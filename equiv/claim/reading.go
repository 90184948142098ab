package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/tcam"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/types"
)

// Role is the part that an object plays in a claim. A spec is read the same way in each.
type Role struct {
	// Rival is the other side, if both are objects.
	Rival *Input
	// Accepts, if set, takes the place of LoadOptions.Accept and At.
	Accepts []string
	// Sends asks for the packet that it leaves behind.
	Sends bool
	// Deployed reads it as the deployed variant that it says it is.
	Deployed bool
	// TC lets it be a TC program.
	TC bool

	// parserGen is the other side, if that is a parse graph or a TCAM table.
	parserGen *tcam.Parser
	// leaves is not nil for a design that meets a spec, and has the paths of what its ports may hold.
	leaves []string

	// The rest is as in lift.Options.
	program              string
	describe             func(ir.Subject) bool
	split, wire, atomics bool
	longFrames, padding  bool
	digestCalls, locks   bool
	doubts               []lift.Doubt
	firstBuffer          int
}

// Reading is an input that is lowered or lifted.
type Reading struct {
	Name      string
	Options   LoadOptions
	Automaton *ir.Automaton
	// Spec is set for a spec's source. Object and Code are set for an object.
	Spec   *Spec
	Object *object.Object
	Code   *lift.Result
	// Design is set for a design, and ports then describes its members.
	Design *rtl.Design

	ports       *object.Layout
	parserGen   *tcam.Parser
	deployed    *lift.Deployed
	split, wire bool
}

// Automaton lowers a spec or lifts an object.
func (in *Input) Automaton() (*ir.Automaton, error) {
	shared, err := in.read(Role{})
	if err != nil {
		return nil, err
	}
	return shared.Automaton.Clone(), nil
}

// Read gives a reading that is the caller's own.
func (in *Input) Read(role Role) (*Reading, error) {
	if in.Design() != nil {
		return in.readDesign(role)
	}
	if in.IsParserGen() {
		return in.readParserGen(role)
	}
	if !in.IsObject() {
		lowered, err := in.Automaton()
		if err != nil {
			return nil, err
		}
		return &Reading{Name: in.Name(), Options: in.Options(), Automaton: lowered, Spec: in.Spec()}, nil
	}
	own, err := in.readObject()
	if err != nil {
		return nil, err
	}
	var rival *object.Object
	if role.Rival != nil {
		rival, err = role.Rival.readObject()
		if err != nil {
			return nil, err
		}
	}
	return in.lift(own, rival, role)
}

// copyOf gives a reading of an object that shares nothing which a caller can change.
func (r *Reading) copyOf(in *Input) (*Reading, error) {
	own, err := in.readObject()
	if err != nil {
		return nil, err
	}
	copied := *r
	copied.Object, copied.Options = own, in.Options()
	copied.Options.Accept, copied.Options.At = slices.Clone(r.Options.Accept), r.Options.At
	copied.Code, err = r.Code.Copy(own)
	if err != nil {
		return nil, err
	}
	copied.Automaton = copied.Code.Automaton
	return &copied, nil
}

// read gives the reading that claims are made from. It must not leave this package.
func (in *Input) read(role Role) (*Reading, error) {
	if in.Design() != nil {
		return in.readDesign(role)
	}
	if in.IsParserGen() {
		return in.readParserGen(role)
	}
	if in.IsObject() {
		var rival *object.Object
		if role.Rival != nil {
			rival = role.Rival.file.object
		}
		return in.lift(in.file.object, rival, role)
	}
	lowered, err := in.lowered()
	if err != nil {
		return nil, err
	}
	return &Reading{Name: in.Name(), Options: in.options, Automaton: lowered, Spec: in.spec()}, nil
}

func (in *Input) lift(code, rival *object.Object, role Role) (*Reading, error) {
	r := &Reading{Name: in.Name(), Options: in.Options(), Object: code, split: role.split, wire: role.wire}
	if role.Accepts != nil {
		r.Options.Accept, r.Options.At = slices.Clone(role.Accepts), ""
	}
	options, err := liftOptions(r.Options)
	if err != nil {
		return nil, err
	}
	options.Rival, options.AnyAction, options.Sender = rival, rival != nil, role.Sends
	options.Program = cmp.Or(role.program, options.Program)
	options.TC, options.Describe, options.Split, options.Atomics = role.TC, role.describe, role.split, role.atomics
	options.Wire, options.FirstBuffer, options.LongFrames = role.wire, role.firstBuffer, role.longFrames
	options.Doubts, options.DigestCalls, options.Padding = role.doubts, role.digestCalls, role.padding
	options.Locks = role.locks
	if role.Deployed {
		r.Code, r.deployed, err = lift.LiftDeployed(code, options.Program, role.wire)
	} else {
		r.Code, err = lift.Lift(code, options)
	}
	if err != nil {
		return nil, err
	}
	r.Automaton = r.Code.Automaton
	return r, nil
}

func liftOptions(loaded LoadOptions) (lift.Options, error) {
	options := lift.Options{
		Program:   loaded.Program,
		Accept:    loaded.Accept,
		At:        loaded.At,
		Record:    loaded.Record,
		EmptyMaps: loaded.EmptyMaps,
		Set:       map[string]string{},
	}
	for _, assignment := range loaded.Set {
		name, value, _ := strings.Cut(assignment, "=")
		if _, repeated := options.Set[name]; repeated {
			return lift.Options{}, fmt.Errorf("%s: %s is already set", option.Set.With(assignment), name)
		}
		options.Set[name] = value
	}
	return options, nil
}

// InConditions says what a P4 condition can name on this side.
func (r *Reading) InConditions() types.Operand {
	if r.Spec != nil {
		return types.Operand{Program: r.Spec.Program}
	}
	var operand types.Operand
	for _, member := range r.Automaton.Outputs {
		operand.Record = append(operand.Record, types.RecordLeaf{Path: member.Path, Width: member.Width})
	}
	return operand
}
