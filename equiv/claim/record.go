package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/option"
)

// recordLeaf is a spec's output as a record holds it.
type recordLeaf struct {
	*value
	// output is the output that the leaf is, or is half of. It is nil for a selector of --pair.
	output *value
}

// recordMatcher compares a spec with an object's record, or with the key that it looks up.
type recordMatcher struct {
	*comparer
	spec, code Side
	leaves     []recordLeaf
	members    map[string]*value
	// asked holds the members that --pair names.
	asked    []object.Override
	compared map[*value]bool
}

func (k *comparer) compareWithRecord(spec Side) error {
	build := k.Sides[spec.Other()].Build
	k.CompareReasons = build != nil && build.Function
	var err error
	switch {
	case k.Sides[spec.Other()].IsDesign:
		err = k.limitStream()
	case k.Errors && !k.CompareReasons:
		err = fmt.Errorf("%s needs two specs: an object gives no reject reason", option.Errors)
	default:
		err = k.limitFrames("verdict")
	}
	if err != nil {
		return err
	}
	k.state(k.CompareReasons, "reject reason")
	k.state(false, "bits consumed")
	r := &recordMatcher{
		comparer: k,
		spec:     spec,
		code:     spec.Other(),
		members:  map[string]*value{},
		compared: map[*value]bool{},
	}
	for _, member := range k.values[r.code] {
		r.members[member.path] = member
	}
	r.findLeaves()
	if err := r.readPairs(); err != nil {
		return err
	}
	if err := r.addGoals(); err != nil {
		return fmt.Errorf("%s: %w", k.Automata[r.code].Name, err)
	}
	return r.account()
}

func (r *recordMatcher) findLeaves() {
	for _, output := range r.values[r.spec] {
		part := func(name string, limb int) recordLeaf {
			bits := output.bits[limb : limb+1]
			v := &value{path: output.path + "." + name, header: output.header, valid: output.valid, bits: bits}
			if output.set != nil {
				v.set = r.wide().Repeat(r.isSet(output), v.bits.Width())
			}
			return recordLeaf{v, output}
		}
		switch output.kind {
		case ir.Validity:
			flag := *output
			flag.path += "." + object.ValidMember
			r.leaves = append(r.leaves, recordLeaf{&flag, output})
		case ir.Varbit:
			r.leaves = append(r.leaves, part(object.VarbitOffset, 0), part(object.VarbitLength, 1))
		default:
			r.leaves = append(r.leaves, recordLeaf{output, output})
		}
	}
}

// readPairs takes each --pair as OUTPUT=MEMBER, or the other way round if the object is on the left.
func (r *recordMatcher) readPairs() error {
	for _, text := range r.Pairs {
		p, err := parsePair(text)
		if err != nil {
			return err
		}
		switch {
		case r.Sides[r.code].Layout == nil:
			return p.errorf("%s has no record; %s names one, and %s compares the key of a lookup",
				r.Automata[r.code].Name, option.Record, option.At)
		case r.Sides[r.code].IsDesign && len(r.Sides[r.code].Layout.Members) == 0:
			return p.errorf("%s has no port for an output; name one with %s",
				r.Automata[r.code].Name, option.Ports.With("result_FIELD=NAME"))
		case p.bigEndian[r.spec]:
			return p.errorf(":be goes after the member, and %s is the %s side", r.Automata[r.code].Name, r.code)
		case !isPlainPath(p.selectors[r.code]):
			return p.errorf("name a whole member; slices and ++ go on the spec's side")
		}
		if selector := p.selectors[r.spec]; !isPlainPath(selector) {
			selected, pieces, err := r.pick(selector, r.values[r.spec])
			if err != nil {
				return p.errorf("%s: %v", r.Automata[r.spec].Name, err)
			}
			// The brackets keep the last path from matching a member by name.
			selected.path = "(" + selector + ")"
			p.selectors[r.spec] = selected.path
			r.leaves = append(r.leaves, recordLeaf{value: selected})
			r.noteLinked(pieces...)
		}
		r.asked = append(r.asked, object.Override{
			Output:    p.selectors[r.spec],
			Member:    p.selectors[r.code],
			BigEndian: p.bigEndian[r.code],
		})
	}
	return nil
}

