package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/option"
)

// Level says how much of two results is compared. The zero value is the most.
type Level int

const (
	CompareFields  Level = iota // also, on accept, every header and every other output
	CompareLength               // also, on accept, the bits consumed
	CompareVerdict              // accept or reject
)

var levelNames = []string{"fields", "length", "verdict"}

func (l Level) String() string { return levelNames[l] }

// MarshalText gives the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name.
func (l *Level) UnmarshalText(name []byte) error {
	return option.Choose(l, levelNames, name)
}

const (
	// MinFrame is the Ethernet header: the kernel shows XDP nothing shorter.
	MinFrame = 14
	// DefaultMaxFrame covers the jumbo frames of common NICs.
	DefaultMaxFrame = 9216
	// DefaultMergedFrame takes its place for two TC programs, which see packets that GRO has merged or GSO
	// is yet to cut, whatever the MTU. So it does for two that take frames of several buffers.
	DefaultMergedFrame = 1<<16 - 1
	// LongestFrame is beyond any frame that the kernel merges: twice its GSO_MAX_SIZE and GRO_MAX_SIZE.
	LongestFrame = 1 << 20
	// ExportNone is the export that stands for no output.
	ExportNone = "none"
)

// verdictOnly is the remedy for outputs that cannot be compared.
var verdictOnly = option.Compare.With(CompareVerdict.String())

// comparison says what must be the same on both sides.
type comparison struct {
	Level Level
	// Errors adds the reject reason of two specs.
	Errors bool
	// Pairs are LEFT=RIGHT: outputs to compare, whatever the Level, though their names differ.
	Pairs []string
	// Export narrows the outputs compared to those within these paths.
	Export []string
	// MaxFrame is the longest frame, if a side is an object.
	MaxFrame int
	// GraphAndTable says that one side is a parse graph, and the other a TCAM table.
	GraphAndTable bool
	Sides         [2]operand
}

// operand is what a comparison needs to know of a side beyond its automaton.
type operand struct {
	// Params are a spec's parameters.
	Params []param
	// Initial gives what an output outside headers holds before the parser runs, or nil if it
	// starts unset.
	Initial func(path string, width int) []*term.Term

	// Kind is "XDP" or "TC". Split says that frames may come in several buffers.
	Kind  string
	Split bool
	// Wire is as in lift.Options.
	Wire bool
	// Layout describes an object's outputs. It is nil if there are none.
	Layout *object.Layout
	// IsDesign says that Layout describes the ports of a design.
	IsDesign bool
	// IsKey says that Layout is the key of a lookup, which may hold more than the packet gives.
	IsKey bool
	// Build is set if parsegate compiled the object, which then must write zero wherever its spec
	// sets nothing.
	Build *object.Build
}

// param is a parameter of a spec's parser.
type param struct {
	Name, Type string
	// Architecture marks metadata that the architecture supplies.
	Architecture bool
}

// Scope says in words what a claim covers.
type Scope struct {
	Compared, NotCompared []string
	// Notes give the choices that were made in matching outputs.
	Notes []string
	// Unpaired lists the members of a record, and the exported outputs of its spec, that have no goal.
	Unpaired []string
}

// comparer adds the goals of one comparison to a claim.
type comparer struct {
	*Claim
	comparison
	Scope
	values [2][]*value
	// linked gives the pieces of each output that something on the other side stands for.
	linked map[*value][]piece
}

// compare strengthens a new claim as the comparison asks. Whatever it leaves out is in the Scope.
func (c *Claim) compare(asked comparison) (Scope, error) {
	outputs := [2][]*value{c.outputs(Left), c.outputs(Right)}
	k := &comparer{Claim: c, comparison: asked, values: outputs, linked: map[*value][]piece{}}
	if err := k.checkExports(); err != nil {
		return Scope{}, err
	}
	var err error
	switch left, right := c.Automata[Left].Traits.Record, c.Automata[Right].Traits.Record; {
	case !left && !right:
		err = k.compareSpecs()
	case left && right:
		err = k.compareObjects()
	case left:
		err = k.compareWithRecord(Right)
	default:
		err = k.compareWithRecord(Left)
	}
	return k.Scope, err
}

func (k *comparer) compareSpecs() error {
	if k.MaxFrame != 0 {
		return fmt.Errorf("%s applies to objects; two specs are compared on packets of every length", option.MaxFrame)
	}
	if k.GraphAndTable {
		return k.compareGraphAndTable()
	}
	k.CompareReasons, k.CompareLength = k.Errors, k.Level != CompareVerdict
	k.state(true, "verdict on packets of every length")
	k.state(k.CompareReasons, "reject reason")
	k.state(k.CompareLength, "bits consumed")
	return k.matchOutputs()
}

