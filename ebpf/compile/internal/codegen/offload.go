package codegen

import (
	"math"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The nfp driver multiplies only what the verifier knows to fit in 32 bits, and the verifier knows
// nothing of a number whose bytes were swapped.

// factor gives the value of a term that is to be multiplied.
func (p *path) factor(t *term.Term) machine.Operand {
	value := p.value(t)
	if !p.Offload || isConstant(value) || t.Max() > math.MaxUint32 {
		return value
	}
	return p.truncate(value, 32)
}

func (p *path) multiple(t *term.Term, times int64) machine.Operand {
	if t.Width == 1 && times > 1 && times <= math.MaxInt32 {
		return p.multipleOfBit(t, times)
	}
	// A power of two becomes a shift, which has no such limit.
	if bits.OnesCount64(uint64(times)) == 1 {
		return p.arith(asm.Mul, p.value(t), machine.Operand{Imm: times})
	}
	return p.arith(asm.Mul, p.factor(t), machine.Operand{Imm: times})
}
