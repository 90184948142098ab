package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// module is Verilog in the making: the registers of each clock of the pipeline, and the logic in front of them.
type module struct {
	plan    *Plan
	clocks  []*clock
	signals []*signal
}

// clock holds the registers that show a beat this many clocks after the ports did.
type clock struct {
	number int
	// notes head the section. updates are in its always block, and copies too, for what is only passed on.
	notes, declarations, updates, copies []string
	temporaries                          int
}

// signal is a port, a wire or a register.
type signal struct {
	name  string
	width int
	// clock is the one at which it shows a beat. later is its copy in the next, if there is one yet.
	clock int
	later *signal
	// stem begins the names of its copies.
	stem string
	read []bool
}

func (s *signal) all() string { return s.bits(0, s.width) }

// bits gives some bits, which thereby count as used.
func (s *signal) bits(low, width int) string {
	for i := range width {
		s.read[low+i] = true
	}
	switch width {
	case s.width:
		return s.name
	case 1:
		return fmt.Sprintf("%s[%d]", s.name, low)
	default:
		return fmt.Sprintf("%s[%d:%d]", s.name, low+width-1, low)
	}
}

// sized gives the range and the name for a declaration.
func sized(name string, width int) string {
	if width == 1 {
		return name
	}
	return fmt.Sprintf("[%d:0] %s", width-1, name)
}

func (m *module) at(number int) *clock {
	for len(m.clocks) <= number {
		m.clocks = append(m.clocks, &clock{number: len(m.clocks)})
	}
	return m.clocks[number]
}

func (m *module) signal(name string, width, clock int) *signal {
	s := &signal{name: name, stem: name, width: width, clock: clock, read: make([]bool, width)}
	m.signals = append(m.signals, s)
	return s
}

// wire adds logic in front of a clock's registers.
func (m *module) wire(c *clock, name string, width int, text string) *signal {
	c.declarations = append(c.declarations, fmt.Sprintf("wire %s = %s;", sized(name, width), text))
	return m.signal(name, width, c.number-1)
}

// register declares one of a clock's. The caller adds its update.
func (m *module) register(c *clock, name string, width int, comment string) *signal {
	line := fmt.Sprintf("reg %s;", sized(name, width))
	if comment != "" {
		line += " // " + plain(comment)
	}
	c.declarations = append(c.declarations, line)
	return m.signal(name, width, c.number)
}

// delayed gives a signal as it is at a later clock.
func (m *module) delayed(s *signal, number int) *signal {
	for ; s.clock < number; s = s.later {
		if s.later == nil {
			c := m.at(s.clock + 1)
			s.later = m.register(c, fmt.Sprintf("t%d_%s", c.number, s.stem), s.width, "")
			s.later.stem = s.stem
			c.copies = append(c.copies, fmt.Sprintf("%s <= %s;", s.later.name, s.all()))
		}
	}
	return s
}

// printer writes logic in front of a clock's registers. leaf gives a symbol's signal, at any earlier clock.
func (m *module) printer(c *clock, leaf func(*term.Term) *signal) *printer {
	inTime := func(symbol *term.Term) *signal { return m.delayed(leaf(symbol), c.number-1) }
	return &printer{m, c, inTime, map[*term.Term]*signal{}, map[*term.Term]int{}}
}

// plain keeps a user's text within a comment of one line.
func plain(text string) string {
	return strings.Map(func(letter rune) rune {
		if letter < ' ' || letter > '~' || letter == '\\' || letter == '`' {
			return '?'
		}
		return letter
	}, text)
}

// lineWidth is where lines are wrapped.
const lineWidth = 116

// writeLine breaks a line at its spaces, and indents the rest further.
func writeLine(out *strings.Builder, indent int, line string) {
	for first := indent; ; indent = first + 4 {
		room := lineWidth - indent
		at := strings.LastIndexByte(line[:min(len(line), room)], ' ')
		if len(line) <= room || at <= len("//") {
			fmt.Fprintf(out, "%*s%s\n", indent, "", line)
			return
		}
		fmt.Fprintf(out, "%*s%s\n", indent, "", line[:at])
		// The rest of a comment must stay one, and must not begin with a word that a tool takes for an order.
		if strings.Contains(line[:at], "//") {
			line = "// ..." + line[at:]
		} else {
			line = line[at+1:]
		}
	}
}

func (m *module) writeBody(out *strings.Builder) {
	for _, c := range m.clocks[1:] {
		out.WriteString("\n")
		for _, note := range c.notes {
			writeLine(out, 4, "// "+plain(note))
		}
		for _, line := range c.declarations {
			writeLine(out, 4, line)
		}
		writeLine(out, 4, "always @(posedge clk) begin")
		for _, line := range slices.Concat(c.updates, c.copies) {
			writeLine(out, 8, line)
		}
		writeLine(out, 4, "end")
	}
	var spare []string
	for _, s := range m.signals {
		if slices.Contains(s.read, false) {
			spare = append(spare, s.name)
		}
	}
	if len(spare) > 0 {
		out.WriteString("\n    // Nothing reads some bits of these, and synthesis removes them. This tells a linter so.\n")
		writeLine(out, 4, fmt.Sprintf("wire unused = &{1'b0, %s};", strings.Join(spare, ", ")))
	}
}
