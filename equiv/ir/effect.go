package ir

import (
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// EffectKind is a way in which a run changes the world, besides its verdict and outputs.
type EffectKind int

const (
	Target  EffectKind = iota // it sends the packet to a device or, if Name is set, through that map
	Return                    // it returns a number whose meaning is the caller's to choose
	Packet                    // it changes the packet's length, bytes or metadata
	Context                   // it writes a field of its context
	Map                       // it writes to a map, or to the maps within it
	Global                    // it writes to a global variable
	Events                    // it sends records to a buffer
	Calls                     // it calls a function whose reads and writes are known, but not its meaning
)

var effectKindNames = []string{"target", "return", "packet", "context", "map", "global", "events", "calls"}

func (k EffectKind) String() string { return effectKindNames[k] }

// Subject is what an effect acts on. Two sides' effects are compared if they have the same.
type Subject struct {
	Kind EffectKind
	// Name is the map, the variable, the field or the function, if there is one.
	Name string
}

// Effect is one thing that a side can change.
type Effect struct {
	Subject
	// Pos is a place that has the effect.
	Pos source.Pos
	// Views say how the subject ends. There are none if nobody asked.
	Views []View
}

// Write is a place in a node that changes a subject. Its terms are over the registers on entry.
type Write struct {
	Subject
	Pos source.Pos
	// Aspect is Byte or MetaByte for Count bytes from an Address, whose last word is an offset. It is Present
	// for the key at Address, and Length for a packet whose head is then at Address. It is MetaLength for
	// a resizing of the metadata, and Value for any change at all.
	Aspect  Aspect
	Address []*term.Term
	Count   *term.Term
}

// Written is a Write as one run made it.
type Written struct {
	Subject
	Pos     source.Pos
	Aspect  Aspect
	Address []uint64
	Count   uint64
}

// Fate is what becomes of the packet at an exit. Each takes in more effects than the one before.
type Fate int

const (
	Dropped  Fate = iota // nobody sees the packet again, or the side does not say
	Onward               // it travels on
	Directed             // it travels to a Target
)

var fateNames = []string{"dropped", "onward", "directed"}

// SeenFrom gives the least fate at which an effect of this kind can be seen.
func (k EffectKind) SeenFrom() Fate {
	switch k {
	case Target:
		return Directed
	case Packet, Context:
		return Onward
	default:
		return Dropped
	}
}

// Aspect is the part of a subject that a View shows.
type Aspect int

const (
	Chosen     Aspect = iota // whether this target is the one
	Key                      // the device or slot
	Flags                    // those of a target or a record
	Value                    // a field, a return value, or what else a target needs
	Present                  // whether a map has the probed key
	Count                    // of records or calls
	Turn                     // the probed record's or call's place among all of its kind
	Length                   // of the packet or the probed record
	Arguments                // the probed word of a call's numbers
	Byte                     // the probed one
	MetaLength               // of the packet's metadata
	MetaByte                 // the probed one
	OnlyAtomic               // whether the probed byte was written, and only ever atomically
	NotAtomic                // whether it was written in some other way
	Lock                     // a number for the locks and atomic instructions that guarded its writes
)

var aspectNames = []string{
	"chosen", "key", "flags", "value", "present", "count", "turn", "length", "arguments", "byte",
	"metadata-length", "metadata-byte", "only-atomic", "not-atomic", "lock",
}

func (a Aspect) String() string { return aspectNames[a] }

// View is a few words that show one aspect of a subject. A subject of any size has such views, because
// they look at one place in it, which the probes choose. The probes are inputs, so what is proven of
// two views is proven of every place.
type View struct {
	Aspect Aspect
	// Final is over the registers at an exit. Untouched is what it would be if the side did not have
	// the effect, and stands for a side that does not.
	Final, Untouched []*term.Term
}

// The names of the probes.
const (
	// ProbePrefix begins each.
	ProbePrefix = "probed "
	ProbeOffset = "probed offset" // of a byte in a packet, a value or a record
	ProbeNumber = "probed number" // of a record or a call
)

// ProbeKey names the probe for a word of a map's key.
func ProbeKey(word int) string { return fmt.Sprintf("probed key %d", word) }

// Sent is the packet that a run leaves behind. Its terms are 64 bits wide and over the registers
// at an accepting exit. Offsets count from the first byte that arrived.
type Sent struct {
	// Head is the offset of the first byte.
	Head, Length *term.Term
	// Written is the memory of the bytes that the run wrote, by their offsets.
	Written *term.Term
}

// ExitTerms yields every term that says something of a run once it has ended, by its address.
func (a *Automaton) ExitTerms(yield func(**term.Term) bool) {
	var lists [][]*term.Term
	for _, output := range a.Outputs {
		lists = append(lists, output.Value, output.Set)
	}
	for _, effect := range a.Effects {
		for _, view := range effect.Views {
			lists = append(lists, view.Final, view.Untouched)
		}
	}
	var all []**term.Term
	for _, list := range lists {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	if a.Sent != nil {
		all = append(all, &a.Sent.Head, &a.Sent.Length, &a.Sent.Written)
	}
	for _, t := range all {
		if !yield(t) {
			return
		}
	}
}
