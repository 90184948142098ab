package lift

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// followTailCall goes on in the program that the object puts into a slot, if that comes later in the chain. As
// calls only lead forwards, a run makes fewer of them than the kernel allows. The next program gets the context, and
// through it the packet. It finds nothing in the other registers or on the stack, and its result is the run's.
func (m *machine) followTailCall(table *region, slot *term.Term) (isFollowed bool) {
	if table.home.inner || !m.resultIsFinal() {
		return false
	}
	for _, next := range m.program.Next {
		isAhead := next.Map == table.home.subject.Name && next.Start > m.pc
		if !isAhead || !m.ask(m.is(slot, int(next.Index))) {
			continue
		}
		m.assume(fmt.Sprintf("slot %d of %s holds %s, as the object says", next.Index, next.Map, next.Name))
		m.assume("earlier tail calls have not used up the kernel's limit on them")
		main, context := m.frame(frameKey{}), m.register(asm.R1)
		m.clobber(asm.R0, asm.R9)
		m.setRegister(asm.R1, context)
		m.startStack(main)
		if m.hasMayGoto {
			m.set(m.budgetUsed(main), number(m.number(0)))
		}
		m.leave(m.jumpIn(main, m.b.Bool(true), next.Start))
		return true
	}
	return false
}
