// Package holes states the questions of an audit, which need no spec: each holds a program against
// itself, on two frames that Linux would treat alike. It is part of the trusted base.
//
// A question is split into cases, each with headers of fixed kinds at fixed places, so that the checker
// sees constants where a program looks for them. The question is clear if each case has a proof.
package holes

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
)

// Kind is a question.
type Kind string

const (
	PriorityTag    Kind = "priority-tag"    // a dropped frame gets through with one more VLAN tag, of id 0
	IPv4Options    Kind = "ipv4-options"    // or with options that Linux passes over
	IPv6Extension  Kind = "ipv6-extension"  // or with one more extension header, of padding
	AtomicFragment Kind = "atomic-fragment" // or as the only fragment of its IPv6 packet (RFC 6946)
	LaterFragment  Kind = "later-fragment"  // the payload of a later fragment decides its action
	BrokenChecksum Kind = "broken-checksum" // a right IPv4 header checksum becomes a wrong one
	StaleBytes     Kind = "stale-bytes"     // what was in the headroom or on the stack is sent
)

// Kinds lists the questions.
func Kinds() []Kind {
	return []Kind{PriorityTag, IPv4Options, IPv6Extension, AtomicFragment, LaterFragment, BrokenChecksum, StaleBytes}
}

// ParseKind reads a question's name.
func ParseKind(name string) (Kind, error) {
	var names []string
	for _, kind := range Kinds() {
		names = append(names, string(kind))
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}
	return Kind(name), nil
}

// Adds reports whether the question is about a dropped frame and a longer twin.
func (k Kind) Adds() bool { return k != "" && k != LaterFragment && !k.Sends() }

// Sends reports whether the question is about the frame that leaves.
func (k Kind) Sends() bool { return k == BrokenChecksum || k == StaleBytes }

// Subject is one program with the options of its audit. It never changes, and is safe for concurrent use.
type Subject struct {
	input    *claim.Input
	program  string
	maxFrame int
	// room is that for the programs which tail calls lead to, as in object.Chain.
	room int
	// readings must not leave this package.
	readings map[Kind]func() (*claim.Reading, error)
	// plain is the one that says nothing of the packet that leaves.
	plain *claim.Reading

	mutex      sync.Mutex
	statements map[attempt]*claim.Statement
}

type attempt struct {
	Case
	Variation
}

// leastMaxFrame is the longest frame of plain Ethernet. It has room for the headers of every case.
const leastMaxFrame = 1514

// New reads one of an input's PacketPrograms. Neither frame of a pair is longer than maxFrame.
func New(input *claim.Input, program string, maxFrame, room int) (*Subject, error) {
	if err := claim.CheckMaxFrame(maxFrame); err != nil {
		return nil, err
	}
	s := &Subject{input: input, program: program, maxFrame: max(maxFrame, leastMaxFrame), room: room}
	s.statements, s.readings = map[attempt]*claim.Statement{}, map[Kind]func() (*claim.Reading, error){}
	var err error
	s.plain, err = s.read(PriorityTag)
	if err != nil {
		return nil, err
	}
	for _, kind := range Kinds() {
		s.readings[kind] = sync.OnceValues(func() (*claim.Reading, error) {
			if !kind.Sends() {
				return s.plain, nil
			}
			return s.read(kind)
		})
	}
	return s, nil
}

// Read gives the program as a question reads it, in memory that is the caller's own.
func (s *Subject) Read(kind Kind) (*claim.Reading, error) {
	shared, err := s.readings[kind]()
	if err != nil {
		return nil, err
	}
	return s.input.CopyAlone(shared)
}

func (s *Subject) read(kind Kind) (*claim.Reading, error) {
	return s.input.ReadAlone(claim.Alone{
		Program: s.program, Accept: []string{"pass", "tx", "redirect"}, Stripped: true, Follow: s.room,
		JudgesActions: true,
		Describe: func(subject ir.Subject) bool {
			return subject.Kind == ir.Calls && kind != BrokenChecksum || kind.Sends() && subject == packetSubject
		},
	})
}

var packetSubject = ir.Subject{Kind: ir.Packet}

// MaxFrame is the longest frame covered.
func (s *Subject) MaxFrame() int { return s.maxFrame }

// Strips reports whether the program finds a frame's outer tag in its context, as it does at TC.
func (s *Subject) Strips() bool { return s.plain.Code != nil && s.plain.Code.Program.Kind == object.TC }

// Statement gives the claim about a case, the same one at each call.
func (s *Subject) Statement(c Case, v Variation) *claim.Statement {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := attempt{c, v}
	if s.statements[key] == nil {
		s.statements[key] = claim.Compose(func() (*claim.Claim, error) { return s.state(c, v) })
	}
	return s.statements[key]
}

// SendsCopies reports whether a question cannot be cleared, because a frame may leave before its run ends. The
// claims speak only of the end.
func (s *Subject) SendsCopies(kind Kind) bool {
	copies := func(effect ir.Effect) bool { return effect.Subject == ir.Subject{Kind: ir.Calls, Name: Copier} }
	return kind != LaterFragment && !s.cannotShow(kind) && slices.ContainsFunc(s.plain.Automaton.Effects, copies)
}

// Copier is the one function that sends a frame and returns.
const Copier = "bpf_clone_redirect"

// Evidence is what an answer of "clear" rests on.
type Evidence struct {
	// Depth is the argument of Cases.
	Depth  int
	Proofs map[Case]*cert.Proof
}

// Judge gives the outcome of a question. found says that a finding refutes it.
func (s *Subject) Judge(kind Kind, evidence Evidence, found bool) cert.Outcome {
	if s.SendsCopies(kind) {
		return cert.Judge(nil, nil, found)
	}
	outcome := cert.Undecided
	for _, c := range s.Cases(kind, evidence.Depth) {
		isAsked := func(proven *claim.Statement) bool {
			return slices.ContainsFunc(sufficient, func(v Variation) bool {
				return proven == s.Statement(c, v) || proven == s.Statement(c.Wider(), v)
			})
		}
		outcome = cert.Judge(evidence.Proofs[c], isAsked, found)
		if outcome != cert.Holds {
			break
		}
	}
	return outcome
}

// Clears reports whether evidence clears a question about this very program. s may be nil.
func (s *Subject) Clears(input *claim.Input, program string, kind Kind, evidence Evidence) bool {
	return s != nil && s.input == input && s.program == program && s.Judge(kind, evidence, false) == cert.Holds
}
