package report

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/graph"
)

// Path is the way that one side takes through a witness's packet.
type Path struct {
	Verdict string `json:"verdict"`
	// Ending is the verdict with its P4 error, or the XDP action, and Pos is where it is reached.
	Ending string   `json:"ending"`
	Pos    diag.Pos `json:"position"`
	// ConsumedBits is absent for an object.
	ConsumedBits *uint64 `json:"consumed_bits,omitempty"`
	Hops         []Hop   `json:"path"`
	Replayed     string  `json:"replayed,omitempty"`

	run *ir.Run
	// exitLabel is the instruction at which an object ends, and empty for a spec.
	exitLabel string
}

// Hop is one visit to a P4 state, or to the blocks of one source line of an object.
type Hop struct {
	Label string `json:"label"`
	// Pos is the case, check or jump by which the visit ends, or the statement for which it
	// is marked. Source is its line.
	Pos    diag.Pos `json:"position"`
	Source string   `json:"source,omitempty"`
	// Marked singles out the hop that the witness's Parting speaks of.
	Marked bool `json:"marked,omitempty"`

	// copy tells the parts of a state apart, and the copies of a sub-parser.
	copy string
	// lastStep indexes the run's steps, and spans are those extracted in the visit.
	lastStep int
	spans    []ir.Span
	// before counts the whole bytes that a spec has consumed when the visit begins.
	before uint64
}

func (s scene) path(side claim.Side) Path {
	a, g, run := s.automata[side], s.graph(side), s.found.Runs[side]
	path := Path{Verdict: run.Exit.Verdict.String(), Pos: a.Nodes[run.End].Pos, Hops: []Hop{}, run: run}
	path.Ending = graph.Printable(graph.Ending(a, run.Exit))
	if a.Traits.Instructions {
		path.exitLabel = a.Nodes[run.End].Label
	} else {
		path.ConsumedBits = &run.ConsumedBits
	}
	spans, extracted, first, cursors := run.Spans, 0, 0, s.cursors(side)
	for i, step := range run.Steps {
		node := &a.Nodes[step.Node]
		extracted = min(extracted+len(node.Fields), len(spans))
		if !g.Leaves(step) {
			continue
		}
		pos := node.Edges[step.Edge].Pos
		hop := Hop{Label: source.StateName(node.Label), copy: node.Label, Pos: pos, Source: g.Lines.At(pos)}
		hop.lastStep, hop.spans, hop.before = i, spans[:extracted], cursors[first]
		spans, extracted, first = spans[extracted:], 0, i+1
		last := len(path.Hops) - 1
		if a.Traits.Instructions && last >= 0 && pos.Line > 0 && line(path.Hops[last].Pos) == line(pos) {
			path.Hops[last].lastStep = i
		} else {
			path.Hops = append(path.Hops, hop)
		}
	}
	return path
}

// cursors gives a side's cursor on entry to each step of its run.
func (s scene) cursors(side claim.Side) []uint64 {
	a, steps, world := s.automata[side], s.found.Runs[side].Steps, s.world(side, s.found.Packet)
	cursors, registers := make([]uint64, len(steps)), make([]uint64, len(a.Registers))
	if a.Traits.Instructions {
		return cursors
	}
	var eval term.Evaluator
	for i, step := range steps {
		cursors[i] = registers[a.Cursor]
		eval.Reset()
		eval.Symbol = symbols(world, registers, i)
		assigns := a.Nodes[step.Node].Assigns
		values := make([]uint64, len(assigns))
		for j, assign := range assigns {
			values[j] = eval.Value(assign.Value)
		}
		for j, assign := range assigns {
			registers[assign.Reg] = values[j]
		}
	}
	return cursors
}

// marked gives the index of the marked hop, or -1.
func (p *Path) marked() int {
	return slices.IndexFunc(p.Hops, func(hop Hop) bool { return hop.Marked })
}

// mark marks the hop that holds a step of the run.
func (p *Path) mark(step int) {
	if i := slices.IndexFunc(p.Hops, func(hop Hop) bool { return hop.lastStep >= step }); i >= 0 && step >= 0 {
		p.Hops[i].Marked = true
	}
}

