// Package blast is the checker's own bit-blaster. It turns terms into gates, and asks gini about them.
// It is in the trusted base, and no search uses it.
package blast

import "slices"

// Wire is the output of a gate: twice the gate's number, plus one if it is negated.
type Wire uint32

// The two outputs of gate 0.
const (
	Low  Wire = 0
	High Wire = 1
)

// Not gives the opposite wire.
func (w Wire) Not() Wire { return w ^ 1 }

// Gate gives the number of the wire's gate.
func (w Wire) Gate() int { return int(w >> 1) }

// Sign is 1 for a negated wire and else 0. So other ^ w.Sign() negates other if w is negated.
func (w Wire) Sign() Wire { return w & 1 }

// Table is a function of three bits. Its value for x, y and z is its bit number x + 2y + 4z.
type Table uint8

// The tables of the operands themselves. Go's operators make all others of them.
const (
	X Table = 0b10101010
	Y Table = 0b11001100
	Z Table = 0b11110000
)

var operandTables = [3]Table{X, Y, Z}

// of gives the function t of three functions.
func (t Table) of(operands [3]Table) (result Table) {
	for row := range 8 {
		x, y, z := operands[0]>>row&1, operands[1]>>row&1, operands[2]>>row&1
		result |= t >> (x + 2*y + 4*z) & 1 << row
	}
	return result
}

// ignores reports whether the function is the same for both values of an operand.
func (t Table) ignores(operand int) bool {
	whereSet := operandTables[operand]
	return (t&whereSet)>>(1<<operand) == t&^whereSet
}

// gate is a function of earlier gates. The zero gate is an input.
type gate struct {
	table    Table
	operands [3]Wire
}

// Circuit holds one copy of each gate, so equal wires have equal values.
type Circuit struct {
	gates []gate
	known map[gate]Wire
}

// NewCircuit returns a circuit that has only Low and High.
func NewCircuit() *Circuit { return &Circuit{gates: make([]gate, 1), known: map[gate]Wire{}} }

// Input gives a new wire that may have either value.
func (c *Circuit) Input() Wire { return c.add(gate{}) }

func (c *Circuit) add(g gate) Wire {
	c.gates = append(c.gates, g)
	return Wire(len(c.gates)-1) << 1
}

// Gate gives a function of three wires. One function of the same gates is always the same wire: a stored
// gate has plain, distinct operands in rising order, depends on each, and is low when they all are.
func (c *Circuit) Gate(table Table, x, y, z Wire) Wire {
	var g gate
	distinct := g.operands[:0]
	for _, w := range [3]Wire{x, y, z} {
		if w > High && !slices.Contains(distinct, w&^1) {
			distinct = append(distinct, w&^1)
		}
	}
	slices.Sort(distinct)
	var functions [3]Table
	for i, w := range [3]Wire{x, y, z} {
		if w > High {
			functions[i] = operandTables[slices.Index(distinct, w&^1)]
		}
		if w.Sign() == 1 {
			functions[i] = ^functions[i]
		}
	}
	g.table = table.of(functions)
	for i := range distinct {
		if g.table.ignores(i) {
			g.operands[i] = Low
			return c.Gate(g.table, g.operands[0], g.operands[1], g.operands[2])
		}
	}
	sign := Wire(g.table & 1)
	if sign == 1 {
		g.table = ^g.table
	}
	if len(distinct) <= 1 {
		// The function is now zero or its only operand, and an operand that is not used is Low.
		return g.operands[0] ^ sign
	}
	w, found := c.known[g]
	if !found {
		w = c.add(g)
		c.known[g] = w
	}
	return w ^ sign
}

// And is high if both wires are.
func (c *Circuit) And(x, y Wire) Wire { return c.Gate(X&Y, x, y, Low) }

// Or is high if either wire is.
func (c *Circuit) Or(x, y Wire) Wire { return c.Gate(X|Y, x, y, Low) }

// Xor is high if the wires differ.
func (c *Circuit) Xor(x, y Wire) Wire { return c.Gate(X^Y, x, y, Low) }

func (c *Circuit) majority(x, y, z Wire) Wire { return c.Gate(X&Y|X&Z|Y&Z, x, y, z) }

// AddBits gives the two bits of x + y + z.
func (c *Circuit) AddBits(x, y, z Wire) (sum, carry Wire) {
	return c.Xor(c.Xor(x, y), z), c.majority(x, y, z)
}
