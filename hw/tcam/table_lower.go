package tcam

import (
	"fmt"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
)

// cycle is what the machine holds, besides the cursor, when it is about to choose a row. Both parts are
// constants of earlier rows, so each cycle that can arise gets a node of its own.
type cycle struct {
	state   int
	lookups []int
	node    ir.NodeID
	// stalls are the ways on that leave the cursor where it is.
	stalls []stall
}

type stall struct {
	row *row
	to  int
}

// place has the registers for one byte of the vector.
type place struct{ value, isWritten *term.Term }

type tableLowering struct {
	*emitter
	*table
	cycles []*cycle
	// known gives the index of each cycle by its state and lookups.
	known         map[string]int
	announcements map[int]announcement
	places        map[int]place
	conflict      *term.Term
}

func (t *table) lower(e *emitter) error {
	l := &tableLowering{emitter: e, table: t, known: map[string]int{}}
	l.declareOutputs()
	l.cycleOf(0, t.firstLookups)
	// Lowering a cycle may add others.
	for i := 0; i < len(l.cycles); i++ {
		l.lowerCycle(l.cycles[i])
		if err := e.checkSize(); err != nil {
			return err
		}
	}
	if err := l.checkProgress(); err != nil {
		return err
	}
	return e.checkPaths()
}

func (l *tableLowering) declareOutputs() {
	l.announcements, l.places = map[int]announcement{}, map[int]place{}
	for _, number := range slices.Sorted(maps.Keys(l.instances)) {
		l.announcements[number] = l.declareAnnouncement(l.instances[number])
	}
	l.conflict = l.register("found_twice", 1)
	l.declareConflict(l.conflict)
	used := map[int]bool{}
	for _, r := range l.rows {
		for _, x := range r.extracts {
			used[x.place] = true
		}
	}
	for _, index := range slices.Sorted(maps.Keys(used)) {
		name := fmt.Sprintf("%s[%d]", Vector, index)
		made := place{l.register(name, 8), l.register(name+".written", 1)}
		l.places[index] = made
		l.declarePlace(index, made.value, made.isWritten)
	}
}

func (l *tableLowering) cycleOf(state int, lookups []int) int {
	key := fmt.Sprint(state, lookups)
	index, found := l.known[key]
	if !found {
		index = len(l.cycles)
		l.known[key] = index
		node := l.node(fmt.Sprint("state ", state), l.pos)
		l.cycles = append(l.cycles, &cycle{state: state, lookups: lookups, node: node})
	}
	return index
}

func (l *tableLowering) lowerCycle(c *cycle) {
	for _, r := range l.rows {
		if (c.state^r.values[0])&r.masks[0] != 0 {
			continue
		}
		if len(l.Nodes[c.node].Edges) == 0 {
			l.Nodes[c.node].Pos = r.at.pos
		}
		guard := l.matches(r, c.lookups)
		l.edge(c.node, guard, l.lowerRow(r, c), r.at.pos)
		if guard.IsOnes() {
			return
		}
	}
	// A miss ends the parse.
	pos := l.Nodes[c.node].Pos
	l.edge(c.node, l.b.Bool(true), l.exit(ir.Accept, "", pos), pos)
}

func (l *tableLowering) matches(r *row, lookups []int) *term.Term {
	b := l.b
	all := b.Bool(true)
	for i, mask := range r.masks[1:] {
		seen := l.window(lookups[i/l.lookupBytes] + i%l.lookupBytes)
		wanted := r.values[1+i] & mask
		all = b.And(all, b.Eq(b.And(seen, b.Const(uint64(mask), 8)), b.Const(uint64(wanted), 8)))
	}
	return all
}

// window is the byte at an offset from the cursor, or zero past the packet's end.
func (l *tableLowering) window(offset int) *term.Term {
	return l.b.Ite(l.b.Has(l.ahead(offset+1)), l.b.Byte(l.ahead(offset)), l.b.Const(0, 8))
}

func (l *tableLowering) lowerRow(r *row, from *cycle) ir.NodeID {
	pos := r.at.pos
	node := l.innerNode(l.Nodes[from.node].Label, pos)
	l.assign(node, l.cursor, l.ahead(r.advance))
	l.announce(node, r.starts)
	for _, x := range r.extracts {
		value := l.window(x.offset)
		// A packet that lacks a consumed byte is rejected, so that one needs no padding.
		if x.offset < r.advance {
			value = l.b.Byte(l.ahead(x.offset))
		}
		l.assign(node, l.places[x.place].value, value)
		l.assign(node, l.places[x.place].isWritten, l.b.Bool(true))
	}
	l.require(node, l.ahead(r.advance), pos)

	state := from.state&^r.stateMask | r.nextState&r.stateMask
	if state == endState {
		l.edge(node, l.b.Bool(true), l.exit(ir.Accept, "", pos), pos)
		return node
	}
	next := l.cycleOf(state, r.nextLookups)
	if r.advance == 0 {
		from.stalls = append(from.stalls, stall{r, next})
	}
	l.edge(node, l.b.Bool(true), l.cycles[next].node, pos)
	return node
}

// announce records the headers that a row finds. parser-gen announces some in two rows, both alike.
// Two that are not alike are a conflict, lest the later hide the earlier.
func (l *tableLowering) announce(node ir.NodeID, starts []start) {
	b := l.b
	conflict := l.conflict
	current := map[int]announcement{}
	for _, s := range starts {
		registers := l.announcements[s.number]
		before, isInRow := current[s.number]
		if !isInRow {
			before = registers
		}
		now := announcement{b.Bool(true), l.ahead(s.offset), b.Const(uint64(s.size), sizeWidth)}
		isAlike := b.And(b.Eq(before.offset, now.offset), b.Eq(before.size, now.size))
		conflict = b.Or(conflict, b.And(before.found, b.Not(isAlike)))
		current[s.number] = now
		l.assign(node, registers.found, now.found)
		l.assign(node, registers.offset, now.offset)
		l.assign(node, registers.size, now.size)
		l.assign(node, l.conflict, conflict)
	}
}

// checkProgress refuses rows that lead round in a circle without moving the cursor.
func (l *tableLowering) checkProgress() error {
	all := make([]int, len(l.cycles))
	for i := range all {
		all[i] = i
	}
	stallsTo := func(from int) (targets []int) {
		for _, s := range l.cycles[from].stalls {
			targets = append(targets, s.to)
		}
		return targets
	}
	for _, group := range digraph.Components(len(all), all, stallsTo) {
		for _, s := range l.cycles[group[0]].stalls {
			if slices.Contains(group, s.to) {
				return s.row.at.errorf("the row can be taken again and again without moving the cursor")
			}
		}
	}
	return nil
}
