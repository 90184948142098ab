package flow

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// environment gives registers their values. A register that it lacks keeps its own.
type environment map[int]*term.Term

// specialiser copies trees, putting values in for registers and dropping what the path decides.
type specialiser struct {
	p     *Program
	terms term.Rewriter
	env   environment
	facts *Facts
	// bytes gives some bytes of the packet their values.
	bytes map[*term.Term]*term.Term
	// depth counts the forks above the block at hand.
	depth int
	// inline says whether to continue into the target of a jump, whose registers would be args.
	// shared says that the jump itself is in a copy, of which the original remains.
	inline func(jump *Block, args environment, shared bool) bool
}

func (p *Program) newSpecialiser() *specialiser {
	s := &specialiser{p: p, inline: func(*Block, environment, bool) bool { return false }}
	s.terms = term.Rewriter{Terms: p.Terms, Symbol: func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			return cmp.Or(s.env[int(symbol.Value)], symbol)
		case term.OpByte:
			read := p.Terms.Byte(s.offset(symbol.Args[0]))
			return cmp.Or(s.bytes[read], read)
		default:
			return symbol
		}
	}}
	return s
}

func (s *specialiser) enter(env environment, facts *Facts) {
	s.env, s.facts = env, facts
	s.terms.Reset()
}

// offset cancels what the facts show to cancel, as in 20 + 4 * (ihl - 5).
func (s *specialiser) offset(t *term.Term) *term.Term { return s.facts.Offset(t).Term(s.p.Terms) }

// condition gives cond at this point of the copy. A length check keeps the form that Needed knows.
func (s *specialiser) condition(cond *term.Term) *term.Term {
	b := s.p.Terms
	if Needed(b, b.Not(cond)) != nil {
		return b.Not(s.condition(b.Not(cond)))
	}
	count := Needed(b, cond)
	if count == nil {
		return s.facts.Simplify(s.terms.Rewrite(cond))
	}
	need := s.facts.Offset(s.terms.Rewrite(count))
	if need.Const > int64(s.p.Reach()) {
		return b.Bool(false)
	}
	return b.Has(need.Term(b))
}

// arguments gives the registers that a jump changes, among those that its target reads.
func (s *specialiser) arguments(jump *Block) environment {
	args := environment{}
	for _, param := range jump.Target.Params {
		register, value := s.p.Registers[param], s.terms.Rewrite(s.p.Arg(jump, param))
		if register == s.p.Cursor {
			value = s.offset(value)
		}
		if value != register {
			args[param] = value
		}
	}
	return args
}

// specialise gives the copy of a tree. It takes over facts.
func (s *specialiser) specialise(source *Block, env environment, facts *Facts, shared bool) *Block {
	block := &Block{Pos: source.Pos, Weight: source.Weight, Seldom: source.Seldom}
	// Each turn appends one source block: the first, an inlined target, or the only case left of a fork.
	for {
		s.enter(env, facts)
		for _, require := range source.Requires {
			if !s.require(block, Require{s.condition(require.Cond), require.Pos}) {
				return &Block{Pos: require.Pos}
			}
		}
		for _, store := range source.Stores {
			block.Stores = append(block.Stores, Store{store.Cell, s.terms.Rewrite(store.Value), store.Pos})
		}
		block.Exit = source.Exit
		switch source.Exit {
		case Jump:
			args := s.arguments(source)
			if !s.inline(source, args, shared) {
				block.Target, block.Args = source.Target, args
				return s.p.tidy(block)
			}
			shared = shared || source.Target.Entries > 1
			source, env = source.Target.Body, args
		case Fork:
			source = s.fork(block, source, shared)
			if source == nil {
				return s.p.tidy(block)
			}
		default:
			return s.p.tidy(block)
		}
	}
}

// require adds a requirement to block, and reports whether it can be met.
func (s *specialiser) require(block *Block, require Require) bool {
	if !require.Cond.IsConst() {
		for _, conjunct := range require.Cond.Conjuncts() {
			block.Requires = append(block.Requires, Require{conjunct, require.Pos})
		}
		s.facts.Assume(require.Cond)
		s.terms.Reset()
	}
	return !require.Cond.IsZero()
}

