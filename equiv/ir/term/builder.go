package term

import (
	"fmt"
	"slices"
)

// Builder makes terms. Terms of different Builders must not be mixed (see Import), and a Builder
// serves one goroutine at a time. Its methods panic on operands of the wrong width.
type Builder struct {
	// table holds every term, by open addressing. Its length is a power of two, and it is at most half full.
	table []*Term
	count int
	// truth and lies are the two constant conditions.
	truth, lies *Term
	cuts        map[lowBits]*Term
	fetches     map[fetched]*Term
	// room is for the addends of a sum. It is nil while one is being made.
	room []addend
	// parities is made on first use.
	parities *parities
}

// lowBits is the key of an answer of cut.
type lowBits struct {
	of    *Term
	width int
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	b := &Builder{table: make([]*Term, 1<<8), cuts: map[lowBits]*Term{}, fetches: map[fetched]*Term{}}
	b.lies, b.truth = b.Const(0, 1), b.Const(1, 1)
	return b
}

// Count is the number of terms made so far, and so above every ID.
func (b *Builder) Count() int { return b.count }

// Const gives the low width bits of value.
func (b *Builder) Const(value uint64, width int) *Term {
	return b.intern(&Term{Op: OpConst, Width: width, Value: value & Mask(width)})
}

// Bool gives the constant condition.
func (b *Builder) Bool(value bool) *Term {
	if value {
		return b.truth
	}
	return b.lies
}

// Reg reads a whole register of the given width.
func (b *Builder) Reg(number, width int) *Term { return b.RegPart(number, 0, width) }

// RegPart is a symbol of its own for some bits of a register. Invariants use it; automata do not.
func (b *Builder) RegPart(number, low, width int) *Term {
	return b.intern(&Term{Op: OpReg, Width: width, Value: uint64(number), Low: low})
}

// Input is an unknown that stays fixed for a packet and is the same on both sides.
func (b *Builder) Input(name string, width int) *Term {
	return b.intern(&Term{Op: OpInput, Width: width, Name: name})
}

// Havoc is an arbitrary value. An automaton writes visit 0 and gets a new value each time the
// node runs.
func (b *Builder) Havoc(site, visit, width int) *Term {
	return b.intern(&Term{Op: OpHavoc, Width: width, Value: uint64(site), Low: visit})
}

// LengthSymbol is the packet's length in bytes, LengthWidth bits wide.
func (b *Builder) LengthSymbol() *Term { return b.intern(&Term{Op: OpLength, Width: LengthWidth}) }

// Length is the packet's length in bytes, 64 bits wide.
func (b *Builder) Length() *Term { return b.ZeroExtend(b.LengthSymbol(), MaxWidth) }

// Has is the condition that the packet holds at least count bytes.
func (b *Builder) Has(count *Term) *Term { return b.Ule(count, b.Length()) }

// Byte reads the packet at a 64-bit offset.
func (b *Builder) Byte(offset *Term) *Term {
	needWidth(offset, MaxWidth)
	return b.node(OpByte, 8, offset)
}

// Apply is an unknown function of args, such as the contents of a map. One name must always be
// used with the same widths.
func (b *Builder) Apply(name string, width int, args ...*Term) *Term {
	return b.intern(&Term{Op: OpApply, Width: width, Name: name, Args: args})
}

// Verbatim makes a term like shape over args without rewriting it, so that tests can hold each
// rewrite against the term that it replaces.
func (b *Builder) Verbatim(shape *Term, args ...*Term) *Term {
	return b.intern(&Term{Op: shape.Op, Width: shape.Width, Value: shape.Value, Low: shape.Low,
		Name: shape.Name, Args: args, Coefs: shape.Coefs})
}

// Rebuild makes a term like shape over args, in normal form.
func (b *Builder) Rebuild(shape *Term, args ...*Term) *Term {
	switch shape.Op {
	case OpPut:
		return b.Put(args[memoryArg], args[byteArg], args[putCountArg], args[putAddressArg:]...)
	case OpFetch:
		// Fetch keeps its slice, which would move every caller's args to the heap.
		return b.Fetch(args[memoryArg], args[byteArg], slices.Clone(args[fetchAddressArg:])...)
	case OpSlice:
		return b.Slice(args[0], shape.Low, shape.Width)
	case OpConcat:
		return b.Concat(args...)
	case OpSum:
		return b.Sum(shape.Width, shape.Value, args, shape.Coefs)
	case OpMul:
		return b.Mul(args[0], args[1])
	case OpUDiv:
		return b.UDiv(args[0], args[1])
	case OpURem:
		return b.URem(args[0], args[1])
	case OpNot:
		return b.Not(args[0])
	case OpAnd:
		return b.And(args...)
	case OpOr:
		return b.Or(args...)
	case OpXor:
		return b.Xor(args[0], args[1])
	case OpShl:
		return b.Shl(args[0], args[1])
	case OpLShr:
		return b.LShr(args[0], args[1])
	case OpAShr:
		return b.AShr(args[0], args[1])
	case OpEq:
		return b.Eq(args[0], args[1])
	case OpUle:
		return b.Ule(args[0], args[1])
	case OpSle:
		return b.Sle(args[0], args[1])
	case OpIte:
		return b.Ite(args[0], args[1], args[2])
	default:
		return b.Verbatim(shape, args...)
	}
}

