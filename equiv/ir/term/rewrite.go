package term

import "slices"

// Memo maps terms of one Builder to values, and can be emptied in constant time. The zero value
// is ready to use.
type Memo[V any] struct {
	entries []memoEntry[V]
	epoch   uint64
}

type memoEntry[V any] struct {
	epoch uint64 // one more than the Memo's, so that the zero entry is absent
	value V
}

// Reset empties the memo.
func (m *Memo[V]) Reset() { m.epoch++ }

// Get gives the value stored for t.
func (m *Memo[V]) Get(t *Term) (value V, found bool) {
	if t.id < len(m.entries) && m.entries[t.id].epoch == m.epoch+1 {
		return m.entries[t.id].value, true
	}
	return value, false
}

// Set stores a value for t.
func (m *Memo[V]) Set(t *Term, value V) {
	if t.id >= len(m.entries) {
		// IDs keep rising, so leave room for half as many again.
		size := t.id + 1 + t.id/2
		m.entries = append(m.entries, make([]memoEntry[V], size-len(m.entries))...)
	}
	m.entries[t.id] = memoEntry[V]{m.epoch + 1, value}
}

// Rewriter replaces the symbols in terms and brings the results to normal form, each term once
// until Reset.
type Rewriter struct {
	// Terms builds the results.
	Terms *Builder
	// Symbol gives the replacement of a symbol, whose own arguments are already rewritten. It is
	// not asked about OpPut and OpFetch, whose meaning is fixed.
	Symbol func(symbol *Term) *Term

	// foreign says that the terms are another Builder's, so that even unchanged ones must be rebuilt.
	foreign bool
	results Memo[*Term]
}

// Import returns a Rewriter that copies the terms of one other Builder into b.
func (b *Builder) Import(symbol func(*Term) *Term) *Rewriter {
	return &Rewriter{Terms: b, Symbol: symbol, foreign: true}
}

// Reset forgets earlier results. Call it whenever Symbol's answers change.
func (r *Rewriter) Reset() { r.results.Reset() }

// Rewrite gives t with its symbols replaced.
func (r *Rewriter) Rewrite(t *Term) *Term {
	if t.Op == OpConst && !r.foreign {
		return t
	}
	result, found := r.results.Get(t)
	if found {
		return result
	}
	if t.Op == OpIte {
		// Symbol is not asked about the arm that is not taken.
		condition := r.Rewrite(t.Args[0])
		if condition.IsConst() {
			return r.Rewrite(t.Arm(condition.Value))
		}
	}
	args := make([]*Term, 0, 8)
	for _, arg := range t.Args {
		args = append(args, r.Rewrite(arg))
	}
	result = t
	if r.foreign || !slices.Equal(args, t.Args) {
		result = r.Terms.Rebuild(t, args...)
	}
	if t.IsSymbol() && !t.IsMemoryOp() {
		result = r.Symbol(result)
		needWidth(result, t.Width)
	}
	r.results.Set(t, result)
	return result
}

// Walk calls visit once for each distinct term in roots, parents first. It skips the arguments of
// a term for which visit returns false.
func Walk(visit func(*Term) bool, roots ...*Term) {
	seen := map[*Term]bool{}
	var walk func(*Term)
	walk = func(t *Term) {
		if seen[t] {
			return
		}
		seen[t] = true
		if visit(t) {
			for _, arg := range t.Args {
				walk(arg)
			}
		}
	}
	for _, root := range roots {
		walk(root)
	}
}

// SymbolsIn lists the distinct symbols in roots, parents first.
func SymbolsIn(roots ...*Term) (symbols []*Term) {
	Walk(func(t *Term) bool {
		if t.IsSymbol() {
			symbols = append(symbols, t)
		}
		return true
	}, roots...)
	return symbols
}
