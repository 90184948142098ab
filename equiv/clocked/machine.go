package clocked

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// MaxLatency bounds the clocks from a frame's last beat to its result.
const MaxLatency = 4096

// owedWidth counts more results than can be on their way.
const owedWidth = 16

// Timing says how many clocks each part of a pipeline runs behind the stream.
type Timing struct {
	// Lags are by the name of a register. One that is not listed has none.
	Lags map[string]int `json:"lags,omitempty"`
	// Outputs is the lag of the result's ports.
	Outputs int `json:"outputs"`
}

// Machine is a circuit after its reset, with its pipeline taken out.
//
// At the machine's clock t, a register holds what the circuit's does at t plus its lag. So a register that
// reads one of the same lag sees its Current value, and one that reads the stage before sees its Next value.
// No other read is allowed, and only lag 0 may read the stream. A stage that only feeds forward thereby becomes
// plain logic, whose registers nobody reads as Current.
type Machine struct {
	Terms   *term.Builder
	Circuit *rtl.Circuit
	// Result, Accepted and Members are the outputs.
	Result, Accepted *term.Term
	Members          []term.Wide
	// Position and Owed are registers of the proof: the beats of the present frame so far, and the frames that
	// have ended and have no result yet.
	Position, Owed *term.Term
	// Orderly says that this clock gives no result that is not owed, and Legal that its beat obeys the interface.
	Orderly, Legal *term.Term

	timing    Timing
	registers map[*term.Term]rtl.Register
	// next defines each symbol of the kind Next.
	next map[*term.Term]*term.Term
	// real has the circuit at each of its own clocks, from that of the reset on.
	real []*Scope
}

// NewMachine is an error if the timing does not fit the circuit.
func NewMachine(c *rtl.Circuit, timing Timing) (*Machine, error) {
	b := c.Terms
	m := &Machine{Terms: b, Circuit: c, timing: timing}
	m.registers, m.next = map[*term.Term]rtl.Register{}, map[*term.Term]*term.Term{}
	var misfit error
	stages := map[int]*Scope{}
	read := func(t *term.Term, lag int) *term.Term {
		if lag < 0 || lag > MaxLatency {
			misfit = fmt.Errorf("a lag of %d clocks is out of range", lag)
		}
		if stages[lag] == nil {
			stages[lag] = NewScope(b, func(symbol *term.Term) *term.Term {
				seen := m.seenFrom(lag, symbol)
				if seen == nil {
					misfit = fmt.Errorf("%s cannot be read at a lag of %d clocks", symbol.Name, lag)
				}
				return seen
			})
		}
		return stages[lag].Read(t)
	}
	// The reset goes first, since what only it reads has no part in the timing.
	running := Running(c)
	for _, register := range c.Registers {
		m.registers[register.Symbol] = register
		m.next[Next.Of(b, register.Symbol)] = read(running.Read(register.Next), m.lag(register.Symbol))
	}
	output := func(t *term.Term) *term.Term { return read(running.Read(t), timing.Outputs) }
	m.Result, m.Accepted = output(c.Result), output(c.Accepted)
	for _, member := range c.Members {
		m.Members = append(m.Members, each(member, output))
	}
	m.addMonitor()
	return m, misfit
}

// Running reads a circuit's terms as they are once the reset is over.
func Running(c *rtl.Circuit) *Scope {
	return NewScope(c.Terms, func(symbol *term.Term) *term.Term {
		if symbol == c.Reset {
			return c.Terms.Bool(false)
		}
		return nil
	})
}

func each(terms []*term.Term, change func(*term.Term) *term.Term) []*term.Term {
	changed := make([]*term.Term, len(terms))
	for i, t := range terms {
		changed[i] = change(t)
	}
	return changed
}

func (m *Machine) lag(register *term.Term) int { return m.timing.Lags[rtl.NameOf(register)] }

// seenFrom gives a symbol of the circuit as logic of some lag reads it, or nil if it cannot.
func (m *Machine) seenFrom(lag int, symbol *term.Term) *term.Term {
	switch kind := rtl.KindOf(symbol); {
	case kind == rtl.Free:
		return m.Apart(symbol, fmt.Sprint("lag ", lag))
	case kind == rtl.Stream && lag == 0, kind == rtl.Current && m.lag(symbol) == lag:
		return symbol
	case kind == rtl.Current && m.lag(symbol) == lag-1:
		return Next.Of(m.Terms, symbol)
	default:
		return nil
	}
}

