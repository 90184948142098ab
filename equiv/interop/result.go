package interop

import (
	"math/big"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim/chain"
	"github.com/parsegate/parsegate/internal/diag"
)

// Result says whether all that a sender sends is understood.
type Result struct {
	// Outcome is Fails if there are findings, and Holds if Proof rules them out.
	Outcome  cert.Outcome
	Proof    *chain.Proof
	Findings []Finding
	// Unexplored says where there may be further findings. Without it, the list is complete.
	Unexplored []Gap
	// Compared and NotCompared account for the receivers' outputs. Notes give what is taken for granted.
	Compared, NotCompared, Notes []string
	// Solver names the solver that re-checked the proof.
	Solver string
	// Obligations says what settled those of the proofs.
	Obligations cert.Tally
}

// Gap is a part of the senders' behaviour about which nothing is known.
type Gap struct {
	Pos    diag.Pos `json:"pos,omitzero"`
	Reason string   `json:"reason"`
}

// Kind says what the receiver does wrong.
type Kind = chain.Kind

const (
	Rejected = chain.Rejected // it rejects the packet
	Missed   = chain.Missed   // it accepts, but does not find a header that was sent
	Misread  = chain.Misread  // it accepts, but reads another value than was sent
)

// Finding is one cause of misunderstanding, with a packet that shows it.
type Finding struct {
	Kind Kind
	// Site is where the receiver rejects, takes a wrong turn or reads. Reason is the reject reason, if any.
	Site   SourceLine
	Reason string
	// Path is the part of the senders' run that decides what the receiver meets there.
	Path []SourceLine
	// Fields are the headers missed or the fields misread.
	Fields []Mismatch
	// Input is what the sender was given, and Packet what the receiver was.
	Input, Packet []byte
	// Runs has each stage's part, the receiver's last.
	Runs []StageRun
	// Blame is LiberalSender or ConservativeReceiver, or empty without Options.Spec.
	Blame string
}

// Who departs from the spec, on the packet of a Finding.
const (
	LiberalSender        = "liberal sender"
	ConservativeReceiver = "conservative receiver"
)

// Mismatch is a field under both its names. A missed header has no values.
type Mismatch struct {
	Sent, Read           string
	SentValue, ReadValue *big.Int
}

// SourceLine is a place in a stage.
type SourceLine struct {
	diag.Pos
	// Label is the state, the control or the instruction.
	Label string `json:"label"`
	Text  string `json:"text,omitempty"`
	// Otherwise marks the way that a branch takes when its condition is false.
	Otherwise bool `json:"otherwise,omitempty"`
}

// StageRun is one stage's part in a finding.
type StageRun struct {
	Name string `json:"name"`
	// States are those that a P4 program went through.
	States []string `json:"states,omitempty"`
	// Needs lists what the run takes besides its packet: table actions, inputs and map entries.
	Needs []string `json:"needs,omitempty"`
	// Confirmed says how the run was repeated.
	Confirmed string `json:"confirmed"`
}
