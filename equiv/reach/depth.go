package reach

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim/stacks"
	"github.com/parsegate/parsegate/equiv/reach/mpls"
)

// DepthCap is the depth at which Deepest stops asking, since a loop can push without end.
const DepthCap = stacks.MaxDepth

// NeverReached is the depth at a router that no packet arrives at.
const NeverReached = -1

// Deepest gives, for each number of failures up to arrival's and each of its routers, the most
// labels that a packet can have on reaching that router. DepthCap means that many or more.
func Deepest(ctx context.Context, arrival *mpls.Query, options Options) ([][]int, error) {
	d := depths{arrival: arrival, options: options, deepest: map[mpls.RouterID]int{}}
	routers := arrival.Routers()
	for _, router := range routers {
		d.deepest[router] = NeverReached
	}
	var table [][]int
	// What arrives with fewer failures arrives with more, so each row starts from the one before.
	for failures := range arrival.Failures() + 1 {
		// A search gives one path, so it would take one for each router. The walk leaves it little but to confirm.
		arrival.ArrivingAt(routers, failures).Walk(ctx, DepthCap, d.note)
		for depth := range DepthCap + 1 {
			if err := d.raise(ctx, failures, depth); err != nil {
				return nil, err
			}
		}
		row := make([]int, len(routers))
		for i, router := range routers {
			row[i] = d.deepest[router]
		}
		table = append(table, row)
	}
	return table, nil
}

type depths struct {
	arrival *mpls.Query
	options Options
	// deepest is the most that was seen at each router.
	deepest map[mpls.RouterID]int
}

// raise finds which of the routers that are one short of depth get that many labels. One question
// covers them all, and every hop of its answer counts.
func (d *depths) raise(ctx context.Context, failures, depth int) error {
	for {
		behind := slices.DeleteFunc(d.arrival.Routers(), func(r mpls.RouterID) bool { return d.deepest[r] != depth-1 })
		if len(behind) == 0 {
			return nil
		}
		answer, err := Search(ctx, d.arrival.ArrivingAt(behind, failures).EndingWith(mpls.AtLeast(depth)), d.options)
		if err != nil || answer.Trace == nil {
			return err
		}
		for _, hop := range answer.Trace.Hops {
			d.note(d.arrival.Network().Link(hop.Link).To.Router, len(hop.Stack))
		}
	}
}

func (d *depths) note(router mpls.RouterID, depth int) {
	d.deepest[router] = min(max(d.deepest[router], depth), DepthCap)
}
