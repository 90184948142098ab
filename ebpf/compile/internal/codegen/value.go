package codegen

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// value gives t, zero-extended. It never branches, so it adds no paths for the verifier to walk.
func (p *path) value(t *term.Term) machine.Operand {
	if t.IsConst() {
		return constant(t.Value)
	}
	value, found := p.values[t]
	if !found {
		value = p.compute(t)
		p.values[t] = value
		if !isConstant(value) && t.Max() <= maxSmall {
			p.small[value.Value] = true
		}
	}
	return value
}

var bitwise = map[term.Op]asm.ALUOp{term.OpAnd: asm.And, term.OpOr: asm.Or, term.OpXor: asm.Xor}

func (p *path) compute(t *term.Term) machine.Operand {
	if _, isPacket := p.packetBits(t); isPacket || t.Op == term.OpConcat {
		return p.concat(t)
	}
	if p.goesBySign(t) {
		return p.topBit(p.sign(p.condition(t)))
	}
	switch t.Op {
	case term.OpReg:
		if t == p.p.Cursor && p.holdsPointer(p.region) {
			at := p.baseOf(p.offset(t))
			return p.arith(asm.Sub, operand(p.advance(p.bases[at], 0)), operand(machine.Data))
		}
		return operand(param(t))
	case term.OpApply:
		return p.isListed(t)
	case term.OpLength:
		return p.arith(asm.Sub, operand(machine.DataEnd), operand(machine.Data))
	case term.OpSlice:
		return p.field(p.value(t.Args[0]), t.Low, t.Width, term.BitsFor(t.Args[0].Max()))
	case term.OpSum:
		return p.wrappingSum(t)
	case term.OpNot:
		return p.arith(asm.Xor, p.value(t.Args[0]), constant(term.Mask(t.Width)))
	case term.OpAnd, term.OpOr, term.OpXor:
		result := p.value(t.Args[0])
		for _, arg := range t.Args[1:] {
			result = p.arith(bitwise[t.Op], result, p.value(arg))
		}
		return result
	case term.OpIte:
		return p.choice(t.Args[0], t.Args[1], t.Args[2])
	case term.OpShl, term.OpLShr, term.OpAShr:
		return p.shift(t)
	case term.OpMul:
		return p.binary(t, p.factor(t.Args[0]), p.factor(t.Args[1]))
	default:
		return p.binary(t, p.value(t.Args[0]), p.value(t.Args[1]))
	}
}

func (p *path) binary(t *term.Term, x, y machine.Operand) machine.Operand {
	width := t.Args[0].Width
	switch t.Op {
	case term.OpMul:
		return p.truncate(p.arith(asm.Mul, x, y), width)
	case term.OpUDiv:
		// eBPF divides by zero to zero, a term to all ones.
		quotient := p.arith(asm.Div, x, y)
		if isConstant(y) {
			return quotient
		}
		onesIfZero := p.truncate(p.mask(p.terms.Eq(t.Args[1], p.terms.Const(0, width))), width)
		return p.arith(asm.Or, quotient, onesIfZero)
	case term.OpURem:
		return p.arith(asm.Mod, x, y)
	default:
		panic("codegen: no code for " + t.Op.String())
	}
}

// shift shifts by an amount that is not constant. eBPF takes that modulo 64, and a term does not.
func (p *path) shift(t *term.Term) machine.Operand {
	x, by := p.value(t.Args[0]), p.value(t.Args[1])
	// fits is all ones if the amount is below 64, and else zero.
	fits := constant(term.Mask(term.MaxWidth))
	if t.Args[1].Max() >= term.MaxWidth {
		const amountBits = 6
		fits = p.mask(p.terms.Ule(t.Args[1], p.terms.Const(term.MaxWidth-1, t.Args[1].Width)))
		by = p.truncate(p.blend(fits, by, amount(term.MaxWidth-1)), amountBits)
	}
	var result machine.Operand
	switch t.Op {
	case term.OpAShr:
		shifted := p.arith(asm.ArSh, p.leftAlign(x, t.Width), by)
		return p.arith(asm.RSh, shifted, amount(term.MaxWidth-t.Width))
	case term.OpShl:
		result = p.truncate(p.arith(asm.LSh, x, by), t.Width)
	default:
		result = p.arith(asm.RSh, x, by)
	}
	if isConstant(fits) {
		return result
	}
	return p.arith(asm.And, result, fits)
}

// wrappingSum gives an OpSum, cut to its width unless it is known to fit.
func (p *path) wrappingSum(t *term.Term) machine.Operand {
	facts := p.facts
	if p.KeepMasks {
		facts = p.plain
	}
	if form, _, exact := facts.Exact(t); exact {
		return p.sum(form)
	}
	form := flow.Linear{Const: term.Signed(t.Value, t.Width)}
	for i, arg := range t.Args {
		form.Addends = append(form.Addends, flow.Addend{Term: arg, Coef: term.Signed(t.Coefs[i], t.Width)})
	}
	return p.truncate(p.sum(form), t.Width)
}

// sum adds up modulo 2^64. A sum has a packet's fields as single bytes, so it first joins them again.
func (p *path) sum(form flow.Linear) machine.Operand {
	// In 256*byte(2) + byte(3), the second addend starts at the bit where the first ends, and its
	// coefficient, moved up by its width, is the first's. starting finds an addend by those two.
	type place struct {
		from *term.Term
		bit  int64
		coef int64
	}
	starting := map[place]int{}
	for i, a := range form.Addends {
		if run, isPacket := p.packetBits(a.Term); isPacket {
			starting[place{run.from, run.bit, a.Coef << a.Term.Width}] = i
		}
	}
	// next has, for each addend, the one that holds the bits after it in the same field.
	next, continues := map[int]int{}, map[int]bool{}
	for i, a := range form.Addends {
		run, isPacket := p.packetBits(a.Term)
		if !isPacket {
			continue
		}
		j, found := starting[place{run.from, run.bit + int64(run.width), a.Coef}]
		if found && !continues[j] {
			next[i] = j
			continues[j] = true
		}
	}
	joined := flow.Linear{Const: form.Const}
	for i, field := range form.Addends {
		if continues[i] {
			continue
		}
		for j, more := next[i]; more; j, more = next[j] {
			if low := form.Addends[j]; field.Term.Width+low.Term.Width <= term.MaxWidth {
				field = flow.Addend{Term: p.terms.Concat(field.Term, low.Term), Coef: low.Coef}
			} else {
				joined.Addends = append(joined.Addends, field)
				field = low
			}
		}
		joined.Addends = append(joined.Addends, field)
	}
	return p.sumOfAddends(joined)
}

// sumOfAddends adds before it subtracts, so that the verifier keeps its bounds.
func (p *path) sumOfAddends(form flow.Linear) machine.Operand {
	addends := slices.Clone(form.Addends)
	sign := func(a flow.Addend) int64 { return a.Coef >> 63 }
	slices.SortStableFunc(addends, func(x, y flow.Addend) int { return cmp.Compare(sign(y), sign(x)) })
	total, rest := constant(0), form.Const
	for _, a := range addends {
		if a.Coef > 0 {
			total = p.arith(asm.Add, total, p.multiple(a.Term, a.Coef))
			continue
		}
		if rest > 0 {
			total = p.arith(asm.Add, total, machine.Operand{Imm: rest})
			rest = 0
		}
		total = p.arith(asm.Sub, total, p.multiple(a.Term, -a.Coef))
	}
	if rest < 0 {
		return p.arith(asm.Sub, total, machine.Operand{Imm: -rest})
	}
	return p.arith(asm.Add, total, machine.Operand{Imm: rest})
}
