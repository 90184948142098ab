package tcam

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/digraph"
)

// maxVisits leaves room below maxNodes for the few nodes that each visit takes.
const maxVisits = maxNodes / 8

// unit is what a table finds as one: a header, or a run such as vxlan+ethernet, in which each header
// always follows the one before.
type unit struct {
	name  string
	parts []*header
	// instances is the highest number that an instance of it can have.
	instances int
}

// size counts the bytes that are extracted from the first parts.
func (u *unit) size(parts int) (bytes int) {
	for _, part := range u.parts[:parts] {
		bytes += len(part.extractedBytes())
	}
	return bytes
}

// tally is a count that a walk keeps: a counter's, or else that of the unit which a header starts.
type tally struct {
	name      string
	isCounter bool
}

// tally gives what numbers the unit's instances.
func (u *unit) tally() tally {
	for _, part := range u.parts {
		if part.counter != "" {
			return tally{part.counter, true}
		}
	}
	return tally{u.parts[0].name.text, false}
}

// visit is a header with all that the way to it decides. The graph has loops, but its visits have none,
// since each turn of a loop raises a counter that has a limit.
type visit struct {
	unit *unit
	// part indexes the unit's headers, and number is that of its instance.
	part, number int
	// counts include this header. Those that no later header can ask for are left out, so that more ways meet.
	counts map[tally]int
	// next has the visit for each case, or nil where a counter's limit ends the parse.
	next []*visit
}

func (v *visit) header() *header { return v.unit.parts[v.part] }

func (v *visit) instance() instance { return instance{v.unit.name, v.number} }

// walk finds a graph's visits.
type walk struct {
	*graph
	// rival, if set, is the table that decides which runs of headers are units.
	rival  *table
	units  map[*header]*unit
	visits []*visit
	known  map[string]*visit
	// ahead caches the tallies of the headers that can follow each.
	ahead map[*header]map[tally]bool
}

// unfold gives the visits, of which the first is the root's. There are none if the root's max is 0.
func (g *graph) unfold(rival *table) ([]*visit, error) {
	w := &walk{graph: g, rival: rival}
	w.units, w.known, w.ahead = map[*header]*unit{}, map[string]*visit{}, map[*header]map[tally]bool{}
	w.enter(&visit{unit: w.unitOf(g.headers[0]), counts: map[tally]int{}})
	// Following a visit may add others.
	for i := 0; i < len(w.visits); i++ {
		if len(w.visits) > maxVisits {
			pos := diag.Pos{File: g.headers[0].name.pos.File}
			return nil, diag.Limitf(pos, "with their repeats, the headers are more than the limit of %d", maxVisits)
		}
		w.follow(w.visits[i])
	}
	return w.visits, nil
}

func (w *walk) follow(from *visit) {
	byHeader := map[*header]*visit{}
	for _, c := range from.header().cases {
		if _, entered := byHeader[c.next]; !entered {
			next := &visit{unit: from.unit, part: from.part + 1, number: from.number, counts: maps.Clone(from.counts)}
			if next.part == len(from.unit.parts) {
				next.unit, next.part = w.unitOf(c.next), 0
			}
			byHeader[c.next] = w.enter(next)
		}
		from.next = append(from.next, byHeader[c.next])
	}
}

// enter counts v's header, and gives the one visit that stands for all like v.
func (w *walk) enter(v *visit) *visit {
	h := v.header()
	if v.part == 0 {
		own := v.unit.tally()
		v.number = v.counts[own] + 1
		if !own.isCounter {
			v.counts[own]++
		}
	}
	if h.counter != "" {
		counter := tally{h.counter, true}
		if v.counts[counter] == w.limitOf(h) {
			return nil
		}
		v.counts[counter]++
	}
	needed := w.talliesAfter(h)
	maps.DeleteFunc(v.counts, func(t tally, _ int) bool { return !needed[t] })
	// fmt prints a map in the order of its keys.
	key := fmt.Sprintln(v.unit.name, v.part, v.number, v.counts)
	if w.known[key] == nil {
		w.known[key] = v
		w.visits = append(w.visits, v)
		v.unit.instances = max(v.unit.instances, v.number)
	}
	return w.known[key]
}

func (w *walk) talliesAfter(h *header) map[tally]bool {
	if w.ahead[h] == nil {
		w.ahead[h] = map[tally]bool{}
		for _, index := range digraph.Postorder(len(w.headers), w.successors(h.index), w.successors) {
			later := w.headers[index]
			w.ahead[h][tally{later.name.text, false}] = true
			w.ahead[h][tally{later.counter, true}] = true
		}
	}
	return w.ahead[h]
}

// unitOf gives the unit that starts with h: the whole run, if the table has a number for that.
func (w *walk) unitOf(h *header) *unit {
	if w.units[h] != nil {
		return w.units[h]
	}
	var run []*header
	var names []string
	for part := h; part != nil && !slices.Contains(run, part); part = part.always() {
		run, names = append(run, part), append(names, part.name.text)
	}
	made := &unit{name: strings.Join(names, "+"), parts: run}
	if w.rival == nil || !w.rival.knows(made.name) {
		made = &unit{name: h.name.text, parts: run[:1]}
	}
	w.units[h] = made
	return made
}

// inVectorOrder gives the units as parser-gen lays them out in the vector: breadth first, and those that
// follow one unit by name.
func inVectorOrder(visits []*visit) []*unit {
	if len(visits) == 0 {
		return nil
	}
	followers := map[*unit][]*unit{}
	for _, v := range visits {
		for _, next := range v.next {
			if next != nil && !slices.Contains(followers[v.unit], next.unit) {
				followers[v.unit] = append(followers[v.unit], next.unit)
			}
		}
	}
	order := []*unit{visits[0].unit}
	for i := 0; i < len(order); i++ {
		fresh := slices.DeleteFunc(followers[order[i]], func(u *unit) bool { return slices.Contains(order, u) })
		slices.SortFunc(fresh, func(x, y *unit) int { return strings.Compare(x.name, y.name) })
		order = append(order, fresh...)
	}
	return order
}
