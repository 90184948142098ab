package claim

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Whole is the claim that two objects agree. It has no Claim of its own. It is true if each of its
// Parts is, there are no Differences, and nothing is in its Gaps.
type Whole struct {
	Parts []Part
	// Differences are those that a loader sees.
	Differences []object.Difference
	// Gaps say what could not be compared at all.
	Gaps []string
}

// Part is the claim about one pair of programs.
type Part struct {
	// Programs are the names on each side.
	Programs [2]string
	// State gives the same statement at each call. Lifting may take a while, and may reach a limit.
	State func() (*Statement, error)
}

// Whole gives the parts of a statement about two objects, or nil for any other.
func (s *Statement) Whole() *Whole {
	if s.whole == nil {
		return nil
	}
	return &Whole{slices.Clone(s.whole.Parts), slices.Clone(s.whole.Differences), slices.Clone(s.whole.Gaps)}
}

// wholeDraft is a Whole that is being stated.
type wholeDraft struct {
	Whole
	Scope
	inputs  [2]*Input
	objects [2]*object.Object
	asked   Terms
	skip    ignored
	// atomics says that some part watches how memory is written, and plain that some part does not.
	atomics, plain bool
}

func stateWhole(inputs [2]*Input, terms Terms, skip ignored) (*Statement, error) {
	d := &wholeDraft{inputs: inputs, asked: terms, skip: skip}
	d.objects = [2]*object.Object{inputs[Left].file.object, inputs[Right].file.object}
	definitions, err := d.chooseDefinitions()
	if err != nil {
		return nil, err
	}
	for _, pair := range object.PairPrograms(definitions[Left], definitions[Right]) {
		d.addPair(pair)
	}
	d.addDifferences(definitions)
	if len(d.Parts)+len(d.Gaps)+len(d.Differences) == 0 {
		return nil, fmt.Errorf(`%s and %s have no XDP or TC program in common; mark one with SEC("xdp"), or pair two with %s`,
			inputs[Left].Name(), inputs[Right].Name(), option.Program)
	}
	return &Statement{inputs: inputs, terms: terms.JSON(), whole: &d.Whole, scope: d.Scope}, nil
}

func (d *wholeDraft) stopsEarly() bool { return d.asked.Left.At != "" || d.asked.Right.At != "" }

// chooseDefinitions gives all that each object defines, or with a named program only what that can reach.
func (d *wholeDraft) chooseDefinitions() (definitions [2]object.Definitions, err error) {
	for side, o := range d.objects {
		definitions[side] = o.Definitions()
	}
	if d.asked.Left.Program == "" && d.asked.Right.Program == "" && !d.stopsEarly() {
		return definitions, nil
	}
	var chosen [2]*object.Program
	for side, o := range d.objects {
		chosen[side], err = lift.ChooseProgram(o, d.inputs[side].options.Program, true)
		if err != nil {
			return definitions, err
		}
	}
	// The two are one pair whatever their names.
	d.addPair(object.ProgramPair{Old: &chosen[Left].ProgramDefinition, New: &chosen[Right].ProgramDefinition})
	if d.stopsEarly() {
		d.NotCompared = append(d.NotCompared, "definitions")
		return [2]object.Definitions{}, nil
	}
	only := func(side Side) object.Definitions {
		return object.Definitions{Programs: []object.ProgramDefinition{chosen[side].ProgramDefinition}}
	}
	d.addDifferences([2]object.Definitions{only(Left), only(Right)})

	used := newReach()
	for side, o := range d.objects {
		if err := used.add(o, chosen[side]); err != nil {
			return definitions, err
		}
	}
	for side := range definitions {
		definitions[side] = used.narrow(definitions[side], chosen[side].Name)
	}
	return definitions, nil
}

func (d *wholeDraft) addPair(pair object.ProgramPair) {
	if pair.Old == nil || pair.New == nil {
		if d.skip.has(IgnoreDefinitions) {
			d.NotCompared = append(d.NotCompared, "program "+cmp.Or(pair.Old, pair.New).Name+", which only one object has")
		}
		return
	}
	names := [2]string{pair.Old.Name, pair.New.Name}
	isTC := [2]bool{pair.Old.Kind == object.TC, pair.New.Kind == object.TC}
	switch {
	case pair.Old.Kind == object.OtherKind || pair.New.Kind == object.OtherKind:
		if !sameCode(d.objects, names) {
			d.Gaps = append(d.Gaps, fmt.Sprintf("%s is no XDP or TC program, and its code or data has changed; "+
				"choose the others one at a time with %s", names[Right], option.Program))
		}
	case isTC[Left] != isTC[Right]:
		d.Gaps = append(d.Gaps, names[Right]+" is a TC program in only one of the objects")
	default:
		roles := d.roles(pair)
		state := func() (*Statement, error) { return stateSides(d.inputs, roles, d.asked) }
		d.Parts = append(d.Parts, Part{Programs: names, State: sync.OnceValues(state)})
	}
}

