package prove

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// FindTiming gives each register a lag that clocked.Machine allows, so as to take out the most stages.
//
// The rules are bounds on differences: a reader lags at most one clock more than what it reads, and no less,
// and a reader of the stream not at all. So the greatest lags are the lengths of shortest paths.
func FindTiming(c *rtl.Circuit) clocked.Timing {
	running := clocked.Running(c)
	// The outputs count as one more register, whose symbol is nil.
	sources := map[*term.Term][]*term.Term{}
	readers := map[*term.Term][]*term.Term{}
	var front []*term.Term
	note := func(reader *term.Term, values ...*term.Term) {
		for i, value := range values {
			values[i] = running.Read(value)
		}
		for _, symbol := range clocked.Symbols(values...) {
			switch rtl.KindOf(symbol) {
			case rtl.Stream:
				front = append(front, reader)
			case rtl.Current:
				sources[reader], readers[symbol] = append(sources[reader], symbol), append(readers[symbol], reader)
			}
		}
	}
	for _, register := range c.Registers {
		note(register.Symbol, register.Next)
	}
	outputs := []*term.Term{c.Result, c.Accepted}
	for _, member := range c.Members {
		outputs = append(outputs, member...)
	}
	note(nil, outputs...)

	lags := map[*term.Term]int{}
	var order []*term.Term
	for lag := 0; len(front) > 0; lag++ {
		var behind []*term.Term
		for ; len(front) > 0; front = front[1:] {
			register := front[0]
			if _, isPlaced := lags[register]; !isPlaced {
				lags[register], order = lag, append(order, register)
				front, behind = append(front, sources[register]...), append(behind, readers[register]...)
			}
		}
		front = behind
	}
	// A delayed copy of a counter has now come too late, so that its readers see it as state. It goes back by a
	// clock and sees its own sources so instead, which ends at the counter, where the state is anyway.
	haveLag := func(registers []*term.Term, lag int) bool {
		return !slices.ContainsFunc(registers, func(other *term.Term) bool { return lags[other] != lag })
	}
	for hasMoved := true; hasMoved; {
		hasMoved = false
		for _, register := range slices.Backward(order) {
			lag := lags[register]
			if register != nil && lag > 0 && haveLag(readers[register], lag) && haveLag(sources[register], lag-1) {
				lags[register], hasMoved = lag-1, true
			}
		}
	}
	timing := clocked.Timing{Lags: map[string]int{}, Outputs: lags[nil]}
	for register, lag := range lags {
		if register != nil && lag > 0 {
			timing.Lags[rtl.NameOf(register)] = lag
		}
	}
	return timing
}
