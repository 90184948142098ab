package holes

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Again ends the name of an unknown of which the second run has its own.
const Again = ", in the second run"

// viewer turns a program's terms into those of its run on a Frame.
type viewer struct {
	b     *term.Builder
	frame *Frame
	// inputs are those that follow from the frame. isOwn says which unknown functions the other run does not share.
	inputs map[string]*term.Term
	isOwn  func(name string) bool
	// isFilled is the pair's.
	isFilled func(name string) bool
	// facts has the truth of some conditions, throughout the claim's domain.
	facts map[*term.Term]bool
	// upper, if set, is a byte that names no extension header there.
	upper *term.Term
	// partsWrites asks for a copy of the program for each way in which it writes to the packet.
	partsWrites bool

	// known gives some registers' values.
	known []*term.Term
	done  term.Memo[*term.Term]
}

func (v *viewer) enter(known []*term.Term) {
	v.known = known
	v.done.Reset()
}

func (v *viewer) view(t *term.Term) *term.Term {
	result, found := v.done.Get(t)
	if !found {
		result = v.compute(t)
		if result.Width == 1 {
			result = v.settle(result)
		}
		v.done.Set(t, result)
	}
	return result
}

// settle gives a condition's value if the domain plainly fixes that, and else the condition.
func (v *viewer) settle(condition *term.Term) *term.Term {
	if truth, isFact := v.facts[condition]; isFact {
		return v.b.Bool(truth)
	}
	if v.isAboutUpper(condition) {
		return v.settleByUpper(condition, v.b.Bool(true))
	}
	return condition
}

func (v *viewer) compute(t *term.Term) *term.Term {
	b := v.b
	if t.Op == term.OpIte && v.view(t.Args[0]).IsConst() {
		return v.view(t.Arm(v.view(t.Args[0]).Value))
	}
	args := make([]*term.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = v.view(arg)
	}
	switch {
	case t.Op == term.OpReg && v.known != nil && v.known[t.Value] != nil:
		return v.known[t.Value]
	case t.Op == term.OpByte:
		return v.frame.Byte(args[0])
	case t.Op == term.OpLength:
		return b.Slice(v.frame.Length(), 0, t.Width)
	case t.Op == term.OpInput && v.inputs[t.Name] != nil:
		return v.inputs[t.Name]
	case t.Op == term.OpApply && v.isFilled != nil && v.isFilled(t.Name):
		return b.Bool(true)
	case t.Op == term.OpApply && v.isOwn(t.Name):
		return b.Apply(t.Name+Again, t.Width, args...)
	case t.Op == term.OpUle && (args[0].Contains(term.OpLength) || args[1].Contains(term.OpLength)):
		return atMost(b, args[0], args[1])
	default:
		return b.Rebuild(t, args...)
	}
}

// atMost is x <= y, less what both have in common. So 22 <= length + 4 and 18 <= length are one term.
func atMost(b *term.Builder, x, y *term.Term) *term.Term {
	// Below this, sums that are equal modulo 2^64 are equal.
	const small = 1 << 60
	if max(x.Max(), y.Max()) >= small {
		return b.Ule(x, y)
	}
	difference := b.Sub(b.ZeroExtend(y, term.MaxWidth), b.ZeroExtend(x, term.MaxWidth))
	switch {
	case difference.Max() < small:
		return b.Bool(true)
	case b.AddConst(b.Neg(difference), -1).Max() < small:
		return b.Bool(false)
	case difference.Op != term.OpSum:
		return b.Ule(x, y)
	}
	// The difference is what is added less what is taken.
	added := b.Const(uint64(max(int64(difference.Value), 0)), term.MaxWidth)
	for i, arg := range difference.Args {
		if int64(difference.Coefs[i]) > 0 {
			added = b.Sum(term.MaxWidth, 0, []*term.Term{added, arg}, []uint64{1, difference.Coefs[i]})
		}
	}
	taken := b.Sub(added, difference)
	if max(added.Max(), taken.Max()) >= small {
		return b.Ule(x, y)
	}
	return b.Ule(taken, added)
}
