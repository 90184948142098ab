package claim

import (
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/tcam"
	"github.com/parsegate/parsegate/internal/option"
)

// spareBytes must follow the graph's headers before it counts that a table runs out of bytes. A counterexample
// then shows how far the table goes on, unless that is further still.
const spareBytes = 256

// IsParserGen reports whether the input is a parse graph or a TCAM table of parser-gen's.
func (in *Input) IsParserGen() bool { return in.file.parserGen != nil }

func decodeParserGen(name string, data []byte) (*file, error) {
	parser, err := tcam.Read(name, data, ReadFile)
	if err != nil {
		return nil, err
	}
	return &file{name: name, data: data, paths: parser.Files(), parserGen: parser}, nil
}

// readParserGen gives a reading that nobody else holds.
func (in *Input) readParserGen(role Role) (*Reading, error) {
	lowered, err := in.file.parserGen.Lower(role.parserGen)
	if err != nil {
		return nil, err
	}
	return &Reading{Name: in.Name(), Automaton: lowered, parserGen: in.file.parserGen}, nil
}

func parserGenOperand() operand {
	return operand{Params: []param{{Name: tcam.Headers}, {Name: tcam.Vector}}}
}

func (d *draft) hasGraphAndTable() bool {
	left, right := d.sides[Left].parserGen, d.sides[Right].parserGen
	return left != nil && right != nil && left.IsTable() != right.IsTable()
}

// compareGraphAndTable compares the reasons too, so that a table which runs on through a header of
// illegal length, to the packet's end, differs from the graph.
func (k *comparer) compareGraphAndTable() error {
	k.CompareReasons, k.CompareLength = true, k.Level != CompareVerdict
	k.state(true, "packets that hold all of their headers")
	k.state(true, "that the table stops inside a header of illegal length")
	k.state(k.CompareLength, "bits consumed")
	return k.matchOutputs()
}

// relateGraphAndTable fits the claim to what a graph says, if the other side is a table.
//
// Neither format says what happens at a packet's end, so packets that end too soon for either are
// left out. That loses nothing: both sides go by the bytes alone, and each such packet is the start of a longer
// one. Where a header's length is illegal, the graph gives no result, but the table must stop inside that
// header's fixed part. If it goes further it either accepts or runs out of bytes, and the graph does neither.
func (d *draft) relateGraphAndTable() error {
	left, right := d.sides[Left].parserGen, d.sides[Right].parserGen
	if left == nil || right == nil {
		return nil
	}
	if err := d.needHeaderNames(); err != nil {
		return err
	}
	if !d.hasGraphAndTable() {
		return nil
	}
	graph, table := Left, Right
	if left.IsTable() {
		graph, table = Right, Left
	}
	if d.options.Compare == CompareFields && !d.sides[table].parserGen.Extracts() {
		d.notef("%s has no Extract column, so it only says how many bytes of each header to extract", d.sides[table].Name)
	}
	b := d.Terms
	cursor := func(side Side) *term.Term { return b.Reg(int(d.Cursor(side)), term.MaxWidth) }
	isIllegal := d.Import(graph, tcam.MetIllegalLength(d.Automata[graph]))
	stopsInside := b.And(d.Accepted(table), b.Ult(cursor(table), cursor(graph)))
	graphHasRoom := b.Or(d.Accepted(graph), b.And(isIllegal, b.Not(stopsInside)))
	tableHasRoom := b.Or(d.Accepted(table), b.Has(b.AddConst(cursor(graph), spareBytes)))
	d.Assume = b.And(d.Assume, graphHasRoom, tableHasRoom)
	return nil
}

// needHeaderNames refuses to match a table's bare header numbers with the other side's names.
func (d *draft) needHeaderNames() error {
	for side, own := range d.sides {
		other := d.sides[Side(side).Other()]
		if d.options.Compare == CompareFields && !own.parserGen.HasNames() && other.parserGen.HasNames() {
			return fmt.Errorf(`%s: the table's header numbers need names: save the "header-numbers:" that parser-gen `+
				"printed as %s, or use %s", own.Name, own.parserGen.NamesFile(), option.Compare.With(CompareLength.String()))
		}
	}
	return nil
}
