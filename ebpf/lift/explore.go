package lift

import (
	"container/heap"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

const (
	// maxSteps is four times the instructions that the kernel's verifier will look at.
	maxSteps = 4 << 20
	// factsPerStep makes the limit count the facts carried along, about as they take time.
	factsPerStep = 8
	// maxBlocks is far more than the checker could pair with a spec.
	maxBlocks = 1 << 16
	// runsBeforeWidening lets the arms of a branch meet exactly even if they arrive out of order.
	runsBeforeWidening = 3
	// prologue stands for the pc of the block that sets up the machine.
	prologue = -1
)

// site is a place in the program, with calls written out.
type site struct {
	frame *frame
	pc    int
	// answers has a byte for each question that the instruction at pc has already forked on.
	answers string
	// decider is, in an epilogue, one more than the pc of the jump that led there.
	decider int
}

// block is a node of the automaton in the making.
type block struct {
	site
	entry  shape
	order  []int
	runs   int
	queued bool

	// The rest comes from the latest run.
	assigns []ir.Assign
	edges   []edge
	effects []ir.Effect
	writes  []ir.Write
	lookups []lookupCall
	// result is what the block returns from the program, if it does.
	result *term.Term
	// unassigned is set if the block always returns an action of which the caller must say what it means.
	unassigned error
}

// edge leads to a block or, if to is nil, to an exit. pc is the instruction that it stands for.
type edge struct {
	guard *term.Term
	pc    int
	to    *block
	exit  ir.Exit
}

// slot is a location at the entry to a site.
type slot struct {
	site site
	loc  location
}

// search is one attempt to find facts that hold at every block. Where paths that meet disagree on
// a location's region, the location turns opaque. That is harmless unless the value is needed;
// then the paths are kept apart from there on, and the search starts again.
type search struct {
	*lifter
	blocks map[blockKey]*block
	queue  blockQueue
	// variants counts the blocks of each site.
	variants map[site]int
	// sources leads from an opaque slot to those that it was computed from.
	sources map[slot]map[slot]bool
	needed  []slot
}

type blockKey struct {
	site site
	// variant describes the kept locations.
	variant string
}

// explore gives the reachable blocks, the prologue first.
func (l *lifter) explore() ([]*block, error) {
	for {
		s := &search{lifter: l, blocks: map[blockKey]*block{}, sources: map[slot]map[slot]bool{}}
		s.variants = map[site]int{}
		parked := l.parks
		first := s.arrive(site{frame: l.frame(frameKey{}), pc: prologue}, shape{})
		if err := s.settle(); err != nil {
			return nil, err
		}
		if l.parks != parked {
			continue
		}
		if l.writesDirectly && l.needsOwnCopy && !l.startsWithOwnCopy {
			l.startsWithOwnCopy = true
			continue
		}
		changed := s.keepNeeded()
		if len(changed) == 0 {
			return reachable(first), nil
		}
		// What is needed next shows only behind the paths that now stay apart. Going on from there finds it for
		// less than starting again each time, though with facts that are weaker than they need be.
		for ; len(changed) > 0; changed = s.keepNeeded() {
			for _, b := range reachable(first) {
				if slices.ContainsFunc(b.edges, func(e edge) bool { return e.to != nil && changed[e.to.site] }) {
					s.enqueue(b)
				}
			}
			if err := s.settle(); err != nil {
				return nil, err
			}
		}
	}
}

// settle runs blocks until the facts at each cover all that arrives there.
func (s *search) settle() error {
	for s.queue.Len() > 0 {
		if s.steps > maxSteps || len(s.blocks) > maxBlocks {
			return diag.Limitf(diag.Pos{File: s.object.Name},
				"%s is too large to lift: the limits are %d blocks and %d steps", s.program.Name, maxBlocks, maxSteps)
		}
		next := heap.Pop(&s.queue).(*block)
		next.queued = false
		next.runs++
		s.run(next)
	}
	return nil
}

func (s *search) enqueue(b *block) {
	if !b.queued {
		b.queued = true
		heap.Push(&s.queue, b)
	}
}

// arrive gives the block for a site and makes its entry facts cover facts.
func (s *search) arrive(at site, facts shape) *block {
	key := blockKey{site: at}
	for _, loc := range s.kept[at] {
		f := facts.at(loc)
		key.variant += fmt.Sprintf("%p %d %t;", f.region, f.opaque, f.why == neverSet)
	}
	b, found := s.blocks[key]
	if !found {
		order := append(slices.Clip(at.frame.order), s.flow.rank[max(at.pc, 0)], len(at.answers))
		b = &block{site: at, entry: facts, order: order}
		s.blocks[key] = b
		s.variants[at]++
		s.parks = s.parks || s.variants[at] > maxVariants
	}
	if !found || b.entry.absorb(facts, b.runs >= runsBeforeWidening) {
		s.enqueue(b)
	}
	return b
}

// keepNeeded keeps apart each needed slot and all that fed it, and gives the sites at which that is new.
func (s *search) keepNeeded() map[site]bool {
	changed := map[site]bool{}
	seen := map[slot]bool{}
	for pending := s.needed; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if seen[next] {
			continue
		}
		seen[next] = true
		if !slices.Contains(s.kept[next.site], next.loc) {
			s.kept[next.site] = append(s.kept[next.site], next.loc)
			changed[next.site] = true
		}
		for source := range s.sources[next] {
			pending = append(pending, source)
		}
	}
	s.needed = nil
	return changed
}

func reachable(first *block) []*block {
	blocks, seen := []*block{first}, map[*block]bool{first: true}
	for i := 0; i < len(blocks); i++ {
		for _, e := range blocks[i].edges {
			if e.to != nil && !seen[e.to] {
				seen[e.to] = true
				blocks = append(blocks, e.to)
			}
		}
	}
	slices.SortStableFunc(blocks[1:], func(x, y *block) int { return slices.Compare(x.order, y.order) })
	return blocks
}

// blockQueue is a heap that gives the earliest block first.
type blockQueue []*block

func (q blockQueue) Len() int           { return len(q) }
func (q blockQueue) Less(i, j int) bool { return slices.Compare(q[i].order, q[j].order) < 0 }
func (q blockQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *blockQueue) Push(b any)        { *q = append(*q, b.(*block)) }

func (q *blockQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
