package types

import (
	"math/big"

	"github.com/parsegate/parsegate/internal/diag"
)

// Var is a parameter of the chosen parser, a local, or a temporary. All live as long as the parse.
type Var struct {
	// Name is unique in the Program. That of a temporary starts with $.
	Name string
	Type *Type
	Pos  diag.Pos
	// Index is the place of the variable in Program.Vars.
	Index int
}

// Expr is an expression. It has no effects and cannot fail: whatever can has become a statement before it.
// Operands are scalars and are evaluated left to right. Nodes may be shared, and must not be changed.
type Expr interface {
	Type() *Type
	Pos() diag.Pos
}

// Ref is an Expr that names storage: *VarRef, *FieldRef, *IndexRef, *SliceRef or *NextIndex.
// Where an Expr is wanted a Ref is a scalar, and evaluating it is a read.
type Ref interface {
	Expr
	ref()
}

type node struct {
	typ *Type
	pos diag.Pos
}

// Type is the type of the expression.
func (n node) Type() *Type { return n.typ }

// Pos is where the expression stands in the source.
func (n node) Pos() diag.Pos { return n.pos }

type (
	// VarRef is a whole variable.
	VarRef struct {
		node
		Var *Var
	}

	// FieldRef is X.Type().Fields[Index] of X.
	FieldRef struct {
		node
		X     Ref
		Index int
	}

	// IndexRef is an element of the stack X. Index is unsigned, often a *Const, and in range whenever
	// control reaches it: the checker has put a Verify or an If in front.
	IndexRef struct {
		node
		X     Ref
		Index Expr
	}

	// SliceRef is bits Hi down to Lo of the scalar X, which is no SliceRef. Only those bits are read or written.
	SliceRef struct {
		node
		X      Ref
		Hi, Lo int
	}

	// NextIndex is the next index of Stack, a bit<32> from 0 to its size. It is always set, starts at zero and
	// is changed only by Assign, Copy and Reset. The members next, last and lastIndex are written with it.
	NextIndex struct {
		node
		Stack Ref
	}

	// Const is a scalar with 0 <= Value < 1<<Width; a negative number is given as its two's complement.
	Const struct {
		node
		Value *big.Int
	}

	// Slice is bits Hi down to Lo of X, where X is no Ref.
	Slice struct {
		node
		X      Expr
		Hi, Lo int
	}

	// Cast gives X the width of the cast's type: it drops high bits, or extends, by the sign if X is signed.
	Cast struct {
		node
		X Expr
	}

	// Unary is Complement or Negate of X.
	Unary struct {
		node
		Op Op
		X  Expr
	}

	// Binary is X Op Y. Both have the same width and sign, except in shifts and Concat.
	Binary struct {
		node
		Op   Op
		X, Y Expr
	}

	// Cond is If ? Then : Else. Only the chosen branch is evaluated; && and || are written with it.
	Cond struct {
		node
		If, Then, Else Expr
	}

	// IsValid is the validity flag of Header, whose kind is Header. It is always set.
	IsValid struct {
		node
		Header Ref
	}

	// VarbitWords reads the Varbit X for a checksum. It is a bit<64>: the length in bits, and below that the
	// sum of the whole 16-bit words, in 32 bits each. It is always the whole Src of an Assign.
	VarbitWords struct {
		node
		X Ref
	}

	// PacketLength is the length of the whole packet in bytes, a bit<32>.
	PacketLength struct{ node }
)

func (*VarRef) ref()    {}
func (*FieldRef) ref()  {}
func (*IndexRef) ref()  {}
func (*SliceRef) ref()  {}
func (*NextIndex) ref() {}

// Op is an operator. Arithmetic wraps, and the sign of X decides where the sign matters.
type Op int

// The operators.
const (
	Complement Op = iota // every bit flipped; also the ! of a Bool
	Negate
	Add
	Sub
	Mul
	AddSat // saturating
	SubSat
	And // bitwise
	Or
	Xor
	Shl    // Y is unsigned, of any width, and may exceed the width of X
	Shr    // likewise; arithmetic if X is signed
	Concat // X gives the high bits
	Eq     // this and the rest give a Bool
	Ne
	Lt
	Le
	Gt
	Ge
)