// fork copies the cases of source into block. If only one can accept, it gives that case's body
// instead, for the caller to continue with.
func (s *specialiser) fork(block, source *Block, shared bool) *Block {
	b, env, facts := s.p.Terms, s.env, s.facts
	for _, c := range source.Cases {
		s.enter(env, facts)
		guard := s.condition(c.Guard)
		first := len(block.Cases) == 0
		switch {
		case guard.IsZero():
			continue
		case first && guard.IsOnes():
			return c.Body
		case first && c.Body.Exit == Reject && (len(source.Cases) == 2 || guard.Contains(term.OpLength)):
			s.require(block, Require{b.Not(guard), c.Pos})
			continue
		}
		s.depth++
		body := s.specialise(c.Body, env, facts.With(guard), shared)
		s.depth--
		block.Cases = append(block.Cases, Case{guard, c.Pos, body})
		if guard.IsOnes() {
			break
		}
		facts.Assume(b.Not(guard))
	}
	return nil
}

// maxCompared bounds the forks whose cases are compared in pairs. It covers a select on a whole
// byte twice over, and keeps the pairs to about a hundred thousand.
const maxCompared = 512

// tidy brings a block, whose cases are tidy already, to its simplest form.
func (p *Program) tidy(block *Block) *Block {
	if block.Exit == Fork {
		p.tidyFork(block)
	}
	if block.Exit == Reject {
		return &Block{Pos: block.Pos}
	}
	block.Stores = lastStores(block.Stores)
	return block
}

// lastStores keeps the last store to each cell, in order of cell. It reuses its argument.
func lastStores(stores []Store) []Store {
	slices.Reverse(stores)
	slices.SortStableFunc(stores, func(x, y Store) int { return x.Cell - y.Cell })
	return slices.CompactFunc(stores, func(x, y Store) bool { return x.Cell == y.Cell })
}

// tidyFork flattens a fork in the last case, merges equal cases, and turns the cases that reject into
// requirements where it can.
func (p *Program) tidyFork(block *Block) {
	b, cases := p.Terms, block.Cases
	if last := cases[len(cases)-1].Body; last.Exit == Fork && last.isBare() {
		cases = append(cases[:len(cases)-1], last.Cases...)
	}
	if len(cases) <= maxCompared {
		cases = p.mergeCases(cases)
	}
	require := func(cond *term.Term, c Case) {
		for _, conjunct := range cond.Conjuncts() {
			block.Requires = append(block.Requires, Require{conjunct, c.Pos})
		}
	}
	for ; len(cases) > 1 && cases[0].Body.Exit == Reject; cases = cases[1:] {
		require(b.Not(cases[0].Guard), cases[0])
	}
	if len(cases) == 2 && cases[1].Body.Exit == Reject {
		require(cases[0].Guard, cases[0])
		cases = cases[:1]
	}
	block.Cases = cases
	if len(cases) == 1 {
		block.absorb(cases[0].Body)
	}
}

// mergeCases moves each case down into the next one with an equal body, if it excludes those between.
func (p *Program) mergeCases(cases []Case) []Case {
	var kept []Case
	for i, c := range cases {
		later := cases[i+1:]
		twin := slices.IndexFunc(later, func(other Case) bool { return c.Body.equal(other.Body) })
		mayJoin := twin >= 0 && !c.Guard.Contains(term.OpLength) && !later[twin].Guard.Contains(term.OpLength)
		if mayJoin && p.excludesAll(c.Guard, later[:twin]) {
			later[twin].Guard = p.Terms.Or(c.Guard, later[twin].Guard)
			later[twin].Pos = c.Pos
			continue
		}
		kept = append(kept, c)
	}
	return kept
}

// excludesAll reports whether a guard can be tested before or after some others, to the same effect.
func (p *Program) excludesAll(guard *term.Term, others []Case) bool {
	excludes := excluder(p.Terms, guard)
	return !slices.ContainsFunc(others, func(other Case) bool { return !excludes(other.Guard) })
}
