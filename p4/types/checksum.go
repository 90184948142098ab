package types

import (
	"github.com/parsegate/parsegate/internal/diag"
)

// startExtern gives o its state, if it is a one's-complement checksum or a parser counter.
func (c *checker) startExtern(pos diag.Pos, o *instance) {
	t := bit16
	switch name := o.typ.Name; {
	case !o.typ.origin.isArchitecture():
		return
	case name == "ParserCounter":
		t = bit8
	case name == "InternetChecksum", name == "Checksum16", name == "Checksum" && len(o.args) == 0:
	case name == "Checksum" && isMember(o.args[0], "ONES_COMPLEMENT16"):
	default:
		return
	}
	o.state = c.variable(pos, o.name, t).ref
	c.startup = append(c.startup, &Assign{at{pos}, o.state, small(pos, t, 0)})
	if o.typ.Name == "Checksum" && len(o.args) == 0 {
		o.isSwapped = c.variable(pos, "$swapped", boolType).ref
		c.startup = append(c.startup, &Assign{at{pos}, o.isSwapped, truth(pos, false)})
	}
}

func isMember(v value, name string) bool {
	return v.typ.Kind == Enum && v.isConstant() && v.typ.Members[v.number().Int64()] == name
}

// restart clears o each time the parser that declares it runs, as PSA says of its checksums.
func (c *checker) restart(o *instance) {
	if o.state != nil {
		c.emitAssign(o.state.Pos(), o.state, small(o.state.Pos(), o.state.Type(), 0))
	}
	if o.isSwapped != nil {
		c.emitAssign(o.state.Pos(), o.isSwapped, truth(o.state.Pos(), false))
	}
}

func (c *checker) checksumMethod(call invocation, o *instance) value {
	pos, sum := call.pos, moved(o.state, call.pos)
	tofino := o.isSwapped != nil
	switch name := call.name; {
	case name == "clear":
		c.emitAssign(pos, sum, small(pos, bit16, 0))
	case (name == "add" || name == "subtract") && tofino && call.takes(anyKind):
		c.accumulateBytes(byteSum{sum, o.isSwapped}, call.args[0], name == "subtract")
	case name == "subtract_all_and_deposit" && tofino && call.takes(Bits):
		c.startDeposit(call, byteSum{sum, o.isSwapped})
	case (name == "add" || name == "subtract" || name == "update" && !tofino) && call.takes(anyKind):
		c.accumulate(sum, call.args[0], name == "subtract")
	case name == "set_state" && call.takes(Bits):
		c.emitAssign(pos, sum, c.read(c.convert(call.args[0], bit16)))
	case name == "get_state":
		return scalar(c.once(sum))
	case name == "get" && call.takes(anyKind) && !isWritten(call.params[0]): // Checksum16 keeps nothing between calls
		c.emitAssign(pos, sum, small(pos, bit16, 0))
		c.accumulate(sum, call.args[0], false)
		return scalar(c.once(not(sum)))
	case name == "get" && !tofino && call.result.Kind == Bits:
		return computed(call.result, c.once(cast(pos, not(sum), call.result)))
	case name == "verify" && tofino:
		// Tofino's result is an error flag: true unless the complemented sum is zero.
		return scalar(c.once(binary(pos, Ne, not(sum), small(pos, bit16, 0))))
	default: // Tofino's get goes on changing whatever its result was assigned to
		return c.refuseExtern(call, o.typ.Name+"."+name)
	}
	return nothing(pos)
}

// accumulate adds the 16-bit words of data, or their complements, to a one's-complement sum (RFC 1071).
func (c *checker) accumulate(sum Ref, data value, subtract bool) {
	pos := sum.Pos()
	if data.typ.containsKind(Union) {
		c.unsupported(pos, voidType, "a checksum over a header union is not supported")
		return
	}
	words := []Expr{cast(pos, sum, bit32)}
	// fields are those since the last varbit. Each such run, and each varbit, must be whole words.
	var fields []Expr
	width := 0
	c.each(c.reachable(data), func(part value) {
		switch {
		case part.typ.Kind == Bits || part.typ.Kind == Bool:
			fields = append(fields, cast(pos, c.read(part), bitsType(part.typ.Width, false)))
		case part.typ.Kind == Varbit:
			words = append(words, c.wordsOfFields(pos, fields, subtract)...)
			words = append(words, c.totalOfVarbit(pos, part, subtract))
			fields = nil
		case part.typ.isAggregate():
			return
		default:
			fail(part.pos, "a value of type %s has no bits to add to a checksum", part.typ)
		}
		width += part.typ.Width
	})
	words = append(words, c.wordsOfFields(pos, fields, subtract)...)
	// MaxWidth keeps the total within 32 bits, with room for the sum so far.
	if width >= MaxWidth+16 {
		exceed(pos, "a checksum over %d bits at a time is over the limit of %d", width, MaxWidth)
	}
	c.spend(pos, len(words))
	add := func(x, y Expr) Expr { return binary(pos, Add, x, y) }
	total := combine(words, nil, add)
	for range 2 { // the first fold can carry once more
		total = c.once(total)
		total = add(cast(pos, slice(pos, total, 31, 16), bit32), cast(pos, slice(pos, total, 15, 0), bit32))
	}
	c.emitAssign(pos, sum, slice(pos, total, 15, 0))
}

