// Package graph gives an automaton as its author sees it, with one vertex for each P4 state or
// block of bytecode, and draws that as DOT or lays it out for SVG.
package graph

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/internal/diag"
)

// Graph starts at its first vertex.
type Graph struct {
	Name     string   `json:"name"`
	Vertices []Vertex `json:"vertices"`
	Arcs     []Arc    `json:"arcs"`
	Lines    Lines    `json:"-"`

	automaton *ir.Automaton
	vertexOf  []int
	// entered holds the places at which control arrives from another vertex.
	entered map[entry]bool
}

type entry struct {
	vertex int
	pos    diag.Pos
}

// Vertex is a state, a block, or all exits with one verdict and reason.
type Vertex struct {
	Label string   `json:"label"`
	Pos   diag.Pos `json:"position,omitzero"`
	// Verdict is empty unless this is an exit.
	Verdict string `json:"verdict,omitempty"`
	// Headers are those that a state extracts.
	Headers []string `json:"headers,omitempty"`
}

// Refuses reports whether v is an exit other than accept.
func (v Vertex) Refuses() bool { return v.Verdict != "" && v.Verdict != ir.Accept.String() }

// Arc joins two vertices, by index.
type Arc struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Cases are the keysets that lead this way, as the source writes them.
	Cases []string `json:"cases,omitempty"`
}

// Of gives the graph of a.
func Of(a *ir.Automaton) *Graph {
	g := &Graph{
		Name:      a.Name,
		Lines:     ReadLines(a),
		Arcs:      []Arc{},
		automaton: a,
		vertexOf:  make([]int, len(a.Nodes)),
		entered:   map[entry]bool{},
	}
	vertices := map[[2]string]int{}
	for id, node := range a.Nodes {
		vertex := Vertex{Label: node.Label, Pos: node.Pos}
		if node.Exit != nil {
			vertex = Vertex{Label: Ending(a, *node.Exit), Verdict: node.Exit.Verdict.String()}
		}
		key := [2]string{vertex.Label, vertex.Verdict}
		if _, found := vertices[key]; !found {
			vertices[key], g.Vertices = len(g.Vertices), append(g.Vertices, vertex)
		}
		g.vertexOf[id] = vertices[key]
		for _, field := range node.Fields {
			addOnce(&g.Vertices[vertices[key]].Headers, field.Header)
		}
	}
	for i := range g.Vertices {
		g.Vertices[i].Label = source.StateName(g.Vertices[i].Label)
	}
	for id, node := range a.Nodes {
		for _, edge := range node.Edges {
			if to := g.vertexOf[edge.To]; to != g.vertexOf[id] {
				g.entered[entry{to, a.Nodes[edge.To].Pos}] = true
			}
		}
	}
	g.addArcs()
	return g
}

func (g *Graph) addArcs() {
	arcs := map[[2]int]int{}
	for id, node := range g.automaton.Nodes {
		for i, edge := range node.Edges {
			if !g.Leaves(ir.Step{Node: ir.NodeID(id), Edge: i}) {
				continue
			}
			ends := [2]int{g.vertexOf[id], g.vertexOf[edge.To]}
			if _, found := arcs[ends]; !found {
				arcs[ends], g.Arcs = len(g.Arcs), append(g.Arcs, Arc{From: ends[0], To: ends[1]})
			}
			if !g.automaton.Traits.Instructions {
				addOnce(&g.Arcs[arcs[ends]].Cases, g.Lines.Case(edge.Pos))
			}
		}
	}
}

func addOnce(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// VertexOf gives the index of the vertex that a node belongs to.
func (g *Graph) VertexOf(node ir.NodeID) int { return g.vertexOf[node] }

// Leaves reports whether a step follows an arc, as opposed to going on within one visit to a vertex.
func (g *Graph) Leaves(step ir.Step) bool {
	edge := g.automaton.Nodes[step.Node].Edges[step.Edge]
	to := g.vertexOf[edge.To]
	if to != g.vertexOf[step.Node] || edge.To <= step.Node {
		return true
	}
	isEntry := g.entered[entry{to, g.automaton.Nodes[edge.To].Pos}]
	return !g.automaton.Traits.Instructions && (isEntry || g.Lines.Case(edge.Pos) != "")
}

// Ending names an exit: "accept", "reject NoMatch", "XDP_PASS" or "fault: cause".
func Ending(a *ir.Automaton, exit ir.Exit) string {
	switch {
	case exit.Verdict < ir.Reject:
		return exit.Verdict.String() + ": " + exit.Reason
	case a.Traits.Acts || exit.Reason == "":
		return cmp.Or(exit.Reason, exit.Verdict.String())
	default:
		return exit.Verdict.String() + " " + exit.Reason
	}
}
