package rtl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Kind is a kind of symbol. Each symbol is a term.OpInput whose name begins with its kind, which no
// input of a spec does.
type Kind string

const (
	Current Kind = "reg:" // what a register holds
	Stream  Kind = "in:"  // a port of the stream, or the reset
	Free    Kind = "any:" // any other input, or an undefined value; it may change at each clock
)

// Symbol gives the symbol of this kind with a name.
func (k Kind) Symbol(b *term.Builder, name string, width int) *term.Term {
	return b.Input(string(k)+name, width)
}

// Of gives the symbol of this kind with the name and the width of another.
func (k Kind) Of(b *term.Builder, symbol *term.Term) *term.Term {
	return k.Symbol(b, NameOf(symbol), symbol.Width)
}

// KindOf gives the kind of a symbol, or "" for any other term.
func KindOf(t *term.Term) Kind {
	if t.Op != term.OpInput {
		return ""
	}
	return Kind(t.Name[:strings.IndexByte(t.Name, ':')+1])
}

// NameOf gives a symbol's name without its kind.
func NameOf(symbol *term.Term) string { return symbol.Name[len(KindOf(symbol)):] }

// Register is up to 64 bits of one of the design's.
type Register struct {
	// Symbol is what it holds, and Next what it will hold after the clock's edge.
	Symbol, Next *term.Term
	// Initial is a constant, or nil if the design gives none.
	Initial *term.Term
	// Whole names the design's register, and Low is where these bits lie in it.
	Whole string
	Low   int
}

// Circuit is a design as terms over symbols of the kinds Current, Stream and Free.
type Circuit struct {
	Terms *term.Builder
	// Registers are those on which some output of the interface depends.
	Registers []Register

	// Lanes has the bytes of a beat, the first one first, and Keep a bit for each.
	Lanes, Keep        []*term.Term
	Valid, Last, Reset *term.Term
	// HasReset is false for a design that starts from its initial values.
	HasReset bool

	Result, Accepted *term.Term
	// Members are in the order of Ports.Members.
	Members []term.Wide
}

// circuitMaker finds registers as the translator comes to them.
type circuitMaker struct {
	*Circuit
	design     *Design
	translator *translator
	inputs     map[*node]term.Wide
	// names has a name of its own for each state and input.
	names map[*node]string
	// states has, for each of Registers, its node.
	states []*node
	err    error
}

// Circuit gives the design as terms of b.
func (d *Design) Circuit(b *term.Builder) (*Circuit, error) {
	c := &Circuit{Terms: b, HasReset: d.ports.Reset.node != nil}
	m := &circuitMaker{Circuit: c, design: d, inputs: map[*node]term.Wide{}, names: d.netlist.uniqueNames()}
	m.translator = newTranslator(b, m.leaf)
	m.bindInputs()
	c.Result, c.Accepted = m.output(d.ports.Result)[0], m.output(d.ports.Accepted)[0]
	for _, member := range d.ports.Members {
		c.Members = append(c.Members, m.output(member))
	}
	if ready := m.output(d.ports.Ready); len(ready) > 1 || !ready[0].IsOnes() {
		return nil, d.limitf("a parser that can stall is not modelled: %s is not the constant 1", d.ports.Ready.Name)
	}
	// Each next value may bring further registers.
	for i := 0; i < len(c.Registers); i++ {
		state, low, width := m.states[i], c.Registers[i].Low, c.Registers[i].Symbol.Width
		next := m.translator.bits(state.next, low, width)
		c.Registers[i].Next = next
		if state.init != nil && state.init.op == "const" {
			c.Registers[i].Initial = m.translator.bits(state.init, low, width)
		}
	}
	return c, m.err
}

func (n *netlist) uniqueNames() map[*node]string {
	names, taken := map[*node]string{}, map[string]bool{"": true}
	for _, list := range [][]*node{n.inputs, n.states} {
		for _, leaf := range list {
			// No word of BTOR2 has a space, so a name with one is new.
			names[leaf] = leaf.name
			if taken[leaf.name] {
				names[leaf] = fmt.Sprintf("node %d", leaf.id)
			}
			taken[leaf.name] = true
		}
	}
	return names
}

