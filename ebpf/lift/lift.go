// Package lift turns XDP and TC bytecode into an automaton.
//
// Each basic block is executed symbolically and becomes a node. A pointer is a region, known
// statically, and an offset, held in a register of the automaton, so an address appears only if the
// program takes a pointer for a number.
// What an instruction requires becomes an edge to a Fault or Unmodelled exit, which a proof must
// show to be unreachable. Nothing relies on the kernel's verifier.
package lift

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Options say what question the automaton is to answer. The zero value asks which packets the
// only XDP program passes, and what it leaves in the map called "record".
type Options struct {
	// Program picks one of several programs.
	Program string
	// Accept lists the actions that mean accept: "pass", "tx", "redirect", "drop", "aborted", and
	// "tail-call" for leaving through a tail call. For TC, "pass" and "drop" each stand for several
	// actions, which may also be named one by one. If it is empty, pass alone does, and a program
	// that can transmit or redirect is an error unless AnyAction is set.
	Accept []string
	// AnyAction is for comparing the actions of two objects exactly.
	AnyAction bool
	// JudgesActions is for a claim about which frames are dropped, with no spec to say what the numbers mean.
	// XDP's pass is TC's drop, so the program must show which it is.
	JudgesActions bool
	// Rival is the object that this one is compared with, if any. A loader may give a global of both
	// the same value, but it may also leave each the value in its own file.
	Rival *object.Object
	// Doubts are those that a comparison with Rival allows for. The others are taken to be false.
	Doubts []Doubt
	// DigestCalls is for a comparison with Rival that leaves out the journals of calls.
	DigestCalls bool
	// Padding adds the record's padding to its members.
	Padding bool
	// At is "lookup:MAP" to accept the packets that reach a lookup in MAP, with the key's members as
	// the outputs. "lookup:MAP#2" counts only the second such call in the order of the instructions.
	At string
	// EmptyMaps takes maps and writable globals as just loaded. Otherwise their contents are unknown.
	EmptyMaps bool
	// Set fixes global variables and fields of the context. A value is an integer, "true", "false",
	// hexadecimal bytes for an array or struct, or "default" for a global's value in the file.
	Set map[string]string
	// Record names another map, or a global variable, as the record.
	Record string
	// Sender asks for the automaton's Sent.
	Sender bool
	// TC lets the program be a TC program, if it is named or there is no XDP program.
	TC bool
	// Describe says which effects get views. If it is nil, none does.
	Describe func(ir.Subject) bool
	// Atomics adds views of how shared memory is written. Locks adds under which lock, if the doubt Locks is allowed for.
	Atomics, Locks bool
	// Split lets a frame come in several buffers.
	Split bool
	// LongFrames must be set for a claim about frames of over 65,535 bytes.
	LongFrames bool
	// Wire is Split for a program that meets a spec: see wire.go. Only claims can make sense of the
	// automaton, since it may have an exit with the reason StartsOver.
	Wire bool
	// Stripped lets a TC program with no Rival find a VLAN tag in the fields of its context.
	Stripped bool
	// FirstBuffer, with Wire, is how many of a frame's bytes lie before data_end at least, if it has so many.
	FirstBuffer int
	// Follow is the room of an object.Chain. A tail call into that is taken to find the program that the object names.
	Follow int

	// No claim sets these two. Fresh gives the program of a kernel test run just after loading, which depends on
	// its packet alone: what nothing fixes there is zero. EveryBlock keeps the nodes that do nothing.
	Fresh, EveryBlock bool
}

// Result is a lifted program.
type Result struct {
	Automaton *ir.Automaton
	Program   *object.Program
	// Layout describes the record or the key, and is nil if there is neither. Its members are the
	// automaton's outputs, in order.
	Layout *object.Layout
	// Record is nil unless Layout describes one.
	Record *object.Record
	// Stops are the indices, in Program, of the lookups that Options.At means.
	Stops []int
	// Assumptions are what the automaton takes for granted about the program's surroundings.
	Assumptions []string
	// MayReturnClass says that the doubt Classes applies. The claim must allow for that one.
	MayReturnClass bool

	object   *object.Object
	fixed    map[string][]byte
	meanings map[string]meaning
	usual    map[string]*term.Term
	follow   int
}

