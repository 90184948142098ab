package generate

import (
	"fmt"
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
	width := p.beatBits()
	counter := e.register(c, beatCounter, width, "it stops beyond all that is parsed")
	counter.clock, e.leaves[e.beat] = 0, counter
	further := e.wire(c, "next_beat", width, fmt.Sprintf("&beat ? beat : %s + %s", counter.all(), constant(1, width)))
	e.update(c, "if (rst || ends) beat <= %s;", constant(0, width))
	e.update(c, "else if (%s) beat <= %s;", rtl.ValidPort, further.all())
	// tkeep is ones and then zeros. So a bit of their count is set if they end within one of its blocks.
	var bits []string
	for block := keep.width / 2; block > 0; block /= 2 {
		var within []string
		for first := block; first < keep.width; first += 2 * block {
			within = append(within, keep.bits(first-1, 1)+" && !"+keep.bits(first+block-1, 1))
		}
		bits = append(bits, e.wire(c, fmt.Sprint("kept_", block), 1, strings.Join(within, " || ")).all())
	}
	e.leaves[e.length] = e.register(c, lengthName, e.length.Width, "with a last beat: the frame's bytes")
	e.leaves[e.length].stem = "length"
	e.update(c, "%s <= {%s ? %s : beat, %s};", lengthName, keep.bits(keep.width-1, 1), further.all(),
		strings.Join(bits, ", "))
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
		return p.atBeat(w, read, late, func(beat *term.Term) *term.Term { return b.Eq(e.beat, beat) })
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
		first := 0
		for late := range turned {
			turned[late], first = e.turn(print, buses[late], w)
		}
		for _, read := range w.bytes {
			held := e.register(c, byteName(s, i, read), 8, "")
			e.leaves[b.Byte(read.offset)] = held
			lane := (first + int(read.distance-w.bytes[0].distance)) % int(p.bytes())
			for late := range read.late + 1 {
				e.update(c, "if (%s && %s) %s <= %s;", valid.all(), print.operand(passes(w, read, late)), held.name,
					turned[late].bits(8*lane, 8))
			}
		}
	}
}

func latest(windows []*window) (late int) {
	for _, w := range windows {
		for _, read := range w.bytes {
			late = max(late, read.late)
		}
	}
	return late
}

// turn gives the lanes of a bus that hold a window's bytes, from its first on and counting round. The long steps
// come first, so that later ones need fewer lanes.
func (e *emitter) turn(print *printer, bus *signal, w *window) (turned *signal, first int) {
	lanes, count := bus.width/8, int(w.bytes[len(w.bytes)-1].distance-w.bytes[0].distance)+1
	first = int(w.bytes[0].distance) % lanes
	for bit := e.plan.laneBits() - 1; bit >= 0; bit-- {
		taken := e.terms.Slice(w.base, bit, 1)
		if taken.IsZero() {
			continue
		}
		wanted := min(lanes, count+int(e.terms.Slice(w.base, 0, bit+1).Max()&(1<<bit-1)))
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