func (b *Builder) node(op Op, width int, args ...*Term) *Term {
	return b.intern(&Term{Op: op, Width: width, Args: args})
}

// intern returns the one term equal to shape. It keeps nothing of shape, which can stay on the
// caller's stack.
func (b *Builder) intern(shape *Term) *Term {
	hash := shape.structuralHash()
	t, slot := b.find(shape, hash)
	if t != nil {
		return t
	}
	t = newTerm(shape, b.count, hash)
	b.table[slot] = t
	b.count++
	if 2*b.count > len(b.table) {
		b.grow()
	}
	return t
}

// find gives the term equal to shape, or else nil and the free slot where it belongs.
func (b *Builder) find(shape *Term, hash uint64) (t *Term, slot int) {
	slot = int(hash) & (len(b.table) - 1)
	for ; b.table[slot] != nil; slot = (slot + 1) & (len(b.table) - 1) {
		if t := b.table[slot]; t.hash == hash && t.hasShape(shape) {
			return t, slot
		}
	}
	return nil, slot
}

// structuralHash computes Hash. The order of operands in normal forms depends on it.
func (t *Term) structuralHash() uint64 {
	hash := Mix(uint64(t.Op)<<56|uint64(t.Width)<<48, uint64(t.Low))
	hash = Mix(hash, t.Value)
	for i := range len(t.Name) {
		hash = Mix(hash, uint64(t.Name[i]))
	}
	for _, arg := range t.Args {
		hash = Mix(hash, arg.hash)
	}
	for _, coef := range t.Coefs {
		hash = Mix(hash, coef)
	}
	return hash
}

// hasShape compares one level only: arguments are interned, so equal ones are the same pointer.
func (t *Term) hasShape(shape *Term) bool {
	return t.Op == shape.Op && t.Width == shape.Width && t.Value == shape.Value && t.Low == shape.Low &&
		t.Name == shape.Name && slices.Equal(t.Args, shape.Args) && slices.Equal(t.Coefs, shape.Coefs)
}

// newTerm makes a lasting copy of shape, with all that is derived from it.
func newTerm(shape *Term, id int, hash uint64) *Term {
	if shape.Width < 1 || shape.Width > MaxWidth {
		panic(fmt.Sprintf("term: width %d", shape.Width))
	}
	// Sharing even the name would make escape analysis move every caller's shape to the heap.
	t := &Term{
		Op:    shape.Op,
		Width: shape.Width,
		Value: shape.Value,
		Low:   shape.Low,
		Name:  string([]byte(shape.Name)),
		Args:  make([]*Term, len(shape.Args)),
		Coefs: make([]uint64, len(shape.Coefs)),
		id:    id,
		hash:  hash,
		ops:   1 << shape.Op,
	}
	copy(t.Args, shape.Args)
	copy(t.Coefs, shape.Coefs)
	if t.IsSymbol() {
		// The hash's top six bits pick one of the filter's 64.
		t.symbols = 1 << (hash >> 58)
	}
	for _, arg := range t.Args {
		t.symbols |= arg.symbols
		t.ops |= arg.ops
	}
	t.max, t.exact = t.bound()
	return t
}

// grow makes the table four times as large, so that a term is seldom moved.
func (b *Builder) grow() {
	table := make([]*Term, 4*len(b.table))
	for _, t := range b.table {
		if t == nil {
			continue
		}
		slot := int(t.hash) & (len(table) - 1)
		for table[slot] != nil {
			slot = (slot + 1) & (len(table) - 1)
		}
		table[slot] = t
	}
	b.table = table
}

// Mix folds value into a running hash. It is seedless, so that results repeat from run to run.
// The multipliers are large and odd; the shifts bring their high bits, which are well mixed, down.
func Mix(hash, value uint64) uint64 {
	hash = ((hash+1)*0xa0761d6478bd642f ^ value) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>32) * 0xd6e8feb86659fd93
	return hash ^ hash>>29
}

func needWidth(t *Term, width int) {
	if t.Width != width {
		panic(fmt.Sprintf("term: %v has width %d, not %d", t, t.Width, width))
	}
}
