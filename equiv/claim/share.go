package claim

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/types"
)

// usedInput is an input that one side uses, with its value in the claim.
type usedInput struct {
	types.InputLeaf
	limbs []*term.Term
}

// shareInputs makes an input the same on both sides, whatever each calls its parameter.
func (d *draft) shareInputs() error {
	var used [2][]usedInput
	for which, side := range d.sides {
		if side.Spec == nil {
			continue
		}
		for _, leaf := range side.Spec.UsedInputs() {
			used[which] = append(used[which], usedInput{leaf, p4.InputLimbs(d.Terms, leaf, side.Spec.LowerOptions())})
		}
	}
	renamed := d.renamedInputParams()
	for _, left := range used[Left] {
		key := left.Key
		if name, found := renamed[ParamOf(key)]; found {
			key = name + strings.TrimPrefix(key, ParamOf(key))
		}
		index := slices.IndexFunc(used[Right], func(right usedInput) bool { return right.Key == key })
		if index < 0 {
			continue
		}
		if err := d.share(left, used[Right][index]); err != nil {
			return err
		}
	}
	return nil
}

// excludeResubmits leaves out the packets that a chip sends through its parser again, if the other
// side is an object. An object is only ever given frames from a link.
func (d *draft) excludeResubmits() error {
	for which, side := range d.sides {
		if side.Spec == nil || !d.Automata[Side(which).Other()].Traits.Framed {
			continue
		}
		if flag, isOpen := side.Spec.openResubmitFlag(); isOpen {
			isFirstPass := d.wide().IsZero(p4.InputLimbs(d.Terms, flag, side.Spec.LowerOptions()))
			d.Domain = d.Terms.And(d.Domain, isFirstPass)
			d.notef("%s is zero, since no frame is resubmitted to an object", flag.Path)
		}
	}
	return nil
}

func (d *draft) share(left, right usedInput) error {
	leftType, rightType := left.Ref.Type(), right.Ref.Type()
	bothNamed := leftType.Members != nil && rightType.Members != nil
	bothFixed := left.limbs[0].IsConst() && right.limbs[0].IsConst()
	if left.Key == right.Key && (bothNamed || bothFixed) {
		return nil
	}
	if leftType.Width != rightType.Width || !slices.Equal(leftType.Members, rightType.Members) {
		return diag.Limitf(diag.Pos{},
			"the input %s has another type in each spec, so it cannot be left unknown; fix it with %s",
			left.Path, option.Set)
	}
	if left.Key != right.Key {
		for i, limb := range left.limbs {
			d.Domain = d.Terms.And(d.Domain, d.Terms.Eq(limb, right.limbs[i]))
		}
		d.notef("the left input %s is taken to equal the right input %s", left.Path, right.Path)
	}
	return nil
}

// renamedInputParams pairs, in order, the user's input parameters that have no namesake on the other side.
func (d *draft) renamedInputParams() map[string]string {
	var names [2][]string
	for which, side := range d.sides {
		if side.Spec == nil {
			return nil
		}
		for _, leaf := range side.Spec.Program.Inputs {
			if leaf.Key == leaf.Path {
				names[which] = append(names[which], ParamOf(leaf.Path))
			}
		}
	}
	without := func(these, those []string) []string {
		isShared := func(name string) bool { return slices.Contains(those, name) }
		return slices.DeleteFunc(slices.Compact(slices.Clone(these)), isShared)
	}
	left, right := without(names[Left], names[Right]), without(names[Right], names[Left])
	if len(left) != len(right) {
		return nil
	}
	renamed := map[string]string{}
	for i, name := range left {
		renamed[name] = right[i]
	}
	return renamed
}
