package machine

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/diag"
)

// From linux/bpf.h.
const (
	xdpDrop       = 1
	xdpPass       = 2
	dataOffset    = 0
	dataEndOffset = 4
)

// allocator walks each tree once, giving values registers as they appear, and makes basic blocks.
//
// At each point, places holds exactly the live values. A region takes its places from the likeliest
// jump to it, and every other jump moves its values to suit.
type allocator struct {
	Convention
	blocks []*basic
	// entries has the first block of each copy. A guard that fails leads to reject or, if it is Short, to short.
	entries       []*basic
	reject, short *basic
	current       *basic
	pos           diag.Pos

	// stateWords is the size of the state of driven loops, and calleeSlots the most that a callback takes.
	stateWords, calleeSlots int
	inCallback              bool

	// These belong to the copy at hand.
	reader    Reader
	registers []place
	scratch   place
	mark      place

	region *Region
	places placement
	// block.Insts[next] is the instruction at hand.
	block *Block
	next  int
	// arrivals are the jumps to regions that have not yet been given places.
	arrivals map[*Region][]arrival

	// slots counts the stack slots used, and fullAt is where the last was first needed.
	slots  int
	fullAt diag.Pos
}

// arrival is a jump whose moves are still to be made.
type arrival struct {
	jump   *Block
	from   *basic
	places placement
}

func (a *allocator) allocate(p *Program) {
	p.findLiveValues()
	a.arrivals = map[*Region][]arrival{}
	a.region = p.Regions[0]
	a.reject = a.newBasic(0)
	a.reject.code = []Instruction{{asm.Mov.Imm(asm.R0, a.rejection()), p.Pos}, {asm.Return(), p.Pos}}
	a.short = a.reject
	if a.inCallback {
		a.beginCallback()
	} else {
		a.receive(p)
		a.prologue(p)
	}
	a.tree(a.region.Body)
	for _, r := range p.Regions[1:] {
		a.region = r
		r.first = a.newBasic(r.Body.Weight)
		r.first.loopEntry = r.Loop != 0
		// The likeliest jump needs the fewest moves.
		arrivals := a.arrivals[r]
		slices.SortStableFunc(arrivals, func(x, y arrival) int { return cmp.Compare(y.jump.Weight, x.jump.Weight) })
		for _, arrival := range arrivals {
			a.current, a.places = arrival.from, arrival.places
			if r.places == nil {
				r.places = a.choosePlaces(arrival.jump)
			}
			a.finishJump(arrival.jump)
		}
		a.current, a.places = r.first, r.places.only(r.Body.liveIn)
		a.tree(r.Body)
	}
}

// prologue looks up the record, and loads the packet's bounds.
func (a *allocator) prologue(p *Program) {
	context, live := asm.R1, p.Regions[0].Body.liveIn
	looksUp := p.HasRecord && !a.Function
	if p.Reader == Direct && (looksUp || live[Context]) {
		context = asm.R6 // a call keeps r6, but not r1
		a.emit(asm.Mov.Reg(context, asm.R1))
	}
	if p.HasRecord && a.Function {
		a.emit(asm.Mov.Reg(asm.R0, asm.R2))
	}
	if looksUp {
		a.useSlot(spare)
		a.emit(asm.StoreImm(asm.RFP, spare.offset(), 0, asm.Word),
			asm.Mov.Reg(asm.R2, asm.RFP),
			asm.Add.Imm(asm.R2, int32(spare.offset())),
			asm.LoadMapPtr(asm.R1, 0).WithReference(object.RecordMap),
			asm.FnMapLookupElem.Call())
		a.places = placement{Record: place(asm.R0)}
		a.guard(Cond{Jump: asm.JNE, A: Record}, a.reject)
	}
	if p.Reader != Direct {
		a.measureFrame(live)
		return
	}
	data, end := a.dataOffsets()
	if live[DataEnd] {
		a.emit(asm.LoadMem(asm.R2, context, end, asm.Word))
	}
	if live[Data] {
		a.emit(asm.LoadMem(asm.R1, context, data, asm.Word))
	}
	loaded := placement{Record: place(asm.R0), Data: place(asm.R1), DataEnd: place(asm.R2), Context: place(context)}
	a.places = loaded.only(live)
}

func (a *allocator) newBasic(weight float64) *basic {
	b := &basic{weight: weight, loop: a.region.Loop, long: a.region.Long, reader: a.reader, pos: a.pos}
	a.blocks = append(a.blocks, b)
	return b
}

func (a *allocator) emit(instructions ...asm.Instruction) {
	for _, ins := range instructions {
		if len(a.current.code) == maxBasicLength {
			a.current.next = a.newBasic(a.current.weight)
			a.current = a.current.next
		}
		a.current.code = append(a.current.code, Instruction{ins, a.pos})
	}
}

func (a *allocator) tree(b *Block) {
	a.block = b
	for i := range b.Insts {
		a.next, a.pos = i, b.Insts[i].Pos
		a.instruction(&b.Insts[i], b.dying[i])
	}
	a.next, a.pos = len(b.Insts), b.Pos
	switch b.Exit {
	case Reject:
		a.current.next = a.reject
	case Accept:
		a.emit(asm.Mov.Imm(asm.R0, a.result(b.Reason)), asm.Return())
	case Jump:
		if b.Target.places != nil {
			a.finishJump(b)
		} else {
			a.arrivals[b.Target] = append(a.arrivals[b.Target], arrival{b, a.current, a.places})
		}
	case Branch:
		a.fetch(b.Cond.Values())
		places := a.places
		then, otherwise := a.newBasic(b.Then.Weight), a.newBasic(b.Else.Weight)
		then.stride, otherwise.stride = b.Then.Stride, b.Else.Stride
		if b.Then.Stride >= b.Else.Stride {
			then.stride++ // so that no two arms tie
		}
		a.test(b.Cond, then, otherwise)
		a.current, a.places = then, places.only(b.Then.liveIn)
		a.tree(b.Then)
		a.current, a.places = otherwise, places.only(b.Else.liveIn)
		a.tree(b.Else)
	}
}

func (a *allocator) finishJump(jump *Block) {
	a.pos = jump.Pos
	a.shuffle(jump)
	a.current.next, a.current.pos = jump.Target.first, jump.Pos
}

func (a *allocator) guard(cond Cond, otherwise *basic) {
	rest := a.newBasic(a.current.weight)
	a.test(cond, rest, otherwise)
	a.current = rest
}

// test ends the current block with jumps. The condition's values are in registers.
func (a *allocator) test(cond Cond, then, otherwise *basic) {
	if cond.Negated {
		then, otherwise = otherwise, then
	}
	for i, part := range cond.Parts {
		next := then
		if i < len(cond.Parts)-1 {
			// Nothing says which part fails, so the weight falls by halves.
			next = a.newBasic((a.current.weight + then.weight) / 2)
			next.stride = max(then.stride, otherwise.stride)
		}
		a.test(part, next, otherwise)
		a.current = next
	}
	if len(cond.Parts) > 0 {
		return
	}
	class := asm.JumpClass
	if cond.Narrow {
		class = asm.Jump32Class
	}
	a.current.test = a.binary(asm.OpCode(class).SetJumpOp(cond.Jump), a.places[cond.A], cond.B)
	a.current.taken, a.current.next = then, otherwise
	a.current.pos = a.pos
}