func (d *wholeDraft) roles(pair object.ProgramPair) (roles [2]Role) {
	programs := [2]*object.ProgramDefinition{pair.Old, pair.New}
	both := Role{TC: true, split: pair.Old.Kind == object.TC || pair.Old.Fragments && pair.New.Fragments}
	if !d.stopsEarly() {
		both.describe = func(subject ir.Subject) bool { return !d.skip.covers(subject) }
		both.atomics = lift.UsesAtomics(d.objects[Left], pair.Old.Name) || lift.UsesAtomics(d.objects[Right], pair.New.Name)
		d.atomics, d.plain = d.atomics || both.atomics, d.plain || !both.atomics
		both.locks = lift.MayLock(d.objects[Left], pair.Old.Name) || lift.MayLock(d.objects[Right], pair.New.Name)
		both.padding = d.comparesPadding(both.atomics)
	}
	both.digestCalls = d.stopsEarly()
	for side := range roles {
		roles[side] = both
		roles[side].Rival, roles[side].program = d.inputs[1-side], programs[side].Name
	}
	return roles
}

func (d *wholeDraft) addDifferences(definitions [2]object.Definitions) {
	if d.skip.has(IgnoreDefinitions) || d.stopsEarly() {
		return
	}
	if !slices.Contains(d.Compared, "definitions") {
		d.Compared = append(d.Compared, "definitions")
	}
	found := object.Differences(definitions[Left], definitions[Right])
	d.Differences = append(d.Differences, slices.DeleteFunc(found, d.waives)...)
	isRecord := func(m object.MapDefinition) bool { return m.Name == object.RecordMap }
	if slices.ContainsFunc(definitions[Left].Maps, isRecord) {
		d.Differences = append(d.Differences, d.movedMembers()...)
	}
}

// recordsMayBeLaidOutApart reports whether the records of the two objects are known to be a parser's outputs.
// Otherwise a map that merely has the name has readers, which go by its bytes.
func (d *wholeDraft) recordsMayBeLaidOutApart() bool {
	isCompiled := d.objects[Left].Build != nil || d.objects[Right].Build != nil
	isNamed := d.asked.Left.Record != "" || d.asked.Right.Record != ""
	return isCompiled || isNamed || len(d.asked.Pair)+len(d.asked.Export) > 0 || d.asked.Compare != CompareFields
}

// plainRecords gives the records if both objects have one whose readers go by its bytes.
func (d *wholeDraft) plainRecords(atomics bool) (records [2]*object.Record, found bool) {
	for side, o := range d.objects {
		// The parts report a record that cannot be read.
		records[side], _ = lift.RecordOf(o, "", atomics)
	}
	return records, !d.recordsMayBeLaidOutApart() && !slices.Contains(records[:], nil)
}

// movedMembers finds what matching the records' members by name would hide.
func (d *wholeDraft) movedMembers() []object.Difference {
	records, found := d.plainRecords(d.atomics && !d.plain)
	if !found {
		return nil
	}
	return object.RecordDifferences(records[Left], records[Right])
}

// comparesPadding reports whether a part takes that in. Where it lies apart, so does a member, which is reported.
func (d *wholeDraft) comparesPadding(atomics bool) bool {
	records, found := d.plainRecords(atomics)
	isIgnored := d.skip.covers(ir.Subject{Kind: ir.Map, Name: object.RecordMap})
	return found && !isIgnored && reflect.DeepEqual(records[Left].Padding(), records[Right].Padding())
}

// waives reports whether the options account for a difference.
func (d *wholeDraft) waives(difference object.Difference) bool {
	name := difference.Name
	fixes := func(assignment string) bool {
		set, value, _ := strings.Cut(assignment, "=")
		return set == name && value != "default"
	}
	// A record is compared member by member, wherever each lies.
	isRecord := d.isAboutRecord(Left, difference) || d.isAboutRecord(Right, difference)
	switch difference.Attribute {
	case object.InitialValue:
		return slices.ContainsFunc(d.asked.Left.Set, fixes) && slices.ContainsFunc(d.asked.Right.Set, fixes)
	case object.Presence:
		return isRecord || difference.Subject != object.ProgramSubject && d.skip.has(IgnoreMap+name)
	case object.ValueSize, object.Size:
		return isRecord
	default:
		return false
	}
}

func (d *wholeDraft) isAboutRecord(side Side, difference object.Difference) bool {
	// The parts report a record that cannot be read.
	record, err := lift.RecordOf(d.objects[side], d.inputs[side].options.Record, d.atomics)
	if err != nil || record == nil || record.Name != difference.Name {
		return false
	}
	if record.Map == record.Name {
		return difference.Subject == object.MapSubject
	}
	return difference.Subject == object.GlobalSubject
}

// wholeScope joins the wording of the parts to that of the whole. A part that reaches a limit has none.
func (s *Statement) wholeScope() Scope {
	var joined Scope
	add := func(scope Scope) {
		joined.Compared = appendNew(joined.Compared, scope.Compared)
		joined.NotCompared = appendNew(joined.NotCompared, scope.NotCompared)
		joined.Notes = appendNew(joined.Notes, scope.Notes)
	}
	for _, part := range s.whole.Parts {
		if stated, err := part.State(); err == nil {
			add(stated.scope)
		}
	}
	add(s.scope)
	return joined
}

func appendNew(list, more []string) []string {
	for _, line := range more {
		if !slices.Contains(list, line) {
			list = append(list, line)
		}
	}
	return list
}

// Objection is nil if the whole follows from its parts. It is a *diag.LimitError if there is only a gap.
func (w *Whole) Objection() error {
	switch {
	case len(w.Differences) > 0:
		return errors.New(w.Differences[0].String())
	case len(w.Gaps) > 0:
		return &diag.LimitError{Message: w.Gaps[0]}
	default:
		return nil
	}
}
