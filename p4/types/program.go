// Package types checks a P4_16 program and reduces its parser to a small core language.
//
// In a Program names are resolved, casts are explicit and constants are folded. Functions, sub-parsers, checksum
// externs, header unions, stack methods, aggregate literals and aggregate comparisons have been written out as
// plain statements and states. Controls, tables and deparsers are checked only by Program.Pipelines.
package types

import (
	"math/big"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/syntax"
	"github.com/parsegate/parsegate/p4/valueset"
)

// Program is one parser, fully elaborated.
type Program struct {
	// Parser is the name of the chosen parser, and Pos its place.
	Parser string
	Pos    diag.Pos
	// Others names the other parsers that main holds, in its order, unless Options.Parser chose this one.
	Others []string
	// Files lists the source files read, the main one first, without the built-in includes.
	Files []string
	// Sources holds the bytes of every file as it was read, the built-in includes too.
	Sources syntax.Sources
	// Includes lets Options.Replay read the same program again.
	Includes *syntax.Includes
	// Errors lists the error names; NoError is first.
	Errors []string
	// Params are the parser's parameters, without the packet. Those of a parser for Tofino go on with
	// what the chip puts before the frame, since the packet of a Program is the frame alone.
	Params []Param
	// Vars lists every variable. Those that are no parameter start as after a Reset.
	Vars []*Var
	// States lists the states that transitions can reach from Start, which is first.
	States []*State
	Start  *State
	// Orphans lists the declared states that are not among States.
	Orphans []*State
	// Headers lists every header among the outputs, and Outputs every scalar or Varbit, in declaration order.
	// Leaves of architecture metadata are outputs only if the parser writes to them somewhere.
	Headers []Leaf
	Outputs []Leaf
	// Inputs lists every scalar of the parameters whose role is Input.
	Inputs    []InputLeaf
	ValueSets []*ValueSet

	globals  *globals  // for resolving the program's constants in conditions and settings
	preamble *preamble // nil unless the parser is for Tofino
}

// Param is a parameter of the parser.
type Param struct {
	Var  *Var
	Role Role
}

// Role says how a parameter starts.
type Role int

// The roles.
const (
	Out   Role = iota // an out parameter: starts as after a Reset
	InOut             // inout user data: headers invalid, all else set to zero
	Input             // an in parameter or architecture metadata: headers invalid, leaves as in Program.Inputs
)

// Leaf is a header, scalar or Varbit within a parameter.
type Leaf struct {
	// Path is written as in P4: hdr.vlan[1].vid.
	Path string
	// Ref is made of VarRef, FieldRef and IndexRef with a *Const only.
	Ref Ref
	// Header is the header that holds the leaf, or nil; HeaderPath is its Path.
	Header     Ref
	HeaderPath string
}

// InputLeaf is a scalar that the architecture supplies.
type InputLeaf struct {
	Leaf
	// Key is the same for the same input of two programs, whatever they call the parameter:
	// standard_metadata_t.ingress_port. For a type that is not built in it is the Path.
	Key string
	// Read reports whether the parser mentions the leaf, or something that holds it, other than to write it.
	Read bool
	// Resubmitted marks the flag that only a packet on its second way through a chip has set. For a
	// frame that comes from a link it is zero.
	Resubmitted bool
}

// ValueSet is a set that the control plane fills with up to Size members.
type ValueSet struct {
	// Name is unique in the Program, and pairs the sets of two programs.
	Name string
	Pos  diag.Pos
	Size int
	// Fields are the scalars of a member.
	Fields []SetField
}

// Declared gives the set without its P4 types.
func (s *ValueSet) Declared() valueset.Set {
	declared := valueset.Set{Name: s.Name, Size: s.Size}
	for _, field := range s.Fields {
		declared.Fields = append(declared.Fields, field.Declared())
	}
	return declared
}

// Declared gives the field without its P4 type.
func (f SetField) Declared() valueset.Field {
	t := f.Type
	field := valueset.Field{Width: t.Width, Signed: t.Signed, Exact: f.Exact, OnlyNames: t.Kind == Enum || t.Kind == Error}
	switch {
	case t.Kind == Bool:
		field.Names = map[string]uint64{"false": 0, "true": 1}
	case len(t.values) > 0 && t.Width <= 64:
		field.Names = map[string]uint64{}
		for name, value := range t.values {
			field.Names[name] = value.Uint64()
		}
	}
	return field
}

// SetField is one scalar of the members of a ValueSet.
type SetField struct {
	Type *Type
	// Exact is false if a @match annotation lets the control plane give a mask or a range here.
	Exact bool
}

// Settings holds the inputs that the user has fixed. The zero value fixes none.
type Settings struct {
	// Inputs holds values by InputLeaf.Key, in the form of Const.Value.
	Inputs map[string]*big.Int
	// ValueSets holds contents by ValueSet.Name. A set that is fixed as empty has a list of length zero.
	ValueSets map[string][]valueset.Entry
}

// Side is the left or right parser of a comparison.
type Side int

// The sides.
const (
	Left Side = iota
	Right
)

// Operand describes one side to a condition: a Program, or else the members of an object's record.
type Operand struct {
	Program *Program
	Record  []RecordLeaf
}

// RecordLeaf is an unsigned member of a record. Path may hold dots and indices.
type RecordLeaf struct {
	Path  string
	Width int
}

// Observed is a result of one side. It occurs only in conditions, which hold no Ref, IsValid or PacketLength.
type Observed struct {
	node
	Side Side
	What Observable
	Path string
}

// Observable says what an Observed stands for.
type Observable int

// The observables.
const (
	ObservedValue    Observable = iota // the scalar at Path in Program.Outputs or Operand.Record
	ObservedValid                      // the validity of the header at Path in Program.Headers
	ObservedAccepted                   // whether the side accepts
	ObservedInput                      // the input whose InputLeaf.Key is Path
)
