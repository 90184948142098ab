package claim

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
)

// Alone says how to read a program that is compared with nothing but itself.
type Alone struct {
	// Program is one of Input.PacketPrograms.
	Program string
	// Accept is taken if the options name no actions.
	Accept []string
	// Anywhere takes in all that a kernel may hand a program, as a claim about two objects does.
	Anywhere bool
	// The rest is as in lift.Options.
	Describe                    func(ir.Subject) bool
	Stripped, Fresh, EveryBlock bool
	JudgesActions               bool
	Follow                      int
}

// PacketPrograms names an object's XDP and TC programs, or else the one that its options choose. A spec
// has one program, with no name. So has an object without any, so that reading it says what is wrong.
func (in *Input) PacketPrograms() (names []string) {
	if in.IsObject() && in.options.Program == "" {
		for _, program := range in.file.object.Programs() {
			if program.Kind != object.OtherKind {
				names = append(names, program.Name)
			}
		}
	}
	if names == nil {
		return []string{in.options.Program}
	}
	return names
}

// ProgramSize counts the instructions of one of PacketPrograms. It is zero for one that cannot be read.
func (in *Input) ProgramSize(name string) int {
	if !in.IsObject() {
		return 0
	}
	program, err := in.file.object.PacketProgram(name)
	if err != nil {
		return 0
	}
	return len(program.Instructions)
}

// CopyAlone gives the same as ReadAlone gave for r, with less work. It only reads r.
func (in *Input) CopyAlone(r *Reading) (*Reading, error) {
	if !in.IsObject() {
		return in.Read(Role{})
	}
	return r.copyOf(in)
}

const tailCall = "tail-call"

// ReadAlone gives a reading that is the caller's own. A tail call that finds a program ends a run, and rejects
// unless the options accept it.
func (in *Input) ReadAlone(how Alone) (*Reading, error) {
	if !in.IsObject() {
		return in.Read(Role{})
	}
	own, err := object.Read(in.Name(), in.Object())
	if err != nil {
		return nil, err
	}
	r := &Reading{Name: in.Name(), Options: in.Options(), Object: own}
	if len(r.Options.Accept) == 0 {
		r.Options.Accept = slices.Clone(how.Accept)
	}
	options, err := liftOptions(r.Options)
	if err != nil {
		return nil, err
	}
	options.Program, options.TC, options.AnyAction = how.Program, true, true
	options.Describe, options.Stripped, options.JudgesActions = how.Describe, how.Stripped, how.JudgesActions
	options.Fresh, options.EveryBlock, options.Follow = how.Fresh, how.EveryBlock, how.Follow
	if how.Anywhere {
		program, err := lift.ChooseProgram(own, how.Program, true)
		if err != nil {
			return nil, err
		}
		options.Split = program.Fragments || program.Kind == object.TC
		if program.Kind == object.TC {
			options.Rival = own
		}
	}
	options.Accept = append(slices.Clip(options.Accept), tailCall)
	r.Code, err = lift.Lift(own, options)
	if err != nil {
		return nil, err
	}
	r.Automaton = r.Code.Automaton
	isTailCall := func(word string) bool { return strings.EqualFold(word, tailCall) }
	isAccepted := slices.ContainsFunc(r.Options.Accept, isTailCall)
	for _, node := range r.Automaton.Nodes {
		if node.Exit != nil && node.Exit.Reason == lift.TailCall && !isAccepted {
			node.Exit.Verdict = ir.Reject
		}
	}
	return r, nil
}
