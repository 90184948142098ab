package generate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// lengthName is a register that the argument names, as it does those below, the counter and the values.
const lengthName = "t1_length"

func wholeName(s *stage) string { return fmt.Sprintf("whole%d", s.number) }

func byteName(s *stage, window int, c *capture) string {
	return fmt.Sprintf("byte%d_%c%d", s.number, 'a'+window%26, c.distance) + strings.Repeat("x", window/26)
}

func historyName(s *stage, beats int) string { return fmt.Sprintf("earlier%d_%d", s.number, beats) }

// exportsMark begins the comment from which a later check learns what the ports were made for.
const exportsMark = "// parsegate pipeline 1, exports:"

// emitter writes a plan. It decides nothing but names.
type emitter struct {
	module
	terms *term.Builder
	// long reads terms as they are for a frame that is long enough.
	long *clocked.Scope
	// needed marks the values and the bytes on which a port depends.
	needed map[*term.Term]bool
	// leaves has the signal of each of those, and of the bus's symbols below.
	leaves                     map[*term.Term]*signal
	word, phase, length, whole *term.Term

	valid, data, ends *signal
	// now is the clock that the latest registers belong to.
	now int
}

// Verilog gives the module, and the clocks from a last beat to its result.
func (p *Plan) Verilog(name string) (text []byte, latency int) {
	b := p.terms
	e := &emitter{module: module{plan: p}, terms: b, long: p.assumeLong(), needed: p.needed(),
		leaves: map[*term.Term]*signal{}}
	e.word, e.length = b.Input("word", p.counterBits()), b.Input("length", p.lengthBits())
	e.whole = b.Input("whole", 1)
	e.front()
	for _, s := range p.stages {
		if windows := p.neededWindows(s, e.needed); len(windows) > 0 {
			e.capture(s, windows)
		}
		e.compute(s)
	}
	e.results()
	var out strings.Builder
	e.writeHead(&out, name)
	e.writeBody(&out)
	out.WriteString("endmodule\n/* verilator lint_on DECLFILENAME */\n")
	return []byte(out.String()), e.now
}

