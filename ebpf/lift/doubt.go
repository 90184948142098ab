package lift

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Doubt is something around two programs that their objects cannot tell, and that few deployments have. Each is an
// unknown bit, so a proof covers the runs with it and those without. Its text is the word that leaves it out.
type Doubt string

const (
	// Egress is a program that meets a clone of the packet, and that shares the caller's maps: see clone.go.
	Egress Doubt = "egress"
	// OtherHeadroom is a program before or after this one that uses the headroom: see headroom.go.
	OtherHeadroom Doubt = "headroom"
	// Hints is a driver that takes its receive hints from the frame's buffer: see hints.go.
	Hints Doubt = "hints"
	// ClockType is a verifier that finds a read of ctx->tstamp_type dead in one program only: see skbtime.go.
	ClockType Doubt = "tstamp-type"
	// Locks is another CPU that counts on the lock under which the old program writes: see lock.go.
	Locks Doubt = "locks"
	// Classes is a classifier that is attached without direct-action: see classifier.go.
	Classes Doubt = "classes"
)

// Doubts lists them all.
func Doubts() []Doubt { return []Doubt{Egress, OtherHeadroom, Hints, ClockType, Locks, Classes} }

var doubtConditions = map[Doubt]string{
	Egress:        "a program that meets a clone from bpf_clone_redirect uses their maps or globals, or chooses a target",
	OtherHeadroom: "an earlier program has left metadata, or one that is tail-called grows the packet into its headroom",
	Hints:         "the driver takes its receive hints from the frame's buffer, as veth, virtio_net and igc do",
	ClockType:     "the verifier finds the reads of ctx->tstamp_type dead in only one, which changes ctx->tstamp",
	Locks:         "it matters that they write the same memory under different spin locks, or only one under a lock",
	Classes:       "they are attached without direct-action, so that returning 2 names a class and drops nothing",
}

// Condition completes "the programs agree unless".
func (d Doubt) Condition() string { return doubtConditions[d] }

// Input names the doubt's unknown bit.
func (d Doubt) Input() string { return "whether " + d.Condition() }

// doubts reports whether the automaton is to allow for a doubt.
func (s *settings) doubts(d Doubt) bool { return slices.Contains(s.allowed, d) }

// doubt is the condition that a doubt comes true.
func (l *lifter) doubt(d Doubt) *term.Term {
	if !l.doubts(d) {
		return l.b.Bool(false)
	}
	return l.unusual(d.Input(), 1)
}

// nameless is an unknown function that matters only under a doubt, so that no report needs to explain it.
func (l *lifter) nameless(name string, width int, args ...*term.Term) *term.Term {
	return l.unknown(name, meaning{kind: internal}, width, args...)
}
