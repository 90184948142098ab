package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A program that walks a copy of the packet on its stack reads registers at computed places. equiv/ir/term
// makes those reads of the packet, if the registers still look like a copy. So a state keeps them in that form,
// whatever is known of single bytes, and does not tell arrivals apart by them.

// findTables lists the rows of registers that a side reads at a computed place, each in the order of its words.
func (l *layout) findTables() {
	var rows [][]ir.Reg
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpLShr && t.Args[0].Op == term.OpIte {
			rows = append(rows, chosenRegisters(t.Args[0]))
		}
		return t.Contains(term.OpLShr)
	}, termsOf(l.nodes)...)
	// Reads of one array may each reach only a part of it.
	slices.SortStableFunc(rows, func(x, y []ir.Reg) int { return len(y) - len(x) })
	for _, row := range rows {
		if len(row) > 1 && !slices.ContainsFunc(row, l.isInTable) {
			l.tables = append(l.tables, row)
		}
	}
}

func chosenRegisters(choice *term.Term) []ir.Reg {
	switch choice.Op {
	case term.OpIte:
		return append(chosenRegisters(choice.Args[1]), chosenRegisters(choice.Args[2])...)
	case term.OpReg:
		return []ir.Reg{ir.Reg(choice.Value)}
	default:
		return nil
	}
}

func (l *layout) isInTable(reg ir.Reg) bool {
	return slices.ContainsFunc(l.tables, func(row []ir.Reg) bool { return slices.Contains(row, reg) })
}

// copyIn finds the copy that a table holds. Dead registers count as zero.
func (p *problem) copyIn(table []ir.Reg, valueOf func(ir.Reg) *term.Term) term.Copy {
	values := make([]*term.Term, len(table))
	for i, reg := range table {
		values[i] = valueOf(reg)
		if values[i] == nil {
			values[i] = p.terms.Const(0, term.MaxWidth)
		}
	}
	return p.terms.FindCopy(p.terms.Bytes(values...))
}

// keepCopies puts back the words of each table that holds a copy, as they were before the sample was simplified.
func (s *stepper) keepCopies(taken *sample) {
	present := func(reg ir.Reg) *term.Term { return s.machine.Registers[reg] }
	for _, table := range s.layout.tables {
		isDead := func(reg ir.Reg) bool { return taken.registers.of(reg) == nil }
		if slices.ContainsFunc(table, isDead) || s.copyIn(table, present).Count == 0 {
			continue
		}
		for _, reg := range table {
			taken.registers.set(reg, present(reg))
		}
		taken.copies = append(taken.copies, table...)
	}
}

// nameCopies gives values to the tables whose copies are alike in all samples, with an offset and a size that
// follow from the state's numbers.
func (g *generaliser) nameCopies() {
	b := g.terms
	for _, table := range g.layout.tables {
		if !g.all(func(s *sample) bool { return slices.Contains(s.copies, table[0]) }) {
			continue
		}
		c, ok := g.commonCopy(table)
		if !ok {
			continue
		}
		for i, reg := range table {
			var parts []*term.Term
			for at := 7; at >= 0; at-- {
				byteIn := func(s *sample) *term.Term { return b.Slice(s.registers.of(reg), 8*at, 8) }
				part, first := b.RegPart(int(reg), 8*at, 8), byteIn(g.samples[0])
				switch index := 8*i + at; {
				case index >= c.First && index < c.First+c.Count:
					part = b.Copied(c, index, part)
				case first.IsConst() && g.all(func(s *sample) bool { return byteIn(s) == first }):
					part = first
				}
				parts = append(parts, part)
			}
			g.values[reg] = b.Concat(parts...)
		}
	}
}

func (g *generaliser) commonCopy(table []ir.Reg) (common term.Copy, ok bool) {
	copies := map[*sample]term.Copy{}
	for _, s := range g.samples {
		copies[s] = g.copyIn(table, s.registers.of)
	}
	common = copies[g.samples[0]]
	isAlike := func(s *sample) bool {
		return copies[s].First == common.First && (copies[s].Size == nil) == (common.Size == nil)
	}
	if !g.all(isAlike) {
		return common, false
	}
	for _, c := range copies {
		common.Count = min(common.Count, c.Count)
	}
	common.From = g.asNumber(func(s *sample) *term.Term { return s.facts.Simplify(copies[s].From) })
	if common.Size == nil {
		return common, common.From != nil
	}
	common.Size = g.asNumber(func(s *sample) *term.Term { return s.facts.Simplify(copies[s].Size) })
	return common, common.From != nil && common.Size != nil
}
