package prove

import (
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/sim"
)

// effort is how hard concrete runs try. Its work counts terms evaluated, some 50 million a second.
type effort struct {
	rounds, work int
	// lengths and pauses are those of a few long frames, and of a few runs of idle clocks.
	lengths, pauses []int
}

var (
	// glance comes before the proof. Its long frames overflow a counter of 8 bits that counts bytes or beats.
	glance = effort{rounds: 6, work: 30_000_000, lengths: []int{300, 1518, 2100}, pauses: []int{20}}
	// onSuspicion is for a proof that failed. It overflows counters of 16 bits.
	onSuspicion = effort{rounds: 60, work: 500_000_000, lengths: []int{9216, 17_000, 66_000}, pauses: []int{300, 66_000}}
)

// tryTraffic plays streams made of the packets that cover the spec.
func (s *search) tryTraffic(e effort) *Counterexample {
	if s.packets == nil {
		s.packets = s.coverSpec()
	}
	limit := s.work + e.work
	for round := range e.rounds {
		if s.work > limit || s.ctx.Err() != nil {
			return nil
		}
		if found := s.play(s.mixedScript(round), nil); found != nil {
			return found
		}
	}
	for _, script := range s.longScripts(e) {
		if s.work+s.size*len(script.Clocks) > limit || s.ctx.Err() != nil {
			continue
		}
		if found := s.play(script, nil); found != nil {
			return found
		}
	}
	return nil
}

// coverSpec gives packets, the longest last. If the search for them is cut short, random ones have to do.
func (s *search) coverSpec() [][]byte {
	packets := [][]byte{nil}
	coverage, err := equiv.Cover(s.ctx, s.claim.Automata[s.claim.Design.Side.Other()], equiv.CoverOptions{})
	if err == nil {
		for _, packet := range coverage.Packets {
			packets = append(packets, packet.Data)
		}
	}
	return packets
}

// resized cuts a packet, or fills it up with random bytes.
func (s *search) resized(packet []byte, length int) []byte {
	length = max(length, claim.MinFrame)
	frame := slices.Clone(packet[:min(length, len(packet))])
	for len(frame) < length {
		frame = append(frame, byte(s.random.Uint32()))
	}
	return frame
}

func (s *search) send(script *sim.Script, frame []byte, idleness float64) {
	if s.covers(frame, nil) {
		script.Clocks = append(script.Clocks, sim.Beats(frame, len(s.machine.Circuit.Lanes), idleness, s.random)...)
	}
}

// mixedScript has each packet once, in a random order. The first rounds are the plainest: whole packets, back to
// back, from registers that are zero.
func (s *search) mixedScript(round int) (script sim.Script) {
	bytes := len(s.machine.Circuit.Lanes)
	for _, index := range s.random.Perm(len(s.packets)) {
		packet := s.packets[index]
		lengths := []int{len(packet), len(packet) + s.random.IntN(3*bytes), len(packet) - s.random.IntN(2*bytes)}
		s.send(&script, s.resized(packet, lengths[round%len(lengths)]), float64(round%2)/3)
	}
	if round%6 < 4 {
		return script
	}
	c := s.machine.Circuit
	roots := append(slices.Concat(c.Members...), c.Result, c.Accepted)
	script.Initial = map[string]uint64{}
	for _, register := range c.Registers {
		script.Initial[rtl.NameOf(register.Symbol)] = s.random.Uint64() & term.Mask(register.Symbol.Width)
		roots = append(roots, register.Next)
	}
	free := slices.DeleteFunc(clocked.Symbols(roots...), func(t *term.Term) bool { return rtl.KindOf(t) != rtl.Free })
	for i := range script.Clocks {
		script.Clocks[i].Others = map[string]uint64{}
		for _, symbol := range free {
			script.Clocks[i].Others[rtl.NameOf(symbol)] = s.random.Uint64() & term.Mask(symbol.Width)
		}
	}
	return script
}

// longScripts draw out the longest packet, and another, by bytes and by idle clocks.
func (s *search) longScripts(e effort) (scripts []sim.Script) {
	for _, packet := range [][]byte{s.packets[len(s.packets)-1], s.packets[s.random.IntN(len(s.packets))]} {
		for _, length := range e.lengths {
			var script sim.Script
			s.send(&script, s.resized(packet, length), 0)
			scripts = append(scripts, script)
		}
		for _, pause := range e.pauses {
			var script sim.Script
			s.send(&script, s.resized(packet, len(packet)), 0)
			rest := slices.Repeat([]sim.Clock{sim.Idle(len(s.machine.Circuit.Lanes))}, pause)
			script.Clocks = slices.Insert(script.Clocks, (len(script.Clocks)+1)/2, rest...)
			scripts = append(scripts, script)
		}
	}
	return scripts
}

// newRandom is seeded, so that results repeat.
func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }
