package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// holder is a register in which a run of some atom lies.
type holder struct {
	reg ir.Reg
	run segment
}

// purpose says which names a translation may use.
type purpose int

const (
	forData    purpose = iota // any that exist
	forGuards                 // only those that guards can see
	forNumbers                // also new ones, for bits of other registers that are more than data
)

// maxTranslated bounds the operations in a translation, so that a loop cannot grow one for ever.
// The arithmetic on a header's fields needs far fewer.
const maxTranslated = 48

// translator turns terms of one sample into terms over the state's variables.
//
// If the sample's register r holds the byte at 14, and nothing will read that byte again, then
// 4*byte(14) becomes 4*r. The result is only a proposal: other samples may have other things in r.
type translator struct {
	*generaliser
	index   int
	sample  *sample
	purpose purpose
	// budget counts down from maxTranslated.
	budget int
}

// translate gives a term over the state's variables that is t in the index'th sample, or nil.
func (g *generaliser) translate(t *term.Term, index int, why purpose) *term.Term {
	tr := &translator{generaliser: g, index: index, sample: g.samples[index], purpose: why, budget: maxTranslated}
	return tr.term(t)
}

func (tr *translator) term(t *term.Term) *term.Term {
	if t == tr.direct {
		return t
	}
	switch t.Op {
	case term.OpConst, term.OpLength:
		return t
	case term.OpSlice:
		return tr.bits(t.Args[0], t.Low, t.Width)
	default:
		return tr.bits(t, 0, t.Width)
	}
}

// bits translates part of an atom: by its place in the packet if it has one, else by a register
// that holds it, else from its operands.
func (tr *translator) bits(atom *term.Term, from, width int) *term.Term {
	var whole *term.Term
	if atom.Op == term.OpByte {
		whole = tr.read(atom)
	} else if tr.purpose == forNumbers {
		// A new name for the whole would forget how it was computed.
		whole = tr.rebuilt(atom)
	}
	if whole == nil {
		if held := tr.held(atom, from, width); held != nil {
			return held
		}
		whole = tr.rebuilt(atom)
	}
	if whole == nil {
		return nil
	}
	return tr.terms.Slice(whole, from, width)
}

// read names a byte by its place in a window.
func (tr *translator) read(symbol *term.Term) *term.Term {
	for index, distance := range tr.sample.place(symbol) {
		if w := tr.sample.windows[index]; w.control || tr.purpose != forGuards {
			if read := tr.byteAt(w.window, distance); read != nil {
				return read
			}
		}
	}
	return nil
}

// holdersOf gives the places at which an atom lies in the sample's awake registers, in their order.
func (tr *translator) holdersOf(atom *term.Term) (found []holder) {
	scans := &tr.scans[tr.index]
	*scans++
	if *scans > maxScans {
		return tr.indexHolders()[atom]
	}
	for _, r := range tr.awake {
		value := tr.sample.registers.of(r.reg)
		if value.Symbols()&atom.Symbols() != atom.Symbols() || slices.Contains(tr.sample.copies, r.reg) {
			continue
		}
		for run := range segments(value) {
			if run.atom == atom {
				found = append(found, holder{r.reg, run})
			}
		}
	}
	return found
}

// maxScans is how often a sample's registers are looked through before they get an index, which costs as much.
const maxScans = 32

func (tr *translator) indexHolders() map[*term.Term][]holder {
	if tr.holders[tr.index] != nil {
		return tr.holders[tr.index]
	}
	index := map[*term.Term][]holder{}
	for _, r := range tr.awake {
		for run := range segments(tr.sample.registers.of(r.reg)) {
			if !run.atom.IsConst() && !slices.Contains(tr.sample.copies, r.reg) {
				index[run.atom] = append(index[run.atom], holder{r.reg, run})
			}
		}
	}
	tr.holders[tr.index] = index
	return index
}

// held pieces together bits of an atom from the registers that hold them.
func (tr *translator) held(atom *term.Term, from, width int) *term.Term {
	for _, h := range tr.holdersOf(atom) {
		if from < h.run.from || from >= h.run.from+h.run.width {
			continue
		}
		taken := min(width, h.run.from+h.run.width-from)
		piece := tr.registerBits(h.reg, h.run.low+from-h.run.from, taken)
		if piece == nil {
			continue
		}
		if taken == width {
			return piece
		}
		if rest := tr.held(atom, from+taken, width-taken); rest != nil {
			return tr.terms.Concat(rest, piece)
		}
		return nil
	}
	return nil
}

// registerBits gives the name of some bits of a register, or nil if the purpose allows none.
func (tr *translator) registerBits(reg ir.Reg, low, width int) *term.Term {
	span := term.Mask(width) << low
	u := tr.useOf(tr.sample.at, reg)
	moreThanData := u.control != 0 || u.summed || u.position
	switch {
	case tr.purpose == forGuards && u.control&span != span:
		return nil
	case tr.values[reg] != nil:
		return tr.terms.Slice(tr.values[reg], low, width)
	case tr.purpose == forNumbers && moreThanData && !slices.Contains(tr.affine.registers, reg):
		return tr.terms.RegPart(int(reg), low, width)
	default:
		return nil
	}
}

// rebuilt translates the operands of t and applies its operation to them.
func (tr *translator) rebuilt(t *term.Term) *term.Term {
	if tr.isCarried(t) {
		return t
	}
	switch t.Op {
	case term.OpReg, term.OpHavoc, term.OpByte:
		return nil
	case term.OpInput, term.OpApply:
		_, visible := tr.nameOfUnknown(t, tr.sample)
		if !visible && tr.purpose == forGuards {
			return nil
		}
	default:
	}
	tr.budget--
	if tr.budget < 0 {
		return nil
	}
	args := make([]*term.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = tr.term(arg)
		if args[i] == nil {
			return nil
		}
	}
	return tr.terms.Rebuild(t, args...)
}
