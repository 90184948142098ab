package claim

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// addClassGoals demands that an accepted packet, and no other, is counted in the slot of its class. A
// variant that has no classes must count none.
func (c *Claim) addClassGoals(v *variant, code *Reading, scope *Scope) error {
	b, fact := c.Terms, c.newImporter(Right).Rewrite
	packets, bytes := code.deployed.Packets, code.deployed.Bytes
	zero, one := b.Const(0, term.MaxWidth), b.Const(1, term.MaxWidth)
	none := required("no class is counted", b.And(b.Eq(fact(packets.Slot), zero), b.Eq(fact(bytes.Slot), zero)))
	if !none.Holds.IsOnes() {
		v.uncounted = []Goal{none}
	}
	if v.CountBy == nil {
		v.accepted = append(v.accepted, v.uncounted...)
		return nil
	}
	slot, err := c.classSlot(v.CountBy)
	if err != nil {
		return fmt.Errorf("%s: %w", code.Name, err)
	}
	counted, inSlot := b.Sub(fact(packets.Slot), one), b.Add(slot, one)
	length := b.Length()
	// As one of OnAccept, the class is among the outputs that decide whether a device may strip a tag.
	class := c.memberIs("the class by "+v.CountBy.Output, term.Wide{counted}, term.Wide{slot})
	c.OnAccept = append(c.OnAccept, class)
	v.accepted = append(v.accepted, class,
		required("the packets of the class rise by one", b.Eq(fact(packets.Amount), one)),
		required("the bytes of the class rise by the frame's length",
			b.And(b.Eq(fact(bytes.Slot), inSlot), b.Eq(fact(bytes.Amount), length))))
	scope.Compared = append(scope.Compared, fmt.Sprintf(
		"the classes: an accepted packet and its bytes are counted by the value of %s, and no other is", v.CountBy.Output))
	return nil
}

// classSlot gives the slot that the spec's outputs call for.
func (c *Claim) classSlot(classes *object.Classes) (*term.Term, error) {
	outputs := c.outputs(Left)
	index := slices.IndexFunc(outputs, func(v *value) bool { return v.path == classes.Output })
	if index < 0 {
		return nil, fmt.Errorf("it counts by %s, and the spec has no such output", classes.Output)
	}
	b, output := c.Terms, outputs[index]
	width := output.bits.Width()
	if output.kind == ir.Named {
		width = term.BitsFor(uint64(len(output.names) - 1))
	}
	if width != classes.Width || width > object.MaxClassBits || output.isField() != classes.InHeader {
		return nil, fmt.Errorf("its classes are not the values of %s", classes.Output)
	}
	slot := b.ZeroExtend(b.Resize(output.bits[0], width), term.MaxWidth)
	return b.Ite(output.valid, slot, b.Const(uint64(classes.InvalidSlot()), term.MaxWidth)), nil
}
