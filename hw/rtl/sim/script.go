// Package sim runs a design on a stream of frames: in Icarus Verilog, or as the terms that parsegate read.
// It is not trusted.
package sim

import (
	"math/big"
	"math/rand/v2"
	"slices"
)

// Clock is the inputs during one clock.
type Clock struct {
	Valid, Last bool
	// Data has a byte for each lane, and Keep a bit.
	Data []byte
	Keep []bool
	// Others has the further inputs and the undefined values that are not zero, by rtl.LimbName.
	Others map[string]uint64
}

// Kept counts the lanes that are kept, from the first.
func (c Clock) Kept() int {
	if unkept := slices.Index(c.Keep, false); unkept >= 0 {
		return unkept
	}
	return len(c.Keep)
}

// Idle gives a clock without a beat, and with zeros on the bus.
func Idle(bytes int) Clock { return Clock{Data: make([]byte, bytes), Keep: make([]bool, bytes)} }

// Junk gives a clock without a beat, and with anything on the bus.
func Junk(bytes int, random *rand.Rand) Clock {
	c := Idle(bytes)
	c.Last = random.IntN(2) == 0
	for i := range bytes {
		c.Data[i], c.Keep[i] = byte(random.Uint32()), random.IntN(2) == 0
	}
	return c
}

// Beats cuts a frame into beats, with junk in the lanes that the last does not keep. Before each it puts idle
// clocks, for as long as a throw falls below idleness.
func Beats(frame []byte, bytes int, idleness float64, random *rand.Rand) (clocks []Clock) {
	for part := range slices.Chunk(frame, bytes) {
		for random.Float64() < idleness {
			clocks = append(clocks, Junk(bytes, random))
		}
		beat := Junk(bytes, random)
		beat.Valid, beat.Last = true, false
		copy(beat.Data, part)
		for i := range beat.Keep {
			beat.Keep[i] = i < len(part)
		}
		clocks = append(clocks, beat)
	}
	clocks[len(clocks)-1].Last = true
	return clocks
}

// Script is all that a run depends on. Its clocks come after one of reset.
type Script struct {
	// Initial has what the registers hold before the reset, by rtl.LimbName, unless that is zero.
	Initial map[string]uint64
	Clocks  []Clock
}

// Frame is a frame of a script, with the clocks of its first and last beats.
type Frame struct {
	Data        []byte
	First, Last int
}

// Frames lists those that end within the script.
func (s Script) Frames() (frames []Frame) {
	var frame Frame
	for i, clock := range s.Clocks {
		if !clock.Valid {
			continue
		}
		if frame.Data == nil {
			frame.First = i
		}
		frame.Data, frame.Last = append(frame.Data, clock.Data[:clock.Kept()]...), i
		if clock.Last {
			frames, frame = append(frames, frame), Frame{}
		}
	}
	return frames
}

// Result is what the ports hold in a clock in which result_valid is not low. A value is nil if some of its bits
// are undefined.
type Result struct {
	Clock           int
	Valid, Accepted *big.Int
	Members         []*big.Int
}
