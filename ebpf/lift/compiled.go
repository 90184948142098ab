package lift

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
)

// The only actions of a TC program that parsegate compiled. They mean the same in tcx and in clsact.
const (
	TCNext = "TC_ACT_UNSPEC"
	TCShot = "TC_ACT_SHOT"
)

func (l *lifter) isFunction() bool { return l.object.Build != nil && l.object.Build.Function }

// startFunction hands a compiled function its record.
func (m *machine) startFunction() {
	if !m.isFunction() {
		return
	}
	// The file numbers the codes, so the result must show them.
	codes := "0 on accept"
	for i, reason := range m.object.Build.Codes {
		codes += fmt.Sprintf(", %d for %s", object.TooShortCode+i, reason)
	}
	m.assume(m.program.Name + " is a function that returns " + codes)
	if m.record != nil {
		m.setRegister(asm.R2, value{region: m.recordRegion(), bits: m.number(0)})
		m.assume("the caller passes a record that lies outside the packet and the context")
	}
}

// finishFunction returns from a compiled function. Each code is a reject for its P4 error. The caller
// may let the packet travel on after any.
func (m *machine) finishFunction() {
	result := m.needNumber(m.register(asm.R0), 4)
	ways := []way{m.exit(m.is(result, 0), ir.Exit{Verdict: ir.Accept, Fate: ir.Onward})}
	for i, reason := range m.object.Build.Codes {
		rejects := ir.Exit{Verdict: ir.Reject, Reason: reason, Fate: ir.Onward}
		// The file chooses the names, so it must not be able to choose the one that has no goals.
		if reason != StartsOver {
			ways = append(ways, m.exit(m.is(result, object.TooShortCode+i), rejects))
		}
	}
	m.leave(append(ways, m.exit(m.b.Bool(true), m.unmodelled("a result that is none of the function's codes")))...)
}
