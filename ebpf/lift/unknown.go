package lift

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A function with no model is the same unknown function on both sides. All that a call gives and writes
// is a function of one word, its cause, which stands for all that it reads.
//
// If it changes nothing outside its arguments, the cause is a digest of them by unknown functions. A
// proof covers every such digest, and so one that never collides. The order of such calls is free.
//
// Otherwise the call goes into a journal, and the cause is its turn there. That is sound because journals
// are always compared: if two runs make the same calls with the same operands in the same order, each
// call meets the same kernel, and so gives the same. Under Options.DigestCalls they are not, so there the turn is
// no count, but a digest of all the calls so far.

// unknownCall is one call that is being worked out.
type unknownCall struct {
	*machine
	function *helper.Function
	// numbers are the operands that are words. buffers are those that are memory, by argument.
	numbers []value
	buffers []operandBuffer
	// table is the map among the arguments.
	table *region
	cause *term.Term
}

type operandBuffer struct {
	pointer value
	size    *term.Term
	access  helper.Access
}

func (m *machine) unknownCall() value { return m.callWith() }

// callWith is unknownCall for a function that also depends on some words which the table cannot name.
func (m *machine) callWith(further ...*term.Term) value {
	f := m.callee()
	result := m.opaque("the result of " + f.Name)
	switch {
	case f.Nature == helper.Log:
		return result
	case f.Nature == helper.Special, f.Writes&helper.Target != 0:
		m.refuse("the call of %s", f.Name)
		return result
	case f.Nature == helper.Clock:
		return m.readClock(f.Name)
	}
	c := &unknownCall{machine: m, function: f}
	c.readArguments()
	c.requireBuffersApart()
	c.readState()
	c.add(further...)
	if m.ended {
		return result
	}
	c.findCause()
	result = c.result()
	if m.ended {
		return result
	}
	c.count()
	c.writeBuffers(result)
	c.writeState()
	return result
}

// readClock never gives less than it did before.
func (m *machine) readClock(name string) value {
	last := m.location("latest of %s", name)
	reading := m.surrounding("a result of "+name, wordBits, m.nextCall(name))
	m.set(last, number(m.b.Ite(m.b.Ule(m.now(last), reading), reading, m.now(last))))
	return m.get(last)
}

func (c *unknownCall) isJournalled() bool {
	f := c.function
	readsBytes := f.Reads&helper.Metadata != 0 || f.Reads&helper.PacketBytes != 0 && !isPacketReader(f)
	return f.Nature == helper.Effect || f.Writes != 0 || len(f.WritesFields) > 0 || readsBytes
}

// isCausedByTurn reports whether the call's operands are compared, so that they need no digest.
func (c *unknownCall) isCausedByTurn() bool { return c.isJournalled() && !c.digestsCalls }

func (c *unknownCall) add(numbers ...*term.Term) {
	for _, n := range numbers {
		c.numbers = append(c.numbers, c.derived(n))
	}
}

func (c *unknownCall) readArguments() {
	if c.function.Number == asm.FnSnprintf {
		c.readFormatted()
		return
	}
	for i, arg := range c.function.Args {
		if c.ended {
			return
		}
		register := asm.R1 + asm.Register(i)
		switch given := c.register(register); arg.Kind {
		case helper.Unused:
		case helper.Scalar:
			c.add(c.scalar(register, arg))
		case helper.Context:
			c.readContext(register, arg)
		case helper.Map:
			c.readMap(register)
		case helper.MapKey, helper.MapValue, helper.Memory, helper.Iterator:
			c.readBuffer(register, arg)
		case helper.String:
			c.readString(given)
		case helper.Address, helper.Object:
			c.add(c.kernelAddress(given, c.function.Name))
		case helper.Field:
			c.readField(given, arg)
		case helper.Dynptr:
			c.readReferent(register, arg)
		case helper.LocalType:
			c.readLocalType(register)
		case helper.Callback:
			c.readCallback(register)
		default:
			c.refuse("the call of %s", c.function.Name)
		}
	}
}

