// Package tags states the claims that decide whether a device may strip a VLAN tag in front of a
// parser. It is part of the trusted base.
//
// Stripping does no harm if either of two things is proven of all frames that have just one tag:
//
//   - Twins: the spec gives the frame the same result as its untagged twin.
//   - Unread: the spec does not read the tag. It gives the same result if the tag's four bytes are
//     replaced by an EtherType that it has never heard of, and any two others.
//
// The result is the verdict and, on accept, the outputs that reach the object's record.
package tags

import (
	"errors"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Where the tag lies in a frame, in bytes: first its EtherType, then the priority and the VLAN.
const (
	tagStart = 12
	tagSize  = 4
	tagEnd   = tagStart + tagSize
)

// tagTypes are the EtherTypes that begin a second tag. Some switches still use the last.
var tagTypes = []uint16{0x8100, 0x88a8, 0x9100}

// Twins states that a frame with one tag of this EtherType has the result of its untagged twin.
// deployed is the claim about an object, with its spec on the left.
func Twins(deployed *claim.Statement, etherType uint16) *claim.Statement {
	return claim.Compose(func() (*claim.Claim, error) {
		s, err := readSpec(deployed)
		if err != nil {
			return nil, err
		}
		// As the kernel does it: the addresses move up over the tag, and the frame begins later.
		b := s.Terms
		stripped := view{start: tagSize, byteAt: func(offset *term.Term) *term.Term {
			isMoved := b.Ult(offset, b.Const(tagEnd, term.MaxWidth))
			return b.Ite(isMoved, b.Byte(b.AddConst(offset, -tagSize)), b.Byte(offset))
		}}
		return s.compare(etherType, stripped, (*term.Builder).Eq)
	})
}

// Unread gives statements of which each says that the spec does not read a tag of this EtherType.
// One stranger lies below the EtherTypes of tags and one above, so that a spec is not taken to read
// tags because it sorts all EtherTypes by a threshold.
func Unread(deployed *claim.Statement, etherType uint16) []*claim.Statement {
	var statements []*claim.Statement
	for _, first := range []uint16{0x7ad3, 0xb7c5} {
		statements = append(statements, claim.Compose(func() (*claim.Claim, error) {
			s, err := readSpec(deployed)
			if err != nil {
				return nil, err
			}
			stranger, err := s.unheardOf(first)
			if err != nil {
				return nil, err
			}
			return s.compare(etherType, replaced(s.Terms, stranger), sameButForCopies(etherType, stranger))
		}))
	}
	return statements
}

// replaced shows a stranger and two unknown bytes in place of the tag.
func replaced(b *term.Builder, stranger uint16) view {
	others := []*term.Term{
		b.Const(uint64(stranger>>8), 8),
		b.Const(uint64(stranger), 8),
		b.Input("the first byte after the EtherType", 8),
		b.Input("the second byte after the EtherType", 8),
	}
	return view{byteAt: func(offset *term.Term) *term.Term {
		shown := b.Byte(offset)
		for i, other := range others {
			shown = b.Ite(b.Eq(offset, b.Const(uint64(tagStart+i), term.MaxWidth)), other, shown)
		}
		return shown
	}}
}

// equality is the condition that a limb of an output is the same for the tagged frame and the other.
type equality func(b *term.Builder, tagged, other *term.Term) *term.Term

// sameButForCopies lets an output hold the EtherType itself. To hand on whatever the frame has there
// is not to read a tag.
func sameButForCopies(etherType, stranger uint16) equality {
	return func(b *term.Builder, tagged, other *term.Term) *term.Term {
		same := b.Bool(true)
		for low := 0; low < tagged.Width; low += 8 {
			width := min(8, tagged.Width-low)
			ours, theirs := b.Slice(tagged, low, width), b.Slice(other, low, width)
			isCopy := func(shift int) *term.Term {
				return b.And(b.Bool(width == 8),
					b.Eq(ours, b.Const(uint64(etherType>>shift), width)),
					b.Eq(theirs, b.Const(uint64(stranger>>shift), width)))
			}
			same = b.And(same, b.Or(b.Eq(ours, theirs), isCopy(8), isCopy(0)))
		}
		return same
	}
}

// spec is the left side of a claim about an object, with only the outputs that the claim compares.
type spec struct{ ir.Automaton }

func readSpec(deployed *claim.Statement) (*spec, error) {
	c, err := deployed.Claim()
	if err != nil {
		return nil, err
	}
	// The left side's registers come first in a claim, so they keep their numbers.
	s := &spec{*c.Automata[claim.Left]}
	s.Terms, s.Nodes, s.Outputs = c.Terms, c.Nodes[claim.Left], nil
	if !s.Consumes() {
		return nil, errors.New("the left side is not a spec")
	}
	for _, goal := range c.OnAccept {
		if goal.Kind != claim.Field {
			continue
		}
		if len(goal.Values[claim.Left]) == 0 {
			return nil, errors.New("the goal " + goal.Name + " does not say which output it is about")
		}
		for _, limb := range goal.Values[claim.Left] {
			s.Outputs = append(s.Outputs, ir.Output{Path: goal.Name, Width: limb.Width, Value: []*term.Term{limb}})
		}
	}
	return s, nil
}

// unheardOf gives the first EtherType from a value on that the spec mentions neither whole nor as
// two bytes. The builder splits a comparison of bytes into one for each.
func (s *spec) unheardOf(first uint16) (uint16, error) {
	var roots []*term.Term
	for _, node := range s.Nodes {
		roots = node.AppendTerms(roots)
	}
	isMentioned := map[uint64]bool{}
	term.Walk(func(t *term.Term) bool {
		if t.IsConst() && t.Width <= 16 {
			isMentioned[t.Value] = true
		}
		return true
	}, roots...)
	// Going no further keeps a stranger on its side of the tags.
	const candidates = 1024
	for value := uint64(first); value < uint64(first)+candidates; value++ {
		if !isMentioned[value] && (!isMentioned[value>>8] || !isMentioned[value&0xff]) {
			return uint16(value), nil
		}
	}
	return 0, errors.New("the spec mentions too many EtherTypes")
}

// compare claims that the spec has the same result on a frame with one tag as on a view of it.
func (s *spec) compare(etherType uint16, other view, equal equality) (*claim.Claim, error) {
	b := s.Terms
	typeIs := func(offset uint64, value uint16) *term.Term {
		high := b.Byte(b.Const(offset, term.MaxWidth))
		low := b.Byte(b.Const(offset+1, term.MaxWidth))
		return b.Eq(b.Concat(high, low), b.Const(uint64(value), 16))
	}
	hasOneTag := b.And(b.Has(b.Const(claim.MinFrame+tagSize, term.MaxWidth)), typeIs(tagStart, etherType))
	for _, second := range tagTypes {
		hasOneTag = b.And(hasOneTag, b.Not(typeIs(tagEnd, second)))
	}

	left, err := s.through(view{byteAt: b.Byte}, hasOneTag)
	if err != nil {
		return nil, err
	}
	right, err := s.through(other, hasOneTag)
	if err != nil {
		return nil, err
	}
	c, err := claim.New(left, right)
	if err != nil {
		return nil, err
	}
	for _, output := range s.Outputs {
		ours, theirs := c.Import(claim.Left, output.Value[0]), c.Import(claim.Right, output.Value[0])
		c.OnAccept = append(c.OnAccept, claim.Goal{
			Kind:   claim.Field,
			Name:   output.Path,
			Holds:  equal(c.Terms, ours, theirs),
			Values: [2][]*term.Term{{ours}, {theirs}},
		})
	}
	return c, nil
}
