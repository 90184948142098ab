package summary

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// reader gives terms over the registers as terms over the packet and the inputs. A result is right for the
// runs of one arrival, and may be wrong for any other.
type reader struct {
	terms *term.Builder
	guide Guide
	// lemmas are all that were taken, by their From.
	lemmas map[*term.Term][]*Lemma
	// parts remembers the answers of slice.
	parts map[part]*term.Term

	// The rest is about the present arrival. visit is nil if no advice is wanted.
	visit     *Visit
	registers []*term.Term
	havocs    int
	// known has the truth of the path's conditions.
	known   term.Memo[bool]
	results term.Memo[*term.Term]
	// taken are the lemmas that are new, and so yet to be proven.
	taken []*Lemma
}

type part struct {
	of         *term.Term
	low, width int
}

func newReader(b *term.Builder, guide Guide) *reader {
	return &reader{terms: b, guide: guide, lemmas: map[*term.Term][]*Lemma{}, parts: map[part]*term.Term{}}
}

// enter turns to an arrival. havocs is a number that no other node of the same runs has.
func (r *reader) enter(visit *Visit, at arrival, havocs int) {
	r.visit, r.registers, r.havocs, r.taken = visit, at.registers, havocs, nil
	r.results.Reset()
	r.known.Reset()
	for _, condition := range at.path {
		for _, conjunct := range condition.Conjuncts() {
			if conjunct.Op == term.OpNot {
				r.known.Set(conjunct.Args[0], false)
			} else {
				r.known.Set(conjunct, true)
			}
		}
	}
}

// truth gives the value of a condition, if the path plainly settles it.
func (r *reader) truth(condition *term.Term) (value, settled bool) {
	if condition.IsConst() {
		return condition.IsOnes(), true
	}
	if condition.Op == term.OpNot {
		value, settled = r.truth(condition.Args[0])
		return !value, settled
	}
	value, settled = r.known.Get(condition)
	if settled || condition.Op != term.OpAnd {
		return value, settled
	}
	// Looking no deeper than the conjuncts keeps this linear.
	all := true
	for _, conjunct := range condition.Args {
		negated := conjunct.Op == term.OpNot
		if negated {
			conjunct = conjunct.Args[0]
		}
		value, settled = r.known.Get(conjunct)
		if settled && value == negated {
			return false, true
		}
		all = all && settled
	}
	return true, all
}

func (r *reader) read(t *term.Term) *term.Term {
	if t.IsConst() {
		return t
	}
	result, found := r.results.Get(t)
	if found {
		return result
	}
	switch {
	case t.Op == term.OpReg:
		result = r.register(t, 0, t.Width)
	case t.Op == term.OpSlice && t.Args[0].Op == term.OpReg:
		result = r.register(t.Args[0], t.Low, t.Width)
	case t.Op == term.OpHavoc:
		result = r.terms.Havoc(int(t.Value), r.havocs, t.Width)
	case t.Width > 1 && (t.Op == term.OpAnd || t.Op == term.OpOr || t.Op == term.OpXor):
		result = r.chain(t)
	default:
		args := make([]*term.Term, len(t.Args))
		for i, arg := range t.Args {
			args[i] = r.read(arg)
		}
		result = r.terms.Rebuild(t, args...)
	}
	result = r.settle(r.replace(r.settle(result)))
	r.results.Set(t, result)
	return result
}

// maxChain is how many operands chain regroups. Chains that share their parts would else grow exponentially.
const maxChain = 64

// chain reads a nest of one bitwise operation as a whole. How its operands are grouped depends on the numbers of
// their registers, so its parts would differ between two sides that are the same code.
func (r *reader) chain(t *term.Term) *term.Term {
	var operands []*term.Term
	for pending := []*term.Term{t}; len(pending) > 0; pending = pending[1:] {
		if next := pending[0]; next.Op == t.Op && len(operands)+len(pending) < maxChain {
			pending = append(pending, next.Args...)
		} else {
			operands = append(operands, r.read(next))
		}
	}
	slices.SortFunc(operands, term.Compare)
	result := operands[0]
	for _, operand := range operands[1:] {
		result = r.terms.Rebuild(t, result, operand)
	}
	return result
}

func (r *reader) register(symbol *term.Term, low, width int) *term.Term {
	return r.slice(r.registers[symbol.Value], symbol.Low+low, width)
}

// slice takes bits from each arm of a choice. So what lies in the rest of a register leaves no trace.
func (r *reader) slice(t *term.Term, low, width int) *term.Term {
	b := r.terms
	if width == t.Width || t.Op != term.OpIte && t.Op != term.OpConcat {
		return b.Slice(t, low, width)
	}
	key := part{t, low, width}
	if r.parts[key] != nil {
		return r.parts[key]
	}
	if t.Op == term.OpIte {
		r.parts[key] = b.Ite(t.Args[0], r.slice(t.Args[1], low, width), r.slice(t.Args[2], low, width))
		return r.parts[key]
	}
	var pieces []*term.Term
	at := t.Width
	for _, piece := range t.Args {
		at -= piece.Width
		from, to := max(low, at), min(low+width, at+piece.Width)
		if from < to {
			pieces = append(pieces, r.slice(piece, from-at, to-from))
		}
	}
	r.parts[key] = b.Concat(pieces...)
	return r.parts[key]
}

// settle makes the outermost choices of t that the path has made already.
func (r *reader) settle(t *term.Term) *term.Term {
	switch {
	case t.Width == 1:
		if value, settled := r.truth(t); settled {
			return r.terms.Bool(value)
		}
	case t.Op == term.OpIte:
		if arm := r.settle(t.Args[0]); arm.IsConst() {
			return r.settle(t.Arm(arm.Value))
		}
	case t.Op == term.OpConcat && t.Contains(term.OpIte):
		pieces := make([]*term.Term, len(t.Args))
		for i, piece := range t.Args {
			pieces[i] = r.settle(piece)
		}
		return r.terms.Concat(pieces...)
	}
	return t
}

// replace gives what a lemma makes of t here, or else t.
func (r *reader) replace(t *term.Term) *term.Term {
	if r.visit == nil || t.IsConst() {
		return t
	}
	for _, lemma := range r.lemmas[t] {
		if r.applies(lemma, t) {
			return lemma.To
		}
	}
	lemma := r.guide.Advise(r.visit, t)
	if lemma == nil || !r.applies(lemma, t) {
		return t
	}
	r.lemmas[t] = append(r.lemmas[t], lemma)
	r.taken = append(r.taken, lemma)
	return lemma.To
}

func (r *reader) applies(lemma *Lemma, t *term.Term) bool {
	inDoubt := func(condition *term.Term) bool {
		value, settled := r.truth(condition)
		return !settled || !value
	}
	return lemma.From == t && lemma.To.Width == t.Width && !slices.ContainsFunc(lemma.Given, inDoubt)
}
