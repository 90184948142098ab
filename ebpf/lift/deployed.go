package lift

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Deployed is what a deployed variant does besides returning and filling the record. Its terms
// are over the automaton's registers at an exit.
type Deployed struct {
	// Counted is zero if no counter changed. Otherwise the counter in slot Counted-1 rose by one,
	// and no other changed.
	Counted *term.Term
	// Accepted is the record's flag, which is left out of the Layout. It is nil if there is no record.
	Accepted *term.Term
	// NextIsSet says that the slot for the next program is filled.
	NextIsSet *term.Term
	// HasRoom says that the driver grants a request for metadata, HasMetadata that the packet leaves
	// with some, and MetadataIsRecord that it is a copy of the record.
	HasRoom, HasMetadata, MetadataIsRecord *term.Term
	// Packets and Bytes are what it added to the tally of a class.
	Packets, Bytes Tallied
}

// The locations that only a deployed variant has.
const (
	countedName  = "counted"
	metadataName = "metadata.size"
)

// LiftDeployed lifts an object as a deployed variant. Counting and metadata are in Deployed, and
// all else that it changes is among the automaton's effects. program and wire are as in Options.
func LiftDeployed(o *object.Object, program string, wire bool) (*Result, *Deployed, error) {
	options := Options{Program: program, Accept: []string{"pass", "tail-call"}, TC: wire, Wire: wire}
	result, err := lift(o, options, true)
	if err != nil {
		return nil, nil, err
	}
	a := result.Automaton
	last := len(a.Outputs) - 1
	facts := a.Outputs[last].Value
	a.Outputs = a.Outputs[:last]
	deployed := &Deployed{
		Counted:          facts[0],
		NextIsSet:        facts[1],
		HasRoom:          facts[2],
		HasMetadata:      facts[3],
		MetadataIsRecord: facts[4],
	}
	tallies := facts[len(facts)-2*tallyWords:]
	deployed.Packets, deployed.Bytes = Tallied{tallies[0], tallies[1]}, Tallied{tallies[2], tallies[3]}
	if result.Layout != nil {
		flag := slices.IndexFunc(result.Layout.Members, func(m object.Member) bool {
			return m.Path == object.AcceptedMember && m.Width == 8
		})
		if flag < 0 {
			return nil, nil, diag.Errorf(diag.Pos{File: o.Name}, "the record has no byte called %s", object.AcceptedMember)
		}
		deployed.Accepted = a.Outputs[flag].Value[0]
		a.Outputs = slices.Delete(a.Outputs, flag, flag+1)
		result.Layout.Members = slices.Delete(result.Layout.Members, flag, flag+1)
	}
	return result, deployed, nil
}

// checkDeployedMaps makes sure that the maps are what their readers take them for.
func (l *lifter) checkDeployedMaps() error {
	counters := l.object.Maps[object.CountersMap]
	next := l.object.Maps[object.NextMap]
	record := l.object.Maps[object.RecordMap]
	switch {
	case counters == nil || !isArray(counters) || counters.ValueSize != wordSize:
		return errors.New("it has no array of 64-bit counters")
	case next != nil && (next.Type != ebpf.ProgramArray || next.MaxEntries != 1):
		return errors.New("the map for the next program is not a program array of one slot")
	case record != nil && record.Type != ebpf.PerCPUArray:
		return errors.New("its record is not in a per-CPU array")
	}
	return l.checkClassesMap()
}

// deployedFacts carries the terms of Deployed through assembly, as one more output.
func (l *lifter) deployedFacts() ir.Output {
	b := l.b
	register := func(at location) *term.Term { return b.Reg(int(at), wordBits) }
	nextIsSet, same := b.Bool(false), b.Bool(l.record != nil)
	if l.object.Maps[object.NextMap] != nil {
		nextIsSet = b.Apply(l.mapSymbol(l.mapHome(object.NextMap, false), mapHas), 1, l.number(0))
	}
	if l.record != nil {
		for i, cell := range l.deployedMetadata().cells {
			width := 8 * min(wordSize, l.record.Size-i*wordSize)
			same = b.And(same, b.Eq(b.Slice(register(cell), 0, width), b.Slice(register(l.recordRegion().cells[i]), 0, width)))
		}
	}
	facts := []*term.Term{register(l.location(countedName)), nextIsSet, l.hasRoom(),
		b.Ne(register(l.location(metadataName)), l.number(0)), same}
	return ir.Output{Value: append(facts, l.tallyFacts()...)}
}

