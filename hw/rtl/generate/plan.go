// Package generate writes a spec as a pipeline in Verilog, and gives the argument that proves it. It is not
// trusted: what it writes is read back through Yosys, and the argument is checked by equiv/cert.
//
// The stream flows through every stage. A stage captures some bytes at offsets that the stages before it have
// computed, and runs a few nodes of the spec on them. Nothing waits and nothing is cleared. Until a stage's
// bytes have come, it and those behind it compute nonsense, and may capture the wrong bytes. But no offset
// depends on a byte that comes later, so each is right by the time that its byte passes, and stays so. A flag
// says whether the frame was long enough for the path taken, and the last beat takes the result along.
package generate

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// The widths of a beat, in bits.
const (
	MinWidth = 64
	MaxWidth = 1024
)

// Plan is a pipeline for a spec.
type Plan struct {
	order   claim.DesignOrder
	graph   *graph
	terms   *term.Builder
	members []member
	start   *cut
	stages  []*stage
	// reach is above each offset that a stage reads or compares with the frame's length.
	reach uint64
}

// stage runs some nodes between two cuts.
type stage struct {
	number   int
	from, to *cut
	nodes    []ir.NodeID
	windows  []*window
	checks   []check
	guards   []guarded
	// values are the registers that it computes, and ghosts the further terms that only the proof needs.
	values, ghosts []*value
}

// value is a name for a term of the packet and of earlier values.
type value struct {
	name, comment     string
	ghost, definition *term.Term
}

// cut is where the runs of all packets wait between two stages.
type cut struct {
	places []*place
	// state numbers the places from 1, and is zero for a run that has rejected.
	state *term.Term
	// frontier is the offset of the furthest byte that the run has read.
	frontier *term.Term
	// facts hold for every packet.
	facts *term.Term
}

// place is a node at which runs wait.
type place struct {
	node      ir.NodeID
	condition *term.Term
	// registers are nil where they are dead.
	registers []*term.Term
	// counts bound the counters that are not constant.
	counts []span
	track
}

// track is what is known of the runs at a node without a solver.
type track struct {
	cursor span
	// ahead bounds how far beyond the cursor bytes have been read, and before how far by earlier stages. covered
	// counts the bytes beyond it that the packet is known to have.
	ahead, before, covered uint64
	// origins are the places of the latest cut that they come from.
	origins []ir.NodeID
	// depth is the logic that this stage has spent on them.
	depth int
	// nextTurn marks runs that wait for the rest to finish their turn of a loop.
	nextTurn bool
}

// window is the bytes that a stage captures at constant distances from one offset.
type window struct {
	base  *term.Term
	bytes []*capture
}

type capture struct {
	// offset is the window's base plus distance.
	offset   *term.Term
	distance uint64
	// late is by how many beats the base may be known only after the byte has passed, because of a lookahead.
	late int
}

// guarded says that the runs from some places may read a window up to some distance, if the packet passes a
// test of its length.
type guarded struct {
	origins []ir.NodeID
	// reached holds for the runs that do read.
	reached  *term.Term
	has      *term.Term
	base     *term.Term
	distance uint64
	reads    []*capture
}

// check says that the runs which meet a condition need a frame of some length.
type check struct {
	condition, length *term.Term
	span
}

// New plans the pipeline. It keeps and changes spec. What cannot be done is a *diag.LimitError.
func New(ctx context.Context, spec *ir.Automaton, order claim.DesignOrder) (*Plan, error) {
	if order.Width < MinWidth || order.Width > MaxWidth || order.Width%8 != 0 {
		return nil, fmt.Errorf("%s: want a multiple of 8, from %d to %d bits",
			option.Width.With(strconv.Itoa(order.Width)), MinWidth, MaxWidth)
	}
	members, err := chooseMembers(spec, order.Export)
	if err != nil {
		return nil, err
	}
	g := newGraph(spec, members)
	var p *planner
	for _, way := range g.ways() {
		if way.innerFirst {
			g.nest()
		}
		p = &planner{Plan: &Plan{order: order, graph: g, terms: spec.Terms, members: members, reach: claim.MinFrame}}
		p.ctx, p.solver, p.way = ctx, sat.New(spec.Terms), way
		p.plan()
		if p.endless == nil {
			break
		}
	}
	if errors.Is(p.err, context.Cause(ctx)) && p.err != nil {
		return nil, diag.Limitf(diag.Pos{}, "%v", p.err)
	}
	return p.Plan, p.err
}

func (p *Plan) end() *cut { return p.stages[len(p.stages)-1].to }

// Stages counts the stages.
func (p *Plan) Stages() int { return len(p.stages) }
