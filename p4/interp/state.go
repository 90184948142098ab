package interp

import (
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

type state struct {
	name       string   // as the source has it
	body       []action // ends by evaluating the keys
	cases      []selectCase
	transition diag.Pos
}

type selectCase struct {
	// The first test is mostly whether a narrow key has a constant value. It is then here, and else key is nil.
	key   *uint64
	value uint64
	tests []action
	pos   diag.Pos
	next  *types.State
}

// step runs a state and returns the next.
func (m *Interpreter) step(s *state) *types.State {
	if !run(s.body) {
		return types.Reject
	}
	for i := range s.cases {
		c := &s.cases[i]
		if (c.key == nil || *c.key == c.value) && run(c.tests) {
			if c.next.Index < 0 {
				m.result.Pos = c.pos
			}
			return c.next
		}
	}
	m.reject(noMatch, s.transition)
	return types.Reject
}

// key holds the value of one expression of a select, in narrow if it fits.
type key struct {
	*types.Type
	narrow uint64
	wide   *big.Int
}

func (m *Interpreter) compileState(s *types.State) state {
	result := state{name: source.StateName(s.Name), body: m.block(s.Body), transition: s.TransitionPos}
	keys := make([]key, len(s.Keys))
	for i, e := range s.Keys {
		result.body = append(result.body, m.loadKey(&keys[i], e))
	}
	for _, c := range s.Cases {
		compiled := selectCase{pos: c.Pos, next: c.Next}
		for i, match := range c.Matches {
			value, isConst := match.A.(*types.Const)
			isPlain := isConst && match.Kind == types.MatchValue && keys[match.Key].Width <= 64
			if i == 0 && isPlain {
				compiled.key, compiled.value = &keys[match.Key].narrow, value.Value.Uint64()
				continue
			}
			compiled.tests = append(compiled.tests, m.match(match, keys[match.Key:]))
		}
		result.cases = append(result.cases, compiled)
	}
	return result
}

func (m *Interpreter) loadKey(k *key, e types.Expr) action {
	k.Type = e.Type()
	if isNarrow(e) {
		value := m.narrow(e)
		return func() bool {
			k.narrow = value()
			return true
		}
	}
	value := m.wide(e)
	return func() bool {
		k.wide = value()
		return true
	}
}

// match tests keys[0], or for a value set as many keys as its members have fields.
func (m *Interpreter) match(match types.Match, keys []key) action {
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

func (m *Interpreter) setMatch(set *types.ValueSet, keys []key) action {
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

func (m *Interpreter) wideMatch(match types.Match, k *key) action {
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