// markParting marks the hops that best explain the first difference, and says what they are.
func (s scene) markParting(paths [2]*Path) string {
	first := s.found.Differences[0]
	areSpecs := !s.automata[claim.Left].Traits.Instructions && !s.automata[claim.Right].Traits.Instructions
	if areSpecs && len(paths[claim.Left].Hops) > 0 && len(paths[claim.Right].Hops) > 0 {
		if at, why, parts := s.fork(paths); parts {
			paths[claim.Left].Hops[at[claim.Left]].Marked, paths[claim.Right].Hops[at[claim.Right]].Marked = true, true
			return graph.Printable("they part in " + markedLabels(paths) + why)
		}
	}
	if first.Kind == claim.Verdict && s.comparesActions() {
		first.Kind = claim.Reason
	}
	switch first.Kind {
	case claim.Length, claim.Required, claim.Effect:
		return ""
	case claim.Field:
		if strings.HasPrefix(first.Name, claim.SetMaskPrefix) {
			return ""
		}
		for _, side := range sides {
			s.markWrite(side, paths[side], first)
		}
		if max(paths[claim.Left].marked(), paths[claim.Right].marked()) < 0 {
			return ""
		}
		return "the value is last written in " + markedLabels(paths)
	case claim.Reason:
		for _, side := range sides {
			paths[side].mark(s.lastChoice(side))
		}
		return "each side's last decision"
	default:
		worse := s.worseSide()
		paths[worse].mark(s.lastChoice(worse))
		if paths[worse].marked() < 0 {
			return ""
		}
		return "the last decision of " + s.name(worse)
	}
}

func markedLabels(paths [2]*Path) string {
	var labels []string
	for _, path := range paths {
		if i := path.marked(); i >= 0 {
			labels = append(labels, graph.Printable(path.Hops[i].Label))
		}
	}
	return strings.Join(slices.Compact(labels), " and ")
}

// lastChoice gives the last step at which a side could have gone another way, or -1.
func (s scene) lastChoice(side claim.Side) int {
	for i, step := range slices.Backward(s.found.Runs[side].Steps) {
		if len(s.automata[side].Nodes[step.Node].Edges) > 1 {
			return i
		}
	}
	return -1
}

// markWrite marks the last state of a spec that assigns what a field's goal compares. An object's
// registers each hold several members, so a write to one says little.
func (s scene) markWrite(side claim.Side, path *Path, field equiv.Difference) {
	if s.automata[side].Traits.Instructions {
		return
	}
	read := map[ir.Reg]bool{}
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpReg {
			read[ir.Reg(t.Value)] = true
		}
		return true
	}, s.goal(field).Values[side]...)
	for i, step := range slices.Backward(path.run.Steps) {
		if slices.ContainsFunc(s.claim.Nodes[side][step.Node].Assigns, func(a ir.Assign) bool { return read[a.Reg] }) {
			path.mark(i)
			output := s.output(side, field.Name)
			s.pointAt(side, path, path.marked(), func(line string) bool { return seemsToWrite(line, output) })
			return
		}
	}
}

func seemsToWrite(line string, output *ir.Output) bool {
	if output == nil {
		return false
	}
	header, _, _ := strings.Cut(output.Header, "[")
	return strings.Contains(line, output.Path+" = ") || header != "" && strings.Contains(line, ".extract("+header)
}

// pointAt moves a hop to the last line of its state that matches, or else to the state's first. It
// goes by the text because an automaton keeps no positions for its assignments.
func (s scene) pointAt(side claim.Side, path *Path, index int, matches func(line string) bool) {
	g, hop := s.graph(side), &path.Hops[index]
	state := g.Vertices[g.VertexOf(path.run.Steps[hop.lastStep].Node)].Pos
	if hop.Pos.File != state.File {
		return
	}
	pos := diag.Pos{File: state.File, Line: hop.Pos.Line}
	for pos.Line > state.Line && !matches(g.Lines.At(pos)) {
		pos.Line--
	}
	hop.Pos, hop.Source = pos, g.Lines.At(pos)
}