func (e *emitter) writeHead(out *strings.Builder, name string) {
	p := e.plan
	writeLine(out, 0, plain(fmt.Sprintf("// The P4 parser %s of %s, written by parsegate.", name,
		filepath.Base(p.graph.spec.Name))))
	fmt.Fprintf(out, `//
// It takes a beat of %d bits at every clock, and never stalls. Each frame gets one result, %d clocks after its last
// beat. A frame has 14 bytes or more, its first byte is bits 7:0, and only its last beat may be partial.
//
// The stream flows through %d stages. Each captures bytes at an offset that the stages before it have computed, and
// runs a few P4 states on them. What it computes before its bytes have come is never used.
//
%s %s

/* verilator lint_off DECLFILENAME */
`, p.order.Width, e.now, len(p.stages), exportsMark, plain(strings.Join(p.order.Export, " ")))
	// Every keyword is in lower case, and an escape changes no name.
	if name == strings.ToLower(name) {
		name = `\` + name
	}
	ports := []string{
		"input wire " + rtl.ClockPort,
		"input wire " + rtl.ResetPort,
		"input wire " + sized(rtl.DataPort, p.order.Width),
		"input wire " + sized(rtl.KeepPort, int(p.bytes())),
		"input wire " + rtl.ValidPort,
		"input wire " + rtl.LastPort,
		"output reg " + rtl.ResultPort,
		"output reg " + rtl.AcceptedPort,
	}
	for _, member := range p.members {
		ports = append(ports, "output reg "+sized(member.port, member.value.Width()))
	}
	fmt.Fprintf(out, "module %s (\n    %s\n);\n", name, strings.Join(ports, ",\n    "))
}

func (e *emitter) update(c *clock, format string, args ...any) {
	c.updates = append(c.updates, fmt.Sprintf(format, args...))
}

// next begins a clock. Only the mark of a frame's end is ever reset.
func (e *emitter) next(notes ...string) (*clock, *printer) {
	e.now++
	c := e.at(e.now)
	c.notes = notes
	before := e.ends.all()
	e.ends = e.register(c, fmt.Sprintf("t%d_ends", e.now), 1, "")
	e.update(c, "%s <= rst ? 1'b0 : %s;", e.ends.name, before)
	return c, e.printer(c, func(symbol *term.Term) *signal { return e.leaves[symbol] })
}

// compute runs a stage's nodes.
func (e *emitter) compute(s *stage) {
	b := e.terms
	c, print := e.next(append([]string{fmt.Sprintf("Stage %d runs:", s.number)}, e.plan.sourceLines(s)...)...)
	var enough []*term.Term
	if s.number > 0 {
		enough = append(enough, e.whole)
	}
	for _, check := range s.checks {
		enough = append(enough, b.Implies(e.long.Read(check.condition), e.has(check)))
	}
	values := slices.DeleteFunc(slices.Clone(s.values), func(v *value) bool { return !e.needed[v.ghost] })
	print.expect(b.And(enough...))
	for _, v := range values {
		print.expect(e.long.Read(v.definition))
	}
	for _, v := range values {
		text := print.text(e.long.Read(v.definition))
		e.leaves[v.ghost] = e.register(c, v.name, v.ghost.Width, v.comment)
		e.update(c, "%s <= %s;", v.name, text)
	}
	text := print.text(b.And(enough...))
	e.leaves[e.whole] = e.register(c, wholeName(s), 1, "with a last beat: the frame has all the bytes of this path")
	e.update(c, "%s <= %s;", wholeName(s), text)
}

// has is the condition, during a last beat, that the frame is as long as a check needs.
func (e *emitter) has(check check) *term.Term {
	b := e.terms
	needed := b.Slice(e.long.Read(check.length), 0, term.BitsFor(check.most))
	return b.Ule(b.Resize(needed, e.length.Width), e.length)
}

// sourceLines quotes the P4 that a stage runs.
func (p *Plan) sourceLines(s *stage) (quoted []string) {
	lines := map[string][]string{}
	for _, source := range p.graph.spec.Sources {
		lines[source.Name] = strings.Split(string(source.Data), "\n")
	}
	for _, id := range s.nodes {
		pos := p.graph.nodes[id].Pos
		if pos.Line < 1 || pos.Line > len(lines[pos.File]) {
			continue
		}
		line := fmt.Sprintf("| %s:%d  %s", filepath.Base(pos.File), pos.Line, strings.TrimSpace(lines[pos.File][pos.Line-1]))
		if !slices.Contains(quoted, line) {
			quoted = append(quoted, line)
		}
	}
	return quoted
}

// results drives the ports.
func (e *emitter) results() {
	outputs := e.plan.outputs()
	e.gather(clocked.Symbols(slices.Concat(outputs...)...))
	e.now++
	c := e.at(e.now)
	c.notes = []string{"The result."}
	print := e.printer(c, func(symbol *term.Term) *signal { return e.leaves[symbol] })
	e.update(c, "%s <= rst ? 1'b0 : %s;", rtl.ResultPort, e.ends.all())
	e.update(c, "%s <= %s && %s;", rtl.AcceptedPort, e.leaves[e.whole].all(), print.text(e.plan.end().state))
	for i, member := range e.plan.members {
		text := print.join(outputs[i], ", ")
		if len(outputs[i]) > 1 {
			text = "{" + text + "}"
		}
		e.update(c, "%s <= %s;", member.port, text)
	}
}

// gather passes on, in one vector for each clock, the values that only the ports are yet to read.
func (e *emitter) gather(ghosts []*term.Term) {
	var vector *signal
	lows, width := map[*term.Term]int{}, 0
	for now := 1; now < e.now; now++ {
		var parts []string
		if vector != nil {
			parts = append(parts, vector.all())
		}
		for _, ghost := range ghosts {
			latest := e.leaves[ghost]
			for latest.later != nil {
				latest = latest.later
			}
			if latest.clock == now {
				parts, lows[ghost], width = append(parts, latest.all()), width, width+ghost.Width
			}
		}
		if len(parts) > 0 {
			slices.Reverse(parts)
			c := e.at(now + 1)
			vector = e.register(c, fmt.Sprintf("t%d_finished", now+1), width, "")
			c.copies = append(c.copies, fmt.Sprintf("%s <= {%s};", vector.name, strings.Join(parts, ", ")))
		}
	}
	for _, ghost := range ghosts {
		if low, isGathered := lows[ghost]; isGathered {
			name := "finished_" + e.leaves[ghost].name
			e.leaves[ghost] = e.wire(e.at(e.now+1), name, ghost.Width, vector.bits(low, ghost.Width))
		}
	}
}
