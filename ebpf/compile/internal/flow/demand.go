package flow

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// NoDemand is less than any count of bytes.
const NoDemand = -1

// maxNearStep is the most that a field can add to a near length. It is above what one byte can count, in units of 8.
const maxNearStep = 1 << 12

// IsNear reports whether a check at an offset is to ask for the constant of length l too. It does not look past a
// field of two bytes, such as TLS has in a row: that spares one addition at most, and a proof would have to follow
// each packet that the check rejects through all those fields.
func (l Linear) IsNear(from Linear) bool {
	isFar := func(a Addend) bool {
		more := a.Coef - from.Coef(a.Term)
		return more > 0 && fieldMax(a.Term) > uint64(maxNearStep/more)
	}
	return l.Covers(from) && !slices.ContainsFunc(l.Addends, isFar)
}

// fieldMax bounds t by the bytes that it is made from. A byte less one is no wider a field for being held in 32 bits,
// and a register is none at all.
func fieldMax(t *term.Term) (most uint64) {
	term.Walk(func(part *term.Term) bool {
		if part.Op == term.OpByte {
			most = most<<8 | 0xff
		}
		return !part.IsSymbol() // where a byte lies does not count
	}, t)
	return min(most, t.Max())
}

// Demands finds how many bytes every accepting path from a block asks for. A packet that lacks them can be
// rejected there.
type Demands struct {
	p *Program
	// plain knows nothing of any path, so that an offset has one form throughout.
	plain   *Facts
	offsets map[*term.Term]Linear
	counts  map[demandKey]int64
}

type demandKey struct {
	block *Block
	from  *term.Term
}

// NewDemands returns Demands for p.
func (p *Program) NewDemands() *Demands {
	return &Demands{p: p, plain: NewFacts(p.Terms), offsets: map[*term.Term]Linear{}, counts: map[demandKey]int64{}}
}

// Offset is Facts.Offset with no facts.
func (d *Demands) Offset(t *term.Term) Linear {
	l, found := d.offsets[t]
	if !found {
		l = d.plain.Offset(t)
		d.offsets[t] = l
	}
	return l
}

// From gives the bytes past the variable part of an offset that every accepting path from b demands, or NoDemand.
func (d *Demands) From(b *Block, from Linear) int64 {
	key := demandKey{b, from.Variable().Term(d.p.Terms)}
	if count, found := d.counts[key]; found {
		return count
	}
	// A path that comes round to b again counts as demanding nothing.
	count := int64(NoDemand)
	d.counts[key] = count
	switch b.Exit {
	case Fork:
		count = math.MaxInt64
		for _, c := range b.Cases {
			if c.Body.Exit != Reject {
				count = min(count, d.From(c.Body, from))
			}
		}
	case Jump:
		if length, demands := d.AfterJump(b); demands && length.IsNear(from) {
			count = length.Const
		}
	default:
	}
	for _, require := range b.Requires {
		needed := Needed(d.p.Terms, require.Cond)
		if needed != nil && d.Offset(needed).IsNear(from) {
			count = max(count, d.Offset(needed).Const)
		}
	}
	d.counts[key] = min(count, int64(d.p.Reach()))
	return d.counts[key]
}

// OnEntry gives the bytes past the cursor that every accepting path from r demands, or NoDemand.
func (d *Demands) OnEntry(r *Region) int64 { return d.From(r.Body, Linear{}.Plus(d.p.Cursor, 1)) }

// AfterJump gives the length that the target of a jump is sure to demand, if there is one.
func (d *Demands) AfterJump(jump *Block) (length Linear, demands bool) {
	next := d.p.NextCursor(jump)
	if next == nil || d.OnEntry(jump.Target) == NoDemand {
		return Linear{}, false
	}
	length = d.Offset(next)
	length.Const += d.OnEntry(jump.Target)
	return length, true
}