// Copy gives a result that shares nothing which a caller can change. own is another reading of the same file.
func (r *Result) Copy(own *object.Object) (*Result, error) {
	program, err := chooseChain(own, Options{Program: r.Program.Name, TC: true, Follow: r.follow})
	if err != nil {
		return nil, err
	}
	copied := &Result{
		Automaton: r.Automaton.Clone(), Program: program,
		Stops: slices.Clone(r.Stops), Assumptions: slices.Clone(r.Assumptions), MayReturnClass: r.MayReturnClass,
		object: own, fixed: map[string][]byte{}, meanings: r.meanings, usual: r.usual, follow: r.follow,
	}
	for name, value := range r.fixed {
		copied.fixed[name] = slices.Clone(value)
	}
	if r.Layout != nil {
		copied.Layout = new(*r.Layout)
		copied.Layout.Members = slices.Clone(r.Layout.Members)
		for i, member := range r.Layout.Members {
			copied.Layout.Members[i].Enum = slices.Clone(member.Enum)
		}
	}
	if r.Record != nil {
		copied.Record = new(*r.Record)
		copied.Record.Layout = *copied.Layout
	}
	return copied, nil
}

// lifter holds what all blocks of one program share.
type lifter struct {
	*settings
	object  *object.Object
	program *object.Program
	code    []object.Instruction
	flow    *flow
	b       *term.Builder
	// deployed adds counters and metadata to the model.
	deployed bool
	// exposesContext says that the program may read the kernel's memory behind its context.
	exposesContext bool
	// hasOpenExtents says that a fault may be one that no kernel lets happen.
	hasOpenExtents bool
	hasMayGoto     bool
	// hasEras and readsHints say that the doubts Egress and Hints apply.
	hasEras, readsHints bool
	queriesRing         bool
	// For a program that does not say what it is: readAsXDP says that something in it means another thing
	// in TC, and onlyXDP that the kernel would not load it as TC.
	readAsXDP, onlyXDP bool
	// assumed has what single instructions take for granted.
	assumed map[string]bool

	registers []ir.Register
	locations map[string]location
	regions   map[string]*region
	frames    map[frameKey]*frame
	havocs    []ir.Havoc
	havocSite map[ir.Havoc]int
	meanings  map[string]meaning
	// homes has those of maps by name, and named those that mapHomes gives.
	homes map[string]*home
	named []*home
	// starts has the locations that views read and that do not start at zero.
	starts  map[location]*term.Term
	viewers map[ir.Subject]viewer

	// hasFingerprint and showsSum say that the program has a use for those digests of the packet.
	hasFingerprint, showsSum bool
	// The kernel gives a TC program that writes through pointers its own copy of the packet from the start.
	// That matters only to a helper that needs one and cannot make it.
	writesDirectly, needsOwnCopy, startsWithOwnCopy bool

	// kept lists, for each site, the locations whose regions must not be merged there.
	kept map[site][]location
	// parks says that pointers to maps' values are parked, in the kept locations that holdsValues marks.
	parks       bool
	holdsValues map[slot]bool
	tags        map[location]bool
	steps       int
	// inWideRecord marks the cells of a record of more than wideRecordWords.
	inWideRecord map[location]bool
}

// Lift builds the automaton of a program. Whatever it cannot model becomes an Unmodelled exit,
// not an error.
func Lift(o *object.Object, options Options) (*Result, error) { return lift(o, options, false) }

// ChooseProgram gives the program that Lift takes. Unless one is named, XDP programs come before TC's.
func ChooseProgram(o *object.Object, name string, withTC bool) (*object.Program, error) {
	isXDP := func(p object.ProgramDefinition) bool { return p.Kind == object.XDP }
	if !withTC || name == "" && slices.ContainsFunc(o.Programs(), isXDP) {
		return o.Program(name)
	}
	return o.PacketProgram(name)
}

func chooseChain(o *object.Object, options Options) (*object.Program, error) {
	program, err := ChooseProgram(o, options.Program, options.TC)
	if err != nil || options.Follow == 0 {
		return program, err
	}
	return o.Chain(program, options.Follow)
}

