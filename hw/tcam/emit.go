package tcam

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// The outputs lie below these two names.
const (
	Headers = "hdr"
	Vector  = "vector"
)

// The reasons of a reject. Neither format has rejects: these mark the packets of which it says nothing.
const (
	tooShort      = "PacketTooShort"
	illegalLength = "IllegalHeaderLength"
)

const (
	// maxNodes is some hundred times what the largest published graph or table needs.
	maxNodes = 1 << 16
	// maxOffset bounds every count of bytes in either format. No frame is longer.
	maxOffset = 1<<16 - 1
	// sizeWidth holds a count of bytes up to maxOffset.
	sizeWidth = 16
)

// Every automaton of this package starts with these registers.
const (
	cursorRegister ir.Reg = iota
	illegalRegister
)

// MetIllegalLength is the condition, at an exit of a graph's automaton, that a header's length was out
// of range. The cursor is then at the end of that header's fixed part.
func MetIllegalLength(graph *ir.Automaton) *term.Term {
	return graph.Terms.Reg(int(illegalRegister), 1)
}

// emitter builds an automaton.
type emitter struct {
	*ir.Automaton
	b      *term.Builder
	cursor *term.Term
}

func newEmitter(sources []ir.Source) *emitter {
	a := &ir.Automaton{Name: sources[0].Name, Terms: term.NewBuilder(), Cursor: cursorRegister}
	for _, source := range sources {
		a.Sources = append(a.Sources, ir.Source{Name: source.Name, Data: bytes.Clone(source.Data)})
	}
	e := &emitter{Automaton: a, b: a.Terms}
	e.cursor = e.register("cursor", term.MaxWidth)
	e.register("illegal_length", 1)
	return e
}

func (e *emitter) register(name string, width int) *term.Term {
	e.Registers = append(e.Registers, ir.Register{Name: name, Width: width})
	return e.b.Reg(len(e.Registers)-1, width)
}

func (e *emitter) node(label string, pos diag.Pos) ir.NodeID {
	e.Nodes = append(e.Nodes, ir.Node{Label: label, Pos: pos})
	return ir.NodeID(len(e.Nodes) - 1)
}

// innerNode adds a node that goes on from another of the same label. Reports tell it from the node at
// which a state is entered by its position, which has no column.
func (e *emitter) innerNode(label string, pos diag.Pos) ir.NodeID {
	return e.node(label, diag.Pos{File: pos.File, Line: pos.Line})
}

func (e *emitter) exit(verdict ir.Verdict, reason string, pos diag.Pos) ir.NodeID {
	id := e.node(verdict.String(), pos)
	e.Nodes[id].Exit = &ir.Exit{Verdict: verdict, Reason: reason}
	return id
}

func (e *emitter) edge(from ir.NodeID, guard *term.Term, to ir.NodeID, pos diag.Pos) {
	e.Nodes[from].Edges = append(e.Nodes[from].Edges, ir.Edge{Guard: guard, To: to, Pos: pos})
}

// require rejects a packet that ends before the offset end.
func (e *emitter) require(from ir.NodeID, end *term.Term, pos diag.Pos) {
	e.edge(from, e.b.Not(e.b.Has(end)), e.exit(ir.Reject, tooShort, pos), pos)
}

// assign replaces any earlier assignment of the node to the same register.
func (e *emitter) assign(at ir.NodeID, register, value *term.Term) {
	node, assignment := &e.Nodes[at], ir.Assign{Reg: ir.Reg(register.Value), Value: value}
	for i := range node.Assigns {
		if node.Assigns[i].Reg == assignment.Reg {
			node.Assigns[i] = assignment
			return
		}
	}
	node.Assigns = append(node.Assigns, assignment)
}

// ahead is the offset that lies count bytes past the cursor.
func (e *emitter) ahead(count int) *term.Term { return e.b.AddConst(e.cursor, int64(count)) }

// instance is one occurrence of a header in a packet. They count from 1.
type instance struct {
	name   string
	number int
}

// identifier makes a name of either format into one that a P4 condition can hold.
var identifier = strings.NewReplacer("-", "_", "+", "_").Replace

// path is what a table's outputs call the instance.
func (i instance) path() string {
	return fmt.Sprintf("%s.%s_%d", Headers, identifier(i.name), i.number)
}

// announcement has the registers for what a table says of one instance.
type announcement struct {
	found, offset, size *term.Term
}

// declareAnnouncement adds those registers, and the outputs that show them.
func (e *emitter) declareAnnouncement(of instance) announcement {
	path := of.path()
	made := announcement{
		found:  e.register(path, 1),
		offset: e.register(path+".offset", term.MaxWidth),
		size:   e.register(path+".extracted_bytes", sizeWidth),
	}
	e.declareValidity(path, made.found)
	e.declareField(path, "offset", term.Wide{made.offset})
	e.declareField(path, "extracted_bytes", term.Wide{made.size})
	return made
}

func (e *emitter) declareValidity(path string, found *term.Term) {
	validity := ir.Output{Path: path, Kind: ir.Validity, Width: 1, Header: path, Value: term.Wide{found}}
	e.Outputs = append(e.Outputs, validity)
}

func (e *emitter) declareField(header, name string, value term.Wide) {
	e.Outputs = append(e.Outputs, ir.Output{Path: header + "." + name, Width: value.Width(), Header: header, Value: value})
}

// declarePlace adds the output for one byte of the vector.
func (e *emitter) declarePlace(place int, value, isWritten *term.Term) {
	e.Outputs = append(e.Outputs, ir.Output{
		Path:  fmt.Sprintf("%s[%d]", Vector, place),
		Width: value.Width,
		Value: term.Wide{value},
		Set:   e.b.Wide().Repeat(isWritten, value.Width),
	})
}

// declareConflict adds the output which says that one instance was announced in two different ways.
func (e *emitter) declareConflict(happened *term.Term) {
	conflict := ir.Output{Path: Headers + ".found_twice", Kind: ir.Boolean, Width: 1, Value: term.Wide{happened}}
	e.Outputs = append(e.Outputs, conflict)
}

// checkPaths refuses two outputs of one name, of which a claim would compare only one.
func (e *emitter) checkPaths() error {
	seen := map[string]bool{}
	for _, output := range e.Outputs {
		if seen[output.Path] {
			return diag.Errorf(diag.Pos{File: e.Name}, "two names are both written %s; rename one", output.Path)
		}
		seen[output.Path] = true
	}
	return nil
}

func (e *emitter) checkSize() error {
	if len(e.Nodes) > maxNodes {
		return diag.Limitf(diag.Pos{File: e.Name}, "it needs more than the limit of %d nodes", maxNodes)
	}
	return nil
}
