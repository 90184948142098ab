package interp

import (
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// opcode says what an instruction does with the value x of its operand.
type opcode uint8

const (
	opPending   opcode = iota // the start of a state that is not translated yet
	opAssign                  // write x to a field
	opTest                    // go on if least <= x <= least+span, and else to otherwise
	opExtract                 // fill a header, whose varbit has x bits
	opLookahead               // fill a temporary, and consume nothing
	opAdvance                 // skip x bits
	opKey                     // append x to the key
	opSelect                  // append x to the key, and take the first case that matches it
	opCall                    // run a statement that has no opcode
	opEnter                   // note that a state begins
	opStop                    // end the parse
)

// instruction is one step of a parse. Only op, x and next are used by every kind.
type instruction struct {
	op opcode
	x  operand
	// otherwise follows a test that fails, a packet that is too short, or a key that no case matches.
	next, otherwise *instruction

	to          field        // opAssign
	least, span uint64       // opTest
	keyWidth    uint8        // opKey, opSelect
	cases       []selectCase // opSelect
	filling     *filling     // opExtract, opLookahead
	call        action       // opCall
	state       *state       // opEnter
	ending      *ending      // opStop
}

// selectCase matches a key whose bits under mask are those of value.
type selectCase struct {
	mask, value uint64
	next        *instruction
}

// ending is how a parse ends.
type ending struct {
	accepted bool
	error    string
	pos      diag.Pos
}

// state is a types.State and its first instruction.
type state struct {
	*types.State
	sourceName string
	first      instruction
}

// execute runs instructions from in on.
func (m *Interpreter) execute(in *instruction) (*ending, error) {
	for {
		var x uint64
		switch {
		case in.x.isConstant():
			x = in.x.plus
		case in.x.isDirect():
			x = in.x.direct()
		default:
			x = in.x.tree()
		}
		next := in.next
		switch in.op {
		case opAssign:
			in.to.write(x)
		case opTest:
			if x-in.least > in.span {
				next = in.otherwise
			}
		case opExtract:
			f := in.filling
			switch {
			case f.width+x > m.remaining():
				next = in.otherwise
			case x > f.varbitWidth:
				next = f.tooLong
			default:
				cells := m.cells[f.to.address():]
				cells[0].value = 1
				m.cursor = m.fill(cells, f.pieces, int(x))
			}
		case opLookahead:
			if f := in.filling; f.width > m.remaining() {
				next = in.otherwise
			} else {
				m.fill(m.cells[f.to.address():], f.pieces, 0)
			}
		case opAdvance:
			if x > m.remaining() {
				next = in.otherwise
			} else {
				m.cursor += int(x)
			}
		case opKey:
			m.key = m.key<<in.keyWidth | x
		case opSelect:
			next = in.choose(m.key<<in.keyWidth | x)
		case opCall:
			in.call()
		case opEnter:
			if err := m.enter(in.state); err != nil {
				return nil, err
			}
		case opStop:
			return in.ending, m.fault
		default:
			panic("interp: a state was not translated")
		}
		in = next
	}
}

func (in *instruction) choose(key uint64) *instruction {
	for _, c := range in.cases {
		if key&c.mask == c.value {
			return c.next
		}
	}
	return in.otherwise
}

func call(act action, next *instruction) *instruction {
	return &instruction{op: opCall, x: constant(0), call: act, next: next}
}

func stop(end ending) *instruction { return &instruction{op: opStop, x: constant(0), ending: &end} }

// within goes to yes if x lies from least to greatest, which is not below least, and else to no.
func within(x operand, least, greatest uint64, yes, no *instruction) *instruction {
	return &instruction{op: opTest, x: x, least: least, span: greatest - least, next: yes, otherwise: no}
}
