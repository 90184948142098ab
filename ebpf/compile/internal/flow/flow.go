// Package flow is the compiler's optimiser. It holds a parser as regions, each a decision tree
// whose terms all read the registers as they were on entry to the region.
//
// Within a region there is no assignment, so propagating values is substitution and equal values
// are equal terms. Regions meet only where paths join.
package flow

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Program is a parser.
type Program struct {
	Terms *term.Builder
	// Regions are in reverse postorder. The first is the entry: it reads no register, and nothing
	// jumps to it.
	Regions []*Region
	// Registers has the term that reads each register, and Cursor is one of them.
	Registers []*term.Term
	Cursor    *term.Term
	Cells     []record.Cell
	// Live are the value sets whose predicates the terms may apply.
	Live []object.LiveSet
	// MaxFrame is the longest frame on which the program must be right.
	MaxFrame int
	// Indirect says that each load will be the call of a helper.
	Indirect bool
	// Samples are the traffic to be fastest on.
	Samples []Sample
	// Unsteady has conditions that go either way from packet to packet. No jump is to depend on one of them alone
	// where it is part of a larger condition.
	Unsteady map[*term.Term]bool

	// reads remembers the answers of registersIn.
	reads map[*term.Term][]int
}

// Region is a decision tree that is entered at its root only.
type Region struct {
	Label string
	Body  *Block
	// Params are the registers that are live on entry, in rising order.
	Params []int
	// Index is the place in Program.Regions, and Entries counts the jumps that lead here.
	Index, Entries int
	// Loop is nil unless the region lies on a cycle. Every cycle passes a region with Head set.
	Loop *Loop
	Head bool
	// Rebase asks that the packet pointer be rebuilt from its offset on entry, and Forget that the
	// verifier be made to forget what it knows of those registers.
	Rebase bool
	Forget []int
}

// Exit says how a block ends.
type Exit int

const (
	Reject Exit = iota
	Accept
	Jump
	Fork
	// Report+i rejects for the i'th of the reasons that must be told apart. Like Accept, it is right
	// only once every requirement on the way has been checked; like Reject, it needs no record.
	Report
)

// Block checks its requirements in order, makes its stores, and ends.
type Block struct {
	Pos      diag.Pos
	Requires []Require
	Stores   []Store
	Exit     Exit
	// Target and Args belong to a Jump. A register without an argument keeps its value.
	Target *Region
	Args   map[int]*term.Term
	// Cases belong to a Fork. The first whose guard holds is taken, and the last guard is true.
	Cases []Case

	// Weight is the expected number of visits for each packet.
	Weight float64
	// Seldom marks a case that packets are not expected to take, whatever the shape of the tree suggests.
	Seldom bool
	// Dead has the cells that every accepting path stores again after this block.
	Dead Set
}

// Require rejects the packet unless Cond holds. Requirements may be checked in any order, since
// all rejects are alike; a reject that must be told from others is a case of a Fork instead.
type Require struct {
	Cond *term.Term
	Pos  diag.Pos
}

// Store writes one of Program.Cells.
type Store struct {
	Cell  int
	Value *term.Term
	Pos   diag.Pos
}

// Case is one arm of a Fork.
type Case struct {
	Guard *term.Term
	Pos   diag.Pos
	Body  *Block
}

// Arg gives the value that a jump leaves in a register.
func (p *Program) Arg(jump *Block, register int) *term.Term {
	if arg := jump.Args[register]; arg != nil {
		return arg
	}
	return p.Registers[register]
}

// NextCursor gives the cursor after a jump, or nil if the target does not read it.
func (p *Program) NextCursor(jump *Block) *term.Term {
	if !p.Reads(jump.Target, p.Cursor) {
		return nil
	}
	return p.Arg(jump, int(p.Cursor.Value))
}

// Reads reports whether a register is live on entry to r.
func (p *Program) Reads(r *Region, register *term.Term) bool {
	_, found := slices.BinarySearch(r.Params, int(register.Value))
	return found
}

// Walk visits b and the blocks below it, parents first.
func (b *Block) Walk(visit func(*Block)) {
	visit(b)
	for _, c := range b.Cases {
		c.Body.Walk(visit)
	}
}