func (k *comparer) compareObjects() error {
	k.CompareReasons = k.Automata[Left].Traits.Acts && k.Automata[Right].Traits.Acts
	if err := k.limitFrames(k.Sides[Left].Kind + " action"); err != nil {
		return err
	}
	return k.matchOutputs()
}

// CheckMaxFrame refuses a longest frame that no XDP program can be shown.
func CheckMaxFrame(bytes int) error {
	if bytes < MinFrame || bytes > LongestFrame {
		return fmt.Errorf("%s: want %d to %d bytes", option.MaxFrame.With(strconv.Itoa(bytes)), MinFrame, LongestFrame)
	}
	return nil
}

// limitFrames sets the domain of a claim about an object.
func (k *comparer) limitFrames(result string) error {
	if k.Level == CompareLength {
		return fmt.Errorf("%s needs two specs: an object does not say how much it consumed; use verdict or fields",
			option.Compare.With(k.Level.String()))
	}
	if err := CheckMaxFrame(k.MaxFrame); err != nil {
		return err
	}
	b := k.Terms
	longEnough := b.Has(b.Const(MinFrame, term.MaxWidth))
	tooLong := b.Has(b.Const(uint64(k.MaxFrame)+1, term.MaxWidth))
	k.Domain = b.And(k.Domain, longEnough, b.Not(tooLong))
	buffers := "one buffer"
	for _, side := range k.Sides {
		if side.Split {
			buffers = "one buffer or several"
		}
		if side.Wire && side.Kind == "TC" {
			buffers += ", with a VLAN tag in place or held apart"
		}
	}
	k.state(true, "%s on frames of %d to %d bytes in %s", result, MinFrame, k.MaxFrame, buffers)
	return nil
}

func (k *comparer) checkExports() error {
	for _, export := range k.Export {
		exists := func(v *value) bool { return Within(v.path, export) }
		switch {
		case export == ExportNone && len(k.Export) > 1:
			return fmt.Errorf("%s cannot go with other exports", option.Export.With(export))
		case export == ExportNone:
		case k.Level != CompareFields:
			return fmt.Errorf("%s needs %s", option.Export.With(export), option.Compare.With(CompareFields.String()))
		case !k.exportable(Left, exists) && !k.exportable(Right, exists):
			return fmt.Errorf("%s: no such output", option.Export.With(export))
		}
	}
	return nil
}

// exportable looks for an output that --export may name: an object's only if there is no spec.
func (k *comparer) exportable(side Side, match func(*value) bool) bool {
	if k.Automata[side].Traits.Record && !k.Automata[side.Other()].Traits.Record {
		return false
	}
	return slices.ContainsFunc(k.values[side], match)
}

// wanted reports whether the level and the exports take in an output. A field brings its header's
// validity along.
func (k *comparer) wanted(v *value) bool {
	return k.Level == CompareFields && (len(k.Export) == 0 || slices.ContainsFunc(k.Export, func(export string) bool {
		return export != ExportNone && (Within(v.path, export) || v.header != "" && !v.isField() && Within(export, v.header))
	}))
}

// state enters one thing as compared or as not compared.
func (k *comparer) state(compared bool, format string, args ...any) {
	list := &k.NotCompared
	if compared {
		list = &k.Compared
	}
	*list = append(*list, fmt.Sprintf(format, args...))
}

func (k *comparer) addGoal(name string, holds *term.Term, left, right term.Wide) {
	k.OnAccept = append(k.OnAccept, Goal{Kind: Field, Name: name, Holds: holds, Values: [2][]*term.Term{left, right}})
}

func (k *comparer) noteLinked(pieces ...piece) {
	for _, p := range pieces {
		k.linked[p.of] = append(k.linked[p.of], p)
	}
}

// unlinked gives the stretches of an output that nothing on the other side stands for.
func (k *comparer) unlinked(v *value) (rest []piece) {
	next := 0
	byPlace := func(x, y piece) int { return cmp.Compare(x.low, y.low) }
	for _, p := range append(slices.SortedFunc(slices.Values(k.linked[v]), byPlace), piece{low: v.bits.Width()}) {
		if p.low > next {
			rest = append(rest, piece{v, next, p.low - next})
		}
		next = max(next, p.low+p.width)
	}
	return rest
}
