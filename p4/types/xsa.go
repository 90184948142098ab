package types

// AMD's architecture has a standard_metadata_t too, with other fields than v1model's.
const xsaParsedBytes = "parsed_bytes"

func isXSAMetadata(t *Type) bool {
	_, countsBytes := t.slots[xsaParsedBytes]
	return countsBytes && t.Name == v1Metadata && t.origin.isArchitecture()
}

// holdsParsedBytes reports whether ref changes as the packet is consumed.
func holdsParsedBytes(ref Ref) bool {
	member, isMember := ref.(*FieldRef)
	if isMember && isXSAMetadata(member.X.Type()) {
		return member.Index == member.X.Type().slots[xsaParsedBytes].stored
	}
	return isXSAMetadata(ref.Type())
}

// countParsedBytes keeps parsed_bytes at the number of bytes consumed so far, if anything reads it. That
// is its meaning from Vitis Networking P4 2025.1 on; in 2022.2 it is set only when the parser ends.
func (c *checker) countParsedBytes(p *Program) {
	for _, param := range p.Params {
		v := param.Var
		if !isXSAMetadata(v.Type) {
			continue
		}
		parsed := c.field(value{typ: v.Type, pos: v.Pos, ref: &VarRef{node{v.Type, v.Pos}, v}}, xsaParsedBytes)
		if scratch := (&Program{States: reachableStates(p.Start)}); !scratch.findUses().read.covers(parsed.ref) {
			continue
		}
		bits := c.variable(v.Pos, "$consumed", bit32).ref
		setBits := func(to Expr) {
			pos := to.Pos()
			c.emitAssign(pos, bits, to)
			c.emitAssign(pos, parsed.ref, cast(pos, slice(pos, bits, 31, 3), parsed.typ))
		}
		c.replaceConsumers(p.Start, func(s Stmt) { setBits(binary(s.Pos(), Add, bits, c.emitCounted(s))) })
		p.Start = c.withPrologue(c.capture(func() { setBits(small(v.Pos, bit32, 0)) }), p.Start)
	}
}

// emitCounted emits an Extract or an Advance, and gives the bits that it took. Its size is worked out once
// and beforehand, since it may depend on the header that is overwritten.
func (c *checker) emitCounted(s Stmt) Expr {
	extract, isExtract := s.(*Extract)
	if !isExtract {
		bits := c.once(s.(*Advance).Bits)
		c.emit(&Advance{at{s.Pos()}, bits})
		return bits
	}
	fixed := small(s.Pos(), bit32, extract.Header.Type().FixedWidth())
	if extract.Size == nil {
		c.emit(s)
		return fixed
	}
	size := c.once(extract.Size)
	c.emit(&Extract{extract.at, extract.Header, size})
	return binary(s.Pos(), Add, fixed, size)
}