func (c *unknownCall) scalar(register asm.Register, arg helper.Arg) *term.Term {
	return c.b.Slice(c.needNumber(c.register(register), (arg.Bits+7)/8), 0, arg.Bits)
}

func (c *unknownCall) readContext(register asm.Register, arg helper.Arg) {
	isNull := arg.MayBeNull && c.isNull(c.register(register))
	c.add(c.b.Bool(isNull))
	if !isNull {
		c.needContext(register)
	}
}

// isNull reports whether an argument is a plain number, which must then be zero.
func (c *unknownCall) isNull(given value) bool {
	if c.need(given).region != nil {
		return false
	}
	c.require(c.b.Eq(given.bits, c.number(0)), c.fault("passes a plain number for a pointer"))
	return true
}

func (c *unknownCall) readMap(register asm.Register) {
	// The program itself changes what arrays and hashes hold, and no journal has that.
	looksInside := (c.function.Reads|c.function.Writes)&helper.MapContents != 0
	c.table = c.needMap(register, c.function.Name, func(spec *ebpf.MapSpec) bool {
		return !looksInside || !isArray(spec) && !isHash(spec)
	})
	if c.table == nil {
		return
	}
	c.touch(c.table.home)
	c.add(c.surrounding("the address of "+c.table.name, wordBits, c.keyOf(c.table)...))
}

func (c *unknownCall) readBuffer(register asm.Register, arg helper.Arg) {
	given := c.register(register)
	size := c.number(arg.Size)
	switch {
	case arg.Kind == helper.MapKey:
		size = c.number(int(c.table.home.spec.KeySize))
	case arg.Kind == helper.MapValue:
		size = c.number(c.table.home.size)
		if arg.Access != helper.Read {
			arg.Access = peekedAt(c.table.home.spec)
		}
	case arg.Size == 0:
		size = c.b.ZeroExtend(c.scalar(register+1, c.function.Args[register+1-asm.R1]), wordBits)
	}
	isNull := arg.MayBeNull && c.isNull(given)
	if isNull {
		size = c.number(0)
	}
	c.add(c.b.Bool(isNull))
	c.reachBuffer(given, size, "passes memory")
	c.buffers = append(c.buffers, operandBuffer{given, size, arg.Access})
}

// peekedAt says what a peek or a pop does with the value. A queue or a stack that is empty gives zeros.
func peekedAt(spec *ebpf.MapSpec) helper.Access {
	if spec.Type == ebpf.BloomFilter {
		return helper.Read
	}
	return helper.Filled
}

// readState adds the operands that are not arguments. What the lifter does not keep, such as a route, is
// changed by calls in the journals alone, so their number stands for it.
func (c *unknownCall) readState() {
	f := c.function
	state := f.Reads | f.Writes
	takesAddress := slices.ContainsFunc(f.Args, func(arg helper.Arg) bool { return arg.Kind == helper.Address })
	if state&helper.AnyMemory != 0 && takesAddress {
		c.requireQuietKernel()
	}
	if state&(helper.PacketBytes|helper.PacketLength|helper.Geometry) != 0 {
		c.add(c.packetLength(), c.totalLength())
	}
	if state&helper.PacketBytes != 0 && !c.isCausedByTurn() {
		c.numbers = append(c.numbers, c.wholePacket()...)
	}
	if state&helper.Geometry != 0 {
		c.add(c.head())
	}
	if state&helper.Metadata != 0 {
		c.add(c.metadataLength(c.now))
	}
	for _, read := range fieldsNamed(slices.Concat(f.ReadsFields, f.WritesFields)) {
		c.numbers = append(c.numbers, c.field(read.name))
	}
	c.numbers = append(c.numbers, c.hiddenState(state)...)
	if f.Number == asm.FnRingbufQuery && c.table != nil {
		c.add(c.ringPositions(c.table.home)...)
	}
	if (state&^helper.PacketLength != 0 || c.isJournalled()) && !c.isCausedByTurn() {
		c.add(c.now(c.turns(ir.Calls)))
	}
}

