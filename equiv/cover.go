package equiv

import (
	"context"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/cover"
	"github.com/parsegate/parsegate/equiv/ir"
)

// Cover finds packets that take every edge of a spec's automaton, and shows of other edges that no
// packet can take them. Equal arguments give equal results. When ctx is done, the error is a
// *diag.LimitError.
func Cover(ctx context.Context, spec *ir.Automaton, options CoverOptions) (*Coverage, error) {
	return cover.Find(ctx, spec, options)
}

// CoverProgram is Cover for an object, whose sites are its branches.
func CoverProgram(ctx context.Context, object *claim.Input, options CoverOptions) (*ProgramCoverage, error) {
	return cover.FindInProgram(ctx, object, options)
}

type (
	// ProgramCoverage is what CoverProgram found: its Packets, shortest first, and its Branches.
	ProgramCoverage = cover.ProgramCoverage
	// Branch is one way out of a conditional jump, with its status.
	Branch = cover.Branch
	// CoverOptions tune Cover. Seed picks the bytes that no decision depends on.
	CoverOptions = cover.Options
	// Coverage is what Cover found: its Packets, shortest first, and the status of all Edges. Its
	// method Sites tells the same in terms of the source.
	Coverage = cover.Coverage
	// CoverPacket is a packet's Data, with the Exit that its run ends at.
	CoverPacket = cover.Packet
	// CoverStatus says what is known of an edge or a Site.
	CoverStatus = cover.Status
	// Site is a state, a transition or a reject in the source, with its status.
	Site = cover.Site
	// SiteKind says which of those a Site is.
	SiteKind = cover.Kind
)

// The values of CoverStatus.
const (
	NotReached  = cover.NotReached  // the search gave up
	Unreachable = cover.Unreachable // no packet takes it, whatever the inputs and unspecified values
	NeedsInputs = cover.NeedsInputs // no packet takes it while inputs and unspecified values are zero
	Reached     = cover.Reached
)

// The values of SiteKind.
const (
	StateSite      = cover.State
	TransitionSite = cover.Transition
	RejectSite     = cover.Reject
)

// The limits of Cover: the longest packet, and the most turns of a program's loop and ways to one node.
const (
	MaxCoverPacket = cover.MaxPacket
	MaxCoverTurns  = cover.MaxTurns
	MaxCoverWays   = cover.MaxWays
)
