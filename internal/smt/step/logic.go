package step

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Literal splits a condition into one that is no negation, and the value that it asks of that one.
func Literal(condition *term.Term) (base *term.Term, value uint64) {
	if condition.Op == term.OpNot {
		return condition.Args[0], 0
	}
	return condition, 1
}

// given concludes the condition Terms[0], given itself.
func (c *Checker) given(o Operands) *Fact {
	if o.Terms[0].Width != 1 {
		return nil
	}
	return c.holds(Resting(nil, o.Terms[0]), o.Terms[0])
}

// deny takes a refutation and a condition. Where the rest of its Given hold, that condition cannot.
func (c *Checker) deny(o Operands) *Fact {
	denied := o.Terms[0]
	if !o.From[0].IsRefutation() || denied.Width != 1 {
		return nil
	}
	fact := Resting(o.From)
	fact.Given = slices.DeleteFunc(fact.Given, func(given *term.Term) bool { return given == denied })
	return c.holds(fact, c.terms.Not(denied))
}

// part concludes Terms[0], which is a conjunct of the premise.
func (c *Checker) part(o Operands) *Fact {
	whole := o.From[0].Condition()
	if whole == nil || !slices.Contains(whole.Conjuncts(), o.Terms[0]) {
		return nil
	}
	return c.holds(Resting(o.From), o.Terms[0])
}

// rewrite concludes the condition of its first premise, with equals put for equals as the others say. A
// condition also says that what it negates is false, and one of the form x == constant that x is the constant.
func (c *Checker) rewrite(o Operands) *Fact {
	condition := o.From[0].Condition()
	var pairs [][2]*term.Term
	for _, premise := range o.From[1:] {
		left := premise.Left
		if left == nil {
			return nil
		}
		pairs = append(pairs, [2]*term.Term{left, premise.Right})
		switch {
		case premise.Condition() == nil:
		case left.Op == term.OpNot:
			pairs = append(pairs, [2]*term.Term{left.Args[0], c.terms.Bool(false)})
		case left.Op == term.OpEq && left.Args[1].IsConst():
			pairs = append(pairs, [2]*term.Term{left.Args[0], left.Args[1]})
		}
	}
	if condition == nil {
		return nil
	}
	return c.holds(Resting(o.From), c.substitute(condition, pairs...))
}

// substitute puts the second of each pair in the place of the first, outermost first, and brings the result to
// normal form. It equals t wherever the two of each pair are equal.
func (c *Checker) substitute(t *term.Term, pairs ...[2]*term.Term) *term.Term {
	c.replaced.Reset()
	// A term is newer than its parts, so one that is older than all that is replaced stays as it is.
	oldest := c.terms.Count()
	for _, pair := range pairs {
		c.replaced.Set(pair[0], pair[1])
		oldest = min(oldest, pair[0].ID())
	}
	return c.rebuild(t, oldest)
}

func (c *Checker) rebuild(t *term.Term, oldest int) *term.Term {
	result, found := c.replaced.Get(t)
	if found {
		return result
	}
	if t.ID() < oldest {
		return t
	}
	args := make([]*term.Term, 0, 8)
	for _, arg := range t.Args {
		args = append(args, c.rebuild(arg, oldest))
	}
	result = t
	if !slices.Equal(args, t.Args) {
		result = c.terms.Rebuild(t, args...)
	}
	c.replaced.Set(t, result)
	return result
}

// fork takes a condition and two sides, of which it splits the first Numbers[0]. Given the condition, a side that
// is a choice on it, but for leading zeros, is one of its arms. So the sides are equal just if those are.
func (c *Checker) fork(o Operands) *Fact {
	condition, sides := o.Terms[0], [2]*term.Term(o.Terms[1:])
	if condition.Width != 1 || sides[0].Width != sides[1].Width {
		return nil
	}
	asked, value := Literal(condition)
	arms := sides
	for i, choice := range sides {
		if choice.Op == term.OpConcat && len(choice.Args) == 2 && choice.Args[0].IsZero() {
			choice = choice.Args[1]
		}
		if choice.Op == term.OpIte && choice.Args[0] == asked && int64(i) < o.Numbers[0] {
			arms[i] = c.terms.ZeroExtend(choice.Arm(value), sides[i].Width)
		}
	}
	return Resting(nil, condition).equating(c.terms.Eq(sides[0], sides[1]), c.terms.Eq(arms[0], arms[1]))
}

// commutes reports whether the arguments of an operation may change places. Those of a sum take their
// coefficients along.
func commutes(op term.Op) bool {
	return slices.Contains([]term.Op{term.OpSum, term.OpMul, term.OpAnd, term.OpOr, term.OpXor, term.OpEq}, op)
}

// sameOperation reports whether x and y are one function of as many arguments, but for a sum's coefficients.
func sameOperation(x, y *term.Term) bool {
	return x.Op == y.Op && x.Width == y.Width && x.Value == y.Value && x.Low == y.Low && x.Name == y.Name &&
		len(x.Args) == len(y.Args)
}

// congruence takes two terms of one operation, and then pairs: an argument of the first, and its partner in the
// second. Each argument is in one pair. Given that the partners are equal, the two terms are.
func (c *Checker) congruence(o Operands) *Fact {
	x, y, pairs := o.Terms[0], o.Terms[1], o.Terms[2:]
	if !sameOperation(x, y) || len(pairs) != 2*len(x.Args) {
		return nil
	}
	// An argument is struck out once it has been paired.
	ofX, ofY := slices.Clone(x.Args), slices.Clone(y.Args)
	var given []*term.Term
	for pair := range slices.Chunk(pairs, 2) {
		i, j := slices.Index(ofX, pair[0]), slices.Index(ofY, pair[1])
		if i < 0 || j < 0 || pair[0].Width != pair[1].Width {
			return nil
		}
		if i != j && !commutes(x.Op) || x.Op == term.OpSum && x.Coefs[i] != y.Coefs[j] {
			return nil
		}
		ofX[i], ofY[j] = nil, nil
		given = append(given, c.terms.Eq(pair[0], pair[1]))
	}
	return c.holds(Resting(nil, given...), c.terms.Eq(x, y))
}

// choices takes an equality and some choices, with a number for each: the value of its condition. Given those,
// each choice in turn gives way to its arm. If the two sides end up as one normal form, the equality holds.
func (c *Checker) choices(o Operands) *Fact {
	equality, choices := o.Terms[0], o.Terms[1:]
	if equality.Op != term.OpEq || len(choices) != len(o.Numbers) {
		return nil
	}
	x, y := equality.Args[0], equality.Args[1]
	var given []*term.Term
	for i, choice := range choices {
		if choice.Op != term.OpIte {
			return nil
		}
		value := uint64(o.Numbers[i] & 1)
		given = append(given, c.terms.Eq(choice.Args[0], c.terms.Const(value, 1)))
		made := [2]*term.Term{choice, choice.Arm(value)}
		x, y = c.substitute(x, made), c.substitute(y, made)
	}
	if !c.terms.Eq(x, y).IsOnes() {
		return nil
	}
	return c.holds(Resting(nil, given...), equality)
}
