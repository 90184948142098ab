package lift

import (
	"math"
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The rarer operands of unknown functions. An allocated object counts as the kernel's memory: each store into it is
// in the journal, and each load is an unknown function of all the calls and stores before it.

// fieldTypes are the members that a program can only hand to the kernel, and whose bytes it cannot touch.
var fieldTypes = []string{
	"bpf_timer", "bpf_wq", "bpf_task_work", "bpf_list_head", "bpf_list_node", "bpf_rb_root", "bpf_rb_node",
}

// readField takes a timer, a list or the like by its address.
func (c *unknownCall) readField(given value, arg helper.Arg) {
	r := c.need(given).region
	if !slices.Contains(fieldTypes, arg.Type) || r == nil || r.home == nil && !given.isInKernel() {
		c.refuse("the call of %s", c.function.Name)
		return
	}
	c.add(c.needNumber(given, wordSize))
}

// readLocalType stands a number for what the kernel makes of a type.
func (c *unknownCall) readLocalType(register asm.Register) {
	id := c.needNumber(c.register(register), wordSize)
	description, found := c.object.DescribeAllocation(btf.TypeID(id.Value))
	if !id.IsConst() || id.Value > math.MaxUint32 || !found {
		c.refuse("the call of %s with this type", c.function.Name)
	}
	c.add(c.surrounding("the type of "+description, wordBits))
}

// readReferent takes the memory that a dynptr shows as a buffer.
func (c *unknownCall) readReferent(register asm.Register, arg helper.Arg) {
	d := c.nullDynptr()
	isAbsent := arg.MayBeNull && c.isNull(c.register(register))
	if !isAbsent {
		d = c.needDynptr(register)
	}
	if d.isPacket() || arg.Access != helper.Read {
		c.refuse("the call of %s on this dynptr", c.function.Name)
		return
	}
	access := helper.Read
	if c.function.Writes&helper.Referent != 0 {
		access = helper.Updated
	}
	c.add(c.b.Bool(isAbsent), c.b.Bool(d.isNull()), d.size)
	memory := c.memoryAt(d, c.number(0))
	c.reachBuffer(memory, d.size, "passes memory")
	c.buffers = append(c.buffers, operandBuffer{memory, d.size, access})
}

// requireBuffersApart refuses a call that writes where another of its buffers lies. The operands have what each
// buffer holds, and not which bytes they share, though the function may read back what it has written.
func (c *unknownCall) requireBuffersApart() {
	for j, later := range c.buffers {
		for _, earlier := range c.buffers[:j] {
			if c.ended || earlier.access == helper.Read && later.access == helper.Read {
				continue
			}
			allowed := c.b.Not(c.overlap(earlier, later))
			// A cipher may work in place. Its input and its output are its first two buffers, and are written in turn.
			if j == 1 && strings.HasPrefix(c.function.Name, "bpf_crypto_") {
				allowed = c.b.Or(allowed, c.b.Eq(earlier.pointer.bits, later.pointer.bits))
			}
			c.require(allowed, c.unmodelled("the call of %s on buffers that overlap", c.function.Name))
		}
	}
}

// overlap is the condition that two buffers may share a byte. Both have been reached, so no sum wraps.
func (m *machine) overlap(x, y operandBuffer) *term.Term {
	if x.size.IsZero() || y.size.IsZero() {
		return m.b.Bool(false)
	}
	beginsBeforeEnd := func(one, other operandBuffer) *term.Term {
		return m.b.Ult(one.pointer.bits, m.b.Add(other.pointer.bits, other.size))
	}
	return m.b.And(m.mayCoincide(x.pointer.region, y.pointer.region), beginsBeforeEnd(x, y), beginsBeforeEnd(y, x))
}

// mayCoincide is the condition that equal offsets into two regions may lead to one byte.
func (m *machine) mayCoincide(x, y *region) *term.Term {
	switch {
	case x == y, x.kind == packetRegion && y.kind == packetRegion:
		return m.b.Bool(true)
	case x.home == nil || y.home == nil:
		return m.b.Bool(false)
	case x.home.name == y.home.name && len(x.key) == len(y.key):
		return m.sameWords(m.keyOf(x), m.keyOf(y))
	default:
		return m.b.Bool(slices.Contains(m.aliasesOf(x.home), y.home))
	}
}
