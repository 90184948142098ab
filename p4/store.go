package p4

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
)

// contents are the planes of a leaf or of a slice of one. Those that the leaf lacks are empty on
// loading and ignored on storing. unset is either one flag or as wide as value. Empty words are stored as zero.
type contents struct{ value, unset, raw, words term.Wide }

// defined gives the contents in which every bit of value is set.
func (x *walker) defined(value term.Wide) contents {
	return contents{value: value, unset: x.wide.Zeros(1), raw: value}
}

func (x *walker) contents(leaf *place) contents {
	return contents{x.load(leaf.value), x.load(leaf.unset), x.load(leaf.raw), x.load(leaf.words)}
}

// unsetMask gives a flag or a mask the width wanted.
func unsetMask(w term.WideBuilder, unset term.Wide, width int) term.Wide {
	if width == 0 || unset.Width() == width {
		return unset
	}
	if unset.Width() != 1 {
		panic("p4: a partly set value meets a leaf without a mask")
	}
	return w.Repeat(unset[0], width)
}

// part gives the bits of a leaf's contents that a reference to the leaf names.
func (x *walker) part(c contents, ref types.Ref) contents {
	slice, ok := ref.(*types.SliceRef)
	if !ok {
		return c
	}
	whole := c.value.Width()
	for _, v := range []*term.Wide{&c.value, &c.unset, &c.raw} {
		if len(*v) > 0 && v.Width() == whole {
			*v = x.wide.Slice(*v, slice.Lo, slice.Hi-slice.Lo+1)
		}
	}
	return c
}

// isValid gives a header's flag. Whatever lies in no header counts as valid.
func (x *walker) isValid(header *place) *term.Term {
	if header == nil {
		return x.b.Bool(true)
	}
	return x.given.settle(x.b, x.get(header.valid.first))
}

func (x *walker) setValid(header *place, valid *term.Term) {
	x.put(header.valid, term.Wide{valid})
	x.put(header.validOut, term.Wide{valid})
}

func (x *walker) readLeaf(leaf *place, ref types.Ref) term.Wide {
	c := x.part(x.contents(leaf), ref)
	switch x.options.Unspecified {
	case Zero:
		return c.value
	case Stale:
		return c.raw
	default:
	}
	// Under Any each read of unset bits, or of a field of an invalid header, gives new arbitrary bits.
	value, width := c.value, c.value.Width()
	if !x.wide.IsZero(c.unset).IsOnes() {
		arbitrary := x.havoc(ref.Pos(), "read of "+leaf.path+" before it is set", width)
		if c.unset.Width() == 1 {
			value = x.wide.Ite(c.unset[0], arbitrary, value)
		} else {
			value = x.wide.Or(value, x.wide.And(arbitrary, c.unset))
		}
	}
	if valid := x.isValid(leaf.header); !valid.IsOnes() {
		what := "read of " + leaf.path + " while " + leaf.header.path + " is invalid"
		value = x.wide.Ite(valid, value, x.havoc(ref.Pos(), what, width))
	}
	return value
}

// carried gives what a copy of a leaf without its header takes along.
func (x *walker) carried(leaf *place) contents {
	c := x.contents(leaf)
	if x.options.Unspecified == Zero {
		return c
	}
	valid := x.isValid(leaf.header)
	c.unset = x.wide.Ite(valid, c.unset, x.wide.Ones(c.unset.Width()))
	if x.options.Unspecified == Stale {
		c.value = x.wide.When(valid, c.value)
	}
	return c
}

// store replaces a leaf's contents, once its header's flag has its new value.
func (x *walker) store(leaf *place, c contents) {
	c.unset = unsetMask(x.wide, c.unset, leaf.unset.width)
	x.put(leaf.value, c.value)
	x.put(leaf.unset, c.unset)
	x.put(leaf.raw, c.raw)
	if leaf.words.width > 0 && len(c.words) == 0 {
		c.words = x.wide.Zeros(wordsWidth)
	}
	x.put(leaf.words, c.words)
	if leaf.valueOut.width == 0 {
		return
	}
	// Under Any an invalid header holds nothing that needs hiding.
	if valid := x.isValid(leaf.header); x.options.Unspecified != Any {
		c.value, c.unset = x.wide.When(valid, c.value), x.wide.When(valid, c.unset)
	}
	x.put(leaf.valueOut, c.value)
	x.put(leaf.unsetOut, c.unset)
}

