package step

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// The names of all rules and kinds of move.
var (
	Rules = slices.Sorted(maps.Keys(rules))
	Kinds = slices.Sorted(maps.Keys(moves))
)

// Sweeper makes the moves of a Circuit one by one.
type Sweeper struct {
	*sweep
	table []*term.Term
	// claims are the moves that gave inputs to terms, and held the conditions that were taken as true.
	claims []Move
	held   []*term.Term
}

func NewSweeper(ctx context.Context, b *term.Builder, o Operands) *Sweeper {
	return &Sweeper{sweep: NewChecker(ctx, b).newSweep(o), table: o.Terms}
}

// After gives the state after a move, or nil if the move is refused.
func (s *Sweeper) After(m Move) *Sweeper {
	next := *s.sweep
	next.words, next.isClaimed = maps.Clone(s.words), maps.Clone(s.isClaimed)
	next.known, next.replaced, next.equations = maps.Clone(s.known), maps.Clone(s.replaced), slices.Clip(s.equations)
	if !next.take(m, s.table) {
		return nil
	}
	after := &Sweeper{&next, s.table, slices.Clip(s.claims), slices.Clip(s.held)}
	switch m.Kind {
	case Inputs:
		after.claims = append(after.claims, m)
	case Hold:
		after.held = append(after.held, s.premises[m.Number].Left)
	}
	return after
}

// IsRefuted reports whether the moves have shown that the premises cannot hold.
func (s *Sweeper) IsRefuted() bool { return s.known[blast.Low] }

// Check holds the invariant of a sweep against one world, if that meets the premises so far.
func (s *Sweeper) Check(world *term.Evaluator) error {
	if slices.ContainsFunc(s.held, func(condition *term.Term) bool { return world.Value(condition) == 0 }) {
		return nil
	}
	levels := make([]uint64, len(s.gates))
	level := func(w blast.Wire) uint64 { return levels[w.Gate()] ^ uint64(w.Sign()) }
	for _, m := range s.claims {
		for i, w := range m.X {
			levels[w.Gate()] = world.Value(s.table[m.Terms[0]]) >> i & 1
		}
	}
	for i, g := range s.gates {
		if g != [4]blast.Wire{} {
			levels[i] = uint64(g[0]) >> (level(g[1]) + 2*level(g[2]) + 4*level(g[3])) & 1
		}
	}
	total := func(sum []scaled) *big.Int {
		result := new(big.Int)
		for _, addend := range sum {
			value := new(big.Int)
			for i, w := range addend.bits {
				value.SetBit(value, addend.place+i, uint(level(w)))
			}
			result.Add(result, value.Mul(value, new(big.Int).SetUint64(addend.coef)))
		}
		return result
	}
	for t, bits := range s.words {
		if len(bits) != t.Width || total(once(bits)).Uint64() != world.Value(t) {
			return fmt.Errorf("the word of a term by %v is wrong", t.Op)
		}
	}
	for w := range s.known {
		if level(w) == 0 {
			return fmt.Errorf("the known wire %d is low", w)
		}
	}
	for gate, with := range s.replaced {
		if levels[gate] != level(with) {
			return fmt.Errorf("gate %d differs from its replacement", gate)
		}
	}
	for i, e := range s.equations {
		difference := new(big.Int).Sub(total(e.left), total(e.right))
		switch {
		case e.isExact:
		case e.width == folded:
			difference.Mod(difference, big.NewInt(foldModulus))
		default:
			difference.Mod(difference, new(big.Int).Lsh(big.NewInt(1), uint(e.width)))
		}
		if difference.Sign() != 0 {
			return fmt.Errorf("equation %d is false", i)
		}
	}
	return nil
}