// Apart gives an arbitrary value that stands for a symbol on one occasion.
func (m *Machine) Apart(symbol *term.Term, occasion string) *term.Term {
	return rtl.Free.Symbol(m.Terms, symbol.Name+" at "+occasion, symbol.Width)
}

// Monitor gives the symbols of a machine's Position and Owed.
func Monitor(b *term.Builder) (position, owed *term.Term) {
	return rtl.Current.Symbol(b, "beats so far", term.LengthWidth), rtl.Current.Symbol(b, "results owed", owedWidth)
}

func (m *Machine) addMonitor() {
	b, c := m.Terms, m.Circuit
	m.Position, m.Owed = Monitor(b)
	ends := b.And(c.Valid, c.Last)
	counted := b.Ite(c.Last, b.Const(0, term.LengthWidth), b.AddConst(m.Position, 1))
	m.next[Next.Of(b, m.Position)] = b.Ite(c.Valid, counted, m.Position)
	m.next[Next.Of(b, m.Owed)] = b.Sub(b.Add(m.Owed, b.ZeroExtend(ends, owedWidth)), b.ZeroExtend(m.Result, owedWidth))
	isOwed := b.Or(ends, b.Ne(m.Owed, b.Const(0, owedWidth)))
	m.Orderly = b.And(b.Implies(m.Result, isOwed), b.Ule(m.Owed, b.Const(MaxLatency, owedWidth)))

	size := len(c.Keep)
	rules := []*term.Term{c.Keep[0], b.Or(c.Last, c.Keep[size-1])}
	for i := 1; i < size; i++ {
		rules = append(rules, b.Implies(c.Keep[i], c.Keep[i-1]))
	}
	for beats := 0; beats*size < claim.MinFrame; beats++ {
		longEnough := b.Not(c.Last)
		if lane := claim.MinFrame - 1 - beats*size; lane < size {
			longEnough = c.Keep[lane]
		}
		rules = append(rules, b.Implies(b.Eq(m.Position, b.Const(uint64(beats), term.LengthWidth)), longEnough))
	}
	m.Legal = b.Implies(c.Valid, b.And(rules...))
}

// Definition gives what a symbol of the kind Next stands for, or nil if there is no such register.
func (m *Machine) Definition(next *term.Term) *term.Term { return m.next[next] }

// Clock gives the machine during one clock. held gives what a register holds, and input the value of a symbol
// of the kind Stream or Free.
func (m *Machine) Clock(held, input func(symbol *term.Term) *term.Term) *Scope {
	var clock *Scope
	clock = NewScope(m.Terms, func(symbol *term.Term) *term.Term {
		switch kind := rtl.KindOf(symbol); {
		case kind == rtl.Current:
			return held(symbol)
		case kind == rtl.Stream, kind == rtl.Free:
			return input(symbol)
		case m.next[symbol] != nil:
			return clock.Read(m.next[symbol])
		default:
			return nil
		}
	})
	return clock
}

// After gives what the registers hold after a clock.
func (m *Machine) After(clock *Scope) func(register *term.Term) *term.Term {
	return func(register *term.Term) *term.Term { return clock.Read(Next.Of(m.Terms, register)) }
}

// offset is that of the present beat's first byte, plus some.
func (m *Machine) offset(plus int) *term.Term {
	size := uint64(len(m.Circuit.Lanes))
	return m.Terms.Sum(term.MaxWidth, uint64(plus), []*term.Term{m.Position}, []uint64{size})
}

// Beat gives the stream's symbols during the beat of the packet at Position, which must be Unfinished. The packet's
// bytes are unknown past its end, so they stand for the junk in a last beat too.
func (m *Machine) Beat() map[*term.Term]*term.Term {
	b, c := m.Terms, m.Circuit
	left := b.Sub(b.Length(), m.offset(0))
	exceeds := func(bytes int) *term.Term { return b.Ult(b.Const(uint64(bytes), term.MaxWidth), left) }
	beat := map[*term.Term]*term.Term{c.Valid: b.Bool(true), c.Last: b.Not(exceeds(len(c.Lanes)))}
	for i, lane := range c.Lanes {
		beat[lane], beat[c.Keep[i]] = b.Byte(m.offset(i)), exceeds(i)
	}
	return beat
}

