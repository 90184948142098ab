// Package deploy keeps a proven parser on a network device: it attaches, swaps, rolls back and
// detaches it, and reports on it.
//
// A pinned BPF link holds the program, so a swap is atomic and the parser outlives the process.
// A change is written to the state directory before it is made. If the process dies, the program
// that the link holds tells whoever comes next whether the change took place.
//
// Nothing is lost in a change unless it is asked for: see Options.AllowLoss.
//
// Devices are those of the calling thread's network namespace. Any of a device's names finds its
// deployment, which follows it through renames.
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
)

// DefaultStateDir is where deployments are stored unless Target says otherwise.
const DefaultStateDir = "/var/lib/parsegate"

// Target is a device, and where its deployment is kept.
type Target struct {
	Device   string
	StateDir string
	// BPFFS is the BPF file system for a new deployment's pins. The default is the first of
	// StateDir/bpf and /sys/fs/bpf that is one; failing that, one is found or mounted.
	BPFFS string
}

// Mode says where the program runs.
type Mode int

const (
	Native    Mode = iota // in the driver
	Generic               // in the network stack, for any device
	Offload               // on the NIC
	TCIngress             // at TC, for what the device receives
	TCEgress              // at TC, for what it sends
)

var modeNames = []string{"native", "generic", "offload", "tc-ingress", "tc-egress"}

func (m Mode) String() string { return modeNames[m] }

// MarshalText gives the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode's name.
func (m *Mode) UnmarshalText(name []byte) error {
	index := slices.Index(modeNames, string(name))
	if index < 0 {
		return errors.New("want native, generic or offload")
	}
	*m = Mode(index)
	return nil
}

// Description says what a parser is and what was proven of it.
type Description struct {
	// Source, Reference and NextSource are files as the user named them.
	Source     string `json:"source"`
	Reference  string `json:"reference,omitempty"`
	NextSource string `json:"next_source,omitempty"`
	Mode       Mode   `json:"mode"`
	// Share says that the parser is a member of a libxdp dispatcher.
	Share bool `json:"share,omitempty"`
	// Variant is nil for an object that only parses, and so drops what it rejects and counts nothing.
	Variant *object.Variant `json:"variant,omitempty"`
	// Sets are the value sets whose contents can change while the parser runs.
	Sets []object.LiveSet `json:"sets,omitempty"`
	// MaxFrame is the longest frame that the proof covers.
	MaxFrame int `json:"max_frame"`
	// Fragments says that the program is declared to take frames of several buffers.
	Fragments bool `json:"fragments,omitempty"`
	// FirstBuffer is nil unless the proof covers such frames. It then assumes that so many of a frame's
	// bytes, or all of a shorter one, lie in the first buffer.
	FirstBuffer *int `json:"first_buffer,omitempty"`
	// VLANTags are the EtherTypes of the outer tags that no device may strip.
	VLANTags []uint16 `json:"vlan_tags,omitempty"`
	// Compared, NotCompared and Notes are the claim in words.
	Compared    []string `json:"compared"`
	NotCompared []string `json:"not_compared"`
	Notes       []string `json:"notes,omitempty"`
	// Fingerprint is equal for parsers that differ at most in the names of their files. If it is
	// empty, only the very same object counts as the same.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Enforces reports whether the parser drops what it rejects.
func (d *Description) Enforces() bool { return d.Variant == nil || d.Variant.Enforce }

// Candidate is a parser that is ready to be attached.
type Candidate struct {
	Description
	// Proof holds the bytes that are attached.
	Proof *cert.Proof
	// Evidence is stored for a later Recheck.
	Evidence []byte
	// Next is an object whose XDP program fills the variant's slot for the next program, or nil.
	Next []byte
	// MayDropSSH lets the lists that the parser takes over drop the host's SSH connections.
	MayDropSSH bool
}

// Recheck proves a stored object again, from the evidence that was stored with it.
type Recheck func(object, evidence []byte) (*cert.Proof, error)

// Revision is a parser as the state directory has it.
type Revision struct {
	Description
	// Object, Evidence and Next are the SHA-256 digests of the stored files.
	Object   string `json:"object"`
	Evidence string `json:"evidence"`
	Next     string `json:"next,omitempty"`
	// Solver had the obligations of the proof that needed one. Obligations counts them, except in older revisions.
	Solver      string     `json:"solver"`
	Obligations cert.Tally `json:"obligations,omitzero"`
	// AttachedAt, the program's ID and tag, and the next program's ID are from its latest load.
	AttachedAt time.Time `json:"attached_at,omitzero"`
	ProgramID  uint32    `json:"program_id,omitempty"`
	Tag        string    `json:"tag,omitempty"`
	NextID     uint32    `json:"next_id,omitempty"`
}

// String names a revision in a few words. Nil is one whose state is lost.
func (r *Revision) String() string {
	if r == nil {
		return "a parser whose state is lost"
	}
	action := "observing"
	if r.Enforces() {
		action = "enforcing"
	}
	mode := r.Mode.String()
	if r.Share {
		mode += ", shared"
	}
	then := ""
	if r.NextSource != "" {
		then = ", then " + r.NextSource
	}
	return fmt.Sprintf("%s (%s, %s, object %.12s%s)", r.Source, action, mode, r.Object, then)
}

func (r *Revision) sameAs(other *Revision) bool {
	return r.Mode == other.Mode && r.Share == other.Share && r.Next == other.Next && r.MaxFrame == other.MaxFrame &&
		slices.Equal(r.VLANTags, other.VLANTags) &&
		cmp.Or(r.Fingerprint, r.Object) == cmp.Or(other.Fingerprint, other.Object)
}

// Options adjust a deployment. The zero value attaches for good.
type Options struct {
	// DryRun does all but change anything: it also shows the program to the verifier.
	DryRun bool
	// ConfirmWithin, if positive, is how long Confirm may take before the change is rolled back.
	ConfirmWithin time.Duration
	// StartGuard must see to it that Guard is called in a process that outlives this one. It is
	// called before the parser is attached, and is needed only with ConfirmWithin.
	StartGuard func() error
	// StartGuardOf is StartGuard for a Group, each of whose devices needs a guard of its own.
	StartGuardOf func(Target) error
	// AllowLoss lists what the change may take from the deployment, such as LoseEnforcing. A change
	// that would take anything else gives a *WeakerError.
	AllowLoss []string
	// Supervise, if set, runs the proof of Deploy, as under limits of its own. No device has changed
	// when it returns, and none does if it fails.
	Supervise func(Prover) (*Deployment, error)
}

// Action is the kind of a Change.
type Action string

const (
	Nothing Action = "none"
	Attach  Action = "attach"
	Swap    Action = "swap"
	Detach  Action = "detach"
	Confirm Action = "confirm"
	// Edit changes the lists of live sets, and leaves the parser.
	Edit Action = "edit"
)

// Change is what an operation did or, in a dry run, would do.
type Change struct {
	Device string `json:"device"`
	Action Action `json:"action"`
	// From and To are the parser before and after. Nil is none.
	From *Revision `json:"from"`
	To   *Revision `json:"to"`
	// Sets are the lists that the operation is about, if it leaves the parser.
	Sets []SetChange `json:"sets,omitempty"`
	// Deadline is when To, or those lists, are rolled back unless confirmed.
	Deadline time.Time `json:"confirm_by,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
}

// step is called after each step that leaves a trace. Tests end the process there.
var step = func(string) {}
