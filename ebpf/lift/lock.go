package lift

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A lock keeps out only those who take the same one. So each byte that is written under a lock is marked with an
// unknown function of the lock's address. A proof covers every such function, and so one that tells two locks apart.

const (
	// lockName is 1 while the program holds a spin lock, and lockMarkName is then its mark, which is never zero.
	lockName     = "lock held"
	lockMarkName = "mark of the lock"
)

// TakesLock reports whether a program has a call of bpf_spin_lock.
func TakesLock(o *object.Object, name string) bool {
	program, err := o.AnyProgram(name)
	return err == nil && slices.ContainsFunc(program.Instructions, func(ins object.Instruction) bool {
		return ins.IsBuiltinCall() && asm.BuiltinFunc(ins.Constant) == asm.FnSpinLock
	})
}

func (l *lifter) watchesLocks() bool { return l.hasLocks && l.doubts(Locks) }

// lockMarks is the memory of the marks in a home.
func (l *lifter) lockMarks(h *home) location { return l.location("locks of %s", h.name) }

// setLock takes the lock in r1, or gives it up.
func (m *machine) setLock(takes bool) {
	m.set(m.location(lockName), m.derived(m.b.Bool(takes)))
	if takes && m.watchesLocks() {
		mark := m.nameless("the mark of a lock", 8, m.argument64(asm.R1))
		m.set(m.location(lockMarkName), m.derived(m.b.Or(mark, m.b.Const(1, 8))))
	}
}

// markLock follows a write to a home whose atomicity is watched.
func (m *machine) markLock(h *home, address []*term.Term, size int) {
	isHeld := m.bounds.settle(m.b.Not(m.is(m.now(m.location(lockName)), 0)))
	if m.watchesLocks() && !isHeld.IsZero() {
		mark, count := m.b.Slice(m.now(m.location(lockMarkName)), 0, 8), m.onlyIf(isHeld, m.number(size))
		m.set(m.lockMarks(h), number(m.b.Put(m.now(m.lockMarks(h)), mark, count, address...)))
	}
}

func (l *lifter) viewLock(read reader, h *home, address []*term.Term) []shown {
	if !l.watchesLocks() {
		return nil
	}
	return []shown{show(ir.Lock, l.onlyIf(l.doubt(Locks), l.b.Fetch(read(l.lockMarks(h)), l.b.Const(0, 8), address...)))}
}
