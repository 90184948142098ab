package p4

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

// InputLimbs gives the value that Lower gives an architecture input, in the shape of
// ir.Output.Value. An open input is the term.OpInput named by its key, followed by
// [high:low] for each limb if there are several.
func InputLimbs(b *term.Builder, input types.InputLeaf, options Options) []*term.Term {
	w, typ := b.Wide(), input.Ref.Type()
	if value, fixed := options.Settings.Inputs[input.Key]; fixed {
		return w.Const(value, typ.Width)
	}
	switch {
	case !options.OpenInputs:
		return w.Zeros(typ.Width)
	case typ.Kind == types.Error || typ.Kind == types.Enum:
		return term.Wide{openMember(b, input)}
	}
	return term.MakeWide(typ.Width, func(low, width int) *term.Term {
		return b.Input(limbName(input.Key, typ.Width, low), width)
	})
}

// openMember gives an unknown member of an enum. Two programs may number the errors or their own
// enums differently, so there the unknown stands for a member's name rather than its index.
func openMember(b *term.Builder, input types.InputLeaf) *term.Term {
	typ := input.Ref.Type()
	builtIn := typ.Kind == types.Enum && input.Key != input.Path
	unknown, member := b.Input(input.Key, term.MaxWidth), b.Const(0, typ.Width)
	for index, name := range typ.Members {
		code := uint64(index)
		if !builtIn {
			hash := fnv.New64a()
			hash.Write([]byte(name))
			code = hash.Sum64()
		}
		member = b.Ite(b.Eq(unknown, b.Const(code, term.MaxWidth)), b.Const(uint64(index), typ.Width), member)
	}
	return member
}

// limbName names the limb that starts at bit low of a value.
func limbName(name string, width, low int) string {
	if width <= term.MaxWidth {
		return name
	}
	return fmt.Sprintf("%s[%d:%d]", name, min(width, low+term.MaxWidth)-1, low)
}

// isMember is the condition that keys are in a value set. An open set is an unknown predicate.
func (l *lowering) isMember(set *types.ValueSet, keys []term.Wide) *term.Term {
	b := l.terms
	entries, fixed := l.options.Settings.ValueSets[set.Name]
	if !fixed && l.options.LeavesOpen(set.Name) && set.Size > 0 {
		return b.Apply(set.Declared().Symbol(), 1, slices.Concat(keys...)...)
	}
	hits := make([]*term.Term, len(entries))
	for i, entry := range entries {
		matches := make([]*term.Term, len(keys))
		for field, key := range keys {
			matches[field] = l.isWithin(key, entry[field], set.Fields[field].Type.Signed)
		}
		hits[i] = b.And(matches...)
	}
	return b.Or(hits...)
}

func (l *lowering) isWithin(key term.Wide, pattern valueset.Pattern, signed bool) *term.Term {
	w := l.terms.Wide()
	a, b := w.Const(pattern.A.Int(), key.Width()), w.Const(pattern.B.Int(), key.Width())
	if pattern.IsRange {
		return l.terms.And(w.Le(a, key, signed), w.Le(key, b, signed))
	}
	return w.Eq(w.And(key, b), a)
}
