package mpls

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/reach/pushdown"
)

// walker is a packet on a link, with the path that brought it there.
type walker struct {
	link LinkID
	// stack has its top last.
	stack  []pushdown.Label
	failed []LinkID
	before *walker
}

// walkKey is what tells walkers apart. Of those that share one, only the first goes on, which keeps the walk in
// proportion to the rules, and is why it may miss paths.
type walkKey struct {
	link          LinkID
	top           pushdown.Label
	depth, failed int
}

// Walk forwards some of the packets of a query from Arrival, and tells of each router that one comes to, with
// how many labels. Every such path can happen, but others may too. A packet with maxDepth labels goes no further.
func (q *Query) Walk(ctx context.Context, maxDepth int, visit func(router RouterID, depth int)) {
	links := q.network.links
	routes := make([]map[pushdown.Label][]*route, len(links))
	for id, link := range links {
		routes[id] = map[pushdown.Label][]*route{}
		for _, r := range link.routes {
			routes[id][r.label] = append(routes[id][r.label], r)
		}
	}
	seen := map[walkKey]bool{}
	for queue := q.entering(); len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		w := queue[0]
		visit(links[w.link].To.Router, len(w.stack))
		if len(w.stack) == 0 || len(w.stack) >= maxDepth {
			continue
		}
		key := walkKey{w.link, w.stack[len(w.stack)-1], len(w.stack), len(w.failed)}
		if seen[key] {
			continue
		}
		seen[key] = true
		for _, r := range slices.Concat(routes[w.link][key.top], routes[w.link][pushdown.AnyLabel]) {
			if next := w.take(r); next != nil && len(next.failed) <= q.failures {
				queue = append(queue, next)
			}
		}
	}
}

// entering gives a packet for each rule of a link from outside that names its label, if the entry has a stack
// with that label on top.
func (q *Query) entering() (walkers []*walker) {
	rest := shortestRests(q.entry)
	stackUnder := map[pushdown.Label][]pushdown.Label{}
	for _, e := range q.entry.Edges {
		if below, ends := rest[e.To]; e.From == 0 && ends {
			stackUnder[e.Label] = below
		}
	}
	for id, link := range q.network.links {
		for _, r := range link.routes {
			below, enters := stackUnder[r.label]
			if !enters {
				below, enters = stackUnder[pushdown.AnyLabel]
			}
			if enters && link.From.Router == Outside && r.label != pushdown.AnyLabel {
				walkers = append(walkers, &walker{link: LinkID(id), stack: append(slices.Clip(below), r.label)})
			}
		}
	}
	return walkers
}

// shortestRests gives, for each state from which a stack can be accepted, one such stack with its top last.
func shortestRests(stacks Stacks) map[pushdown.State][]pushdown.Label {
	into := map[pushdown.State][]pushdown.Edge{}
	for _, e := range stacks.Edges {
		into[e.To] = append(into[e.To], e)
	}
	rest := map[pushdown.State][]pushdown.Label{}
	for _, state := range stacks.Accepting {
		rest[state] = nil
	}
	for queue := slices.Clone(stacks.Accepting); len(queue) > 0; queue = queue[1:] {
		for _, e := range into[queue[0]] {
			if _, found := rest[e.From]; !found {
				// The first label stands in for AnyLabel.
				rest[e.From] = append(slices.Clip(rest[e.To]), max(e.Label, 0))
				queue = append(queue, e.From)
			}
		}
	}
	return rest
}

// take gives the packet after a route. It is nil if the stack is too short for that, or if the path would then
// use a link that it needs down.
func (w *walker) take(r *route) *walker {
	kept := len(w.stack) - r.pops
	if kept < 0 {
		return nil
	}
	next := &walker{link: r.out, stack: slices.Concat(w.stack[:kept], r.pushes), failed: w.failed, before: w}
	if len(r.pushes) > 0 && r.pushes[0] == pushdown.AnyLabel {
		next.stack[kept] = w.stack[kept]
	}
	for _, link := range r.needsDown {
		if !slices.Contains(next.failed, link) {
			next.failed = append(slices.Clip(next.failed), link)
		}
	}
	for hop := next; hop != nil; hop = hop.before {
		if slices.Contains(next.failed, hop.link) {
			return nil
		}
	}
	return next
}
