package trial

// refill gives the unknowns that no edit has chosen, and some of the bytes that were read, random values.
func (e *editor) refill() {
	e.edited.fill = filler{seed: e.random.Uint64()}
	for _, q := range e.questions {
		// Whether an entry is there decides the path.
		if q.width == 1 && !e.isOrdinarily(q.slot) {
			e.edited.values[q.slot] = q.value
		}
	}
	// A run reads what it tests before what it computes with.
	for _, offset := range e.read[len(e.read)/2:] {
		e.edited.packet[offset] = byte(e.random.Uint32())
	}
}

// mutate changes a few of the bytes and unknowns that the latest run read, to values at which code tends to go wrong.
func (e *editor) mutate() {
	for range 1 + e.random.IntN(3) {
		odd := []uint64{0, 1, ^uint64(0), ^uint64(0) >> 1, e.random.Uint64(), e.random.Uint64N(64)}
		value := odd[e.random.IntN(len(odd))]
		pick := e.random.IntN(len(e.read) + len(e.questions) + 1)
		if pick < len(e.read) {
			// A half of a byte is often a field of its own, such as a header's length.
			mask := []byte{0xff, 0xff, 0x0f, 0xf0}[e.random.IntN(4)]
			old := &e.edited.packet[e.read[pick]]
			*old = *old&^mask | byte(value)&mask
		} else if asked := pick - len(e.read); asked < len(e.questions) && !e.isOrdinarily(e.questions[asked].slot) {
			e.edited.values[e.questions[asked].slot] = value
		}
	}
}
