// Package ir is the one intermediate form: P4 specs are lowered to it and bytecode is
// lifted to it.
//
// An automaton is a graph of nodes over registers that all start at zero. Running a node
// evaluates its guards and its assignments on the values that the registers had on entry, stores
// the assignments, and follows the first edge whose guard holds.
package ir

import (
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Reg is an index into Automaton.Registers.
type Reg int

// NoCursor is the Cursor of an automaton that has no notion of input consumed.
const NoCursor Reg = -1

// RegistersIn lists the registers that roots read. One that is read in several slices comes once for each.
func RegistersIn(roots ...*term.Term) (registers []Reg) {
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpReg {
			registers = append(registers, Reg(t.Value))
		}
		return t.Contains(term.OpReg)
	}, roots...)
	return registers
}

// NodeID is an index into Automaton.Nodes.
type NodeID int

// Start is the node at which every run begins.
const Start NodeID = 0

// DirectBytes names the input, if an automaton has one, that counts the bytes of a scattered frame which
// it can read in place. Its length checks compare with that, so a search should treat it as a length.
const DirectBytes = "bytes before data_end"

// Automaton is a packet parser.
type Automaton struct {
	// Name is what reports call it: the file as the user named it.
	Name   string
	Traits Traits
	// Terms built every term below.
	Terms     *term.Builder
	Registers []Register
	Nodes     []Node
	// Cursor is the 64-bit register that counts the whole bytes consumed, or NoCursor.
	Cursor  Reg
	Outputs []Output
	// Effects are all that a run can change besides its outputs.
	Effects []Effect
	// Sent describes the packet at an accepting exit. It is nil if that is the one that came, or if
	// nobody asked.
	Sent *Sent
	// Given, if set, is a condition on the length and the inputs that every real run meets. Usual, if
	// set, is one that a test can arrange, so a counterexample should meet it if it can.
	Given, Usual *term.Term
	// Rare names the unknowns that a counterexample should leave zero if it can.
	Rare []string
	// Havocs describes each site of a term.OpHavoc, by its number.
	Havocs []Havoc
	// Sources are the files that it was made from, the main one first. For bytecode that is the
	// ELF file alone.
	Sources []Source
}

// Register holds 1 to 64 bits.
type Register struct {
	Name  string
	Width int
}

// Node is one step. An exit has no assignments and no edges; any other node's last edge has the
// constant guard true.
type Node struct {
	// Label is the P4 state that the node belongs to, or for bytecode "instruction N".
	Label   string
	Pos     source.Pos
	Assigns []Assign
	Edges   []Edge
	Exit    *Exit
	// Fields names the packet bits that the node extracts. Only reports use it.
	Fields []Field
	// Writes say where in the source the node has each effect, in order. Only reports use them.
	Writes []Write
}

// Targets gives the node that each edge leads to, in a new slice.
func (n *Node) Targets() []NodeID {
	targets := make([]NodeID, len(n.Edges))
	for i, edge := range n.Edges {
		targets[i] = edge.To
	}
	return targets
}

// AppendTerms appends the node's guards, and then the values that it assigns.
func (n *Node) AppendTerms(terms []*term.Term) []*term.Term {
	for _, edge := range n.Edges {
		terms = append(terms, edge.Guard)
	}
	for _, assign := range n.Assigns {
		terms = append(terms, assign.Value)
	}
	return terms
}

// Assign stores a value. A node assigns each register at most once.
type Assign struct {
	Reg   Reg
	Value *term.Term
}

// Edge is taken if its guard is the first to hold.
type Edge struct {
	Guard *term.Term
	To    NodeID
	// Pos is the select case, check or jump that the edge stands for.
	Pos source.Pos
}

// Verdict says how a run ended.
type Verdict int

const (
	Unmodelled Verdict = iota // it reached something whose meaning parsegate does not know
	Fault                     // it touched memory outside the packet, the stack or a map value
	Reject
	Accept
)

func (v Verdict) String() string { return [...]string{"unmodelled", "fault", "reject", "accept"}[v] }

// Exit ends a run. Each place in the source that can end a run has an exit node of its own.
type Exit struct {
	Verdict Verdict
	// Reason is the P4 error ("" for none), the XDP action, or the cause of Fault and Unmodelled.
	Reason string
	// Phase is the number of bits consumed beyond the cursor, 0 to 7.
	Phase int
	Fate  Fate
}

// IsUnassigned reports whether the packet travels on by an action of which nobody has said whether it
// means accept. Reason then asks for that.
func (e Exit) IsUnassigned() bool { return e.Verdict == Unmodelled && e.Fate != Dropped }

// Field is a stretch of the packet with a name.
type Field struct {
	// Header is the path of the header extracted, and Path that of the field.
	Header, Path string
	// Offset and Width count bits, on the registers' values at entry to the node.
	Offset, Width *term.Term
}

// OutputKind says how to read an Output's Value.
type OutputKind int

const (
	Unsigned OutputKind = iota
	Signed
	Boolean
	Named    // an error or a plain enum: an index into Names
	Validity // 1 if the header at Path is valid
	Varbit   // Value is the bit offset and the bit length in the packet, 64 bits each
)

// Output is one leaf of a parser's result, or one member of an object's record.
type Output struct {
	// Path is as a user writes it: hdr.vlan[0].vid, key.src.
	Path string
	Kind OutputKind
	// Width is in bits; for a Varbit it is the maximum.
	Width int
	// Header is the path of the header that this is the validity or a field of, or "".
	Header string
	// Value is in terms of the registers at an exit, most significant limb first. Every limb but
	// the first is 64 bits wide. It is zero in an invalid header and in bits that were never set.
	Value []*term.Term
	// Set has Value's shape, and ones in the bits that were set. It is nil if all bits are set
	// whenever Header is valid, or always if there is no Header.
	Set   []*term.Term
	Names []string
}

// Havoc is a place where an arbitrary value enters.
type Havoc struct {
	Pos source.Pos
	// What names the value, as in "read of hdr.ipv4.ttl while hdr.ipv4 is invalid".
	What string
}

// Source is an input file.
type Source struct {
	Name string
	Data []byte
	// Builtin marks an include that is part of parsegate.
	Builtin bool
}
