package codegen

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// eBPF cannot set a register by a comparison. So a condition that must not be a jump becomes the sign of a
// number: a subtraction gives it, "and" and "or" combine two, and one shift makes a bit or a mask of it.

// maxSmall is the highest of the numbers whose differences cannot overflow into the sign.
const maxSmall = 1<<62 - 1

func (p *path) isSmall(x machine.Operand) bool { return p.bounds(x).Hi <= maxSmall || p.small[x.Value] }

func (p *path) isNegative(x machine.Operand) machine.Cond {
	return machine.Cond{Jump: asm.JSLE, A: p.register(x), B: machine.Operand{Imm: -1}}
}

// goesBySign reports whether the value of a condition is worked out from a sign. That of a spec's own flag, which may
// live on in a register, is worked out part by part instead, so that a proof can follow it.
func (g *generator) goesBySign(t *term.Term) bool {
	switch t.Op {
	case term.OpEq, term.OpUle, term.OpSle:
		return true
	case term.OpAnd, term.OpNot:
		return g.isUnsteady(t) || g.isUnsteady(g.terms.Not(t))
	default:
		return false
	}
}

// mask gives all ones if a condition holds, and else zero.
func (p *path) mask(cond *term.Term) machine.Operand {
	test, isBit := p.bitTest(cond)
	switch {
	case isBit:
	case p.goesBySign(cond):
		test = p.condition(cond)
	default:
		return p.negate(p.value(cond))
	}
	return p.arith(asm.ArSh, p.sign(test), amount(term.MaxWidth-1))
}

// sign gives a number that is negative if and only if a test holds.
func (p *path) sign(cond machine.Cond) machine.Operand {
	if len(cond.Parts) > 0 {
		return p.signOfParts(cond)
	}
	x, y := operand(cond.A), cond.B
	switch {
	case cond.Jump == asm.JEq:
		return p.signIfZero(p.arith(asm.Xor, x, y), p.isSmall(x) && p.isSmall(y), cond.Negated)
	case cond.Jump == asm.JSet && !cond.Negated && isConstant(y) && bits.OnesCount64(uint64(y.Imm)) == 1:
		return p.arith(asm.LSh, x, amount(bits.LeadingZeros64(uint64(y.Imm))))
	case cond.Jump == asm.JSet:
		return p.signIfZero(p.arith(asm.And, x, y), p.isSmall(x) || p.isSmall(y), !cond.Negated)
	case cond.Jump == asm.JSLE && y == machine.Operand{Imm: -1}:
		return p.invertIf(x, cond.Negated)
	case cond.Jump == asm.JSLE:
		// Flipping the sign bits maps the signed order onto the unsigned one.
		top := constant(1 << (term.MaxWidth - 1))
		return p.signIfAtMost(p.arith(asm.Xor, x, top), p.arith(asm.Xor, y, top), cond.Negated)
	default:
		return p.signIfAtMost(x, y, cond.Negated)
	}
}

func (p *path) signOfParts(cond machine.Cond) (result machine.Operand) {
	join := asm.And
	if cond.Negated {
		join = asm.Or
	}
	for i, part := range cond.Parts {
		part.Negated = part.Negated != cond.Negated
		if i == 0 {
			result = p.sign(part)
		} else {
			result = p.arith(join, result, p.sign(part))
		}
	}
	return result
}

func (p *path) invertIf(x machine.Operand, invert bool) machine.Operand {
	if !invert {
		return x
	}
	return p.arith(asm.Xor, x, machine.Operand{Imm: -1})
}

// signIfZero gives a number that is negative just if x is zero or, if negated, just if it is not.
func (p *path) signIfZero(x machine.Operand, isSmall, negated bool) machine.Operand {
	switch {
	case isSmall && negated:
		return p.negate(x)
	case isSmall:
		return p.arith(asm.Sub, x, constant(1))
	default:
		// Of any number but zero and its negation, at least one has the top bit set.
		return p.invertIf(p.arith(asm.Or, x, p.negate(x)), !negated)
	}
}

