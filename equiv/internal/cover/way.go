package cover

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// way is a path from the start to a node, with a packet that takes it. Every offset on it is
// pinned to the one in that packet, so its conditions are small and speak of few bytes each.
type way struct {
	at ir.NodeID
	// registers are the node's live ones, over the packet's bytes.
	registers []*term.Term
	// The path is taken by the packets of least to most bytes that meet the facts.
	least, most uint64
	facts       *fact
	// sized says that the latest step pinned the size of a varbit or an advance.
	sized bool
}

// fact is a condition, in a list that ways share. Its values, and failing those the values of the
// facts before it, meet it and all those facts.
type fact struct {
	condition *term.Term
	symbols   []*term.Term
	values    smt.Model
	earlier   *fact
}

func (f *finder) start() *way {
	w := &way{at: ir.Start, most: MaxPacket}
	for _, reg := range f.nodes[w.at].live {
		w.registers = append(w.registers, f.terms.Const(0, f.automaton.Registers[reg].Width))
	}
	return w
}

// value gives a byte's value in the way's packet, and whether any fact has set it.
func (w *way) value(symbol *term.Term) (value uint64, isSet bool) {
	for known := w.facts; known != nil && !isSet; known = known.earlier {
		value, isSet = known.values[symbol]
	}
	return value, isSet
}

func (f *finder) evaluate(w *way, t *term.Term) uint64 {
	f.eval.Reset()
	f.eval.Symbol = func(symbol *term.Term, _ []uint64) uint64 {
		value, _ := w.value(symbol)
		if symbol.Op == term.OpLength {
			return max(value, w.least)
		}
		return value
	}
	return f.eval.Value(t)
}

// pin narrows w to the packets in which t has the value that it has in w's own.
func (f *finder) pin(w *way, t *term.Term) *term.Term {
	if t.IsConst() {
		return t
	}
	value := f.terms.Const(f.evaluate(w, t), t.Width)
	w.facts = &fact{condition: f.terms.Eq(t, value), symbols: term.SymbolsIn(t), earlier: w.facts}
	return value
}

// focus makes the machine give terms over the registers at w as terms over the packet alone. If
// pinned, it pins each offset.
func (f *finder) focus(w *way, pinned bool) {
	// A term may mention a dead register in bits that do not matter. It must not see another way's.
	for _, reg := range f.nodes[f.loaded].live {
		f.machine.Registers[reg] = nil
	}
	f.loaded = w.at
	for i, reg := range f.nodes[w.at].live {
		f.machine.Registers[reg] = w.registers[i]
	}
	f.pinning = nil
	if pinned {
		f.pinning = w
	}
	f.machine.Enter(0)
}

// outside takes unknowns as zero, as the reference interpreter does.
func (f *finder) outside(symbol *term.Term) *term.Term {
	switch {
	case isUnknown(symbol):
		return f.terms.Const(0, symbol.Width)
	case symbol.Op == term.OpByte && f.pinning != nil:
		return f.terms.Byte(f.pin(f.pinning, symbol.Args[0]))
	default:
		return symbol
	}
}

// follow gives the way on along an edge, or nil if it finds no packet for it.
func (f *finder) follow(from *way, index int, size sizing) *way {
	n, w := &f.nodes[from.at], new(*from)
	w.sized = false
	f.focus(w, true)
	guard := f.machine.Value(n.edges[index].taken)
	isRoom := func(t *term.Term) bool { return roomAsked(t) != nil }
	if !f.assume(w, keepConjuncts(f.terms, guard, func(t *term.Term) bool { return !isRoom(t) })) {
		return nil
	}
	for _, conjunct := range guard.Conjuncts() {
		if isRoom(conjunct) && !f.assumeRoom(w, conjunct, size) {
			return nil
		}
	}
	w.at = n.edges[index].to
	w.registers = make([]*term.Term, len(f.nodes[w.at].live))
	for i, reg := range f.nodes[w.at].live {
		value := n.assigns[reg]
		if value == nil {
			value = f.terms.Reg(int(reg), f.automaton.Registers[reg].Width)
		}
		w.registers[i] = f.machine.Value(value)
		if reg == f.automaton.Cursor {
			w.registers[i] = f.pin(w, w.registers[i])
		}
	}
	return w
}