// Stmt is a statement.
type Stmt interface {
	Pos() diag.Pos
	stmt()
}

type at struct{ pos diag.Pos }

// Pos is where the statement stands in the source.
func (a at) Pos() diag.Pos { return a.pos }
func (at) stmt()           {}

type (
	// Assign evaluates the scalar Src and writes it to Dst, which has the same width.
	Assign struct {
		at
		Dst Ref
		Src Expr
	}

	// Copy gives Dst the state of Src without reading it: values, which bits are unset, validity, next indices.
	// Both have the same shape, which may be a scalar or a Varbit, and are the same storage or disjoint.
	// If they are parts of headers, a part of an invalid Src counts as unset, and writing Dst is a write to a field.
	Copy struct {
		at
		Dst, Src Ref
	}

	// Reset makes Dst like a variable declared without a value: headers invalid, next indices zero, the rest unset.
	// Dst is never a part of a header.
	Reset struct {
		at
		Dst Ref
	}

	// SetValid is setValid() or setInvalid() on Header, whose kind is Header.
	SetValid struct {
		at
		Header Ref
		Valid  bool
	}

	// Extract fills Header from the packet and makes it valid. It touches no next index and no other header.
	Extract struct {
		at
		Header Ref
		// Size is the bit<32> number of bits for the Varbit field. It is nil exactly if there is no such field.
		Size Expr
	}

	// Lookahead writes the next bits of the packet to Dst, a temporary of kind Bits, and consumes nothing.
	// If there are too few it rejects with PacketTooShort.
	Lookahead struct {
		at
		Dst Ref
	}

	// Advance skips a bit<32> number of Bits, or rejects with PacketTooShort.
	Advance struct {
		at
		Bits Expr
	}

	// Verify rejects with the error named Error unless Cond is true.
	Verify struct {
		at
		Cond  Expr
		Error string
	}

	// If runs Then or Else.
	If struct {
		at
		Cond       Expr
		Then, Else []Stmt
	}

	// Unsupported stands for valid P4 that has no meaning here, such as a call of a user's extern.
	// Reaching it is a *diag.LimitError with this Message.
	Unsupported struct {
		at
		Message string
	}
)

// State is a parser state. It runs Body, evaluates each of Keys once, and takes the first of Cases that matches;
// if none does it rejects with NoMatch. A plain transition has no keys and one case without matches.
type State struct {
	// Name is unique in the Program. The states of a sub-parser are named instance.state; a further copy of a
	// state, or the rest of one after a sub-parser call, ends in $ and a number.
	Name string
	Pos  diag.Pos
	// Index is the place of the state in Program.States; it is negative for Accept and Reject.
	Index int
	Body  []Stmt
	Keys  []Expr
	Cases []Case
	// TransitionPos is where the transition stands.
	TransitionPos diag.Pos
	// Caught, if not nil, gives for each error name, and for none, the state that goes on in place of a reject.
	// Only the parser of a Pipeline has it.
	Caught map[string]*State
}

// The final states, shared by all programs. Going to Reject gives no error name.
var (
	Accept = &State{Name: "accept", Index: -1}
	Reject = &State{Name: "reject", Index: -2}
)

// Case leads to Next if all its Matches hold. Keys that do not matter have no Match.
type Case struct {
	Pos     diag.Pos
	Matches []Match
	Next    *State
}

// Match is a test of State.Keys[Key]. A and B have the key's width and sign, and are nearly always *Const.
type Match struct {
	Kind MatchKind
	Key  int
	A, B Expr
	Set  *ValueSet
}

// MatchKind says how a Match tests its key.
type MatchKind int

// The kinds of Match.
const (
	MatchValue MatchKind = iota // key == A
	MatchMask                   // key & B == A & B
	MatchRange                  // A <= key && key <= B, signed if the key is; empty if B < A
	MatchSet                    // the len(Set.Fields) keys from Key on are together a member of Set
)
