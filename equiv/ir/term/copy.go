package term

import "slices"

// A program may copy some of the packet to its stack, and read the copy at a computed place. The lifter gives
// such a read as a choice among words, shifted down by whole bytes. Where the words are the packet's, this
// file makes it a read of the packet.

// Copy says that Count bytes of a row, from index First on, are the packet's bytes from the offset From.
type Copy struct {
	First, Count int
	From         *Term
	// Size, if set, is how many of them were copied. The others are what they were before.
	Size *Term
}

// Copied gives what a row's byte is after a copy, if it was before until then. index is within the copy.
func (b *Builder) Copied(c Copy, index int, before *Term) *Term {
	rank := index - c.First
	read := b.Byte(b.AddConst(c.From, int64(rank)))
	if c.Size == nil {
		return read
	}
	size := b.ZeroExtend(c.Size, MaxWidth)
	return b.Ite(b.Ule(size, b.Const(uint64(rank), MaxWidth)), before, read)
}

// FindCopy gives the last copy within a row of bytes. Its Count is zero if there is none.
func (b *Builder) FindCopy(row []*Term) Copy {
	// isCopied is all that the answer rests on: to copy a byte again would change nothing. The rest is a guess.
	isCopied := func(c Copy, index int) bool { return b.Copied(c, index, row[index]) == row[index] }
	for last, t := range slices.Backward(row) {
		c := Copy{First: last}
		switch {
		case t.Op == OpByte:
			c.From = t.Args[0]
			for c.First > 0 && row[c.First-1] == b.Byte(b.AddConst(c.From, -1)) {
				c.First, c.From = c.First-1, b.AddConst(c.From, -1)
			}
		case t.Op == OpIte && t.Args[2].Op == OpByte && t.Args[0].Op == OpUle:
			size, rank := t.Args[0].Args[0], t.Args[0].Args[1]
			if !rank.IsConst() || rank.Value > uint64(last) {
				continue
			}
			c = Copy{First: last - int(rank.Value), From: b.AddConst(t.Args[2].Args[0], -int64(rank.Value)), Size: size}
		default:
			continue
		}
		for c.First+c.Count <= last && isCopied(c, c.First+c.Count) {
			c.Count++
		}
		return c
	}
	return Copy{}
}

// Bytes gives those of some words, the lowest first.
func (b *Builder) Bytes(words ...*Term) (row []*Term) {
	for _, word := range words {
		for low := 0; low < MaxWidth; low += 8 {
			row = append(row, b.Slice(b.ZeroExtend(word, MaxWidth), low, 8))
		}
	}
	return row
}

// maxWords is the size of a BPF stack.
const maxWords = 64

// wordsOf takes apart a tree of choices, each of which is whether one index is at most a constant. It gives
// the words for the index from first on. If choice is no such tree it is the one word, and index is nil.
func wordsOf(choice *Term) (index *Term, first uint64, words []*Term) {
	isChoice := func(t *Term) bool {
		return t.Op == OpIte && t.Args[0].Op == OpUle && t.Args[0].Args[1].IsConst() &&
			(index == nil || t.Args[0].Args[0] == index)
	}
	limit := func(t *Term) uint64 { return t.Args[0].Args[1].Value }
	if !isChoice(choice) {
		return nil, 0, []*Term{choice}
	}
	index = choice.Args[0].Args[0]
	var last uint64
	for t := choice; isChoice(t); t = t.Args[1] {
		first = limit(t)
	}
	for t := choice; isChoice(t); t = t.Args[2] {
		last = limit(t) + 1
	}
	// The ends are guesses, but each word is what the tree gives for its index.
	for at := first; at <= last && len(words) < maxWords; at++ {
		t := choice
		for isChoice(t) {
			t = t.Arm(t.Args[0].Compute([]uint64{at, limit(t)}))
		}
		words = append(words, t)
	}
	return index, first, words
}

// readCopy gives the low byte of a shift to the right, if that picks a byte among words that hold a copy.
// Otherwise it gives nil.
func (b *Builder) readCopy(shift *Term) *Term {
	choice, amount := shift.Args[0], shift.Args[1]
	if shift.Width < 16 || !choice.Contains(OpByte) || amount.Width <= 3 || amount.Width > 6 ||
		!b.Slice(amount, 0, 3).IsZero() {
		return nil
	}
	// place counts bytes: eight times the index, plus the byte within the word.
	place := b.ZeroExtend(b.Slice(amount, 3, amount.Width-3), 3)
	index, first, words := wordsOf(choice)
	if index != nil {
		if index.Width > MaxWidth-3 || first >= 1<<32 {
			return nil
		}
		place = b.Concat(index, place)
	}
	c := b.FindCopy(b.Bytes(words...))
	if c.Count < 2 {
		return nil
	}
	number := func(n uint64) *Term { return b.Const(n, MaxWidth) }
	place = b.ZeroExtend(place, MaxWidth)
	start := 8*first + uint64(c.First)
	rank := b.Sub(place, number(start))
	isCopied := b.And(b.Ule(number(start), place), b.Ult(place, number(start+uint64(c.Count))))
	if c.Size != nil {
		isCopied = b.And(isCopied, b.Ult(rank, b.ZeroExtend(c.Size, MaxWidth)))
	}
	return b.Ite(isCopied, b.Byte(b.Add(c.From, rank)), b.intern(&Term{Op: OpSlice, Width: 8, Args: []*Term{shift}}))
}