// lengthBound recognises length <= bound.
func lengthBound(t *term.Term) (bound uint64, is bool) {
	if t.Op == term.OpUle && t.Args[0].Op == term.OpLength && t.Args[1].IsConst() {
		return t.Args[1].Value, true
	}
	return 0, false
}

// assume narrows w to a condition, and reports whether it found a packet for that.
func (f *finder) assume(w *way, condition *term.Term) bool {
	b, oldLeast, oldMost := f.terms, w.least, w.most
	var rest []*term.Term
	for _, conjunct := range condition.Conjuncts() {
		if bound, is := lengthBound(conjunct); is {
			w.most = min(w.most, bound)
		} else if bound, is := lengthBound(b.Not(conjunct)); is {
			w.least = max(w.least, bound+1)
		} else {
			rest = append(rest, conjunct)
		}
	}
	added := &fact{condition: b.And(rest...), earlier: w.facts}
	if w.least > w.most || added.condition.IsZero() {
		return false
	}
	added.symbols = term.SymbolsIn(added.condition)
	// If an earlier fact has chosen a length, new bounds on it need that fact solved again.
	_, tied := w.value(b.LengthSymbol())
	if tied && (w.least != oldLeast || w.most != oldMost) {
		added.symbols = append(added.symbols, b.LengthSymbol())
	}
	if len(added.symbols) == 0 {
		return true
	}
	w.facts = added
	if !slices.Contains(added.symbols, b.LengthSymbol()) && f.evaluate(w, added.condition) == 1 {
		return true
	}
	added.values = f.solve(w, related(added))
	return added.values != nil
}

// related gives the conditions that share a symbol with the latest one, directly or through others.
func related(latest *fact) []*fact {
	found, symbols := []*fact{latest}, slices.Clone(latest.symbols)
	isLinked := func(symbol *term.Term) bool { return slices.Contains(symbols, symbol) }
	for grew := true; grew; {
		grew = false
		for known := latest.earlier; known != nil; known = known.earlier {
			if slices.ContainsFunc(known.symbols, isLinked) && !slices.Contains(found, known) {
				found = append(found, known)
				symbols = append(symbols, known.symbols...)
				grew = true
			}
		}
	}
	return found
}

// solve gives values that meet the facts and w's bounds on the length, or nil.
func (f *finder) solve(w *way, facts []*fact) smt.Model {
	b := f.terms
	var conditions []*term.Term
	for _, known := range facts {
		conditions = append(conditions, known.condition)
	}
	if slices.ContainsFunc(conditions, func(t *term.Term) bool { return t.Contains(term.OpLength) }) {
		longEnough := b.Has(b.Const(w.least, term.MaxWidth))
		tooLong := b.Has(b.Const(w.most+1, term.MaxWidth))
		conditions = append(conditions, longEnough, b.Not(tooLong))
	}
	f.solves++
	_, model, err := f.solver.Check(f.ctx, conditions)
	if f.err == nil {
		f.err = err
	}
	return model
}

// packet gives the shortest packet that the way's values allow.
func (f *finder) packet(w *way) []byte {
	length, _ := w.value(f.terms.LengthSymbol())
	b := f.terms
	var lengthFacts []*term.Term
	// The latest value of a symbol counts. One that a fact mentions and none has solved for is zero.
	values, solved := smt.Model{}, map[*term.Term]bool{}
	for known := w.facts; known != nil; known = known.earlier {
		for _, symbol := range known.symbols {
			if !solved[symbol] {
				values[symbol] = 0
			}
		}
		for symbol, value := range known.values {
			if !solved[symbol] {
				values[symbol], solved[symbol] = value, true
			}
		}
		if known.condition.Contains(term.OpLength) {
			lengthFacts = append(lengthFacts, known.condition)
		}
	}
	eval, meets := values.Evaluator(), b.And(lengthFacts...)
	length = max(length, w.least)
	for stride := length; stride > 0; stride /= 2 {
		for length-w.least >= stride {
			values[b.LengthSymbol()] = length - stride
			eval.Reset()
			if eval.Value(meets) == 0 {
				break
			}
			length -= stride
		}
	}
	packet := f.filler(int(length))
	for symbol := range values {
		if symbol.Op == term.OpByte && symbol.Args[0].Value < length {
			packet[symbol.Args[0].Value] = byte(values[symbol])
		}
	}
	return packet
}
