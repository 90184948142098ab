package term

import "slices"

// A memory is a set of bytes that were written, each at an address of one or more words, the last of
// which is an offset. What was never written is not part of it: a read says what lies underneath.
//
// A term of 64 bits can name a memory. Zero names the empty one, so a register starts as that. Nothing
// may depend on which other numbers name which memories, except that equal memories have equal names.
// To a solver, Put and Fetch are unknown functions. That loses proofs but makes none false, and it loses
// few, because Fetch looks through every Put that it can see.

// The places of the operands of OpPut and OpFetch.
const (
	memoryArg       = 0
	byteArg         = 1
	putCountArg     = 2
	putAddressArg   = 3
	fetchAddressArg = 2
)

// IsMemoryShape reports whether args suit an OpPut or an OpFetch.
func IsMemoryShape(op Op, args []*Term) bool {
	for i, arg := range args {
		if i == byteArg && arg.Width != 8 || i != byteArg && arg.Width != MaxWidth {
			return false
		}
	}
	return len(args) > putAddressArg || op == OpFetch && len(args) > fetchAddressArg
}

// NoWrites is the empty memory.
func (b *Builder) NoWrites() *Term { return b.Const(0, MaxWidth) }

// Put gives memory with count copies of a byte, from address on.
//
// In normal form, single bytes that are plainly apart are written in rising order, and a byte that is
// plainly overwritten is gone. So stores of any widths and in any order meet in one term.
func (b *Builder) Put(memory, value, count *Term, address ...*Term) *Term {
	needWidth(memory, MaxWidth)
	needWidth(value, 8)
	needWidth(count, MaxWidth)
	if count.IsZero() {
		return memory
	}
	var above []*Term
	for isOne(count) && len(above) < maxPassed && memory.Op == OpPut && isOne(memory.Args[putCountArg]) {
		order, known := b.compareAddresses(memory.Args[putAddressArg:], address)
		if !known || order < 0 {
			break
		}
		if order > 0 {
			above = append(above, memory)
		}
		memory = memory.Args[memoryArg]
	}
	memory = b.node(OpPut, MaxWidth, slices.Concat([]*Term{memory, value, count}, address)...)
	for _, put := range slices.Backward(above) {
		memory = b.node(OpPut, MaxWidth, slices.Concat([]*Term{memory}, put.Args[byteArg:])...)
	}
	return memory
}

// maxPassed is how many writes a new one is moved below. It covers the longest tunnel headers, and
// keeps the rewriting of a value of kilobytes from taking quadratic time.
const maxPassed = 256

func isOne(t *Term) bool { return t.IsConst() && t.Value == 1 }

// compareAddresses orders two addresses that are equal, or that differ by a constant in some word.
// Later words count for more.
func (b *Builder) compareAddresses(x, y []*Term) (order int, known bool) {
	if len(x) != len(y) {
		return 0, false
	}
	known = true
	for i := range slices.Backward(x) {
		distance, constant := b.distance(x[i], y[i])
		switch {
		case !constant:
			known = false
		case distance < 0:
			return -1, true
		case distance > 0:
			return 1, true
		}
	}
	return 0, known
}

// distance gives x - y if that is plainly a constant.
func (b *Builder) distance(x, y *Term) (distance int64, constant bool) {
	switch {
	case x == y:
		return 0, true
	case x.IsConst() && y.IsConst():
		return int64(x.Value - y.Value), true
	case x.symbols != y.symbols:
		return 0, false
	}
	difference := b.Sub(x, y)
	return int64(difference.Value), difference.IsConst()
}

// Fetch gives the byte that memory has at address, or underneath if it has none.
func (b *Builder) Fetch(memory, underneath *Term, address ...*Term) *Term {
	needWidth(memory, MaxWidth)
	needWidth(underneath, 8)
	if memory.IsZero() {
		return underneath
	}
	f := fetcher{b: b, underneath: underneath, address: address}
	f.question = f.unknownIn(b.NoWrites())
	return f.from(memory)
}

type fetcher struct {
	b          *Builder
	underneath *Term
	address    []*Term
	// question stands for underneath and address together.
	question *Term
}

// fetched is the key of an answer of from. The arms of a choice share the memories below it, and a program reads
// one byte from many memories that have most writes in common.
type fetched struct{ memory, question *Term }

func (f *fetcher) unknownIn(memory *Term) *Term {
	return f.b.node(OpFetch, 8, slices.Concat([]*Term{memory, f.underneath}, f.address)...)
}

func (f *fetcher) from(memory *Term) *Term {
	key := fetched{memory, f.question}
	switch {
	case memory.IsZero():
		return f.underneath
	case memory.Op == OpPut:
		// Most writes plainly lie elsewhere, which is quicker to see again than to remember.
		hit := f.hits(memory)
		if hit.IsOnes() {
			return memory.Args[byteArg]
		}
		return f.b.Ite(hit, memory.Args[byteArg], f.from(memory.Args[memoryArg]))
	case memory.Op != OpIte:
		return f.unknownIn(memory)
	case f.b.fetches[key] == nil:
		f.b.fetches[key] = f.b.Ite(memory.Args[0], f.from(memory.Args[1]), f.from(memory.Args[2]))
	}
	return f.b.fetches[key]
}

// hits is the condition that a write covers the address.
func (f *fetcher) hits(put *Term) *Term {
	b, count, written := f.b, put.Args[putCountArg], put.Args[putAddressArg:]
	if len(written) != len(f.address) {
		return b.lies
	}
	last := len(written) - 1
	var hit *Term
	if distance, constant := b.distance(f.address[last], written[last]); constant {
		hit = b.Ult(b.Const(uint64(distance), MaxWidth), count)
	} else if isOne(count) {
		hit = b.Eq(f.address[last], written[last])
	} else {
		hit = b.Ult(b.Sub(f.address[last], written[last]), count)
	}
	for i := 0; i < last && !hit.IsZero(); i++ {
		hit = b.And(hit, b.Eq(f.address[i], written[i]))
	}
	return hit
}

// Memories gives concrete runs the meaning of OpPut and OpFetch. The zero value is ready to use.
// Runs whose memories are read together must share one.
type Memories struct {
	// puts has the operands of each write. The memory that it makes is named by its index plus one.
	puts [][]uint64
}

// Compute gives the value of an OpPut or an OpFetch from those of its operands.
func (m *Memories) Compute(op Op, args []uint64) uint64 {
	if op == OpPut {
		m.puts = append(m.puts, slices.Clone(args))
		return uint64(len(m.puts))
	}
	address := args[fetchAddressArg:]
	last := len(address) - 1
	// Each write lies over an earlier one, so the names fall.
	for name, newest := args[memoryArg], uint64(len(m.puts)); name != 0 && name <= newest; {
		put := m.puts[name-1]
		written := put[putAddressArg:]
		sameKey := len(written) == len(address) && slices.Equal(written[:last], address[:last])
		if sameKey && address[last]-written[last] < put[putCountArg] {
			return put[byteArg]
		}
		name, newest = put[memoryArg], name-1
	}
	return args[byteArg]
}
