package prove

import (
	"fmt"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/sim"
	"github.com/parsegate/parsegate/internal/smt"
)

// maxEarlierClocks bounds the stream before the frame in question. Every one of its bits is unknown, so it is
// the dearest part of a query.
const maxEarlierClocks = 24

// hunter runs the machine from its reset without forgetting, and asks a solver for a stream that breaks the claim.
type hunter struct {
	*search
	values map[*term.Term]*term.Term
	slots  []slot
	// path holds of the slots so far, and orderly says that none gives a result that is not owed.
	path, orderly []*term.Term
}

// slot is a clock that the stream has if present holds.
type slot struct {
	clock   *clocked.Scope
	present *term.Term
}

// hunt tries the plainest streams first: one frame, then one after others, then one from any power-up state.
func (s *search) hunt() *Counterexample {
	earlier := min(s.horizon+1, maxEarlierClocks)
	for _, way := range []struct {
		earlier  int
		anyStart bool
	}{{0, false}, {earlier, false}, {0, true}} {
		h := &hunter{search: s, path: []*term.Term{s.claim.Domain}}
		h.start(way.anyStart)
		if found := h.run(way.earlier); found != nil {
			return found
		}
	}
	return nil
}

// powerUp gives the symbol for what a register holds before the reset.
func (h *hunter) powerUp(register rtl.Register) *term.Term {
	if h.machine.Circuit.HasReset {
		return h.machine.Apart(register.Symbol, "clock -1")
	}
	return h.machine.Apart(register.Symbol, "clock 0")
}

func (h *hunter) start(anyStart bool) {
	isOpen := map[*term.Term]bool{}
	for _, register := range h.machine.Circuit.Registers {
		isOpen[h.powerUp(register)] = anyStart
	}
	fixed := clocked.NewScope(h.terms, func(symbol *term.Term) *term.Term {
		if isOpen[symbol] {
			return nil
		}
		return h.terms.Const(0, symbol.Width)
	})
	h.values = map[*term.Term]*term.Term{}
	for _, register := range h.held {
		h.values[register] = fixed.Read(h.machine.Initial(register))
	}
}

// holding gives what the registers hold now, also when they have moved on.
func (h *hunter) holding() func(*term.Term) *term.Term {
	values := h.values
	return func(register *term.Term) *term.Term { return values[register] }
}

// open gives the inputs of the next slot that nothing fixes.
func (h *hunter) open() func(*term.Term) *term.Term {
	occasion := fmt.Sprint("slot ", len(h.slots))
	return func(symbol *term.Term) *term.Term { return h.machine.Apart(symbol, occasion) }
}

func (h *hunter) add(clock *clocked.Scope, present *term.Term) {
	after, values := h.machine.After(clock), map[*term.Term]*term.Term{}
	for _, register := range h.held {
		values[register] = h.terms.Ite(present, after(register), h.values[register])
	}
	h.values, h.slots = values, append(h.slots, slot{clock, present})
	h.orderly = append(h.orderly, h.terms.Implies(present, clock.Read(h.machine.Orderly)))
}

func (h *hunter) run(earlier int) *Counterexample {
	b, m := h.terms, h.machine
	for range earlier {
		clock := m.Clock(h.holding(), h.open())
		h.path = append(h.path, clock.Read(m.Legal))
		h.add(clock, b.Bool(true))
	}
	none := b.Const(0, m.Position.Width)
	h.path = append(h.path, b.Eq(h.values[m.Position], none))
	h.values[m.Position] = none
	for beats := 0; beats <= h.horizon && h.err == nil; beats++ {
		pause, _ := h.clock(idle, h.holding(), h.open())
		h.add(pause, b.Input(fmt.Sprint("pause:", beats), 1))

		end, isLast := h.clock(last, h.holding(), h.open())
		goals := append(slices.Clone(h.orderly), end.Read(m.Orderly), m.Answered(end, h.delay, h.correct))
		model := h.solve(append(slices.Clone(h.path), end.Read(m.Unfinished()), isLast, h.doubt(goals))...)
		if model != nil {
			if found := h.play(h.script(model, end), unknownsIn(model)); found != nil {
				return found
			}
		}
		beat, _ := h.clock(more, h.holding(), h.open())
		h.add(beat, b.Bool(true))
	}
	return nil
}

// script gives the stream that a model stands for: the slots, a last beat, and the clocks until its result.
func (h *hunter) script(model smt.Model, end *clocked.Scope) sim.Script {
	m, c, eval := h.machine, h.machine.Circuit, evaluatorOf(model)
	var clocks []*clocked.Scope
	for _, slot := range h.slots {
		if eval.Value(slot.present) == 1 {
			clocks = append(clocks, slot.clock)
		}
	}
	clocks = append(clocks, end)
	for later := 1; later <= h.delay; later++ {
		clocks = append(clocks, m.Later(clocks[len(clocks)-1], later))
	}
	script := sim.Script{Initial: map[string]uint64{}}
	roots := append(slices.Concat(c.Members...), c.Result, c.Accepted)
	for _, register := range c.Registers {
		script.Initial[rtl.NameOf(register.Symbol)] = eval.Value(h.powerUp(register))
		roots = append(roots, register.Next)
	}
	maps.DeleteFunc(script.Initial, func(_ string, value uint64) bool { return value == 0 })
	for range len(clocks) + h.timing.Outputs {
		rest := sim.Idle(len(c.Lanes))
		rest.Others = map[string]uint64{}
		script.Clocks = append(script.Clocks, rest)
	}
	free := slices.DeleteFunc(clocked.Symbols(roots...), func(t *term.Term) bool { return rtl.KindOf(t) != rtl.Free })
	for now, clock := range clocks {
		value := func(symbol *term.Term) uint64 { return eval.Value(clock.Read(symbol)) }
		made := &script.Clocks[now]
		made.Valid, made.Last = value(c.Valid) == 1, value(c.Last) == 1
		for i, lane := range c.Lanes {
			made.Data[i], made.Keep[i] = byte(value(lane)), value(c.Keep[i]) == 1
		}
		for _, symbol := range free {
			for lag := range h.timing.Outputs + 1 {
				script.Clocks[now+lag].Others[rtl.NameOf(symbol)] |= value(m.Apart(symbol, fmt.Sprint("lag ", lag)))
			}
		}
	}
	return script
}

// evaluatorOf also knows a byte of the packet that the query reads only under another name for its offset.
func evaluatorOf(model smt.Model) *term.Evaluator {
	plain, bytes := model.Evaluator(), map[uint64]uint64{}
	for symbol, value := range model {
		if symbol.Op == term.OpByte {
			bytes[plain.Value(symbol.Args[0])] = value
		}
	}
	return &term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
		if symbol.Op == term.OpByte {
			return bytes[args[0]]
		}
		return model[symbol]
	}}
}

// unknownsIn gives the spec's open inputs and value sets.
func unknownsIn(model smt.Model) (unknowns []equiv.Unknown) {
	eval := model.Evaluator()
	for _, symbol := range slices.SortedFunc(maps.Keys(model), term.Compare) {
		if symbol.Op == term.OpApply || symbol.Op == term.OpInput && rtl.KindOf(symbol) == "" {
			unknown := equiv.Unknown{Name: symbol.Name, Value: model[symbol]}
			for _, arg := range symbol.Args {
				unknown.Args = append(unknown.Args, eval.Value(arg))
			}
			unknowns = append(unknowns, unknown)
		}
	}
	return unknowns
}