// pairings matches members with leaves. Only those that are wanted or that --pair names are on
// offer, so a claim that is narrowed needs no choice about the rest.
func (r *recordMatcher) pairings() (offered []recordLeaf, pairings []object.Pairing, err error) {
	operand := r.Sides[r.code]
	if operand.Layout == nil {
		return nil, nil, nil
	}
	var leaves []object.Leaf
	for _, leaf := range r.leaves {
		named := func(o object.Override) bool { return strings.HasSuffix("."+leaf.path, "."+o.Output) }
		if leaf.output != nil && r.wanted(leaf.output) || slices.ContainsFunc(r.asked, named) {
			offered = append(offered, leaf)
			leaves = append(leaves, object.Leaf{Path: leaf.path, InHeader: leaf.header != ""})
		}
	}
	isPartial := operand.IsKey || len(r.Export) > 0 || r.Level != CompareFields
	options := object.PairOptions{Overrides: r.asked, Partial: isPartial}
	if r.isCompiled() {
		options.Root = operand.Build.Root
	}
	pairings, err = operand.Layout.Pair(leaves, options)
	return offered, pairings, err
}

func (r *recordMatcher) isCompiled() bool {
	return r.Sides[r.code].Build != nil && !r.Sides[r.code].IsKey
}

func (r *recordMatcher) addGoals() error {
	offered, pairings, err := r.pairings()
	if err != nil {
		return err
	}
	var matches []string
	for _, pairing := range pairings {
		leaf, layout := offered[pairing.Leaf], r.Sides[r.code].Layout.Members[pairing.Member]
		member := r.members[layout.Path]
		if member == nil {
			return fmt.Errorf("internal error: member %s was not lifted", layout.Path)
		}
		r.compared[member] = true
		r.noteLinked(whole(leaf.value))
		if pairing.BigEndian {
			member, err = r.inWireOrder(member, layout.Kind == object.Bytes, leaf.bits.Width())
			if err != nil {
				return err
			}
		}
		r.addMemberGoal(r.numberAs(leaf.value, layout), member)
		if leaf.header != "" && leaf.path != member.path {
			matches = append(matches, leaf.path+"="+member.path)
		}
	}
	if len(matches) > 0 && !r.isCompiled() {
		r.notef("header fields and their members: %s", strings.Join(matches, ", "))
	}
	return nil
}

// numberAs gives an enum or error the values of the member's C enum, if that has all its names
// and the member can tell them apart.
func (r *recordMatcher) numberAs(v *value, member object.Member) *value {
	if v.kind != ir.Named || member.Width > term.MaxWidth {
		return v
	}
	code := map[string]uint64{}
	for _, enumerator := range member.Enum {
		code[enumerator.Name] = enumerator.Value & term.Mask(member.Width)
	}
	taken := map[uint64]bool{}
	for _, name := range v.names {
		number, found := code[name]
		if !found || taken[number] {
			if !r.isCompiled() {
				r.notef("%s is compared as a number, counting from 0: %s", v.path, strings.Join(v.names, ", "))
			}
			return v
		}
		taken[number] = true
	}
	return r.renumber(v, max(member.Width, v.bits.Width()), code, uint64(len(v.names)))
}

func (r *recordMatcher) addMemberGoal(output, member *value) {
	width := max(output.bits.Width(), member.bits.Width())
	output, member = r.widen(output, width, output.kind == ir.Signed), r.widen(member, width, member.kind == ir.Signed)
	holds := r.wide().Eq(output.bits, member.bits)
	switch {
	case r.isCompiled():
	case output.set == nil:
		holds = r.Terms.Implies(output.valid, holds)
	case r.Sides[r.code].IsDesign:
		// This is the goal below, in a form that holds of equal values whatever is known of the mask.
		holds = r.Terms.Or(holds, r.wide().Eq(output.bits, r.wide().And(member.bits, output.set)))
	default:
		holds = r.wide().Eq(output.bits, r.wide().And(member.bits, output.set))
	}
	var values [2]term.Wide
	values[r.spec], values[r.code] = output.bits, member.bits
	r.addGoal(output.path, holds, values[Left], values[Right])
}

