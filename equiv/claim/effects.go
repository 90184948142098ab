package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// The words of ClaimOptions.Ignore. Each lift.Doubt is one too.
const (
	IgnorePacket      = "packet"
	IgnoreMaps        = "maps"
	IgnoreEvents      = "events"
	IgnoreContext     = "context"
	IgnoreDefinitions = "definitions"
	// IgnoreMap is followed by the name of a map or a global.
	IgnoreMap = "map:"
)

// Ignorable lists the effects that can be left out of a claim about objects.
func Ignorable() []string {
	return []string{IgnoreContext, IgnoreDefinitions, IgnoreEvents, IgnoreMaps, IgnorePacket}
}

// ignored is a checked ClaimOptions.Ignore.
type ignored []string

func newIgnored(words []string, left, right *Input) (ignored, error) {
	if len(words) > 0 && !left.IsObject() && !right.IsObject() {
		return nil, fmt.Errorf("%s applies to objects; a spec has no effects", option.Ignore)
	}
	return words, CheckIgnored(words, left.file.object, right.file.object)
}

// CheckIgnored refuses a word of ClaimOptions.Ignore that means nothing for some objects, which may be nil.
func CheckIgnored(words []string, objects ...*object.Object) error {
	known := Ignorable()
	for _, doubt := range lift.Doubts() {
		known = append(known, string(doubt))
	}
	for _, word := range words {
		name, isMap := strings.CutPrefix(word, IgnoreMap)
		defines := func(o *object.Object) bool {
			return o != nil && (o.Global(name) != nil || o.Maps[name] != nil && o.Section(name) == nil)
		}
		switch {
		case isMap && !slices.ContainsFunc(objects, defines):
			return fmt.Errorf("%s: no map or global variable has this name", option.Ignore.With(word))
		case !isMap && !slices.Contains(known, word):
			return fmt.Errorf("%s: want %s or %sNAME", option.Ignore.With(word), strings.Join(known, ", "), IgnoreMap)
		}
	}
	return nil
}

func (i ignored) has(word string) bool { return slices.Contains(i, word) }

// covers reports whether a subject is left out. A target is part of the action, and the results of
// unknown functions are shared only because their calls are compared, so neither ever is.
func (i ignored) covers(subject ir.Subject) bool {
	switch subject.Kind {
	case ir.Packet:
		return i.has(IgnorePacket)
	case ir.Context:
		return i.has(IgnoreContext)
	case ir.Map, ir.Global:
		return i.has(IgnoreMaps) || i.has(IgnoreMap+subject.Name)
	case ir.Events:
		return i.has(IgnoreEvents) || i.has(IgnoreMap+subject.Name)
	default:
		return false
	}
}

// DescribeEffect completes a sentence whose subject is a program.
func DescribeEffect(subject ir.Subject) string {
	switch {
	case subject.Kind == ir.Target && subject.Name == "":
		return "chooses a device to redirect to"
	case subject.Kind == ir.Target:
		return "chooses where the packet goes, through map " + subject.Name
	case subject.Kind == ir.Return:
		return "returns a number that is no action"
	case subject.Kind == ir.Packet && subject.Name != "":
		return "changes the packet's " + subject.Name
	case subject.Kind == ir.Packet:
		return "changes the packet"
	case subject.Kind == ir.Context:
		return "writes to ctx->" + subject.Name
	case subject.Kind == ir.Events:
		return "sends records to " + subject.Name
	case subject.Kind == ir.Calls:
		return "calls " + subject.Name
	default:
		return "writes to " + subject.Kind.String() + " " + subject.Name
	}
}

// addRecordOnReject treats the record of two objects as the map that it is: what a rejected packet
// leaves there is seen by a tail call, by the next packet and by user space.
func (d *draft) addRecordOnReject() error {
	skip, said := ignored(d.options.Ignore), "the same members on reject"
	for _, side := range d.sides {
		if side.Code == nil || side.Code.Record == nil || skip.covers(ir.Subject{Kind: ir.Map, Name: side.Code.Record.Name}) {
			return nil
		}
		// An object that parsegate compiled promises nothing of its record after a drop.
		if side.Object.Build != nil {
			d.rejectSeenFrom, said = ir.Onward, "the same members whenever the packet travels on"
		}
	}
	d.onReject = slices.Clone(d.OnAccept)
	if len(d.onReject) > 0 {
		d.Compared = append(d.Compared, said)
	}
	return nil
}