// write is the program's write to a leaf, from bit low upwards.
func (x *walker) write(leaf *place, low int, c contents) {
	if width := c.value.Width(); width < leaf.value.width {
		whole := x.contents(leaf)
		whole.value = x.wide.Splice(whole.value, low, c.value)
		if leaf.unset.width > 0 {
			whole.unset = x.wide.Splice(whole.unset, low, unsetMask(x.wide, c.unset, width))
		}
		if leaf.raw.width > 0 {
			whole.raw = x.wide.Splice(whole.raw, low, c.raw)
		}
		c = whole
	}
	// A write to a field of an invalid header is lost under Any, and validates the header under Stale.
	switch valid := x.isValid(leaf.header); {
	case valid.IsOnes():
	case x.options.Unspecified == Any:
		c.value, c.unset = x.wide.When(valid, c.value), x.wide.When(valid, c.unset)
	case x.options.Unspecified == Stale:
		x.validate(leaf.header)
	}
	x.store(leaf, c)
}

func (x *walker) validate(header *place) {
	was := x.isValid(header)
	x.setValid(header, x.b.Bool(true))
	header.visitLeaves(func(leaf *place) {
		c := x.contents(leaf)
		if x.options.Unspecified == Any {
			c.unset = x.wide.Ite(was, c.unset, x.wide.Ones(c.unset.Width()))
			x.put(leaf.unset, c.unset)
			x.put(leaf.unsetOut, c.unset)
			return
		}
		if leaf.valueOut.width == 0 {
			return
		}
		// Going through the outputs' own copies leaves the working registers dead wherever the
		// header turns out to be valid already.
		x.put(leaf.valueOut, x.wide.Ite(was, x.load(leaf.valueOut), c.value))
		x.put(leaf.unsetOut, x.wide.Ite(was, x.load(leaf.unsetOut), c.unset))
	})
}

func (x *walker) invalidate(header *place) {
	x.setValid(header, x.b.Bool(false))
	header.visitLeaves(func(leaf *place) {
		if x.options.Unspecified == Any {
			x.store(leaf, x.defined(x.wide.Zeros(leaf.value.width)))
		} else {
			x.store(leaf, x.contents(leaf))
		}
	})
}

// reset makes a place like a variable declared without a value.
func (x *walker) reset(dst *place) {
	dst.visit(func(p *place) {
		switch {
		case p.typ.Kind == types.Header:
			x.setValid(p, x.b.Bool(false))
		case p.typ.Kind == types.Stack:
			x.setNextIndex(p, 0)
		case p.isLeaf():
			// Under Any the fields of an invalid header are not marked: see place.unset.
			unset := x.b.Bool(p.header == nil || x.options.Unspecified != Any)
			x.store(p, contents{value: x.wide.Zeros(p.value.width), unset: term.Wide{unset}, raw: x.load(p.raw)})
		}
	})
}

func (x *walker) copy(dst, src *place) {
	switch {
	case dst.isLeaf():
		x.write(dst, 0, x.carried(src))
		return
	case dst.typ.Kind == types.Header:
		x.setValid(dst, x.isValid(src))
		x.copyLeaves(dst, src)
		return
	case dst.typ.Kind == types.Stack:
		x.setNextIndex(dst, x.nextIndex[src])
	}
	for i, part := range dst.parts {
		x.copy(part, src.parts[i])
	}
}

func (x *walker) copyLeaves(dst, src *place) {
	if dst.isLeaf() {
		x.store(dst, x.contents(src))
	}
	for i, part := range dst.parts {
		x.copyLeaves(part, src.parts[i])
	}
}

// initialise gives every variable its start value.
func (x *walker) initialise() {
	x.node.Pos = x.program.Start.Pos
	for _, v := range x.program.Vars {
		x.vars[v.Index].visitLeaves(func(leaf *place) {
			x.put(leaf.raw, x.havoc(v.Pos, "start value of "+leaf.path, leaf.raw.width))
		})
		x.reset(x.vars[v.Index])
	}
	for _, param := range x.program.Params {
		x.vars[param.Var.Index].visitLeaves(func(leaf *place) {
			if param.Role != types.Out && leaf.header == nil {
				x.store(leaf, x.defined(x.wide.Zeros(leaf.value.width)))
			}
		})
	}
	for _, input := range x.program.Inputs {
		if leaf := x.candidates(input.Ref)[0]; leaf.header == nil {
			x.store(leaf, x.defined(InputLimbs(x.b, input, x.options)))
		}
	}
}
