package lift

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A lock keeps out only those who take the same one, and an atomic instruction only those who use one too. So each
// byte that is written under such a guard gets its mark, beside those that it has. A lock's mark is an unknown
// function of where it lies. A proof covers every such function, and so one that gives any one lock a bit of its own.

const (
	// lockName is 1 while the program holds a spin lock, and lockMarkName is then its mark.
	lockName     = "lock held"
	lockMarkName = "mark of the lock"

	// atomicBit is the mark of an atomic instruction, and lockBit is part of every lock's.
	atomicBit = 1
	lockBit   = 2
)

// MayLock reports whether a program calls bpf_spin_lock, or may have an update of a map take the lock in its value.
func MayLock(o *object.Object, name string) bool {
	program, err := o.AnyProgram(name)
	return err == nil && slices.ContainsFunc(program.Instructions, func(ins object.Instruction) bool {
		locks := ins.IsBuiltinCall() && asm.BuiltinFunc(ins.Constant) == asm.FnSpinLock
		return locks || ins.IsLoadFromMap() && holdsLock(o.Maps[ins.Reference()])
	})
}

// holdsLock reports whether the values of a map, or of the maps within it, have a lock. The map may be nil.
func holdsLock(spec *ebpf.MapSpec) bool {
	return spec != nil && (slices.ContainsFunc(object.SpecialFields(spec.Value), isSpinLock) || holdsLock(spec.InnerMap))
}

func (l *lifter) watchesLocks() bool { return l.hasLocks && l.doubts(Locks) }

// lockMarks is the memory of the marks in a home.
func (l *lifter) lockMarks(h *home) location { return l.location("locks of %s", h.name) }

// markOfLock goes by the value or the object that has the lock, since none can have two.
func (l *lifter) markOfLock(holder string, key ...*term.Term) *term.Term {
	const unknownBits = 6
	own := l.nameless("the mark of the lock in "+holder, unknownBits, key...)
	return l.b.Concat(own, l.b.Const(lockBit, 8-unknownBits))
}

// setLock takes the lock in r1, or gives it up.
func (m *machine) setLock(takes bool) {
	m.set(m.location(lockName), m.derived(m.b.Bool(takes)))
	if !takes || !m.watchesLocks() {
		return
	}
	if r := m.need(m.register(asm.R1)).region; r != nil && r.home != nil {
		m.set(m.location(lockMarkName), m.derived(m.markOfLock(r.home.name, m.keyOf(r)...)))
	} else {
		m.set(m.location(lockMarkName), m.derived(m.markOfLock("an object", m.argument64(asm.R1))))
	}
}

// markGuards follows a write to a home whose atomicity is watched.
func (m *machine) markGuards(h *home, key []*term.Term, offset *term.Term, size int) {
	if !m.watchesLocks() {
		return
	}
	b, none := m.b, m.b.Const(0, 8)
	isHeld := m.bounds.settle(b.Not(m.is(m.now(m.location(lockName)), 0)))
	mark := b.Ite(isHeld, b.Slice(m.now(m.location(lockMarkName)), 0, 8), none)
	switch m.guard {
	case byInstruction:
		mark = b.Or(mark, b.Const(atomicBit, 8))
	case byOwnLock:
		mark = m.markOfLock(h.name, key...)
	case unguarded:
	}
	before := m.now(m.lockMarks(h))
	for i := 0; i < size && !mark.IsZero(); i++ {
		address := addressOf(key, b.AddConst(offset, int64(i)))
		marks := b.Or(b.Fetch(before, none, address...), mark)
		m.set(m.lockMarks(h), number(b.Put(m.now(m.lockMarks(h)), marks, m.number(1), address...)))
	}
}

// guard is what makes a write atomic by itself.
type guard int

const (
	unguarded guard = iota
	byInstruction
	// byOwnLock is an update with BPF_F_LOCK.
	byOwnLock
)

func (l *lifter) viewLock(read reader, h *home, address []*term.Term) []shown {
	if !l.watchesLocks() {
		return nil
	}
	return []shown{show(ir.Lock, l.onlyIf(l.doubt(Locks), l.b.Fetch(read(l.lockMarks(h)), l.b.Const(0, 8), address...)))}
}
