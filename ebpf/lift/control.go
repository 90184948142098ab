package lift

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// maxFrames is the kernel's MAX_CALL_FRAMES.
	maxFrames = 8
	// farOffset is the largest offset at which pointers still compare as their offsets do: no
	// memory that a program can point into lies within this distance of the end of the addresses.
	farOffset = 1 << 28
)

// frame is one activation of a function, named by the chain of calls that made it.
type frame struct {
	frameKey
	depth int
	// order is the rank of each call in the chain.
	order []int
	// callerReachesStop says that the stop point may be reached after the function returns.
	callerReachesStop bool
}

type frameKey struct {
	parent *frame
	// call is the pc of the call in the parent.
	call int
	// callback is the first instruction of the function if a helper calls it in a loop, and else zero.
	callback int
	// over is the map whose entries that loop visits, if any.
	over *region
}

func (l *lifter) frame(key frameKey) *frame {
	f, found := l.frames[key]
	if !found {
		f = &frame{frameKey: key}
		if parent := key.parent; parent != nil {
			f.depth, f.order = parent.depth+1, append(slices.Clip(parent.order), l.flow.rank[key.call], len(l.code))
			f.callerReachesStop = parent.callerReachesStop || l.flow.reachesStop[key.call+1] || key.callback != 0
		}
		l.frames[key] = f
	}
	return f
}

// start is the prologue: it sets up what the kernel hands to a program.
func (m *machine) start() {
	// This guard is what lets the intervals take the length as bounded, so they must not settle it.
	tooLong := edge{guard: m.b.Has(m.number(maxPacket + 1)), exit: m.unmodelled("a packet of over %d bytes", maxPacket)}
	m.block.edges = append(m.block.edges, tooLong)
	m.clobber(asm.R0, asm.R9)
	m.setRegister(asm.R1, value{region: m.region(region{kind: contextRegion, name: "the context"}), bits: m.number(0)})
	m.startPacket()
	m.startMetadata()
	m.startHeadroom()
	m.startContext()
	m.startCells()
	m.startFunction()
	m.startMaps()
	m.startLiveSets()
	m.startKernel()
	if m.hasMayGoto {
		m.set(m.location(mayGotosName), number(m.number(0)))
		m.set(m.budgetUsed(m.block.frame), number(m.number(0)))
	}
	m.set(m.location(lockName), number(m.number(0)))
	if m.deployed {
		m.startDeployed()
	}
	m.startStack(m.block.frame)
	m.leave(m.jump(m.b.Bool(true), 0))
}

// neverSet is why a register is opaque that the kernel's verifier lets no program read.
const neverSet = "a register that was never set"

func (m *machine) clobber(first, last asm.Register) {
	for r := first; r <= last; r++ {
		m.setRegister(r, m.opaque(neverSet))
	}
}

// control follows RFC 9669, section 4.3.
func (m *machine) control(ins object.Instruction) {
	always := m.b.Bool(true)
	switch op := ins.OpCode.JumpOp(); {
	case ins.IsMayGoto():
		m.mayGoto(ins)
	case (op == asm.Ja || op == asm.Call || op == asm.Exit) && ins.OpCode.Source() == asm.RegSource:
		m.refuse("an indirect jump or call, as clang makes without -O2,")
	case op == asm.Ja:
		m.leave(m.jump(always, ins.Target))
	case op == asm.Exit && m.block.frame.parent == nil:
		m.finish()
	case op == asm.Exit:
		m.returnToCaller()
	case op != asm.Call:
		if condition := m.condition(ins); !m.ended {
			m.leave(m.jump(condition, ins.Target), m.jump(always, m.pc+1))
		}
	case ins.Src == asm.PseudoCall && ins.Target != object.NoTarget:
		m.enter(m.saveCaller(frameKey{}), ins.Target)
	default:
		m.callKernel(ins)
	}
}

func (m *machine) condition(ins object.Instruction) *term.Term {
	b, op, size := m.b, ins.OpCode.JumpOp(), operandSize(ins)
	left, right := m.register(ins.Dst), m.operand(ins)
	if left.region != nil || right.region != nil {
		left, right = m.besideMetadata(m.need(left), right), m.besideMetadata(m.need(right), left)
		if size == wordSize && (op == asm.JEq || op == asm.JNE) {
			return b.Eq(m.samePointer(left, right), b.Bool(op == asm.JEq))
		}
		left, right = m.comparable(op, size, left, right)
	}
	x, y := m.needNumber(left, size), m.needNumber(right, size)
	switch op {
	case asm.JEq:
		return b.Eq(x, y)
	case asm.JNE:
		return b.Ne(x, y)
	case asm.JSet:
		return b.Ne(b.And(x, y), b.Const(0, x.Width))
	case asm.JGT:
		return b.Ult(y, x)
	case asm.JGE:
		return b.Ule(y, x)
	case asm.JLT:
		return b.Ult(x, y)
	case asm.JLE:
		return b.Ule(x, y)
	case asm.JSGT:
		return b.Slt(y, x)
	case asm.JSGE:
		return b.Sle(y, x)
	case asm.JSLT:
		return b.Slt(x, y)
	case asm.JSLE:
		return b.Sle(x, y)
	default:
		m.refuse("jump operation %#x", uint8(op))
		return b.Bool(false)
	}
}