func (c *unknownCall) findCause() {
	if c.isCausedByTurn() {
		c.cause = c.now(c.turns(ir.Calls))
		return
	}
	if c.function.Nature == helper.Fresh {
		c.add(c.now(c.location("calls of %s", c.function.Name)))
	}
	c.cause = c.number(0)
	for _, operand := range c.numbers {
		c.cause = c.digest(c.cause, c.needNumber(operand, wordSize))
	}
	for _, buffer := range c.buffers {
		if !isRead(buffer.access) {
			continue
		}
		words := c.machine.readBuffer(buffer.pointer, buffer.size)
		for _, word := range words {
			c.need(word)
		}
		c.cause = c.digestBuffer(c.cause, words, buffer.size)
	}
}

func isRead(access helper.Access) bool { return access == helper.Read || access == helper.Updated }

// outcome is an unknown function of the cause.
func (c *unknownCall) outcome(what string, width int, args ...*term.Term) *term.Term {
	return c.surrounding(fmt.Sprintf("%s of %s", what, c.function.Name), width, append([]*term.Term{c.cause}, args...)...)
}

// result may ask, so it comes before the call changes anything.
func (c *unknownCall) result() value {
	b, declared := c.b, c.function.Result
	var result value
	switch declared.Kind {
	case helper.Void:
		return c.opaque("the result of " + c.function.Name)
	case helper.Status:
		result = c.errorNumber(c.outcome("the error number", errnoBits))
	case helper.Integer:
		result = c.derived(c.outcome("the result", declared.Bits))
		if declared.Signed {
			result = number(b.SignExtend(b.Slice(result.bits, 0, declared.Bits), wordBits))
		}
	case helper.ObjectPointer, helper.SameObject:
		return c.objectResult()
	default:
		c.refuse("the memory that %s gives", c.function.Name)
		return number(c.number(0))
	}
	if declared.MayBeNarrow {
		result = c.mapResult(result)
	}
	if c.function.IsKfunc() && declared.Bits <= 32 {
		// Nothing extends a kfunc's int to 64 bits.
		result.bits = b.Splice(result.bits, 32, c.outcome("the upper half of the result", 32))
	}
	return result
}

func (c *unknownCall) objectResult() value {
	declared := c.function.Result
	if declared.MayBeNull && !c.ask(c.outcome("the success", 1)) {
		return number(c.number(0))
	}
	if declared.Kind == helper.SameObject {
		return c.pointIntoKernel(layoutOf(declared.Type), c.kernelAddress(c.register(asm.R1), c.function.Name))
	}
	return c.pointIntoKernel(layoutOf(declared.Type), c.placeOf("what "+c.function.Name+" gives", c.cause))
}

// count enters the call in its journal, or among the readings of its function.
func (c *unknownCall) count() {
	if !c.isJournalled() {
		if c.function.Nature == helper.Fresh {
			c.nextCall(c.function.Name)
		}
		return
	}
	subject := ir.Subject{Kind: ir.Calls, Name: c.function.Name}
	var parts []part
	if c.describes(subject) {
		parts = []part{{ir.Arguments, c.probedNumber()}, {ir.Byte, c.probedBytes()}}
	} else if c.digestsCalls {
		parts = []part{{ir.Arguments, number(c.cause)}}
	}
	c.enterInJournal(subject, c.b.Bool(true), parts...)
}

func (c *unknownCall) probedNumber() value {
	if len(c.numbers) == 0 {
		return number(c.number(0))
	}
	chosen := c.choose(c.probedOffset(), 0, len(c.numbers)-1, func(i int) *term.Term { return c.numbers[i].bits })
	return c.derived(chosen, c.numbers...)
}

