package holes

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
)

// Network is what follows a frame's tags.
type Network int

const (
	Anything     Network = iota // any bytes: more tags, say, or a header that is broken
	IPv4                        // without options
	OptionsIPv4                 // with any options
	ExtendedIPv6                // with one extension header, of any kind and size
	ClosedIPv6                  // with Case.Extensions, and then no further extension header
	OpenIPv6                    // with Case.Extensions, and then any bytes
	Other                       // an EtherType that is neither IP nor a tag
)

// Case is a part of a question. With no Kind, it claims only that each run ends in a known action.
type Case struct {
	Kind    Kind
	Network Network
	// Tags and Extensions count the first frame's VLAN tags, and its extension headers of padding.
	Tags, Extensions int
	// Options counts the words of IPv4 options that the twin adds, or else that the frame has, if it says.
	Options int
	// IsDeep says that the twin's tag of id 0 lies anywhere behind the case's tags. Otherwise it lies in
	// front of them, among them, or right behind them.
	IsDeep bool
}

// IsOpen reports whether the case takes in frames that are not well formed. Its proof counts, but a
// packet against it is no finding.
func (c Case) IsOpen() bool { return c.Kind.Adds() && (c.Network == Anything || c.Network == OpenIPv6) }

// Wider gives a case that takes in all of this one's frames, and so settles it. That may be the case itself.
func (c Case) Wider() Case {
	if c.Kind == BrokenChecksum && c.Network == OptionsIPv4 {
		c.Options = 0
	}
	return c
}

const (
	// MaxTags is how many tags a frame has at most, unless the question is about tags.
	MaxTags = 2
	// maxOptionWords is what an IHL of 15 leaves.
	maxOptionWords = 10
)

// Cases gives those that make up a question. Frames with fewer than depth tags or extension headers have
// cases of their own, and open cases take all others. So they cover the question at any depth.
func (s *Subject) Cases(kind Kind, depth int) (cases []Case) {
	if s.cannotShow(kind) {
		return s.everyFrame("")
	}
	// With none, the open cases would lack a tag in TC's context, and a header behind the hop-by-hop one.
	depth = max(depth, 1)
	switch kind {
	case StaleBytes:
		return s.everyFrame(kind)
	case PriorityTag:
		for tags := range depth {
			for _, network := range []Network{IPv4, ClosedIPv6, Other, OptionsIPv4, ExtendedIPv6} {
				cases = append(cases, Case{Kind: kind, Network: network, Tags: tags})
			}
		}
		return append(cases, Case{Kind: kind, Tags: depth}, Case{Kind: kind, Tags: depth + 1, IsDeep: true})
	}
	for tags := range MaxTags + 1 {
		for _, c := range untagged(kind, depth) {
			c.Kind, c.Tags = kind, tags
			cases = append(cases, c)
		}
	}
	return cases
}

// everyFrame gives cases with no condition on the bytes. A tag that is stripped is not among those.
func (s *Subject) everyFrame(kind Kind) []Case {
	if s.Strips() {
		return []Case{{Kind: kind}, {Kind: kind, Tags: 1}}
	}
	return []Case{{Kind: kind}}
}

func untagged(kind Kind, depth int) (cases []Case) {
	switch kind {
	case IPv4Options:
		for words := range maxOptionWords {
			cases = append(cases, Case{Network: IPv4, Options: words + 1})
		}
	case IPv6Extension:
		for count := range depth {
			cases = append(cases, Case{Network: ClosedIPv6, Extensions: count})
		}
		cases = append(cases, Case{Network: OpenIPv6, Extensions: depth})
	case AtomicFragment:
		cases = []Case{{Network: ClosedIPv6}}
	case LaterFragment:
		cases = []Case{{Network: IPv4}, {Network: OpenIPv6}, {Network: OptionsIPv4}}
	default:
		// With the header's size fixed, a write behind it is plainly none to it.
		cases = []Case{{Network: IPv4}}
		for words := range maxOptionWords {
			cases = append(cases, Case{Network: OptionsIPv4, Options: words + 1})
		}
	}
	return cases
}

// cannotShow reports whether the program lacks what any finding of a kind needs: a way to drop, two
// actions, or a write to the packet.
func (s *Subject) cannotShow(kind Kind) bool {
	a := s.plain.Automaton
	if kind.Sends() {
		return !slices.ContainsFunc(a.Effects, func(effect ir.Effect) bool { return effect.Subject == packetSubject })
	}
	if kind == LaterFragment {
		return len(actionsOf(a)) <= 1
	}
	return !slices.ContainsFunc(a.Nodes, func(node ir.Node) bool {
		return node.Exit != nil && node.Exit.Verdict == ir.Reject && FateOf(a, *node.Exit) == Dropped
	})
}
