package interp

import (
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

// transition evaluates each key once, and then takes the first case that matches.
func (t translator) transition() *instruction {
	if selection, ok := t.ternarySelect(); ok {
		return selection
	}
	s := t.state
	keys, loads := make([]key, len(s.Keys)), make([]action, len(s.Keys))
	for i, e := range s.Keys {
		loads[i] = t.loadKey(&keys[i], e)
	}
	first := t.reject(noMatch, s.TransitionPos)
	for _, c := range slices.Backward(s.Cases) {
		laterCases := first
		first = t.goTo(c.Next, c.Pos)
		for _, match := range slices.Backward(c.Matches) {
			holds := t.match(match, keys[match.Key:])
			first = within(opaque(func() uint64 { return bit(holds()) }), 1, 1, first, laterCases)
		}
	}
	for _, load := range slices.Backward(loads) {
		first = call(load, first)
	}
	return first
}

// ternarySelect translates the usual select: its keys fit side by side in a word, and its cases
// compare them with constants, perhaps under masks.
func (t translator) ternarySelect() (first *instruction, ok bool) {
	s := t.state
	lows, width := make([]int, len(s.Keys)), 0
	for i, e := range slices.Backward(s.Keys) {
		lows[i] = width
		width += e.Type().Width
	}
	if width == 0 || width > 64 {
		return nil, false
	}
	cases := make([]selectCase, len(s.Cases))
	for i, c := range s.Cases {
		cases[i].next = t.goTo(c.Next, c.Pos)
		for _, match := range c.Matches {
			value, mask, ok := valueAndMask(match)
			if !ok {
				return nil, false
			}
			cases[i].value |= value & mask << lows[match.Key]
			cases[i].mask |= mask << lows[match.Key]
		}
	}
	for i, e := range slices.Backward(s.Keys) {
		first = &instruction{op: opKey, x: t.operand(e), keyWidth: uint8(e.Type().Width), next: first}
		if i == len(s.Keys)-1 {
			first.op, first.cases, first.otherwise = opSelect, cases, t.reject(noMatch, s.TransitionPos)
		}
	}
	return first, true
}

func valueAndMask(match types.Match) (value, mask uint64, ok bool) {
	a, isConstA := match.A.(*types.Const)
	b, isConstB := match.B.(*types.Const)
	switch {
	case isConstA && match.Kind == types.MatchValue:
		return a.Value.Uint64(), ones(a.Type().Width), true
	case isConstA && isConstB && match.Kind == types.MatchMask:
		return a.Value.Uint64(), b.Value.Uint64(), true
	}
	return 0, 0, false
}

// key holds the value of one expression of a select, in narrow if it fits.
type key struct {
	*types.Type
	narrow uint64
	wide   *big.Int
}

func (m *Interpreter) loadKey(k *key, e types.Expr) action {
	k.Type = e.Type()
	if isNarrow(e) {
		value := m.narrow(e)
		return func() { k.narrow = value() }
	}
	value := m.wide(e)
	return func() { k.wide = value() }
}

// match tests keys[0], or for a value set as many keys as its members have fields.
func (m *Interpreter) match(match types.Match, keys []key) func() bool {
	k := &keys[0]
	switch {
	case match.Kind == types.MatchSet:
		return m.setMatch(match.Set, keys)
	case k.Width > 64:
		return m.wideMatch(match, k)
	}
	a := m.narrow(match.A)
	if match.Kind == types.MatchValue {
		return func() bool { return k.narrow == a() }
	}
	b, sign := m.narrow(match.B), signBit(k.Type)
	if match.Kind == types.MatchMask {
		return func() bool { return (k.narrow^a())&b() == 0 }
	}
	return func() bool {
		least, greatest := a()^sign, b()^sign
		return least <= k.narrow^sign && k.narrow^sign <= greatest
	}
}

func (m *Interpreter) setMatch(set *types.ValueSet, keys []key) func() bool {
	entries, fields := m.options.Settings.ValueSets[set.Name], set.Declared().Fields
	member := make([]valueset.Bits, len(fields))
	takesIn := func(entry valueset.Entry) bool {
		for i, field := range fields {
			if !field.Matches(entry[i], member[i]) {
				return false
			}
		}
		return true
	}
	return func() bool {
		if len(entries) == 0 {
			return false
		}
		for i, field := range fields {
			member[i] = field.Bits(keys[i].number())
		}
		return slices.ContainsFunc(entries, takesIn)
	}
}

func (k key) number() *big.Int {
	if k.Width > 64 {
		return k.wide
	}
	return new(big.Int).SetUint64(k.narrow)
}

func (k key) equals(value *big.Int) bool {
	if k.Width > 64 {
		return k.wide.Cmp(value) == 0
	}
	return k.narrow == value.Uint64()
}

func (m *Interpreter) wideMatch(match types.Match, k *key) func() bool {
	z := new(big.Int)
	switch match.Kind {
	case types.MatchValue:
		a := m.wide(match.A)
		return func() bool { return k.equals(a()) }
	case types.MatchMask:
		a, b := m.wide(match.A), m.wide(match.B)
		return func() bool { return z.And(z.Xor(k.wide, a()), b()).Sign() == 0 }
	}
	a, b, n := m.integer(match.A), m.integer(match.B), numbersOf(k.Type)
	return func() bool {
		least, greatest := a(), b()
		n.integer(z, k.wide)
		return least.Cmp(z) <= 0 && z.Cmp(greatest) <= 0
	}
}
