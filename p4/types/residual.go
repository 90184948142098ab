package types

import (
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
)

// Tofino's checksum takes a stream of bytes, so a call may end in the middle of a word. Swapping the bytes of
// a one's-complement sum swaps those of every word in it (RFC 1071, section 2). So after an odd number of
// bytes the sum is kept swapped, and the next data goes in as if it began a word.

// byteSum is such a sum.
type byteSum struct {
	sum, isSwapped Ref
}

func swapBytes(e Expr) Expr {
	return binary(e.Pos(), Concat, slice(e.Pos(), e, 7, 0), slice(e.Pos(), e, 15, 8))
}

func (s byteSum) value(pos diag.Pos) Expr {
	return &Cond{node{bit16, pos}, s.isSwapped, swapBytes(s.sum), s.sum}
}

func (c *checker) accumulateBytes(s byteSum, data value, subtract bool) {
	if data.typ.containsKind(Varbit) || data.typ.FixedWidth()%16 != 8 {
		c.accumulate(s.sum, data, subtract)
		return
	}
	pos := s.sum.Pos()
	padded := c.typed(value{typ: listLiteral, pos: pos, parts: []value{data, scalar(small(pos, bit8, 0))}})
	c.accumulate(s.sum, padded, subtract)
	c.emitAssign(pos, s.sum, swapBytes(s.sum))
	c.emitAssign(pos, s.isSwapped, not(s.isSwapped))
}

// deposit is a call of subtract_all_and_deposit. From the call on, its argument holds the checksum's sum
// less every header that has been extracted since.
type deposit struct {
	byteSum
	into     value
	isActive Ref
}

func (c *checker) startDeposit(call invocation, from byteSum) {
	pos := call.pos
	if into := call.args[0].typ; into.Width != 16 {
		fail(call.args[0].pos, "a residual checksum is a bit<16>, not a value of type %s", into)
	}
	d := deposit{into: c.pin(call.args[0])}
	d.sum, d.isSwapped = c.variable(pos, "$residual", bit16).ref, c.variable(pos, "$swapped", boolType).ref
	c.effects++
	c.setFlag(pos, &d.isActive, true)
	c.emitAssign(pos, d.sum, from.sum)
	c.emitAssign(pos, d.isSwapped, from.isSwapped)
	c.write(d.into, computed(d.into.typ, cast(pos, d.value(pos), d.into.typ)))
	c.deposits = append(c.deposits, d)
}

// followDeposits brings each residual up to date wherever the parser consumes something.
func (c *checker) followDeposits(p *Program) {
	for i, d := range c.deposits {
		// A local, or a sub-parser's copy of an argument, may be gone by the time of a later header.
		isKept := slices.ContainsFunc(p.Params, func(param Param) bool { return param.Var == rootOf(d.into.ref) })
		// An in parameter must keep the value that it had at the call.
		isLent := slices.ContainsFunc(c.lent, func(ref Ref) bool { return mayOverlap(ref, d.into.ref) })
		c.replaceConsumers(p.Start, func(s Stmt) {
			pos := s.Pos()
			c.emit(s)
			c.when(moved(d.isActive, pos), func() {
				extract, isExtract := s.(*Extract)
				switch {
				case !isExtract:
					c.unsupported(pos, voidType, "an advance after subtract_all_and_deposit is not supported")
				case !isKept:
					c.unsupported(pos, voidType, "an extract after subtract_all_and_deposit is supported only if "+
						"the residual goes straight to a parameter of the outermost parser")
				case isLent:
					c.unsupported(pos, voidType, "an extract after subtract_all_and_deposit is not supported if "+
						"the residual is in an in argument of a sub-parser")
				default:
					c.refuseRivals(pos, d, c.deposits[:i])
					header := value{typ: extract.Header.Type(), pos: pos, ref: extract.Header}
					c.accumulateBytes(byteSum{moved(d.sum, pos), d.isSwapped}, header, true)
					c.write(d.into, computed(d.into.typ, cast(pos, d.value(pos), d.into.typ)))
				}
			})
		})
	}
}

// refuseRivals ends a run in which one of the others goes to the same place as d. Nothing says which prevails.
func (c *checker) refuseRivals(pos diag.Pos, d deposit, others []deposit) {
	for _, other := range others {
		if mayOverlap(d.into.ref, other.into.ref) {
			c.when(moved(other.isActive, pos), func() {
				c.unsupported(pos, voidType, "an extract after two calls of subtract_all_and_deposit "+
					"for one field is not supported")
			})
		}
	}
}

// replaceConsumers puts what replace emits in place of each Extract and Advance of the states that start leads to.
func (c *checker) replaceConsumers(start *State, replace func(Stmt)) {
	var rewrite func([]Stmt) []Stmt
	rewrite = func(stmts []Stmt) (rewritten []Stmt) {
		for _, s := range stmts {
			switch s := s.(type) {
			case *If:
				rewritten = append(rewritten, &If{s.at, s.Cond, rewrite(s.Then), rewrite(s.Else)})
			case *Extract, *Advance:
				rewritten = append(rewritten, c.capture(func() { replace(s) })...)
			default:
				rewritten = append(rewritten, s)
			}
		}
		return rewritten
	}
	for _, s := range reachableStates(start) {
		s.Body = rewrite(s.Body)
	}
}
