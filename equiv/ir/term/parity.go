package term

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
)

// Compilers regroup exclusive ors across shifts, masks and rotations, and turn masks into products or
// branches. Two builds of one CRC or hash then share no term, and a solver is poor at such sums. So Eq also
// compares its operands bit by bit, with each bit written as an exclusive or of atoms.

// parity names a set of atoms, and stands for their exclusive or. Equal sets have one name.
type parity uint32

// atom names a bit that is not taken apart. Atoms of one name have one value, in every situation: a name is
// given for a term and a place in it, or for an operation and the parities that its result depends on.
type atom uint32

const (
	// The atom 0 is the constant one.
	zeroBit, oneBit parity = 0, 1
	// maxAtoms bounds a set. A CRC over 64 bytes has as many.
	maxAtoms = 512
)

// parities holds what is known of the bits of one Builder's terms.
type parities struct {
	sets  [][]atom
	named map[string]parity
	atoms map[string]atom
	bits  Memo[[]parity]
	// guess gives each term its value in one arbitrary situation.
	guess Evaluator
}

// haveSameBits reports whether two terms of one width are surely equal, bit by bit.
func (b *Builder) haveSameBits(x, y *Term) bool {
	if !x.Contains(OpXor) || !y.Contains(OpXor) || x.symbols != y.symbols {
		return false
	}
	if b.parities == nil {
		p := &parities{named: map[string]parity{}, atoms: map[string]atom{}}
		p.guess.Symbol = func(symbol *Term, _ []uint64) uint64 { return symbol.hash & Mask(symbol.Width) }
		p.name(nil)
		p.name([]atom{0})
		b.parities = p
	}
	// The guess only saves work.
	p := b.parities
	return p.guess.Value(x) == p.guess.Value(y) && slices.Equal(p.of(x), p.of(y))
}

func keyOf[N ~uint32](numbers []N) string {
	key := make([]byte, 0, 4*len(numbers))
	for _, number := range numbers {
		key = binary.LittleEndian.AppendUint32(key, uint32(number))
	}
	return string(key)
}

// name takes a sorted set.
func (p *parities) name(set []atom) parity {
	key := keyOf(set)
	known, found := p.named[key]
	if !found {
		known = parity(len(p.sets))
		p.named[key], p.sets = known, append(p.sets, set)
	}
	return known
}

// opaque gives the bit that an operation makes of some numbers. Each operation has its own kind of numbers.
func (p *parities) opaque(op Op, numbers ...parity) parity {
	key := keyOf(append([]parity{parity(op)}, numbers...))
	if p.atoms[key] == 0 {
		p.atoms[key] = atom(len(p.atoms) + 1)
	}
	return p.name([]atom{p.atoms[key]})
}

func (p *parities) xor(x, y parity) parity {
	if x == zeroBit || y == zeroBit {
		return x + y
	}
	if len(p.sets[x])+len(p.sets[y]) > 2*maxAtoms {
		return p.opaque(OpXor, min(x, y), max(x, y))
	}
	var set []atom
	for _, a := range slices.Sorted(slices.Values(slices.Concat(p.sets[x], p.sets[y]))) {
		if len(set) > 0 && set[len(set)-1] == a {
			set = set[:len(set)-1]
		} else {
			set = append(set, a)
		}
	}
	return p.name(set)
}

func (p *parities) and(x, y parity) parity {
	x, y = min(x, y), max(x, y)
	switch x {
	case zeroBit:
		return zeroBit
	case oneBit, y:
		return y
	default:
		return p.opaque(OpAnd, x, y)
	}
}

// of gives the bits of a term, the lowest first.
func (p *parities) of(t *Term) []parity {
	row, found := p.bits.Get(t)
	if found {
		return row
	}
	switch t.Op {
	case OpSlice:
		row = p.of(t.Args[0])[t.Low : t.Low+t.Width]
	case OpConcat:
		for _, part := range slices.Backward(t.Args) {
			row = append(row, p.of(part)...)
		}
	case OpSum:
		row = p.ofSum(t)
	default:
		for i := range t.Width {
			row = append(row, p.bitOf(t, i))
		}
	}
	p.bits.Set(t, row)
	return row
}

func (p *parities) bitOf(t *Term, i int) parity {
	arg := func(index int) parity { return p.of(t.Args[index])[i] }
	switch {
	case t.Op == OpConst:
		return parity(t.Value >> i & 1)
	case t.Op == OpNot:
		return p.xor(arg(0), oneBit)
	case t.Op == OpXor:
		return p.xor(arg(0), arg(1))
	case t.Op == OpOr:
		return p.xor(p.xor(arg(0), arg(1)), p.and(arg(0), arg(1)))
	case t.Op == OpAnd:
		all := oneBit
		for index := range t.Args {
			all = p.and(all, arg(index))
		}
		return all
	case t.Op == OpIte:
		return p.xor(arg(2), p.and(p.of(t.Args[0])[0], p.xor(arg(1), arg(2))))
	case t.Op == OpSle && t.Args[1].IsOnes(), t.Op == OpUle && isBelowHalf(t.Args[1]):
		// These test the top bit alone: at most -1 if it is set, and at most 0x7f if it is clear.
		top := p.of(t.Args[0])[t.Args[0].Width-1]
		if t.Op == OpSle {
			return top
		}
		return p.xor(top, oneBit)
	default:
		return p.opaque(OpReg, parity(t.id), parity(i))
	}
}

func isBelowHalf(t *Term) bool { return t.IsConst() && t.Value == Mask(t.Width)>>1 }

// ofSum takes a sum as a constant plus weighted bits, whichever words those came in.
func (p *parities) ofSum(t *Term) (row []parity) {
	weights := map[parity]uint64{oneBit: t.Value}
	for i, arg := range t.Args {
		for place, bit := range p.of(arg) {
			weights[bit] += t.Coefs[i] << place
		}
	}
	constant := weights[oneBit]
	maps.DeleteFunc(weights, func(bit parity, weight uint64) bool {
		return bit <= oneBit || bits.TrailingZeros64(weight) >= t.Width
	})
	addends := slices.Sorted(maps.Keys(weights))
	if len(addends) == 1 {
		// One bit chooses between two constants, as in a mask that is made by negating it.
		flipped := constant ^ (constant + weights[addends[0]])
		for i := range t.Width {
			row = append(row, p.xor(parity(constant>>i&1), p.and(addends[0], parity(flipped>>i&1))))
		}
		return row
	}
	// A bit of the sum depends on its own column and those below, which the bit below it names.
	below := zeroBit
	for i := range t.Width {
		column := []parity{below, parity(constant >> i & 1)}
		for _, bit := range addends {
			if weights[bit]>>i&1 == 1 {
				column = append(column, bit)
			}
		}
		below = p.opaque(OpSum, column...)
		row = append(row, below)
	}
	return row
}