// account lists what has a goal and what has none, and refuses a record that leaves out what it
// must cover.
func (r *recordMatcher) account() error {
	var in, out, missing []string
	for _, leaf := range r.leaves {
		switch {
		case leaf.output == nil:
		case r.unlinked(leaf.value) == nil:
			in = append(in, leaf.path)
		default:
			rest := names(r.unlinked(leaf.value))
			in, out = append(in, names(r.linked[leaf.value])...), append(out, rest...)
			if !r.wanted(leaf.output) {
				continue
			}
			r.Unpaired = append(r.Unpaired, rest...)
			if leaf.header == "" || len(r.Export) > 0 && leaf.output.kind != ir.Validity {
				missing = append(missing, rest...)
			}
		}
	}
	if len(missing) > 0 {
		return r.uncovered(summarise(missing, in))
	}
	holder := "record"
	if r.Sides[r.code].IsKey {
		holder = "key"
	}
	if len(in) > 0 {
		r.state(true, "outputs on accept (%s), against the %s", summarise(in, out), holder)
		mayBeUnset := func(l recordLeaf) bool { return r.linked[l.value] != nil && (l.set != nil || !l.valid.IsOnes()) }
		if r.isCompiled() {
			r.state(true, "zero in each member whose output is invalid or unset")
		} else if slices.ContainsFunc(r.leaves, mayBeUnset) {
			r.state(false, "a member whose output is invalid or unset")
		}
	}
	if len(out) > 0 {
		r.state(false, "outputs (%s)", summarise(out, in))
	}
	in, out = nil, nil
	covered := r.coveredMembers(r.code, func(v *value) bool { return r.compared[v] })
	for _, member := range r.values[r.code] {
		if covered[member] {
			in = append(in, member.path)
		} else {
			out = append(out, member.path)
		}
	}
	r.Unpaired = append(r.Unpaired, out...)
	if len(out) > 0 {
		r.state(false, "members of the %s (%s)", holder, summarise(out, in))
	}
	return nil
}

func (r *recordMatcher) uncovered(outputs string) error {
	operand, name := r.Sides[r.code], r.Automata[r.code].Name
	advice := fmt.Sprintf("pair a member with %s, or narrow the claim with %s or %s",
		option.Pair, option.Export, verdictOnly)
	if r.isCompiled() && len(r.Export) == 0 {
		exports := cmp.Or(strings.Join(operand.Build.Exports, ","), ExportNone)
		advice = fmt.Sprintf("it was built with %s, which also narrows this claim", option.Export.With(exports))
	}
	switch {
	case operand.Layout == nil && !r.isCompiled():
		return fmt.Errorf("%s: no record holds the outputs %s; name one with %s, or narrow the claim with %s",
			name, outputs, option.Record, verdictOnly)
	case operand.IsKey:
		return fmt.Errorf("%s: the key does not cover the outputs %s; %s", name, outputs, advice)
	default:
		return fmt.Errorf("%s: the record does not cover the outputs %s; %s", name, outputs, advice)
	}
}

// coveredMembers gives the members whose every bit lies in one that is compared. The members of a
// union share bits.
func (k *comparer) coveredMembers(side Side, isCompared func(*value) bool) map[*value]bool {
	layout := k.Sides[side].Layout
	if layout == nil {
		return nil
	}
	comparedBits := make([]bool, 8*layout.Size)
	spans := map[string][]bool{}
	for _, member := range layout.Members {
		spans[member.Path] = comparedBits[8*member.Offset+member.Shift:][:member.Width]
	}
	for _, v := range k.values[side] {
		if span := spans[v.path]; isCompared(v) {
			for i := range span {
				span[i] = true
			}
		}
	}
	covered := map[*value]bool{}
	for _, v := range k.values[side] {
		covered[v] = spans[v.path] != nil && !slices.Contains(spans[v.path], false)
	}
	return covered
}

// holdsBytes reports whether v is a member that is an array, and so is in wire order already.
func (k *comparer) holdsBytes(side Side, v *value) bool {
	layout := k.Sides[side].Layout
	isItsBytes := func(m object.Member) bool { return m.Path == v.path && m.Kind == object.Bytes }
	return layout != nil && slices.ContainsFunc(layout.Members, isItsBytes)
}
