package lift

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// What ctx->tstamp means depends on the whole program. At ingress, one that nowhere reads ctx->tstamp_type
// knows only the real-time clock: it reads any other time as zero, and a time that it writes is of that
// clock. This follows bpf_convert_tstamp_read and bpf_convert_tstamp_write in net/core/filter.c.

// mayReadClockType reports whether an instruction has the size and the offset of ctx->tstamp_type.
func mayReadClockType(ins object.Instruction) bool {
	resolved, _ := ins.Resolved()
	isByteLoad := ins.OpCode.Class() == asm.LdXClass && ins.OpCode.Size() == asm.Byte
	return isByteLoad && int(resolved.Offset) == findField("tstamp_type", tcFields).offset
}

// hidesClocks is the condition that the kernel shows the program only the real-time clock.
func (m *machine) hidesClocks() *term.Term {
	from, to := m.program.Around(m.pc)
	switch {
	case !slices.ContainsFunc(m.code[from:to], mayReadClockType):
		return m.atIngress()
	case from > 0:
		// The verifier takes the programs of a chain one by one.
		name := fmt.Sprint("whether the verifier finds the reads of ctx->tstamp_type dead from instruction ", from)
		return m.b.And(m.atIngress(), m.unusual(name, 1))
	default:
		return m.b.And(m.atIngress(), m.clockTypeIsDead())
	}
}

// clockTypeIsDead is the condition that the verifier reaches no read of ctx->tstamp_type. It skips the code that a
// loader's settings make dead, as far as it can tell. It is sure to do so alike only for the same code.
func (l *lifter) clockTypeIsDead() *term.Term {
	inBoth := l.unusual("whether the verifier finds the reads of ctx->tstamp_type dead", 1)
	if !l.doubts(ClockType) {
		l.assume("if both programs have a read of ctx->tstamp_type, the verifier finds it dead in both or in neither")
		return inBoth
	}
	code, found := hashCode(l.object, l.code, 0)
	if !found {
		code = sha256.Sum256(fmt.Append(nil, l.program.Name, l.object.Data))
	}
	identity := sha256.Sum256(fmt.Append(nil, code, l.fixed))
	return l.b.Ite(l.doubt(ClockType), l.nameless(fmt.Sprintf("tstamp_type is dead in %x", identity), 1), inBoth)
}

// noteClockTypeRead gives up the runs in which the read that is running is dead. There are none.
func (m *machine) noteClockTypeRead() {
	if m.doubts(ClockType) {
		m.require(m.b.Not(m.clockTypeIsDead()), ir.Exit{Verdict: ir.Reject, Reason: StartsOver})
	}
}

// visibleTimestamp is what a load of ctx->tstamp gives.
func (m *machine) visibleTimestamp() value {
	isHidden := m.b.And(m.hidesClocks(), m.b.Not(m.is(m.state("tstamp_type"), 0)))
	return m.either(isHidden, number(m.number(0)), m.field("tstamp"))
}
