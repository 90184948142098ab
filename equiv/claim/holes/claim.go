package holes

import (
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Variation is one way to state a case. The zero value is the plainest.
type Variation struct {
	// Padded fills the first frame up with zeros to the length of its twin. A frame that padding gets through
	// was dropped for its length alone, so a finding must refute the claim both with and without this.
	Padded bool
	// Apart lets the kernel give the second run other answers. Without it, the functions that act on the kernel
	// give the same to both runs, which is sound only if both make the same calls: so that is claimed too.
	Apart bool
	// Sum says how a checksum that leaves is shown to be right.
	Sum Sum
	// Idle is for the deep case of a spec, and changes no other. It claims that any one more tag, right behind those
	// of the case, leaves the fate as it is. So a frame and its twin can lose their tags there one by one, each
	// keeping its fate, until the twin has lost its new one. The two are then the same frame.
	Idle bool
	// Admitted is for a spec's question about tags, and changes no other. It leaves out the twins that are barred,
	// which do not get through. Idle's argument still holds: a twin that gets through is barred at no step, and at
	// each step the frame begins with the same tags as the twin, which are all that barring goes by.
	Admitted bool
	// Partial leaves out all goals but the question itself, and takes every tail call to find a program. It serves
	// to find packets, and proves nothing.
	Partial bool
	// ByFate, with Partial, takes two later fragments for alike if both get through, or neither does.
	ByFate bool
}

// Sum is a claim about the checksum of the IPv4 header that leaves. The others are stronger than the first,
// and far easier for a solver: they hold whatever checksum arrived.
type Sum int

const (
	Right     Sum = iota // it is right, if that which arrived was
	Kept                 // a header that arrived keeps its sum, as after an update by RFC 1624, and a new one is right
	Untouched            // it is a header that arrived, byte for byte
	Fresh                // it is right
	Either               // it is right or keeps its sum, as where only some paths compute it anew
)

// sufficient lists the variations of which any one settles a case.
var sufficient = []Variation{
	{}, {Padded: true}, {Apart: true}, {Padded: true, Apart: true}, {Sum: Kept}, {Sum: Untouched}, {Sum: Fresh},
	{Sum: Either}, {Idle: true}, {Admitted: true}, {Idle: true, Admitted: true},
}

// The names of goals.
const (
	Question   = "the question"
	NoTailCall = "that no tail call decides"
	SameCalls  = "that both runs make the same calls"
)

// minHeadroom is the room that every driver leaves in front of a frame.
const minHeadroom = 128

// draft is a claim that is being stated. Its methods take terms of the pair's builder.
type draft struct {
	*claim.Claim
	pair    *Pair
	program *ir.Automaton
	runs    [2]*run
}

func (s *Subject) state(c Case, v Variation) (*claim.Claim, error) {
	reading := s.plain
	if c.Kind != "" {
		var err error
		reading, err = s.readings[c.Kind]()
		if err != nil {
			return nil, err
		}
	}
	d := &draft{pair: s.Pair(term.NewBuilder(), c, v), program: reading.Automaton}
	d.addRuns(func(name string) bool {
		if c.Kind == StaleBytes {
			return name == lift.HeadroomByte
		}
		// The device's sum is of all the frame's bytes, though its term does not say so.
		return strings.HasPrefix(name, "skb->csum") || v.Apart && reading.Code != nil && reading.Code.IsSurrounding(name)
	})
	var err error
	d.Claim, err = claim.New(d.runs[claim.Left].Automaton, d.runs[claim.Right].Automaton)
	if err != nil {
		return nil, err
	}
	d.restrict()
	// A twin that was left out has no frame to be barred for.
	if twin := d.runs[claim.Right].viewer; v.Admitted && c.Kind == PriorityTag && reading.Code == nil && twin != nil {
		isBarred := barred(d.program, twin)
		d.Domain = d.Terms.And(d.Domain, d.Terms.Not(d.shared(isBarred)))
	}
	if v.Partial {
		question := d.question()
		if v.ByFate && c.Kind == LaterFragment {
			question = d.sameFate()
		}
		d.require(Question, d.Terms.Implies(d.noTailCall(), question))
		return d.Claim, nil
	}
	d.require(Question, d.question())
	d.require(NoTailCall, d.noTailCall())
	bothRun := d.runs[claim.Left].viewer != nil && d.runs[claim.Right].viewer != nil
	if bothRun && (!v.Apart || c.Kind == StaleBytes) {
		d.require(SameCalls, d.sameCalls())
	}
	return d.Claim, nil
}

// addRuns leaves out a run that cannot matter. What stands in for it has the fate that makes a finding likeliest.
func (d *draft) addRuns(isOwn func(name string) bool) {
	b, kind := d.pair.b, d.pair.Kind
	first := func() *run { return newRun(d.program, d.pair, claim.Left, func(string) bool { return false }) }
	if kind == "" || kind == BrokenChecksum {
		d.runs = [2]*run{first(), fixedRun(d.program, b, Through)}
		return
	}
	twin := newRun(d.program, d.pair, claim.Right, isOwn)
	if d.pair.isIdle {
		d.runs = [2]*run{first(), twin}
		return
	}
	if kind.Adds() && twin.hasOnly(Dropped) {
		d.runs = [2]*run{fixedRun(d.program, b, Dropped), twin}
		return
	}
	d.runs = [2]*run{first(), twin}
	if kind.Adds() && d.runs[claim.Left].hasOnly(Through) {
		d.runs[claim.Right] = fixedRun(d.program, b, Through)
	}
}

// shared brings a term without registers into the claim.
func (d *draft) shared(t *term.Term) *term.Term { return d.Import(claim.Left, t) }

// of brings a term of the program into the claim, as one side's run has it.
func (d *draft) of(side claim.Side, t *term.Term) *term.Term {
	return d.Import(side, d.runs[side].view(t))
}

func (d *draft) require(name string, holds *term.Term) {
	d.OnAccept = append(d.OnAccept, claim.Goal{Kind: claim.Required, Name: name, Holds: holds})
}

// restrict sets the domain. The certificate must show a packet in it, so no case is proven by being empty.
func (d *draft) restrict() {
	b, pair := d.Terms, d.pair
	d.Domain, d.Usual = d.shared(pair.WellFormed()), d.shared(pair.b.And(pair.usual...))
	program := d.program
	for _, side := range sides {
		if program.Given != nil && d.runs[side].viewer != nil {
			d.Domain = b.And(d.Domain, d.of(side, program.Given))
		}
	}
	if program.Usual != nil && d.runs[claim.Left].viewer != nil {
		d.Usual = b.And(d.Usual, d.of(claim.Left, program.Usual))
	}
	if program.Traits.Acts {
		headroom := b.Input(lift.Headroom, 16)
		d.Domain = b.And(d.Domain, b.Ule(b.Const(minHeadroom, headroom.Width), headroom))
	}
}

func (d *draft) has(side claim.Side, fate Fate) *term.Term {
	return d.Import(side, d.pair.is(d.runs[side].fate, uint64(fate)))
}

func (d *draft) question() *term.Term {
	b := d.Terms
	switch d.pair.Kind {
	case "":
		return b.Bool(true)
	case LaterFragment:
		return b.Eq(d.Import(claim.Left, d.runs[claim.Left].action), d.Import(claim.Right, d.runs[claim.Right].action))
	case BrokenChecksum:
		return b.Implies(d.has(claim.Left, Through), d.Import(claim.Left, d.leavesRight()))
	case StaleBytes:
		probed := PacketView(d.program, ir.Byte)
		both := b.And(d.has(claim.Left, Through), d.has(claim.Right, Through))
		return b.Implies(both, b.Eq(d.of(claim.Left, probed), d.of(claim.Right, probed)))
	default:
		if d.pair.isIdle {
			return d.sameFate()
		}
		return b.Not(b.And(d.has(claim.Left, Dropped), d.has(claim.Right, Through)))
	}
}

func (d *draft) sameFate() *term.Term {
	return d.Terms.Eq(d.has(claim.Left, Through), d.has(claim.Right, Through))
}

// noTailCall is the condition that the answer does not depend on a program that a tail call finds.
func (d *draft) noTailCall() *term.Term {
	b := d.Terms
	neither := b.And(b.Not(d.has(claim.Left, HandedOn)), b.Not(d.has(claim.Right, HandedOn)))
	if !d.pair.Kind.Adds() {
		return neither
	}
	return b.Or(neither, d.has(claim.Left, Through), d.has(claim.Right, Dropped))
}

func (d *draft) sameCalls() *term.Term {
	var same []*term.Term
	for _, effect := range d.program.Effects {
		if effect.Kind != ir.Calls {
			continue
		}
		for _, view := range effect.Views {
			for _, word := range view.Final {
				same = append(same, d.Terms.Eq(d.of(claim.Left, word), d.of(claim.Right, word)))
			}
		}
	}
	return d.Terms.And(same...)
}

// leavesRight is the condition that the frame which leaves has a right checksum, if it is IPv4.
func (d *draft) leavesRight() *term.Term {
	p, r := d.pair, d.runs[claim.Left]
	b, arrived := p.b, p.Frames[claim.Left]
	length, read := r.leaving(d.program)
	head := p.number(0)
	if reg := headRegister(d.program); reg >= 0 {
		head = b.Reg(reg, term.MaxWidth)
	}
	at := func(offset int) *term.Term { return read(p.number(offset)) }

	var conditions []*term.Term
	behindTags := b.Bool(true)
	// A program may push a tag.
	for tags := range MaxTags + 2 {
		start := networkAt + tags*tagSize
		etherType, ihl := b.Concat(at(start-2), at(start-1)), b.Slice(at(start), 0, 4)
		end := b.AddConst(p.wide(ihl, b.Const(0, 2)), int64(start))
		isWhole := b.And(b.Ule(b.Const(ipv4Size/4, 4), ihl), b.Ule(end, length))
		isIPv4 := b.And(behindTags, p.is(etherType, typeIPv4), p.is(b.Slice(at(start), 4, 4), 4), isWhole)
		behindTags = b.And(behindTags, b.Or(p.is(etherType, customerTag), p.is(etherType, serviceTag)))

		// If the header lies where the one that arrived did, or in its payload, it may be one that arrived. Taking a
		// tunnel's header off bares one whose checksum is the sender's affair.
		source := b.AddConst(head, int64(start))
		isInner := b.Sle(p.transport, source)
		before, after := headerSum(b, arrived.Byte, source), headerSum(b, read, p.number(start))
		isFresh := isRight(b, after)
		// A header that keeps its sum modulo 0xffff is right, or else came wrong. Any sum is smaller than bias.
		// In the difference, the words that were left alone cancel.
		const bias = 64 * 0xffff
		mayKeep := b.Or(isInner, b.Eq(source, p.number(arrived.Network)))
		if p.sum == Untouched {
			conditions = append(conditions, b.Implies(isIPv4, mayKeep))
			for i := range ipv4Size + 4*maxOptionWords {
				isSame := b.Eq(at(start+i), arrived.Byte(b.AddConst(source, int64(i))))
				conditions = append(conditions, b.Implies(b.And(isIPv4, b.Ult(p.number(start+i), end)), isSame))
			}
			continue
		}
		isKept := isRight(b, b.AddConst(b.Sub(after, before), bias))
		isSealed := map[Sum]*term.Term{
			Right:  b.Or(isFresh, b.And(mayKeep, isKept), b.And(isInner, b.Not(isRight(b, before)))),
			Kept:   b.Ite(mayKeep, isKept, isFresh),
			Fresh:  isFresh,
			Either: b.Or(isFresh, b.And(mayKeep, isKept)),
		}[p.sum]
		conditions = append(conditions, b.Implies(isIPv4, isSealed))
	}
	return b.And(conditions...)
}