// probedBytes packs a byte of the packet, of its metadata and of each buffer that the call reads.
func (c *unknownCall) probedBytes() value {
	offset, state := c.probedOffset(), c.function.Reads|c.function.Writes
	var all []value
	masked := func(there value, length *term.Term) value {
		return c.derived(c.within(offset, length, c.b.Slice(there.bits, 0, 8)), there)
	}
	if state&helper.PacketBytes != 0 {
		all = append(all, masked(c.loadPacket(offset, 1), c.totalLength()))
	}
	if state&helper.Metadata != 0 {
		all = append(all, masked(c.loadMetadata(offset, 1), c.metadataLength(c.now)))
	}
	for _, buffer := range c.buffers {
		if isRead(buffer.access) {
			all = append(all, c.byteOfBuffer(buffer.pointer, buffer.size, offset))
		}
	}
	packed := number(c.number(0))
	for i, one := range all {
		packed = c.insert(packed, i, 1, one)
	}
	return packed
}

func (c *unknownCall) writeBuffers(result value) {
	for index, buffer := range c.buffers {
		if buffer.access == helper.Read {
			continue
		}
		c.writeBuffer(buffer.pointer, buffer.size, func(at, count int) value {
			written := number(c.number(0))
			for i := range count {
				written = c.insert(written, i, 1, c.writtenByte(index, at+i, result))
			}
			return written
		})
	}
}

// writtenByte gives a byte of a buffer after the call. One that the call may leave alone depends on what
// was there, unless the call says that it succeeded.
func (c *unknownCall) writtenByte(index, at int, result value) value {
	buffer, place := c.buffers[index], []*term.Term{c.number(index), c.number(at)}
	fresh := c.outcome("a byte", 8, place...)
	if buffer.access != helper.Written {
		return c.derived(fresh)
	}
	old := c.asNumber(c.peek(c.advance(buffer.pointer, at), 1))
	perhaps := c.b.Ite(c.outcome("the writing", 1, place...), fresh, c.b.Slice(old.bits, 0, 8))
	if c.function.Result.Kind == helper.Status {
		perhaps = c.b.Ite(c.b.Eq(c.b.Slice(result.bits, 0, 32), c.b.Const(0, 32)), fresh, perhaps)
	}
	return c.derived(perhaps, old)
}

func (c *unknownCall) writeState() {
	f := c.function
	if f.MovesPacket {
		c.retirePointers()
	}
	if f.Writes&helper.PacketBytes != 0 {
		c.set(c.location(originName), number(c.b.AddConst(c.cause, 1)))
		c.setWritten(number(c.b.NoWrites()))
	}
	if f.Writes&helper.PacketLength != 0 {
		length := c.b.ZeroExtend(c.outcome("the length", c.frameBits), wordBits)
		total := length
		if c.split {
			total = c.b.Add(length, c.b.ZeroExtend(c.outcome("the length beyond data_end", c.frameBits), wordBits))
		}
		c.resize(length, total)
		c.changesPacket()
	}
	if f.Writes&helper.Metadata != 0 {
		c.set(c.location(metaUsedName), c.opaque("the metadata after "+f.Name))
	}
	for _, written := range fieldsNamed(f.WritesFields) {
		c.setField(written.name, c.derived(c.outcome("ctx->"+written.name, written.bits)))
	}
	if c.isTC() && f.Writes&(helper.PacketBytes|helper.Geometry|helper.Checksum|helper.HashKind) != 0 {
		c.refuse("what %s does to the sk_buff", f.Name)
	}
	if f.Writes&helper.MapContents != 0 && c.table != nil {
		c.set(c.calledOn(c.table.home), number(c.b.AddConst(c.cause, 1)))
		c.set(c.changed(c.table.home), number(c.number(1)))
		c.forgetValues(c.table.home)
	}
}
