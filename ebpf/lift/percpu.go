package lift

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// thisCPU is what unknownCall makes of bpf_get_smp_processor_id.
func (l *lifter) thisCPU() *term.Term {
	return l.b.ZeroExtend(l.surrounding("the result of bpf_get_smp_processor_id", 32, l.number(0)), wordBits)
}

// otherCPUs gives the home of the values that a per-CPU map has for the CPUs that do not run the program.
// A key there ends with the CPU, and with whether the run made the entry, which clears those values.
func (l *lifter) otherCPUs(own *home) *home {
	name := own.name + " on another CPU"
	if l.homes[name] != nil {
		return l.homes[name]
	}
	h := &home{subject: own.subject, name: name, size: own.size, foreign: true, inner: own.inner}
	h.underneath = func(key []*term.Term, offset *term.Term) *term.Term {
		last := len(key) - 1
		if l.isEmpty(own) {
			return l.b.Const(0, 8)
		}
		before := l.surrounding("a byte of "+name, 8, addressOf(key[:last], offset)...)
		return l.b.Ite(l.b.Eq(key[last], l.number(0)), before, l.b.Const(0, 8))
	}
	l.homes[name] = h
	return h
}

// lookupOnCPU is bpf_map_lookup_percpu_elem.
func (m *machine) lookupOnCPU() value {
	b, null := m.b, number(m.number(0))
	table := m.needMap(asm.R1, "bpf_map_lookup_percpu_elem", isPerCPU)
	if table == nil {
		return null
	}
	h, cpu := table.home, m.argument32(asm.R3)
	if m.ask(b.Eq(cpu, m.thisCPU())) {
		return m.lookupIn(table)
	}
	key := m.inTable(table, m.needKey(table)...)
	last := b.ZeroExtend(m.surrounding("the number of the last CPU", 32), wordBits)
	exists := b.Or(b.Ule(cpu, last), b.Ule(cpu, m.thisCPU()))
	if !m.ask(b.And(exists, m.present(table, key))) {
		return null
	}
	made := b.Bool(false)
	if isHash(h.spec) {
		era := m.era(h)
		made = b.Or(b.Not(m.hadEntry(era, h, key)), b.Eq(m.entryState(m.now, era, h, key), b.Const(renewed, 8)))
	}
	return m.pointAt(sharedRegion, m.otherCPUs(h), append(key, cpu, b.ZeroExtend(made, wordBits)))
}