func (m *circuitMaker) bindInputs() {
	b, ports := m.Terms, m.design.ports
	bit := func(name string, port Port) *term.Term {
		symbol := Stream.Symbol(b, name, 1)
		m.inputs[port.node] = term.Wide{m.level(port, symbol)}
		return symbol
	}
	m.Valid, m.Last, m.Reset = bit("valid", ports.Valid), bit("last", ports.Last), bit("reset", ports.Reset)
	var data, keep []*term.Term
	for i := range ports.Bytes() {
		m.Lanes = append(m.Lanes, Stream.Symbol(b, fmt.Sprint("lane", i), 8))
		m.Keep = append(m.Keep, Stream.Symbol(b, fmt.Sprint("keep", i), 1))
	}
	for i := ports.Bytes() - 1; i >= 0; i-- {
		data, keep = append(data, m.Lanes[i]), append(keep, m.Keep[i])
	}
	m.inputs[ports.Data.node], m.inputs[ports.Keep.node] = b.Wide().Join(data...), b.Wide().Join(keep...)
	for _, input := range ports.Inputs {
		if input.Tied != nil {
			m.inputs[input.node] = b.Wide().Const(input.Tied, input.Width)
		}
	}
}

func (m *circuitMaker) level(port Port, bit *term.Term) *term.Term {
	if port.Inverted {
		return m.Terms.Not(bit)
	}
	return bit
}

// output gives a port's value. One that the design lacks is high.
func (m *circuitMaker) output(port Port) term.Wide {
	if port.node == nil {
		return term.Wide{m.Terms.Bool(true)}
	}
	value := m.translator.value(port.node)
	value[0] = m.level(port, value[0])
	return value
}

func (m *circuitMaker) leaf(n *node) term.Wide {
	if value, isBound := m.inputs[n]; isBound {
		return value
	}
	if n == m.design.ports.Clock.node {
		m.err = m.design.limitf("the clock %s is also read as data, which is not modelled", n.name)
	}
	var parts []*term.Term
	step := shiftOf(n)
	for low, width := 0, 0; low < n.width; low += width {
		width = min(term.MaxWidth, step-low%step, n.width-low)
		// A state without a next value may take any at each clock.
		symbol := Free.Symbol(m.Terms, LimbName(m.names[n], low), width)
		if n.next != nil {
			symbol = Current.Of(m.Terms, symbol)
			m.Registers = append(m.Registers, Register{Symbol: symbol, Whole: n.name, Low: low})
			m.states = append(m.states, n)
		}
		parts = append(parts, symbol)
	}
	slices.Reverse(parts)
	return m.Terms.Wide().Join(parts...)
}

// shiftOf gives by how many bits a state moves its own contents, or else its width. A shift register is cut into
// its stages, so that each can have a lag of its own. Any cut keeps the meaning.
func shiftOf(state *node) int {
	seen := map[*node]bool{nil: true}
	// find is told where the lowest bit of n lies in the next value.
	var find func(n *node, at int) int
	find = func(n *node, at int) int {
		if n == state {
			return max(at, -at)
		}
		if seen[n] {
			return 0
		}
		seen[n] = true
		switch n.op {
		case "ite":
			return cmp.Or(find(n.args[1], at), find(n.args[2], at))
		case "concat":
			return cmp.Or(find(n.args[0], at+n.args[1].width), find(n.args[1], at))
		case "slice", "uext":
			return find(n.args[0], at-n.low)
		default:
			return 0
		}
	}
	return cmp.Or(find(state.next, 0), state.width)
}

// LimbName names up to 64 bits of a register or an input that begin at low.
func LimbName(name string, low int) string {
	if low == 0 {
		return name
	}
	return fmt.Sprintf("%s from %d", name, low)
}