func (m *machine) startDeployed() {
	m.set(m.location(countedName), number(m.number(0)))
	m.set(m.location(metadataName), number(m.number(0)))
	m.startTallies()
}

func (m *machine) isCounter(r *region) bool {
	return m.deployed && r.kind == sharedRegion && r.home.spec == m.object.Maps[object.CountersMap]
}

// count is a store into a counter. The only one modelled is the first, if it adds one and no
// other CPU can come between the read and the write.
func (m *machine) count(counter *region, size int, v value) {
	counted := m.location(countedName)
	before, after := m.needNumber(m.loadShared(counter, m.number(0), size), size), m.needNumber(v, size)
	ins := m.code[m.pc]
	isShared := counter.home.spec.Type != ebpf.PerCPUArray
	addsAtomically := ins.OpCode.Mode() == asm.AtomicMode && ins.Constant == int64(asm.Add)
	if size != wordSize || isShared && !addsAtomically {
		m.refuse("a write to part of a counter, or to a shared one that is no atomic addition,")
		return
	}
	m.require(m.b.Eq(m.get(counted).bits, m.number(0)), m.unmodelled("a second count"))
	m.require(m.b.Eq(after, m.b.AddConst(before, 1)), m.unmodelled("a change to a counter other than adding one"))
	m.set(counted, number(m.b.AddConst(m.need(m.get(counter.key[0])).bits, 1)))
	// Counted accounts for the write, so it is no effect. Nothing may depend on reading it back.
	m.set(m.contents(counter.home), m.opaque("a counter that is read after it was counted"))
}

// deployedMetadata ends where the packet begins. Like the record, it takes only known numbers.
func (l *lifter) deployedMetadata() *region {
	metadata := region{name: "the metadata", id: recordID, size: l.record.Size}
	return l.cellRegion(metadata, func(offset int) string { return fmt.Sprintf("metadata+%d", offset) })
}

func (l *lifter) hasRoom() *term.Term {
	const name = "room for metadata"
	l.meanings[name] = meaning{kind: surroundings, name: "whether the driver has " + name}
	return l.b.Input(name, 1)
}

// adjustDeployedMeta is bpf_xdp_adjust_meta. A packet comes from the driver with no metadata, and the only
// call modelled makes room for one record.
func (m *machine) adjustDeployedMeta() value {
	if m.record == nil {
		m.refuse("the call of bpf_xdp_adjust_meta")
		return number(m.number(0))
	}
	b, size, pos := m.b, m.location(metadataName), m.code[m.pc].Pos
	m.needContext(asm.R1)
	hasNone := b.Eq(m.get(size).bits, m.number(0))
	growsByRecord := b.Eq(m.needNumber(m.register(asm.R2), 4), b.Neg(b.Const(uint64(m.record.Size), 32)))
	m.require(b.And(hasNone, growsByRecord), m.unmodelled("metadata that is not the size of the record"))
	granted := m.ask(m.hasRoom())
	m.revoke(m.packet(), "a packet pointer from before the metadata was resized")
	if !granted {
		sign := b.Const(term.Mask(wordBits-errnoBits), wordBits-errnoBits)
		return number(b.Concat(sign, m.havoc(pos, "the error number of bpf_xdp_adjust_meta", errnoBits)))
	}
	m.set(size, number(m.number(m.record.Size)))
	for i, cell := range m.deployedMetadata().cells {
		m.set(cell, number(m.havoc(pos, fmt.Sprintf("what was in word %d of the metadata", i), wordBits)))
	}
	return number(m.number(0))
}

// deployedMetadataPointer is ctx->data_meta.
func (m *machine) deployedMetadataPointer() value {
	if m.record == nil || m.ask(m.b.Eq(m.get(m.location(metadataName)).bits, m.number(0))) {
		return m.opaque("ctx->data_meta")
	}
	return value{region: m.deployedMetadata(), bits: m.number(0)}
}