// samePointer is the condition that two operands, of which at least one is a pointer, are equal.
func (m *machine) samePointer(left, right value) *term.Term {
	if left.region == nil {
		left, right = right, left
	}
	isNull := right.region == nil && m.bounds.of(right.bits).high == 0
	switch apart := m.bounds.settle(m.areApart(left, right)); {
	case left.region == right.region:
		return m.b.Eq(left.bits, right.bits)
	case apart.IsOnes():
		return m.b.Bool(false)
	case isNull && !left.isInKernel() && !m.isFar(left):
		m.requireNear(left.bits, m.unmodelled("a comparison of a pointer far outside %s", left.region.name))
		return m.b.Bool(false)
	case m.startOf(left.region) == nil || right.region != nil && m.startOf(right.region) == nil:
		m.require(apart, m.unmodelled("a comparison of a pointer into %s with another value", left.region.name))
		return m.b.Bool(false)
	default:
		return m.b.And(m.b.Not(apart), m.b.Eq(m.needNumber(left, wordSize), m.needNumber(right, wordSize)))
	}
}

// isFar reports whether a pointer is known to lie too far from its region to compare as its offset does.
func (m *machine) isFar(pointer value) bool { return m.bounds.of(pointer.bits).low > farOffset/2 }

// comparable gives the offsets of two pointers if they have the same order as the addresses, signed or not.
func (m *machine) comparable(op asm.JumpOp, size int, left, right value) (value, value) {
	byOffset := size == wordSize && op != asm.JSet && left.region == right.region && !left.isInKernel()
	byOffset = byOffset && m.isContiguous(left.region)
	if !byOffset || m.isFar(left) || m.isFar(right) {
		return left, right
	}
	m.requireNear(left.bits, m.unmodelled("a comparison of a pointer far outside %s", left.region.name))
	m.requireNear(right.bits, m.unmodelled("a comparison of a pointer far outside %s", left.region.name))
	return number(left.bits), number(right.bits)
}

// requireNear makes sure that an offset is at most farOffset. The guard asks for half of that, so
// that the offsets which follow from this one need no guard of their own.
func (m *machine) requireNear(offset *term.Term, otherwise ir.Exit) {
	if m.bounds.of(offset).high > farOffset {
		m.require(m.b.Ule(offset, m.number(farOffset/2)), otherwise)
	}
}

// saveCaller makes the frame for a call at the current instruction.
func (m *machine) saveCaller(key frameKey) *frame {
	key.parent, key.call = m.block.frame, m.pc
	callee := m.frame(key)
	if callee.depth >= maxFrames {
		m.refuse("a call more than %d frames deep", maxFrames)
	}
	for r := asm.R6; r <= asm.R9; r++ {
		m.set(m.location("frame%d.saved.%v", callee.depth, r), m.register(r))
	}
	return callee
}

func (m *machine) enter(callee *frame, pc int) {
	m.clobber(asm.R0, asm.R0)
	m.clobber(asm.R6, asm.R9)
	m.startStack(callee)
	if m.hasMayGoto {
		m.set(m.budgetUsed(callee), number(m.number(0)))
	}
	m.leave(m.jumpIn(callee, m.b.Bool(true), pc))
}

func (m *machine) returnToCaller() {
	callee := m.block.frame
	var next *term.Term
	again := false
	if callee.callback != 0 {
		next, again = m.endTurn(callee)
		m.setRegister(asm.R0, number(next))
	}
	m.revoke(m.stack(callee), "a pointer into the stack of a function that has returned")
	if again {
		m.iterate(callee, next)
		return
	}
	m.clobber(asm.R1, asm.R5)
	for r := asm.R6; r <= asm.R9; r++ {
		m.setRegister(r, m.get(m.location("frame%d.saved.%v", callee.depth, r)))
	}
	m.leave(m.jumpIn(callee.parent, m.b.Bool(true), callee.call+1))
}
