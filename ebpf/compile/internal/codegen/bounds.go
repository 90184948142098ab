package codegen

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A length that the spec demands is not checked where it stands. It becomes a debt, which is paid
// when a load needs the bytes or the packet is accepted, and forgiven if a later demand includes it.
// A check asks for all that every accepting path from there will demand.
//
// So for a spec that extracts 14 bytes, and then 20 or 40 more, the first load checks for 34.

const (
	// maxPointerOffset is MAX_PACKET_OFF: the verifier learns nothing from the check of a pointer
	// that may lie further into the packet.
	maxPointerOffset = 0xffff
	unchecked        = flow.NoDemand
	noBase           = -1
)

// base is a place in the packet, and a pointer near it. The verifier relates pointers only if they
// differ by a constant, so each variable offset has a base of its own.
type base struct {
	// offset has no constant.
	offset flow.Linear
	// pointer lies bias bytes further on.
	pointer machine.Value
	bias    int64
	// have counts the bytes from the offset that are checked.
	have int64
	// min and max are the verifier's bounds on the offset.
	min, max int64
}

func (g *generator) offset(t *term.Term) flow.Linear { return g.demands.Offset(t) }

// variable names the part of an offset that is not constant.
func (g *generator) variable(offset flow.Linear) *term.Term {
	return offset.Variable().Term(g.terms)
}

func (p *path) findBase(offset flow.Linear) int {
	return slices.IndexFunc(p.bases, func(b base) bool { return b.offset.SameBase(offset) })
}

// baseOf gives the index of an offset's base. The offset must be one that an accepted packet holds.
func (p *path) baseOf(offset flow.Linear) int {
	if at := p.findBase(offset); at != noBase {
		return at
	}
	// The new pointer starts from the known one that leaves least to add. That may be the one through which a length
	// is about to be read, so those come first.
	for _, a := range offset.Addends {
		if read, isPacket := p.packetBits(a.Term); isPacket {
			p.baseOf(p.offset(read.from))
		}
	}
	var b base
	for _, known := range p.bases {
		if offset.Covers(known.offset) && len(known.offset.Addends) >= len(b.offset.Addends) {
			b = known
		}
	}
	step := p.sum(offset.Variable().Minus(b.offset))
	if from := p.findBase(b.offset); from != noBase {
		b = p.bases[from] // the check for that length may have moved the pointer
	}
	p.show(step, flow.Range{Hi: uint64(p.p.Reach())})
	b.offset = offset.Variable()
	b.pointer = p.arith(asm.Add, operand(b.pointer), step).Value
	b.have = unchecked
	b.max += int64(p.bounds(step).Hi)
	if p.tooFar(b.max) {
		b = p.rebase(b)
	}
	p.bases = append(p.bases, b)
	return len(p.bases) - 1
}

// tooFar reports whether a check from a pointer with this bound could pass maxPointerOffset.
func (p *path) tooFar(offset int64) bool {
	return p.Reader == machine.Direct && offset+int64(p.p.Reach()) > maxPointerOffset
}

// rebase builds a base's pointer anew from its offset, after which the verifier knows nothing of
// the path that led to it.
func (p *path) rebase(b base) base {
	if p.Reader != machine.Direct {
		return base{offset: b.offset, pointer: p.forget(operand(p.advance(b, 0))).Value, have: unchecked}
	}
	offset := p.arith(asm.Sub, operand(p.advance(b, 0)), operand(machine.Data))
	p.show(offset, flow.Range{Hi: uint64(p.p.Reach())})
	pointer := p.arith(asm.Add, offset, operand(machine.Data)).Value
	return base{offset: b.offset, pointer: pointer, have: unchecked, max: int64(p.p.Reach())}
}

// advance gives a pointer count bytes past a base.
func (p *path) advance(b base, count int64) machine.Value {
	return p.arith(asm.Add, operand(b.pointer), machine.Operand{Imm: count - b.bias}).Value
}

// check rejects the packet unless it has count bytes from a base.
func (p *path) check(at int, count int64) {
	if b := &p.bases[at]; b.have < count {
		end := p.advance(*b, count)
		// The pointer that is compared takes the old one's place, which saves a copy. But the first loads, on which
		// all else waits, need not wait for the addition.
		if len(b.offset.Addends) > 0 || b.have > 0 {
			b.pointer, b.bias = end, count
		}
		b.have = count
		p.guard(machine.Cond{Jump: asm.JLE, A: end, B: operand(machine.DataEnd)})
	}
}

// lengthTest gives the test for a guard that asks for count bytes from a base that exists already.
// For any other guard, at is noBase.
func (p *path) lengthTest(guard *term.Term) (cond machine.Cond, at int, count int64) {
	needed := flow.Needed(p.terms, guard)
	if needed == nil {
		return cond, noBase, 0
	}
	offset := p.offset(needed)
	at = p.findBase(offset)
	if at != noBase {
		cond = machine.Cond{Jump: asm.JLE, A: p.advance(p.bases[at], offset.Const), B: operand(machine.DataEnd)}
	}
	return cond, at, offset.Const
}

// spare gives a base for where a length test has failed. There the verifier marks the pointer that
// was compared as past the end (mark_pkt_end), and reads nothing through it or what is made from it.
func (p *path) spare(b base, compared machine.Value) base {
	if b.pointer == compared {
		b.pointer = p.advance(b, b.bias+1)
		b.bias++
	}
	return b
}

// owe adds a debt. No debt includes another.
func (p *path) owe(length flow.Linear) {
	p.debts = slices.DeleteFunc(p.debts, length.Includes)
	if !length.IsIncludedIn(p.debts) {
		p.debts = append(p.debts, length)
	}
	if p.KeepChecks {
		p.payDebts()
	}
}

func (p *path) payDebts() {
	for _, debt := range p.debts {
		pays := func(b base) bool { return b.offset.Covers(debt) && b.have >= debt.Const }
		if !slices.ContainsFunc(p.bases, pays) {
			p.check(p.baseOf(debt), debt.Const)
		}
	}
	p.debts = nil
}

// cover makes count bytes from a base readable.
func (p *path) cover(at int, count int64) {
	offset := p.bases[at].offset
	if p.bases[at].have >= count {
		return
	}
	for _, debt := range p.debts {
		if debt.IsNear(offset) {
			count = max(count, debt.Const)
		}
	}
	p.check(at, max(count, p.need(p.source, offset)))
}

// need gives the bytes past a variable offset that a check in b is to ask for, or unchecked.
func (g *generator) need(b *flow.Block, from flow.Linear) int64 {
	if g.KeepChecks {
		return unchecked
	}
	return g.demands.From(b, from)
}

// entryNeed is need from the cursor, at the start of r.
func (g *generator) entryNeed(r *flow.Region) int64 {
	return g.need(r.Body, flow.Linear{}.Plus(g.p.Cursor, 1))
}
