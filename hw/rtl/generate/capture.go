package generate

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// front counts the beats and the bytes.
func (e *emitter) front() {
	p := e.plan
	e.valid, e.data = e.signal(rtl.ValidPort, 1, 0), e.signal(rtl.DataPort, p.order.Width, 0)
	e.valid.stem, e.data.stem = "valid", "data"
	keep := e.signal(rtl.KeepPort, int(p.bytes()), 0)
	e.ends = e.wire(e.at(1), "ends", 1, e.valid.all()+" && "+rtl.LastPort)
	c, _ := e.next("Count the frame's beats and bytes.")
	name, width, step := p.counterName(), p.counterBits(), p.bus().Words()
	comment, hasStopped := "it stops beyond all that is parsed", "&"+name
	if !p.isBeatAWord() {
		comment = fmt.Sprintf("the beat's first, in words of %d bits; %s", 8*p.bus().Word(), comment)
		hasStopped = name + " == " + constant(p.lastBeat()*step, width)
	}
	counter := e.register(c, name, width, comment)
	counter.clock, e.leaves[e.word] = 0, counter
	further := e.wire(c, "next_"+name, width,
		fmt.Sprintf("%s ? %s : %[2]s + %s", hasStopped, counter.all(), constant(step, width)))
	e.update(c, "if (rst || ends) %s <= %s;", name, constant(0, width))
	e.update(c, "else if (%s) %s <= %s;", rtl.ValidPort, name, further.all())

	kept := e.countKept(c, keep)
	e.leaves[e.length] = e.register(c, lengthName, e.length.Width, "with a last beat: the frame's bytes")
	e.leaves[e.length].stem = "length"
	if p.isBeatAWord() {
		e.update(c, "%s <= {%s ? %s : %s, %s};", lengthName, keep.bits(keep.width-1, 1), further.all(), name, kept)
		return
	}
	e.countPhase(c)
	if low := p.bus().WordBits(); low > 0 {
		name = fmt.Sprintf("{%s, %s}", name, constant(0, low))
	}
	e.update(c, "%s <= %s + {%s};", lengthName, name, withZeros(e.length.Width-p.bus().LaneBits(), kept))
}

func (e *emitter) countPhase(c *clock) {
	width := e.plan.phaseBits()
	phase := e.register(c, phaseName, width, "the low bits of "+e.plan.counterName()+", without a stop")
	e.phase = e.terms.Input(phaseName, width)
	phase.clock, e.leaves[e.phase] = 0, phase
	e.update(c, "if (rst || ends) %s <= %s;", phaseName, constant(0, width))
	e.update(c, "else if (%s) %s <= %[2]s + %s;", rtl.ValidPort, phase.all(), constant(e.plan.bus().Words(), width))
}

// withZeros puts so many zeros above the parts of a concatenation.
func withZeros(count int, parts string) string {
	if count == 0 {
		return parts
	}
	return constant(0, count) + ", " + parts
}

// countKept lists the bits of the count of kept lanes, as many as number a lane. tkeep is ones and then zeros. So
// a bit of their count is set if they end within one of its blocks.
func (e *emitter) countKept(c *clock, keep *signal) string {
	var counted []string
	for block := 1 << (e.plan.bus().LaneBits() - 1); block > 0; block /= 2 {
		var within []string
		for first := block; first <= keep.width; first += 2 * block {
			endsWithin := keep.bits(first-1, 1)
			if first+block <= keep.width {
				endsWithin += " && !" + keep.bits(first+block-1, 1)
			}
			within = append(within, endsWithin)
		}
		counted = append(counted, e.wire(c, fmt.Sprint("kept_", block), 1, strings.Join(within, " || ")).all())
	}
	return strings.Join(counted, ", ")
}

// capture takes a stage's bytes from the bus as they pass.
func (e *emitter) capture(s *stage, windows []*window) {
	b, p := e.terms, e.plan
	c, print := e.next(fmt.Sprintf("Stage %d captures its bytes.", s.number))
	valid, buses := e.delayed(e.valid, e.now-1), []*signal{e.delayed(e.data, e.now-1)}
	for len(buses) <= latest(windows) {
		history := e.register(c, historyName(s, len(buses)), p.order.Width, "an earlier beat, for bytes behind a lookahead")
		e.update(c, "if (%s) %s <= %s;", valid.all(), history.name, buses[len(buses)-1].all())
		buses = append(buses, history)
	}
	passes := func(w *window, read *capture, late int) *term.Term {
		return p.atWord(w, read, late, e.takes)
	}
	for _, w := range windows {
		for _, read := range w.bytes {
			for late := range read.late + 1 {
				print.expect(passes(w, read, late))
			}
		}
	}
	for i, w := range windows {
		turned := make([]*signal, latest([]*window{w})+1)
		firsts := make([]int, len(turned))
		for late := range turned {
			turned[late], firsts[late] = e.turn(print, buses[late], w, late)
		}
		for _, read := range w.bytes {
			held := e.register(c, byteName(s, i, read), 8, "")
			e.leaves[b.Byte(read.offset)] = held
			// The last assignment wins, which is that from the newest beat that has the byte.
			for late := read.late; late >= 0; late-- {
				lane := (firsts[late] + int(read.distance-w.bytes[0].distance)) % (turned[late].width / 8)
				e.update(c, "if (%s && %s) %s <= %s;", valid.all(), print.operand(passes(w, read, late)), held.name,
					turned[late].bits(8*lane, 8))
			}
		}
	}
}

// takes is the condition on which a word's bytes are captured. Where a beat has several words, the test for one of
// them would have two bounds. A byte is then taken anew from each beat, until it has passed.
func (e *emitter) takes(word *term.Term) *term.Term {
	if e.plan.isBeatAWord() {
		return e.terms.Eq(e.word, word)
	}
	return e.terms.Ule(e.word, word)
}

func latest(windows []*window) (late int) {
	for _, w := range windows {
		for _, read := range w.bytes {
			late = max(late, read.late)
		}
	}
	return late
}

// turn gives the lanes that hold a window's bytes, from its first on and counting round, of a bus that is some beats
// late. The long steps come first, so that later ones need fewer lanes.
func (e *emitter) turn(print *printer, bus *signal, w *window, late int) (turned *signal, first int) {
	p := e.plan
	lanes, turn := p.ring(w, e.phase)
	if 8*lanes > bus.width {
		bus = print.wire(8*lanes, "{"+withZeros(8*lanes-bus.width, bus.all())+"}")
	}
	count := int(w.bytes[len(w.bytes)-1].distance-w.bytes[0].distance) + 1
	first = (int(w.bytes[0].distance) + late*int(p.bytes())) % lanes
	// steps has the bits of the turn that can be set, and are yet to be taken.
	steps := 0
	for bit := range p.bus().LaneBits() {
		steps |= int(e.terms.Slice(turn, bit, 1).Max()) << bit
	}
	for steps != 0 {
		bit := bits.Len(uint(steps)) - 1
		steps -= 1 << bit
		taken, wanted := e.terms.Slice(turn, bit, 1), min(lanes, count+steps)
		from := func(lane int) string {
			lane %= lanes
			if beyond := lane + wanted - lanes; beyond > 0 {
				return fmt.Sprintf("{%s, %s}", bus.bits(0, 8*beyond), bus.bits(8*lane, 8*(lanes-lane)))
			}
			return bus.bits(8*lane, 8*wanted)
		}
		text := fmt.Sprintf("%s ? %s : %s", print.operand(taken), from(first+1<<bit), from(first))
		bus, first = print.wire(8*wanted, text), 0
	}
	return bus, first
}
