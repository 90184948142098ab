package step

import (
	"iter"
	"math/bits"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// SmallWidth is that of the widest symbol whose values are tried one by one: a byte.
const SmallWidth = 8

// Set holds values of a small symbol.
type Set [1 << SmallWidth / 64]uint64

// Add puts a value in the set.
func (s *Set) Add(value uint64) { s[value/64] |= 1 << (value % 64) }

// And gives the values that both sets have.
func (s Set) And(other Set) Set {
	return Set{s[0] & other[0], s[1] & other[1], s[2] & other[2], s[3] & other[3]}
}

// All yields the set's values.
func (s Set) All() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := range s {
			for rest := s[i]; rest != 0; rest &= rest - 1 {
				if !yield(uint64(64*i + bits.TrailingZeros64(rest))) {
					return
				}
			}
		}
	}
}

// Every gives all values of a small symbol.
func Every(symbol *term.Term) (all Set) {
	count := 1 << symbol.Width
	for i := 0; 64*i < count; i++ {
		all[i] = term.Mask(min(count, 64))
	}
	return all
}

// sole says which symbols a term is a function of: none, one small one, or else others.
type sole struct {
	symbol    *term.Term
	hasOthers bool
}

func (c *Checker) soleOf(t *term.Term) sole {
	if t.IsSymbol() {
		// Whatever its arguments are, a symbol has one of its values.
		return sole{t, t.Width > SmallWidth}
	}
	result, found := c.soles.Get(t)
	if found {
		return result
	}
	for _, arg := range t.Args {
		inner := c.soleOf(arg)
		if inner.hasOthers || inner.symbol != nil && result.symbol != nil && inner.symbol != result.symbol {
			result.hasOthers = true
			break
		}
		if inner.symbol != nil {
			result.symbol = inner.symbol
		}
	}
	c.soles.Set(t, result)
	return result
}

// Symbol gives the one small symbol that t is a function of, or nil.
func (c *Checker) Symbol(t *term.Term) *term.Term {
	if s := c.soleOf(t); !s.hasOthers {
		return s.symbol
	}
	return nil
}

// counting is the table of a symbol.
var counting = func() (values [1 << SmallWidth]uint64) {
	for i := range values {
		values[i] = uint64(i)
	}
	return values
}()

// Table gives the value of t for each value of its Symbol. For a term without symbols it has one entry.
func (c *Checker) Table(t *term.Term) []uint64 {
	if t.IsSymbol() {
		return counting[:1<<t.Width]
	}
	table, found := c.tables.Get(t)
	if !found {
		table = make([]uint64, 1)
		if symbol := c.Symbol(t); symbol != nil {
			table = make([]uint64, 1<<symbol.Width)
		}
		c.tabulate(t, table)
		c.tables.Set(t, table)
	}
	return table
}

func (c *Checker) tabulate(t *term.Term, table []uint64) {
	columns, args := make([][]uint64, len(t.Args)), make([]uint64, len(t.Args))
	for i, arg := range t.Args {
		columns[i] = c.Table(arg)
	}
	for value := range table {
		for i, column := range columns {
			args[i] = entry(column, uint64(value))
		}
		table[value] = t.Compute(args)
	}
}

// entry looks up a value of the symbol, also in the table of a term that has none.
func entry(table []uint64, value uint64) uint64 { return table[value&uint64(len(table)-1)] }

// Truth gives the values of its Symbol that meet a condition, which must have one.
func (c *Checker) Truth(condition *term.Term) Set {
	base, wanted := Literal(condition)
	truth, found := c.truths.Get(base)
	if !found {
		var buffer [1 << SmallWidth]uint64
		table := buffer[:1<<c.Symbol(base).Width]
		if base.IsSymbol() {
			table = c.Table(base)
		} else {
			c.tabulate(base, table)
		}
		truth = new(Set)
		for value, holds := range table {
			truth[value/64] |= holds << (value % 64)
		}
		c.truths.Set(base, truth)
	}
	if wanted == 0 {
		return Every(c.Symbol(base)).And(Set{^truth[0], ^truth[1], ^truth[2], ^truth[3]})
	}
	return *truth
}

// remaining gives the values that premises leave for a small symbol. Each must be a condition on it alone.
func (c *Checker) remaining(symbol *term.Term, premises []*Fact) (values Set, ok bool) {
	if symbol == nil || c.Symbol(symbol) != symbol {
		return Set{}, false
	}
	values = Every(symbol)
	for _, premise := range premises {
		if premise.Condition() == nil || c.Symbol(premise.Left) != symbol {
			return Set{}, false
		}
		values = values.And(c.Truth(premise.Left))
	}
	return values, true
}

// split takes a small symbol and two terms that have no other. They are equal if they are for each value that
// the premises leave. If those leave none, even false equals true.
func (c *Checker) split(o Operands) *Fact {
	symbol, left, right := o.Terms[0], o.Terms[1], o.Terms[2]
	values, ok := c.remaining(symbol, o.From)
	fits := func(t *term.Term) bool { return t.IsConst() || c.Symbol(t) == symbol }
	if !ok || !fits(left) || !fits(right) || left.Width != right.Width {
		return nil
	}
	lefts, rights := c.Table(left), c.Table(right)
	for value := range values.All() {
		if entry(lefts, value) != entry(rights, value) {
			return nil
		}
	}
	return Resting(o.From).equating(left, right)
}

// rangeOf takes a function of one small symbol, a sign and a bound. It concludes sign*term >= bound if that is
// so for each value that the premises leave.
func (c *Checker) rangeOf(o Operands) *Fact {
	t := o.Terms[0]
	values, ok := c.remaining(c.Symbol(t), o.From)
	if !ok || len(o.Numbers) != 2 || t.Max() >= Huge || o.Numbers[0] != 1 && o.Numbers[0] != -1 {
		return nil
	}
	sign, bound := o.Numbers[0], o.Numbers[1]
	table := c.Table(t)
	for value := range values.All() {
		if sign*int64(table[value]) < bound {
			return nil
		}
	}
	return Resting(o.From).bounding(Form{}.Plus(sign, atomForm(t, false)).Plus(-1, Constant(bound)), false)
}
