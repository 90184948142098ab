package sim

import (
	"math/big"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// Model runs a circuit by evaluating its terms.
type Model struct {
	circuit *rtl.Circuit
	// values has those of the registers and the stream.
	values term.Memo[uint64]
	others map[string]uint64
	eval   term.Evaluator
	next   []uint64
	clock  int
}

// NewModel returns a Model, which must be started.
func NewModel(c *rtl.Circuit) *Model {
	m := &Model{circuit: c, next: make([]uint64, len(c.Registers))}
	m.eval.Symbol = func(symbol *term.Term, _ []uint64) uint64 {
		if value, isSet := m.values.Get(symbol); isSet {
			return value
		}
		return m.others[rtl.NameOf(symbol)]
	}
	return m
}

// Start powers the circuit up and resets it.
func (m *Model) Start(initial map[string]uint64) {
	c := m.circuit
	for _, register := range c.Registers {
		m.values.Set(register.Symbol, startValue(c, register, initial))
	}
	if c.HasReset {
		m.values.Set(c.Reset, 1)
		m.Step(Idle(len(c.Lanes)))
	}
	m.values.Set(c.Reset, 0)
	m.clock = 0
}

func startValue(c *rtl.Circuit, register rtl.Register, initial map[string]uint64) uint64 {
	if !c.HasReset && register.Initial != nil {
		return register.Initial.Value
	}
	return initial[rtl.NameOf(register.Symbol)] & term.Mask(register.Symbol.Width)
}

func level(high bool) uint64 {
	if high {
		return 1
	}
	return 0
}

// Step runs one clock. It gives its result or nil, and whether any register has changed.
func (m *Model) Step(clock Clock) (result *Result, changed bool) {
	c := m.circuit
	m.values.Set(c.Valid, level(clock.Valid))
	m.values.Set(c.Last, level(clock.Last))
	for i, lane := range c.Lanes {
		m.values.Set(lane, uint64(clock.Data[i]))
		m.values.Set(c.Keep[i], level(clock.Keep[i]))
	}
	m.others = clock.Others
	m.eval.Reset()
	if m.eval.Value(c.Result) == 1 {
		result = &Result{Clock: m.clock, Valid: big.NewInt(1), Accepted: m.number(term.Wide{c.Accepted})}
		for _, member := range c.Members {
			result.Members = append(result.Members, m.number(member))
		}
	}
	for i, register := range c.Registers {
		m.next[i] = m.eval.Value(register.Next)
	}
	for i, register := range c.Registers {
		changed = changed || m.held(register) != m.next[i]
		m.values.Set(register.Symbol, m.next[i])
	}
	m.clock++
	return result, changed
}

func (m *Model) held(register rtl.Register) uint64 {
	value, _ := m.values.Get(register.Symbol)
	return value
}

func (m *Model) number(value term.Wide) *big.Int {
	limbs := make([]uint64, len(value))
	for i, limb := range value {
		limbs[i] = m.eval.Value(limb)
	}
	return term.JoinLimbs(limbs)
}