// jumps gives the jumps at and below b.
func (b *Block) jumps() []*Block {
	var jumps []*Block
	b.Walk(func(block *Block) {
		if block.Exit == Jump {
			jumps = append(jumps, block)
		}
	})
	return jumps
}

// size estimates the instructions that b and the blocks below it become. A requirement is about a
// load, an operation and a jump; a store a load, a swap and the store; a case a load and a jump.
func (b *Block) size() int {
	size := 0
	b.Walk(func(block *Block) {
		size += 3*len(block.Requires) + 3*len(block.Stores) + 2*len(block.Cases) + len(block.Args)
	})
	return size
}

func (b *Block) rejects() bool { return b.Exit == Reject || b.Exit >= Report }

func (b *Block) isBare() bool { return len(b.Requires)+len(b.Stores) == 0 }

// clone copies b and the blocks below it.
func (b *Block) clone() *Block {
	other := new(*b)
	other.Requires, other.Stores, other.Cases = slices.Clone(b.Requires), slices.Clone(b.Stores), slices.Clone(b.Cases)
	for i, c := range b.Cases {
		other.Cases[i].Body = c.Body.clone()
	}
	return other
}

// scale sets b's weight, and those below it in proportion.
func (b *Block) scale(weight float64) {
	if b.Weight > 0 {
		factor := weight / b.Weight
		b.Walk(func(block *Block) { block.Weight *= factor })
	}
	b.Weight = weight
}

// absorb makes a fork do what its only case does.
func (b *Block) absorb(only *Block) {
	b.Requires = slices.Concat(b.Requires, only.Requires)
	b.Stores = slices.Concat(b.Stores, only.Stores)
	b.Exit, b.Cases = only.Exit, only.Cases
	b.Target, b.Args = only.Target, only.Args
}

// equal reports whether two blocks do the same in the same way.
func (b *Block) equal(other *Block) bool {
	return b.Exit == other.Exit && b.Target == other.Target && maps.Equal(b.Args, other.Args) &&
		slices.EqualFunc(b.Requires, other.Requires, func(x, y Require) bool { return x.Cond == y.Cond }) &&
		slices.EqualFunc(b.Stores, other.Stores, func(x, y Store) bool { return x.Cell == y.Cell && x.Value == y.Value }) &&
		slices.EqualFunc(b.Cases, other.Cases, Case.equal)
}

func (c Case) equal(other Case) bool { return c.Guard == other.Guard && c.Body.equal(other.Body) }

// hash is the same for equal blocks.
func (b *Block) hash() uint64 {
	var hash uint64
	b.Walk(func(block *Block) {
		hash = term.Mix(hash, uint64(block.Exit))
		for _, require := range block.Requires {
			hash = term.Mix(hash, require.Cond.Hash())
		}
		for _, store := range block.Stores {
			hash = term.Mix(hash, uint64(store.Cell))
		}
		for _, c := range block.Cases {
			hash = term.Mix(hash, c.Guard.Hash())
		}
		if block.Exit == Jump {
			hash = term.Mix(hash, uint64(block.Target.Index))
		}
	})
	return hash
}

// registersIn gives the registers that t reads, in rising order.
func (p *Program) registersIn(t *term.Term) []int {
	if !t.Contains(term.OpReg) {
		return nil
	}
	registers, found := p.reads[t]
	if found {
		return registers
	}
	if t.Op == term.OpReg {
		registers = []int{int(t.Value)}
	}
	for _, arg := range t.Args {
		registers = append(registers, p.registersIn(arg)...)
	}
	slices.Sort(registers)
	p.reads[t] = slices.Compact(registers)
	return p.reads[t]
}

// disjuncts gives the conditions that cond is the disjunction of.
func disjuncts(b *term.Builder, cond *term.Term) []*term.Term {
	if cond.Op != term.OpNot || cond.Args[0].Op != term.OpAnd {
		return []*term.Term{cond}
	}
	var disjuncts []*term.Term
	for _, negated := range cond.Args[0].Args {
		disjuncts = append(disjuncts, b.Not(negated))
	}
	return disjuncts
}
