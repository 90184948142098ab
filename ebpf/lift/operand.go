package lift

import (
	"math"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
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