// addEffects gives a goal to each view of each effect that a side describes. The other side, if it lacks
// the effect, leaves the subject untouched. What is not described is listed as not compared.
func (d *draft) addEffects() error {
	// The claim about a variant accounts for each of its effects.
	if d.options.Deployed {
		return nil
	}
	var subjects []ir.Subject
	views := map[ir.Subject]*[2][]ir.View{}
	for side, a := range d.Automata {
		for _, effect := range a.Effects {
			if effect.Views == nil {
				d.leaveOut(effect)
				continue
			}
			if views[effect.Subject] == nil {
				views[effect.Subject] = new([2][]ir.View)
				subjects = append(subjects, effect.Subject)
			}
			views[effect.Subject][side] = effect.Views
		}
	}
	slices.SortFunc(subjects, func(x, y ir.Subject) int { return cmp.Or(int(x.Kind-y.Kind), cmp.Compare(x.Name, y.Name)) })
	for _, subject := range subjects {
		if err := d.addEffectGoals(subject, *views[subject]); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) leaveOut(effect ir.Effect) {
	text := fmt.Sprintf("side effect at %s: %s", effect.Pos, DescribeEffect(effect.Subject))
	if !slices.Contains(d.NotCompared, text) {
		d.NotCompared = append(d.NotCompared, text)
	}
}

func (d *draft) addEffectGoals(subject ir.Subject, views [2][]ir.View) error {
	// ends has each side's words for each aspect, in the order of aspects.
	var ends [2][][]*term.Term
	var aspects [2][]ir.Aspect
	for _, side := range []Side{Left, Right} {
		shownBy := side
		if views[side] == nil {
			shownBy = side.Other()
		}
		for _, view := range views[shownBy] {
			words := view.Final
			if shownBy != side {
				words = view.Untouched
			}
			ends[side] = append(ends[side], d.importAll(shownBy, words))
			aspects[side] = append(aspects[side], view.Aspect)
		}
	}
	if !slices.Equal(aspects[Left], aspects[Right]) {
		return diag.Limitf(diag.Pos{}, "each side %s, but it is another kind of thing in each", DescribeEffect(subject))
	}
	end := func(side Side, aspect ir.Aspect) []*term.Term { return ends[side][slices.Index(aspects[side], aspect)] }
	for _, aspect := range aspects[Left] {
		goal := Goal{
			Kind:    Effect,
			Name:    strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", subject.Kind, subject.Name, aspect)), " "),
			Subject: subject,
			Aspect:  aspect,
			Values:  [2][]*term.Term{end(Left, aspect), end(Right, aspect)},
		}
		switch aspect {
		case ir.NotAtomic:
			continue
		case ir.OnlyAtomic:
			// Losing atomicity loses updates once two CPUs meet. Gaining it loses nothing.
			goal.Holds = d.Terms.Implies(end(Left, ir.OnlyAtomic)[0], d.Terms.Not(end(Right, ir.NotAtomic)[0]))
			if end(Left, ir.OnlyAtomic)[0].IsZero() && !end(Right, ir.OnlyAtomic)[0].IsZero() {
				d.notef("%s %s atomically, and %s does not", d.sides[Right].Name, DescribeEffect(subject), d.sides[Left].Name)
			}
		case ir.Lock:
			// Whether all guards are lost is for the goal above.
			left, right := goal.Values[Left], goal.Values[Right]
			goal.Holds = d.Terms.Or(d.Terms.Wide().IsZero(left), d.Terms.Wide().IsZero(right), d.Terms.Wide().Eq(left, right))
		default:
			goal.Holds = d.Terms.Wide().Eq(goal.Values[Left], goal.Values[Right])
		}
		d.Effects = append(d.Effects, goal)
	}
	return nil
}

func (c *Claim) importAll(side Side, terms []*term.Term) []*term.Term {
	imported := make([]*term.Term, len(terms))
	for i, t := range terms {
		imported[i] = c.Import(side, t)
	}
	return imported
}

// describeEffects says which kinds of effect the claim takes in.
func (d *draft) describeEffects() {
	left, right := d.sides[Left], d.sides[Right]
	if d.options.Deployed || left.Options.At != "" || right.Options.At != "" {
		return
	}
	skip := ignored(d.options.Ignore)
	add := func(word, what string) {
		if !skip.has(word) {
			d.Compared = append(d.Compared, what)
		}
	}
	switch {
	case left.Code != nil && right.Code != nil:
		d.Compared = append(d.Compared, "the target")
		add(IgnorePacket, "the packet that travels on, with its metadata")
		if left.Code.Program.Kind == object.TC {
			add(IgnoreContext, "the fields of its context")
		}
		add(IgnoreMaps, "maps and globals at the end")
		add(IgnoreEvents, "events")
		if slices.ContainsFunc(d.Effects, func(goal Goal) bool { return goal.Subject.Kind == ir.Calls }) {
			d.Compared = append(d.Compared, "the calls of functions that are not modelled")
		}
	case left.Code != nil || right.Code != nil:
		add(IgnorePacket, "that the packet is left alone")
	}
}

// restrictToRealRuns narrows the domain to what each side says of every real run.
func (d *draft) restrictToRealRuns() error {
	for side, a := range d.Automata {
		if a.Given != nil {
			d.Domain = d.Terms.And(d.Domain, d.Import(Side(side), a.Given))
		}
		if a.Usual != nil {
			d.Usual = d.Terms.And(d.Usual, d.Import(Side(side), a.Usual))
		}
	}
	return nil
}