// signIfAtMost is the same for x <= y, unsigned.
func (p *path) signIfAtMost(x, y machine.Operand, negated bool) machine.Operand {
	switch {
	case !p.isSmall(y):
		// Where the top bits differ, x's says that x is the greater.
		return p.invertIf(p.blend(p.arith(asm.Xor, x, y), x, p.arith(asm.Sub, y, x)), !negated)
	case !p.isSmall(x):
		return p.invertIf(p.arith(asm.Or, p.arith(asm.Sub, y, x), x), !negated)
	case negated && y == constant(0):
		return p.negate(x)
	case negated:
		return p.arith(asm.Sub, y, x)
	case isConstant(y):
		return p.arith(asm.Sub, x, machine.Operand{Imm: y.Imm + 1})
	default:
		return p.arith(asm.Sub, p.arith(asm.Sub, x, y), constant(1))
	}
}

// choice computes an OpIte.
func (p *path) choice(cond, then, otherwise *term.Term) machine.Operand {
	switch {
	case otherwise.IsZero():
		return p.onlyIf(cond, p.mask(cond), p.value(then))
	case then.IsZero():
		return p.choice(p.terms.Not(cond), otherwise, then)
	case then.IsConst() && otherwise.IsConst():
		return p.arith(asm.Xor, p.onlyIf(cond, p.mask(cond), constant(then.Value^otherwise.Value)), p.value(otherwise))
	default:
		return p.blend(p.mask(cond), p.value(then), p.value(otherwise))
	}
}

// onlyIf gives x if a condition holds, and else zero, from that condition's mask.
//
// Late releases of Linux 6.12 walk on twice from "mask &= constant" (maybe_fork_scalars), so a row of those, as in a
// CRC, does not load. "constant &= mask" may cost a move and has no such effect. A blend can do without: its fork
// stands for the branch that it replaced.
func (p *path) onlyIf(cond *term.Term, mask, x machine.Operand) machine.Operand {
	if !isConstant(x) || p.isUnsteady(cond) || p.isUnsteady(p.terms.Not(cond)) {
		return p.arith(asm.And, mask, x)
	}
	return p.arith(asm.And, operand(p.register(x)), mask)
}

// multipleOfBit gives times if a condition holds, and else zero. times is positive.
func (p *path) multipleOfBit(cond *term.Term, times int64) machine.Operand {
	test, isBit := p.bitTest(cond)
	switch {
	case !isBit && p.goesBySign(cond):
		return p.onlyIf(cond, p.mask(cond), machine.Operand{Imm: times})
	case !isBit:
		return p.arith(asm.Mul, p.value(cond), machine.Operand{Imm: times})
	}
	// The bit is scaled where it lies.
	bit := test.B.Imm
	result := p.arith(asm.And, operand(test.A), test.B)
	if test.Negated {
		result = p.arith(asm.Xor, result, test.B)
	}
	excess := max(0, bits.TrailingZeros64(uint64(bit))-bits.TrailingZeros64(uint64(times)))
	return p.arith(asm.Mul, p.arith(asm.RSh, result, amount(excess)), machine.Operand{Imm: times / (bit >> excess)})
}

// bitTest gives the JSET for a condition that is one bit of a symbol, or its negation. The bit must fit an immediate.
func (p *path) bitTest(cond *term.Term) (test machine.Cond, isBit bool) {
	if cond.Op == term.OpNot {
		test, isBit = p.bitTest(cond.Args[0])
		return test.Not(), isBit
	}
	if cond.Op != term.OpSlice || !cond.Args[0].IsSymbol() || cond.Low >= 31 {
		return test, false
	}
	return machine.Cond{Jump: asm.JSet, A: p.register(p.value(cond.Args[0])), B: constant(1 << cond.Low)}, true
}
