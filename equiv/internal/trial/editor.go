package trial

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// maxAttempts bounds the terms that one edit looks at. It stops the hopeless, such as undoing a hash.
	maxAttempts = 200
	// maxLength is the longest packet that IP can state, with its headers in front.
	maxLength = 1<<16 + 1<<8
	// lengthSlack is added to a packet that must grow, for the next header.
	lengthSlack = 64
	// LongSum is a number of addends that offsets do not reach, and checksums do.
	LongSum = 8
)

// editor changes an input so that a term of the latest run would have another value. It hands the wanted
// bits down the term, through registers and memories, and takes all other operands to stay as they are.
// For ihl*4 + 14 <= length to become false, say, it makes the length 33 if ihl is 5.
//
// It is a guess: only the next run shows whether it worked.
type editor struct {
	*machine
	edited *input
	// random picks among operands. Without it, they are tried in order.
	random                   *rand.Rand
	keepsPacket, keepsValues bool
	// isOdd says that the edit made an unknown other than it usually is.
	isOdd    bool
	attempts int
}

// force makes a condition true or false on entry to a step.
func (e *editor) force(condition *term.Term, at int, value uint64) bool {
	e.attempts = 0
	return e.want(condition, at, value, 1)
}

// order gives the indices of some operands, in the order in which to try them.
func (e *editor) order(count int) []int {
	if e.random != nil {
		return e.random.Perm(count)
	}
	order := make([]int, count)
	for i := range order {
		order[i] = i
	}
	return order
}

func (e *editor) set(t *term.Term, at int, value uint64) bool {
	return value <= term.Mask(t.Width) && e.want(t, at, value, term.Mask(t.Width))
}

// want gives the bits of t under mask those of value.
func (e *editor) want(t *term.Term, at int, value, mask uint64) bool {
	mask &= term.Mask(t.Width)
	now := e.valueAt(t, at)
	target := now&^mask | value&mask
	e.attempts++
	e.work++
	switch {
	case target == now:
		return true
	case t.IsConst(), e.attempts > maxAttempts, value&mask > t.Max():
		return false
	}
	args := make([]uint64, len(t.Args))
	for i, arg := range t.Args {
		if t.Op != term.OpIte || i == 0 {
			args[i] = e.valueAt(arg, at)
		}
	}
	if t.IsSymbol() {
		return e.wantSymbol(t, at, args, target, mask)
	}
	switch t.Op {
	case term.OpSlice:
		return e.want(t.Args[0], at, target<<t.Low, mask<<t.Low)
	case term.OpConcat:
		return e.wantParts(t, at, target, mask)
	case term.OpNot:
		return e.want(t.Args[0], at, ^target, mask)
	case term.OpAnd:
		return e.wantEach(t, at, ^uint64(0), target&^now) && e.wantOne(t, at, 0, now&^target)
	case term.OpOr:
		return e.wantEach(t, at, 0, now&^target) && e.wantOne(t, at, ^uint64(0), target&^now)
	case term.OpXor:
		return slices.ContainsFunc(e.order(len(args)), func(i int) bool {
			return e.want(t.Args[i], at, args[i]^now^target, mask)
		})
	case term.OpSum:
		if len(args) >= LongSum && e.wantDigits(t, at, args, target-now) {
			return true
		}
		return slices.ContainsFunc(e.order(len(args)), func(i int) bool {
			return e.wantMultiple(t.Args[i], at, args[i], t.Coefs[i], target-now, t.Width)
		})
	case term.OpMul:
		return slices.ContainsFunc(e.order(len(args)), func(i int) bool {
			return e.wantMultiple(t.Args[i], at, args[i], args[1-i], target-now, t.Width)
		})
	case term.OpUDiv:
		return e.set(t.Args[0], at, target*args[1])
	case term.OpURem:
		return e.set(t.Args[0], at, args[0]-now+target)
	case term.OpShl:
		return e.want(t.Args[0], at, target>>args[1], mask>>args[1])
	case term.OpLShr, term.OpAShr:
		return e.want(t.Args[0], at, target<<args[1], mask<<args[1])
	case term.OpIte:
		return e.wantArm(t, at, args[0], target, mask)
	default:
		return e.compare(t, at, target, lengthSlack)
	}
}