// StaleVarbit is why a VarbitWords has no meaning if its varbit is unset and should have stale contents.
const StaleVarbit = "a checksum over the stale contents of a varbit is not supported"

const notWholeWords = "a checksum is supported only over a multiple of 16 bits at a time, " +
	"and each varbit in it must begin and end at such a multiple"

// wordsOfFields cuts the bits of some fields into words, and gives each in 32 bits.
func (c *checker) wordsOfFields(pos diag.Pos, fields []Expr, subtract bool) (words []Expr) {
	if len(fields) == 0 {
		return nil
	}
	all := c.once(concatenate(pos, fields))
	if all.Type().Width%16 != 0 {
		c.unsupported(pos, voidType, notWholeWords)
		return nil
	}
	for hi := all.Type().Width - 1; hi > 0; hi -= 16 {
		word := slice(pos, all, hi, hi-15)
		if subtract {
			word = not(word)
		}
		words = append(words, cast(pos, word, bit32))
	}
	return words
}

// totalOfVarbit gives the sum of a varbit's words, or of their complements, in 32 bits.
func (c *checker) totalOfVarbit(pos diag.Pos, varbit value, subtract bool) Expr {
	read := c.once(&VarbitWords{node{bitsType(64, false), pos}, c.reachable(varbit).ref})
	spare, count, total := slice(pos, read, 35, 32), slice(pos, read, 63, 36), slice(pos, read, 31, 0)
	c.when(binary(pos, Ne, spare, small(pos, spare.Type(), 0)), func() { c.unsupported(pos, voidType, notWholeWords) })
	if !subtract {
		return total
	}
	// The complement of a word is 0xffff less the word.
	return binary(pos, Sub, binary(pos, Mul, cast(pos, count, bit32), small(pos, bit32, 0xffff)), total)
}

// counterMethod gives the meaning of Tofino's parser counter, which is eight bits and signed.
func (c *checker) counterMethod(call invocation, o *instance) value {
	pos, counter := call.pos, moved(o.state, call.pos)
	byteOf := func(i int) Expr { return cast(pos, c.read(numeric(call.args[i], "this argument")), bit8) }
	switch name := call.name; {
	case name == "is_zero":
		return scalar(c.once(binary(pos, Eq, counter, small(pos, bit8, 0))))
	case name == "is_negative":
		return scalar(c.once(cast(pos, slice(pos, counter, 7, 7), boolType)))
	case name == "increment" && call.takes(Bits):
		c.emitAssign(pos, counter, binary(pos, Add, counter, byteOf(0)))
	case name == "decrement" && call.takes(Bits):
		c.emitAssign(pos, counter, binary(pos, Sub, counter, byteOf(0)))
	case name == "set" && call.takes(anyKind):
		c.emitAssign(pos, counter, byteOf(0))
	case name == "set" && call.takes(anyKind, Bits, Bits, Bits, Bits):
		field, rotate := c.once(byteOf(0)), c.once(binary(pos, And, byteOf(2), small(pos, bit8, 7)))
		c.emitVerify(pos, binary(pos, Le, field, byteOf(1)), "CounterRange")
		// A byte beside itself, shifted, has the byte rotated in its low half.
		rotated := slice(pos, binary(pos, Shr, binary(pos, Concat, field, field), rotate), 7, 0)
		mask := byteOf(3)
		if call.args[3].typ.Width == 3 { // the first generation takes the number of the mask's top bit
			mask = binary(pos, Sub, binary(pos, Shl, small(pos, bit8, 2), mask), small(pos, bit8, 1))
		}
		c.emitAssign(pos, counter, binary(pos, Add, binary(pos, And, rotated, mask), byteOf(4)))
	default:
		return c.refuseExtern(call, "ParserCounter."+name)
	}
	return nothing(pos)
}
