package rtl

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
)

// maxSignalWidth is far above any bus, and keeps a damaged file from asking for all memory.
const maxSignalWidth = 1 << 16

// node is a line of BTOR2 that has a value. The format is that of Niemetz et al., CAV 2018.
type node struct {
	id    int
	op    string
	width int
	args  []*node
	// low is the lowest bit of a slice, and value that of a constant.
	low   int
	value *big.Int
	name  string
	// next and init belong to a state. Either may be nil.
	next, init *node
}

// netlist is a BTOR2 file. Its properties and constraints are left out, which only widens a claim.
type netlist struct {
	nodes          map[int]*node
	inputs, states []*node
	outputs        []output
}

type output struct {
	name  string
	value *node
}

// The operators, by the widths that they take and give.
var (
	unaryOps     = []string{"not", "inc", "dec", "neg"}
	reductionOps = []string{"redand", "redor", "redxor"}
	binaryOps    = strings.Fields("and nand nor or xnor xor iff implies sll sra srl add sub mul udiv urem")
	relationOps  = strings.Fields("eq neq sgt sgte slt slte ugt ugte ult ulte")
	signedOps    = []string{"sdiv", "srem", "smod"}
	// unmodelledOps are valid, but Yosys never writes them.
	unmodelledOps = strings.Fields("rol ror saddo uaddo sdivo udivo smulo umulo ssubo usubo")
	ignoredLines  = []string{"bad", "constraint", "fair", "justice"}
)

type btorReader struct {
	netlist
	// sorts has the width of each sort.
	sorts map[int]int
	pos   diag.Pos
	// words is what remains of the line in hand, and err its first fault.
	words []string
	err   error
}

func readBTOR(name, text string) (*netlist, error) {
	r := &btorReader{netlist: netlist{nodes: map[int]*node{}}, sorts: map[int]int{}, pos: diag.Pos{File: name}}
	for line := range strings.Lines(text) {
		r.pos.Line++
		r.words = strings.Fields(line)
		comment := slices.IndexFunc(r.words, func(word string) bool { return word[0] == ';' })
		if comment >= 0 {
			r.words = r.words[:comment]
		}
		if len(r.words) > 0 {
			r.readLine()
		}
		if r.err != nil {
			return nil, r.err
		}
	}
	return &r.netlist, nil
}

func (r *btorReader) need(holds bool, format string, args ...any) {
	if !holds && r.err == nil {
		r.err = diag.Errorf(r.pos, format, args...)
	}
}

// word takes the next word, or gives "" at the end of the line.
func (r *btorReader) word() string {
	if len(r.words) == 0 {
		return ""
	}
	word := r.words[0]
	r.words = r.words[1:]
	return word
}

func (r *btorReader) number() int {
	word := r.word()
	number, err := strconv.ParseInt(word, 10, 32)
	r.need(err == nil, "want a number of BTOR2, not %.20q", word)
	return int(number)
}

func (r *btorReader) sort() int {
	id := r.number()
	r.need(r.sorts[id] > 0, "%d is not a sort", id)
	return r.sorts[id]
}

// operand takes an earlier node. A negative number stands for its complement.
func (r *btorReader) operand() *node {
	id := r.number()
	found := r.nodes[max(id, -id)]
	r.need(found != nil, "%d is not an earlier node", id)
	switch {
	case found == nil:
		return &node{}
	case id < 0:
		return &node{op: "not", width: found.width, args: []*node{found}}
	default:
		return found
	}
}

func (r *btorReader) readLine() {
	id := r.number()
	r.need(id > 0 && r.nodes[id] == nil && r.sorts[id] == 0, "the number %d is taken, or not positive", id)
	op := r.word()
	switch {
	case r.err != nil, slices.Contains(ignoredLines, op):
	case op == "sort":
		r.readSort(id)
	case op == "output":
		value := r.operand()
		name := r.word()
		r.outputs = append(r.outputs, output{name, value})
		// Yosys gives the name of a register that is a port to the port alone.
		if value.op == "state" && value.name == "" {
			value.name = name
		}
	case op == "init", op == "next":
		r.readUpdate(op)
	case slices.Contains(unmodelledOps, op):
		r.err = diag.Limitf(r.pos, "the operator %s is not modelled", op)
	default:
		n := &node{id: id, op: op, width: r.sort()}
		r.need(r.readOperands(n), "the widths of %s do not fit", op)
		n.name = r.word()
		r.nodes[id] = n
	}
}

func (r *btorReader) readSort(id int) {
	kind := r.word()
	if kind == "array" {
		r.err = diag.Limitf(r.pos, "arrays are not modelled; run memory_map in Yosys before write_btor")
		return
	}
	width := r.number()
	r.need(kind == "bitvec" && width > 0 && width <= maxSignalWidth, "want bitvec of 1 to %d bits", maxSignalWidth)
	r.sorts[id] = width
}

func (r *btorReader) readUpdate(op string) {
	width := r.sort()
	state := r.operand()
	value := r.operand()
	slot := &state.next
	if op == "init" {
		slot = &state.init
	}
	r.need(state.op == "state" && *slot == nil, "%s needs a state that has none yet", op)
	r.need(state.width == width && value.width == width, "the widths of %s do not fit", op)
	*slot = value
}

// readOperands completes n, and reports whether its widths fit.
func (r *btorReader) readOperands(n *node) bool {
	take := func(count int) (widths []int) {
		for range count {
			n.args = append(n.args, r.operand())
			widths = append(widths, n.args[len(n.args)-1].width)
		}
		return widths
	}
	switch op := n.op; {
	case op == "input":
		r.inputs = append(r.inputs, n)
	case op == "state":
		r.states = append(r.states, n)
	case slices.Contains(unaryOps, op):
		return take(1)[0] == n.width
	case slices.Contains(reductionOps, op):
		take(1)
		return n.width == 1
	case slices.Contains(binaryOps, op), slices.Contains(signedOps, op):
		return slices.Equal(take(2), []int{n.width, n.width})
	case slices.Contains(relationOps, op):
		widths := take(2)
		return n.width == 1 && widths[0] == widths[1]
	case op == "concat":
		widths := take(2)
		return widths[0]+widths[1] == n.width
	case op == "ite":
		return slices.Equal(take(3), []int{1, n.width, n.width})
	case op == "uext", op == "sext":
		width := take(1)[0]
		extra := r.number()
		return extra >= 0 && width+extra == n.width
	case op == "slice":
		width := take(1)[0]
		high := r.number()
		n.low = r.number()
		return n.low >= 0 && high < width && high-n.low+1 == n.width
	default:
		err := r.readConstant(n)
		r.need(err == nil, "%v", err)
	}
	return true
}

func (r *btorReader) readConstant(n *node) error {
	base, isWritten := map[string]int{"const": 2, "constd": 10, "consth": 16}[n.op]
	small, isNamed := map[string]int64{"zero": 0, "one": 1, "ones": -1}[n.op]
	if !isWritten && !isNamed {
		return fmt.Errorf("%.20q is no operator of BTOR2", n.op)
	}
	value := big.NewInt(small)
	if isWritten {
		_, isNumber := value.SetString(r.word(), base)
		if !isNumber || value.BitLen() > n.width {
			return errors.New("the constant is no number of its width")
		}
	}
	n.op = "const"
	n.value = value.Mod(value, new(big.Int).Lsh(big.NewInt(1), uint(n.width)))
	return nil
}