func (e *editor) wantSymbol(t *term.Term, at int, args []uint64, target, mask uint64) bool {
	switch t.Op {
	case term.OpReg:
		from := e.origin(t.Value, at)
		return from != nil && e.want(from.term, from.step, target<<t.Low, mask<<t.Low)
	case term.OpLength:
		if e.keepsPacket || target > maxLength {
			return false
		}
		e.edited.resize(int(target))
		return true
	case term.OpByte:
		if e.keepsPacket || args[0] >= maxLength {
			return false
		}
		e.edited.resize(max(len(e.edited.packet), int(args[0])+1))
		old := &e.edited.packet[args[0]]
		*old = *old&^byte(mask) | byte(target&mask)
		return true
	case term.OpFetch:
		return e.wantFetched(t, at, args, target, mask)
	case term.OpInput, term.OpApply:
		if e.keepsValues {
			return false
		}
		q := e.ask(t, args)
		old, chosen := e.edited.values[q.slot]
		// What usually is the length, such as the size of the first buffer, changes with the packet.
		if usual := e.usual[q.slot]; !chosen && !e.keepsPacket && usual != 0 && usual == uint64(len(e.input.packet)) {
			return e.wantSymbol(e.claim.Terms.LengthSymbol(), at, nil, target, mask)
		}
		if !chosen {
			old = q.value
		}
		e.edited.values[q.slot] = old&^mask | target&mask
		e.isOdd = e.isOdd || e.isOrdinarily(q.slot)
		return true
	default:
		return false
	}
}

// isOrdinarily reports whether an unknown has a value that a witness should leave it.
func (m *machine) isOrdinarily(place slot) bool {
	_, isUsual := m.usual[place]
	return isUsual || m.names[place.name].rare
}

func (e *editor) wantFetched(t *term.Term, at int, args []uint64, target, mask uint64) bool {
	address := args[fetchAddress:]
	last := len(address) - 1
	for _, write := range e.writes(args[fetchMemory]) {
		written := write.args[putAddress:]
		sameKey := len(written) == len(address) && slices.Equal(written[:last], address[:last])
		if sameKey && address[last]-written[last] < write.args[putCount] {
			return e.want(write.term.Args[putByte], write.step, target, mask)
		}
	}
	return e.want(t.Args[fetchUnderneath], at, target, mask)
}

// wantParts looks at the constant parts first, so that it fails before it has changed anything.
func (e *editor) wantParts(t *term.Term, at int, target, mask uint64) bool {
	for _, constants := range []bool{true, false} {
		low := 0
		for _, part := range slices.Backward(t.Args) {
			if part.IsConst() == constants && !e.want(part, at, target>>low, mask>>low) {
				return false
			}
			low += part.Width
		}
	}
	return true
}

func (e *editor) wantEach(t *term.Term, at int, value, mask uint64) bool {
	return mask == 0 || !slices.ContainsFunc(t.Args, func(arg *term.Term) bool { return !e.want(arg, at, value, mask) })
}

func (e *editor) wantOne(t *term.Term, at int, value, mask uint64) bool {
	obliges := func(i int) bool { return e.want(t.Args[i], at, value, mask) }
	return mask == 0 || slices.ContainsFunc(e.order(len(t.Args)), obliges)
}

// wantMultiple changes an operand so that its product with a factor grows by delta, at a width.
func (e *editor) wantMultiple(operand *term.Term, at int, now, factor, delta uint64, width int) bool {
	zeros := bits.TrailingZeros64(factor)
	delta &= term.Mask(width)
	if zeros >= width || bits.TrailingZeros64(delta) < zeros {
		return false
	}
	mask := term.Mask(width - zeros)
	value := (now + delta>>zeros*term.Inverse(factor>>zeros)) & mask
	return value <= term.Mask(operand.Width) && e.want(operand, at, value, mask)
}

