package prove

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/option"
)

const (
	// maxBeats is how far into a frame a design is followed before it must have settled. It covers a frame of
	// 1,518 bytes at 32 bits. The terms of a beat build on those before, so time grows with the square.
	maxBeats = 400
	// maxLayerStates allows for the idle patterns of five stages that could not be taken out.
	maxLayerStates = 32
	// earliestEndless is the length in bytes from which a design whose counters still move may be done with a
	// frame. Ethernet pads a frame to this.
	earliestEndless = 60
)

var errTooManyStates = errors.New("the design's control registers take too many values between two beats; " +
	"a counter of frames or of idle clocks that steers the result does that")

// findRegisters lists the registers that the machine remembers, and those of them that steer: their values
// follow from tvalid and tlast alone.
func (s *search) findRegisters() {
	m, c := s.machine, s.machine.Circuit
	sources := map[*term.Term][]*term.Term{}
	var visit func(symbols []*term.Term)
	visit = func(symbols []*term.Term) {
		for _, symbol := range symbols {
			if _, seen := sources[symbol]; seen {
				continue
			}
			sources[symbol] = nil
			switch rtl.KindOf(symbol) {
			case rtl.Current:
				s.held = append(s.held, symbol)
				sources[symbol] = []*term.Term{clocked.Next.Of(s.terms, symbol)}
			case clocked.Next:
				sources[symbol] = clocked.Symbols(m.Definition(symbol))
			}
			visit(sources[symbol])
		}
	}
	visit(clocked.Symbols(append(slices.Concat(m.Members...), m.Result, m.Accepted, m.Position, m.Owed)...))
	isData := map[*term.Term]bool{}
	for _, symbol := range slices.Concat(c.Lanes, c.Keep) {
		isData[symbol] = true
	}
	for known := 0; known != len(isData); {
		known = len(isData)
		for symbol, from := range sources {
			if slices.ContainsFunc(from, func(source *term.Term) bool { return isData[source] }) {
				isData[symbol] = true
			}
		}
	}
	for _, register := range s.held {
		if register == m.Owed || !isData[register] && register != m.Position {
			s.steering = append(s.steering, register)
		}
	}
}

// unroll finds an invariant with a layer of states for each beat of a frame, until the design has settled. Each
// state gives the registers as terms of the packet, and of what they held when the frame began.
func (s *search) unroll() (*clocked.Argument, error) {
	between := &layer{between: true, byKey: map[string]*state{}}
	first := s.admit(between, &arrival{held: s.machine.Initial, path: []*term.Term{s.claim.Domain}})
	// A frame's end may weaken the states that the next begins from, and all else rests on those.
	for len(between.stale) > 0 {
		if err := s.followFrame(between); err != nil {
			return nil, err
		}
	}
	return s.write(first), s.err
}

// settle follows the moves that stay within a layer.
func (s *search) settle(l *layer) error {
	for len(l.stale) > 0 && len(l.states) <= maxLayerStates && s.err == nil {
		from := l.stale[0]
		l.stale = l.stale[1:]
		s.follow(from, idle, l)
		if l.endless {
			s.follow(from, more, l)
		}
	}
	if len(l.states) > maxLayerStates {
		return errTooManyStates
	}
	return s.err
}

func (s *search) follow(from *state, kind moveKind, into *layer) {
	from.moves[kind] = nil
	if a := s.move(from, kind); a != nil {
		from.moves[kind] = s.admit(into, a)
	}
}

// advance gives the layer that one more beat leads to.
func (s *search) advance(from *layer, endless bool) (*layer, error) {
	next := &layer{endless: endless, byKey: map[string]*state{}}
	for _, state := range from.states {
		s.follow(state, more, next)
	}
	return next, s.settle(next)
}

func (s *search) followFrame(between *layer) error {
	if err := s.settle(between); err != nil {
		return err
	}
	s.states = len(between.states)
	current := &layer{byKey: maps.Clone(between.byKey), states: slices.Clone(between.states)}
	for beats := 1; len(current.states) > 0; beats++ {
		s.horizon = max(s.horizon, beats)
		for _, state := range current.states {
			s.follow(state, last, between)
		}
		if current.endless {
			break
		}
		if beats > maxBeats {
			return fmt.Errorf("the design has not settled %d beats into a frame; bound the frames with %s", maxBeats,
				option.MaxFrame)
		}
		var err error
		current, err = s.nextLayer(current, beats)
		if err != nil {
			return err
		}
	}
	return s.err
}

// nextLayer gives the states after some beats: endless ones, if they say enough to show the result.
func (s *search) nextLayer(current *layer, beats int) (*layer, error) {
	next, err := s.advance(current, false)
	if err != nil || len(next.states) == 0 {
		return next, err
	}
	hasStopped := slices.Equal(slices.Sorted(maps.Keys(next.byKey)), slices.Sorted(maps.Keys(current.byKey)))
	isDue := bits.OnesCount(uint(beats)) == 1 && beats*len(s.machine.Circuit.Lanes) >= earliestEndless
	if !hasStopped && !isDue {
		return next, nil
	}
	var moves [][3]*state
	for _, state := range current.states {
		moves = append(moves, state.moves)
	}
	endless, err := s.advance(current, true)
	if err == nil && s.answers(endless) {
		return endless, nil
	}
	for i, state := range current.states {
		state.moves = moves[i]
	}
	// Going on is of no use if a frame that ends here is in doubt already.
	if isDue && !s.answers(next) {
		return nil, fmt.Errorf("the result of a frame of %d beats could not be shown to be right", beats+1)
	}
	return next, s.err
}

// answers reports whether each frame that ends in a layer gets its result.
func (s *search) answers(l *layer) bool {
	for _, state := range l.states {
		a := s.move(state, last)
		if a != nil && s.solve(append(a.path, s.terms.Not(s.machine.Answered(a.clock, s.delay, s.correct)))...) != nil {
			return false
		}
	}
	return true
}

// write gives the states that first leads to.
func (s *search) write(first *state) *clocked.Argument {
	argument := &clocked.Argument{Timing: s.timing, Delay: s.delay, Legs: []clocked.Leg{s.leg}}
	order := []*state{first}
	for i := 0; i < len(order); i++ {
		from := order[i]
		written := clocked.State{Between: from.between}
		for _, register := range s.held {
			if value := from.values[register]; value != nil {
				written.Equations = append(written.Equations, [2]int{s.table.Add(register), s.table.Add(value)})
			}
		}
		for number, fact := range from.facts {
			written.Facts, written.Result.Using = append(written.Facts, s.table.Add(fact)), append(written.Result.Using, number)
		}
		for kind, move := range []*clocked.Move{&written.Idle, &written.More, &written.Last} {
			to := from.moves[kind]
			if to != nil && !slices.Contains(order, to) {
				order = append(order, to)
			}
			// The index of nil is clocked.Never.
			*move = clocked.Move{To: slices.Index(order, to), Reason: written.Result}
		}
		argument.States = append(argument.States, written)
	}
	return argument
}