func lift(o *object.Object, options Options, deployed bool) (*Result, error) {
	program, err := chooseChain(o, options)
	if err != nil {
		return nil, err
	}
	s, err := resolve(o, program, options)
	if err != nil {
		return nil, err
	}
	if err := o.CheckLiveSets(); err != nil {
		return nil, diag.Errorf(diag.Pos{File: o.Name}, "%v", err)
	}
	l := newLifter(o, program, s)
	l.deployed = deployed
	if deployed {
		if err := l.checkDeployedMaps(); err != nil {
			return nil, diag.Errorf(diag.Pos{File: o.Name}, "not a deployed variant: %v", err)
		}
	}
	blocks, err := l.explore()
	if err != nil {
		return nil, err
	}
	if program.Kind == object.Untyped && (l.readAsXDP || options.JudgesActions) && !l.onlyXDP {
		return nil, diag.Limitf(diag.Pos{File: o.Name},
			"%s may be an XDP or a TC program, and would do other things as each; compile it with -g", program.Name)
	}
	result := &Result{
		Program: program, Layout: s.layout, Record: s.record,
		object: o, fixed: s.fixed, meanings: l.meanings, follow: options.Follow, MayReturnClass: l.mayReturnClass(blocks),
	}
	for _, block := range blocks {
		if block.unassigned != nil {
			return nil, block.unassigned
		}
		for _, call := range block.lookups {
			if s.stop.matches(call) && !slices.Contains(result.Stops, call.pc) {
				result.Stops = append(result.Stops, call.pc)
			}
		}
	}
	if s.wire {
		blocks, err = l.cutAtRestarts(blocks)
		if err != nil {
			return nil, err
		}
	}
	result.Automaton = l.assemble(blocks)
	used := symbolsOf(result.Automaton)
	l.addConditions(result.Automaton, used)
	result.usual = l.usualInputs(used)
	result.Assumptions = l.assumptions(used)
	return result, nil
}

func newLifter(o *object.Object, program *object.Program, s *settings) *lifter {
	l := &lifter{settings: s, object: o, program: program, code: program.Instructions, b: term.NewBuilder(),
		locations: map[string]location{}, regions: map[string]*region{}, frames: map[frameKey]*frame{},
		havocSite: map[ir.Havoc]int{}, meanings: map[string]meaning{}, kept: map[site][]location{},
		homes: map[string]*home{}, starts: map[location]*term.Term{}, viewers: map[ir.Subject]viewer{}}
	clones := l.callsAny(asm.FnCloneRedirect)
	l.hasEras, l.readsHints = clones && l.doubts(Egress), l.doubts(Hints) && slices.ContainsFunc(l.code, callsForHint)
	l.hasFingerprint = l.isTC() && l.callsAny(packetReaders...) || l.readsHints || clones && l.digestsCalls
	l.showsSum, l.queriesRing = l.callsAny(asm.FnCsumUpdate), l.callsAny(asm.FnRingbufQuery)
	l.holdsValues, l.tags = map[slot]bool{}, map[location]bool{}
	l.flow = newFlow(program, s.stop)
	l.hasMayGoto = slices.ContainsFunc(l.code, object.Instruction.IsMayGoto)
	l.hasOpenExtents = slices.ContainsFunc(l.code, isOpenExtent)
	l.exposesContext, l.assumed = l.mayExposeContext(), map[string]bool{}
	for r := range generalRegisters {
		l.location("r%d", r)
	}
	return l
}

// location gives the automaton's register with this name.
func (l *lifter) location(format string, args ...any) location {
	name := fmt.Sprintf(format, args...)
	at, found := l.locations[name]
	if !found {
		at = location(len(l.registers))
		l.locations[name] = at
		l.registers = append(l.registers, ir.Register{Name: name, Width: wordBits})
	}
	return at
}

func (l *lifter) havoc(pos diag.Pos, what string, width int) *term.Term {
	if l.fresh {
		return l.b.Const(0, width)
	}
	havoc := ir.Havoc{Pos: pos, What: what}
	number, found := l.havocSite[havoc]
	if !found {
		number = len(l.havocs)
		l.havocSite[havoc] = number
		l.havocs = append(l.havocs, havoc)
	}
	return l.b.Havoc(number, 0, width)
}

func (l *lifter) number(n int) *term.Term { return l.b.Const(uint64(n), wordBits) }