// wantDigits changes a sum by delta through several bytes, the lowest first. A checksum needs two. Its other
// operands, such as carries, follow from those.
func (e *editor) wantDigits(sum *term.Term, at int, args []uint64, delta uint64) bool {
	order := e.order(len(args))
	for delta &= term.Mask(sum.Width); delta != 0; delta &= term.Mask(sum.Width) {
		place := bits.TrailingZeros64(delta)
		next := slices.IndexFunc(order, func(i int) bool {
			low := bits.TrailingZeros64(sum.Coefs[i])
			isByte := sum.Args[i].IsSymbol() && sum.Args[i].Width == 8
			return isByte && sum.Coefs[i] == 1<<low && low <= place && place < low+sum.Args[i].Width
		})
		if next < 0 {
			return false
		}
		i := order[next]
		order = slices.Delete(order, next, next+1)
		value := (args[i] + delta/sum.Coefs[i]) & term.Mask(sum.Args[i].Width)
		if !e.set(sum.Args[i], at, value) {
			return false
		}
		delta -= (value - args[i]) * sum.Coefs[i]
	}
	return true
}

func (e *editor) wantArm(t *term.Term, at int, condition, target, mask uint64) bool {
	return slices.ContainsFunc(e.order(2), func(switches int) bool {
		chosen := condition ^ uint64(switches)
		arm := t.Arm(chosen)
		if arm.IsConst() && (arm.Value^target)&mask != 0 {
			return false
		}
		// The arm comes last, since it may pin down a value that the condition only bounds.
		return e.want(t.Args[0], at, chosen, 1) && e.want(arm, at, target, mask)
	})
}

// compare makes a comparison true or false, and by as little as it can: faults lie at boundaries. A packet
// that has to grow gets slack bytes more.
func (e *editor) compare(t *term.Term, at int, outcome, slack uint64) bool {
	if t.Op != term.OpEq && t.Op != term.OpUle && t.Op != term.OpSle {
		return false
	}
	order := e.order(2)
	// Changing the length disturbs less than changing the field that says how long a header is.
	if t.Args[order[1]].Contains(term.OpLength) && !e.keepsPacket {
		slices.Reverse(order)
	}
	return slices.ContainsFunc(order, func(i int) bool {
		operand, values := t.Args[i], []uint64{e.valueAt(t.Args[0], at), e.valueAt(t.Args[1], at)}
		if operand.IsConst() {
			return false
		}
		var nearby []uint64
		if operand.Contains(term.OpLength) && t.Op != term.OpEq && values[1-i] >= values[i] {
			nearby = append(nearby, values[1-i]+slack)
		}
		// An operand may be a multiple of 2, 4 or 8, or a single flag.
		for _, distance := range []uint64{0, 1, 2, 4, 8} {
			nearby = append(nearby, values[1-i]+distance, values[1-i]-distance)
		}
		nearby = append(nearby, 0, operand.Max())
		if t.Op == term.OpEq {
			for _, bit := range e.order(operand.Width) {
				nearby = append(nearby, values[1-i]^1<<bit)
			}
		}
		return slices.ContainsFunc(nearby, func(value uint64) bool {
			values[i] = value & term.Mask(operand.Width)
			return t.Compute(values) == outcome && e.set(operand, at, values[i])
		})
	})
}

// takeEdge makes the node of a step take an edge: its guard holds, and none before it.
func (e *editor) takeEdge(index, which int) bool {
	edges := e.claim.Nodes[e.steps[index].side][e.steps[index].Node].Edges
	for _, earlier := range edges[:which] {
		// The wanted guard may well make this one false by itself.
		if !e.force(earlier.Guard, index, 0) && edges[which].Guard.IsConst() {
			return false
		}
	}
	return e.force(edges[which].Guard, index, 1)
}