// Unfinished says that the packet has a beat at Position.
func (m *Machine) Unfinished() *term.Term { return m.Terms.Has(m.offset(1)) }

// Initial gives what a register holds at the machine's first clock.
func (m *Machine) Initial(register *term.Term) *term.Term {
	if register == m.Position || register == m.Owed {
		return m.Terms.Const(0, register.Width)
	}
	return m.circuitAt(m.lag(register)).Read(register)
}

// Quiet says that the circuit gives no result in the clocks before the machine's first outputs.
func (m *Machine) Quiet() *term.Term {
	var quiet []*term.Term
	for clock := range m.timing.Outputs {
		quiet = append(quiet, m.Terms.Not(m.circuitAt(clock).Read(m.Circuit.Result)))
	}
	return m.Terms.And(quiet...)
}

// resetClock is the circuit's clock during which the reset is high. No beat comes then, and the registers may
// hold anything. A circuit without a reset starts at clock 0, from its initial values.
const resetClock = -1

// circuitAt gives the circuit at one of its own clocks, for any inputs.
func (m *Machine) circuitAt(clock int) *Scope {
	for len(m.real) <= clock-resetClock {
		now := len(m.real) + resetClock
		m.real = append(m.real, NewScope(m.Terms, func(symbol *term.Term) *term.Term { return m.valueAt(now, symbol) }))
	}
	return m.real[clock-resetClock]
}

func (m *Machine) valueAt(clock int, symbol *term.Term) *term.Term {
	c := m.Circuit
	register, isRegister := m.registers[symbol]
	isFirst := clock == resetClock || clock == 0 && !c.HasReset
	switch {
	case symbol == c.Reset:
		return m.Terms.Bool(clock == resetClock)
	case symbol == c.Valid && clock == resetClock:
		return m.Terms.Bool(false)
	case isRegister && !isFirst:
		return m.circuitAt(clock - 1).Read(register.Next)
	case isRegister && !c.HasReset && register.Initial != nil:
		return register.Initial
	default:
		return m.Apart(symbol, fmt.Sprint("clock ", clock))
	}
}

// Answered says that the frame which ends in a clock gets its result within delay more, whatever the stream
// brings meanwhile, and that this result meets correct, a condition from Correct.
func (m *Machine) Answered(clock *Scope, delay int, correct *term.Term) *term.Term {
	b := m.Terms
	// ahead counts the results that are yet to come before the frame's own.
	ahead := clock.Read(m.Owed)
	var legal, comes, meets []*term.Term
	for later := 0; later <= delay; later++ {
		if later > 0 {
			clock = m.Later(clock, later)
			legal = append(legal, clock.Read(m.Legal))
		}
		result := clock.Read(m.Result)
		isOwn := b.And(result, b.Eq(ahead, b.Const(0, owedWidth)))
		if !isOwn.IsZero() {
			comes, meets = append(comes, isOwn), append(meets, b.Implies(isOwn, m.Given(clock, correct)))
		}
		ahead = b.Sub(ahead, b.ZeroExtend(result, owedWidth))
	}
	return b.Implies(b.And(legal...), b.And(b.Or(comes...), b.And(meets...)))
}

// Later gives the clock that follows another and is some clocks past a frame's end, with arbitrary inputs.
func (m *Machine) Later(before *Scope, past int) *Scope {
	occasion := fmt.Sprint("the end plus ", past)
	return m.Clock(m.After(before), func(symbol *term.Term) *term.Term { return m.Apart(symbol, occasion) })
}

// Given puts the outputs during a clock in place of the ports in a condition from Correct.
func (m *Machine) Given(clock *Scope, correct *term.Term) *term.Term {
	outputs := map[*term.Term]*term.Term{}
	for i, output := range slices.Concat(append([]term.Wide{{m.Accepted}}, m.Members...)...) {
		outputs[claim.PortSymbol(m.Terms, i, output.Width)] = output
	}
	return NewScope(m.Terms, func(symbol *term.Term) *term.Term {
		if outputs[symbol] == nil {
			return nil
		}
		return clock.Read(outputs[symbol])
	}).Read(correct)
}
