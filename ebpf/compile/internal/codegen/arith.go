package codegen

import (
	"math"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

var anything = flow.Range{Hi: math.MaxUint64}

func operand(v machine.Value) machine.Operand { return machine.Operand{Value: v} }
func constant(value uint64) machine.Operand   { return machine.Operand{Imm: int64(value)} }
func amount(count int) machine.Operand        { return machine.Operand{Imm: int64(count)} }
func isConstant(o machine.Operand) bool       { return o.Value == machine.Immediate }

// isWide reports whether o is a constant that no instruction but a move can hold.
func isWide(o machine.Operand) bool { return isConstant(o) && o.Imm != int64(int32(o.Imm)) }

// bounds gives what the verifier is sure to know of o.
func (p *path) bounds(o machine.Operand) flow.Range {
	if isConstant(o) {
		return flow.Range{Lo: uint64(o.Imm), Hi: uint64(o.Imm)}
	}
	if r, found := p.seen[o.Value]; found {
		return r
	}
	return anything
}

// emit gives the result of an operation, which is done only once on a path.
func (p *path) emit(operation machine.Operation, seen flow.Range) machine.Operand {
	result, found := p.results[operation]
	if !found {
		p.last++
		result = p.last
		p.results[operation] = result
		p.out.Insts = append(p.out.Insts, machine.Inst{Operation: operation, Dst: result, Pos: p.pos})
		if seen != anything {
			p.seen[result] = seen
		}
	}
	return operand(result)
}

// register gives a value that holds o.
func (p *path) register(o machine.Operand) machine.Value {
	if !isConstant(o) {
		return o.Value
	}
	// Making a constant again costs no more than keeping it.
	operation := machine.Operation{Op: machine.OpMove, B: o}
	defer delete(p.results, operation)
	return p.emit(operation, p.bounds(o)).Value
}

// arith gives x op y on 64 bits.
func (p *path) arith(op asm.ALUOp, x, y machine.Operand) machine.Operand {
	commutes := op == asm.Add || op == asm.Mul || op == asm.And || op == asm.Or || op == asm.Xor
	if commutes && isConstant(x) {
		x, y = y, x
	}
	operation := machine.Operation{Op: machine.OpArith, ALU: op, B: y}
	value := uint64(y.Imm)
	switch {
	case !isConstant(y):
	case value == 0 && (op == asm.And || op == asm.Mul):
		return y
	case value == 0 && op != asm.Div && op != asm.Mod:
		return x
	case op == asm.Mul && bits.OnesCount64(value) == 1:
		return p.arith(asm.LSh, x, amount(bits.TrailingZeros64(value)))
	case op == asm.And && value == math.MaxUint32:
		// A 32-bit move clears the upper half.
		move := machine.Operation{Op: machine.OpMove, Narrow: true, B: operand(p.register(x))}
		return p.emit(move, flow.Range{Hi: value})
	case op == asm.And && isWide(y) && value <= math.MaxUint32:
		operation.Narrow = true
	case isWide(y):
		operation.B = operand(p.register(y))
	}
	operation.A = p.register(x)
	return p.emit(operation, derive(op, p.bounds(x), p.bounds(y), isConstant(y)))
}

// derive follows the verifier's arithmetic on bounds as far as Linux 6.1 goes, and only for numbers
// too small to overflow.
func derive(op asm.ALUOp, x, y flow.Range, constant bool) flow.Range {
	const small = math.MaxInt32
	r := anything
	switch {
	case op == asm.And:
		r = flow.Range{Hi: min(x.Hi, y.Hi)}
	case op == asm.RSh && constant:
		r = flow.Range{Lo: x.Lo >> y.Lo, Hi: x.Hi >> y.Lo}
	case x.Hi > math.MaxUint32 || y.Hi > small:
	case !constant && op != asm.Add && op != asm.Sub:
		// adjust_scalar_min_max_vals gives up on the other operations unless the second operand is known.
	case op == asm.Add:
		r = flow.Range{Lo: x.Lo + y.Lo, Hi: x.Hi + y.Hi}
	case op == asm.Sub && x.Lo >= y.Hi:
		r = flow.Range{Lo: x.Lo - y.Hi, Hi: x.Hi - y.Lo}
	case op == asm.Mul:
		r = flow.Range{Lo: x.Lo * y.Lo, Hi: x.Hi * y.Hi}
	case op == asm.LSh && y.Lo < 32:
		r = flow.Range{Lo: x.Lo << y.Lo, Hi: x.Hi << y.Lo}
	case op == asm.Or || op == asm.Xor:
		r = flow.Range{Hi: term.Mask(term.BitsFor(x.Hi | y.Hi))}
	}
	if r.Hi > math.MaxUint32 {
		return anything
	}
	return r
}

// truncate clears all but the low width bits.
func (p *path) truncate(x machine.Operand, width int) machine.Operand {
	if width <= 32 {
		return p.arith(asm.And, x, constant(term.Mask(width)))
	}
	return p.arith(asm.RSh, p.leftAlign(x, width), amount(term.MaxWidth-width))
}

func (p *path) leftAlign(x machine.Operand, width int) machine.Operand {
	if isConstant(x) {
		return machine.Operand{Imm: x.Imm << (term.MaxWidth - width)}
	}
	return p.arith(asm.LSh, x, amount(term.MaxWidth-width))
}

// field gives width bits of x from bit low up. x has no bits set from bit top up.
func (p *path) field(x machine.Operand, low, width, top int) machine.Operand {
	x = p.arith(asm.RSh, x, amount(low))
	if low+width < top {
		x = p.truncate(x, width)
	}
	return x
}

func (p *path) swap(x machine.Operand, size int) machine.Operand {
	if size == 1 {
		return x
	}
	return p.emit(machine.Operation{Op: machine.OpSwap, A: p.register(x), Size: size}, anything)
}

func (p *path) negate(x machine.Operand) machine.Operand {
	return p.emit(machine.Operation{Op: machine.OpArith, ALU: asm.Neg, A: p.register(x)}, anything)
}

func (p *path) topBit(x machine.Operand) machine.Operand {
	return p.arith(asm.RSh, x, amount(term.MaxWidth-1))
}

// blend takes each bit from x where mask has a one, and else from y.
func (p *path) blend(mask, x, y machine.Operand) machine.Operand {
	if isConstant(x) && isConstant(y) {
		return p.arith(asm.Xor, p.arith(asm.And, mask, machine.Operand{Imm: x.Imm ^ y.Imm}), y)
	}
	return p.arith(asm.Xor, p.arith(asm.And, p.arith(asm.Xor, x, y), mask), y)
}
