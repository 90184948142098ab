package step

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Row says that a form is at least zero, or that it is zero.
type Row struct {
	Form
	IsZero bool
}

// Difference gives the right side of a comparison minus its left side.
func (c *Checker) Difference(comparison *term.Term) Form {
	read := func(side *term.Term) Form {
		switch {
		case comparison.Op != term.OpSle:
			return c.Value(side)
		case side.IsConst():
			return Constant(term.Signed(side.Value, side.Width))
		default:
			return atomForm(side, true)
		}
	}
	return read(comparison.Args[1]).Plus(-1, read(comparison.Args[0]))
}

// RowOf gives what a fact says about integers, or nil.
func (c *Checker) RowOf(fact *Fact) *Row {
	if fact.Condition() == nil {
		return fact.Row
	}
	row, found := c.rows.Get(fact.Left)
	if found {
		return row
	}
	comparison, value := Literal(fact.Left)
	isOrder := comparison.Op == term.OpUle || comparison.Op == term.OpSle
	switch {
	case isOrder && value == 1:
		row = &Row{Form: c.Difference(comparison).rounded()}
	case isOrder:
		// Among integers, d < 0 is -d - 1 >= 0.
		row = &Row{Form: Constant(-1).Plus(-1, c.Difference(comparison)).rounded()}
	}
	c.rows.Set(fact.Left, row)
	return row
}

// addUp gives start plus a multiple of each premise's row. Where the premises hold, that is at least start,
// since only a row that is zero may be subtracted.
func (c *Checker) addUp(start Form, premises []*Fact, multiples []int64) Form {
	if len(multiples) != len(premises) {
		return Form{IsTooLarge: true}
	}
	for i, premise := range premises {
		row := c.RowOf(premise)
		if row == nil || multiples[i] < 0 && !row.IsZero {
			return Form{IsTooLarge: true}
		}
		start = start.Plus(multiples[i], row.Form)
	}
	return start
}

// shows reports whether premises imply goal >= 0. multiples has a number for the goal's opposite, which is
// -goal - 1 >= 0, and then one for each premise. If all those held, their sum could not be negative.
func (c *Checker) shows(goal Form, premises []*Fact, multiples []int64) bool {
	if len(multiples) == 0 || multiples[0] < 0 {
		return false
	}
	opposite := Constant(-1).Plus(-1, goal)
	return c.addUp(Form{}.Plus(multiples[0], opposite), premises, multiples[1:]).isNegative()
}

// showsWithin reports whether premises imply 0 <= form < size. multiples has those for each bound in turn.
func (c *Checker) showsWithin(form Form, size int64, premises []*Fact, multiples []int64) bool {
	half := len(multiples) / 2
	room := Constant(size-1).Plus(-1, form)
	return c.shows(form, premises, multiples[:half]) && c.shows(room, premises, multiples[half:])
}

// sum refutes its premises if their multiples add up to something negative.
func (c *Checker) sum(o Operands) *Fact {
	if !c.addUp(Form{}, o.From, o.Numbers).isNegative() {
		return nil
	}
	return c.refutes(Resting(o.From))
}

// excess gives by how much the other side of an equality exceeds the side Terms[0], if the first premise says that
// the equality has a value. The side is named because the order of the two depends on the numbers of registers.
func (c *Checker) excess(o Operands, value uint64) Form {
	if o.From[0].Condition() != nil {
		equality, said := Literal(o.From[0].Left)
		side := slices.Index(equality.Args, o.Terms[0])
		if equality.Op == term.OpEq && said == value && side >= 0 {
			return c.Value(equality.Args[1-side]).Plus(-1, c.Value(o.Terms[0]))
		}
	}
	return Form{IsTooLarge: true}
}

// equate takes x == y, and concludes that the excess is zero.
func (c *Checker) equate(o Operands) *Fact { return Resting(o.From).bounding(c.excess(o, 1), true) }

// differ takes x != y as its first premise. If the others show that the excess is at least 0, it is at least 1.
func (c *Checker) differ(o Operands) *Fact {
	d := c.excess(o, 0)
	if !c.shows(d, o.From[1:], o.Numbers) {
		return nil
	}
	return Resting(o.From).bounding(d.Plus(-1, Constant(1)).rounded(), false)
}

// Window gives integers that an atom's type holds: size of them, from the lowest on. They are all of its values
// unless it is too wide for a form.
func (a Atom) Window() (lowest, size int64) {
	size = 1 << min(a.Term.Width, maxPlace)
	if a.Signed {
		lowest = -size / 2
	}
	return lowest, size
}

// unwrap takes a term. Its numbers are a Reading, 1 to read the term as signed, and how often it has wrapped.
// A form that is congruent to the term and lies among the values of its type is its value. So the 8-bit sum
// x - 5 is the integer x - 5 if x >= 5, and x + 251 if x < 5.
func (c *Checker) unwrap(o Operands) *Fact {
	t := o.Terms[0]
	reading, signed, turns := Reading(o.Numbers[0]), o.Numbers[1] == 1, o.Numbers[2]
	form := c.Congruent(t, reading).Plus(-power(t.Width), Constant(turns))
	lowest, size := Atom{t, signed}.Window()
	if !c.showsWithin(form.Plus(-1, Constant(lowest)), size, o.From, o.Numbers[3:]) {
		return nil
	}
	return Resting(o.From).bounding(form.Plus(-1, atomForm(t, signed)), true)
}

// shift takes a slice. Its numbers are a Reading of the whole, and a quotient. If a form that is congruent to the
// whole always gives that quotient when divided by 2^low, then the slice is the quotient's low bits.
func (c *Checker) shift(o Operands) *Fact {
	t, quotient := o.Terms[0], o.Numbers[1]
	if t.Op != term.OpSlice {
		return nil
	}
	rest := c.Congruent(t.Args[0], Reading(o.Numbers[0]))
	if t.Low <= maxPlace {
		rest = rest.Plus(-power(t.Low), Constant(quotient))
	} else if quotient == -1 {
		// A form this small that is negative has ones in all higher bits too.
		rest = rest.Plus(1, Constant(power(maxPlace)))
	} else if quotient != 0 {
		return nil
	}
	if !c.showsWithin(rest, power(min(t.Low, maxPlace)), o.From, o.Numbers[2:]) {
		return nil
	}
	return Resting(o.From).equating(t, c.terms.Const(uint64(quotient), t.Width))
}

// regroup takes a term, and premises whose rows are zero. Adding multiples of those to a form that is congruent
// to the term leaves it so. It concludes that the term equals the result, as a sum of the term's width.
func (c *Checker) regroup(o Operands) *Fact {
	t := o.Terms[0]
	for _, premise := range o.From {
		if row := c.RowOf(premise); row == nil || !row.IsZero {
			return nil
		}
	}
	form := c.addUp(c.Congruent(t, Opened), o.From, o.Numbers)
	if form.IsTooLarge {
		return nil
	}
	var args []*term.Term
	var coefs []uint64
	for _, addend := range form.Addends {
		if addend.Signed {
			return nil
		}
		args, coefs = append(args, addend.Term), append(coefs, uint64(addend.Coef))
	}
	return Resting(o.From).equating(t, c.terms.Sum(t.Width, uint64(form.Const), args, coefs))
}
