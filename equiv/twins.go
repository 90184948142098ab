package equiv

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/summary"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// twins finds, for a term that only the right side has, one of the left side that equals it on the present
// path. Once it has taken the other's place, all that both sides compute from it is one term again. So each
// proof is about the few instructions in which two builds differ.
//
// Worlds that take the path propose a twin, and the solver proves it or gives a world that tells them apart.
type twins struct {
	*summariser
	// left has what each visit of the left side has computed.
	left []computation
	// firstRight is the ID of the first term that was made after the left side had ended.
	firstRight int
	samples    []*specimen
	// searches counts how often a twin was looked for in vain.
	searches map[*term.Term]int
	atoms    *atoms
	// byMakeup has the left side's conjunctions and choices, once one is looked for.
	byMakeup map[makeup][]*term.Term

	visit *summary.Visit
	// here are the samples that make the visit, once gathered is set, and nearest is the one of the others that stays
	// on its path for longest. looked says that the solver was asked for one, and dead that no run makes the visit.
	here                   []*specimen
	nearest                *sat.World
	gathered, looked, dead bool
}

type computation struct {
	path  []*term.Term
	terms []*term.Term
}

// specimen is a world, with the terms that the left side computes there by their values.
type specimen struct {
	*sat.World
	byValue map[uint64][]*term.Term
}

const (
	// maxTwins is how many twins are tried for a term in one visit, and maxSearches in how many visits.
	// A term without a twin costs a little in each later query, and a wrong proposal costs a whole query.
	maxTwins    = 3
	maxSearches = 2
	// maxAtomsApart admits a path on which a compiler has dropped or respelled some tests. Conditions that are
	// further apart agree by chance.
	maxAtomsApart = 24
)

func newTwins(s *summariser) *twins {
	return &twins{summariser: s, searches: map[*term.Term]int{}, atoms: newAtoms()}
}

func (t *twins) begin(visit *summary.Visit) {
	t.visit, t.here, t.nearest = visit, nil, nil
	t.gathered, t.looked, t.dead = false, false, false
	if visit.Side == claim.Left {
		t.left = append(t.left, computation{path: visit.Path})
	} else if t.firstRight == 0 {
		t.firstRight = t.terms.Count()
	}
}

// note takes a term of the left side.
func (t *twins) note(computed *term.Term) {
	if computed.Op != term.OpPut {
		latest := &t.left[len(t.left)-1]
		latest.terms = append(latest.terms, kernelOf(computed))
	}
}

// kernelOf strips a term of leading zeros, and a condition of its negation.
func kernelOf(t *term.Term) *term.Term {
	if t.Op == term.OpConcat && len(t.Args) == 2 && t.Args[0].IsZero() {
		t = t.Args[1]
	}
	if t.Op == term.OpNot && t.Width == 1 {
		t = t.Args[0]
	}
	return t
}

// gather finds the samples that make the present visit.
func (t *twins) gather() {
	if t.gathered {
		return
	}
	t.gathered = true
	furthest := 0
	for _, s := range t.samples {
		parts := slices.IndexFunc(t.visit.Path, func(condition *term.Term) bool { return s.Value(condition) == 0 })
		if parts < 0 {
			t.here = append(t.here, s)
		} else if parts >= furthest {
			t.nearest, furthest = s.World, parts
		}
	}
}

// look has the solver give a sample that makes the present visit, if there is none.
func (t *twins) look() {
	t.gather()
	if len(t.here) == 0 && !t.looked {
		t.looked = true
		world, _, err := t.solve(t.visit.Path, t.nearest, queryPatience)
		t.dead = world == nil && err == nil
		t.add(world)
	}
}

func (t *twins) add(world *sat.World) {
	if world != nil {
		s := &specimen{World: world}
		t.samples, t.here = append(t.samples, s), append(t.here, s)
	}
}

// meeting gives a sample that meets conditions, or nil.
func (t *twins) meeting(conditions []*term.Term) *sat.World {
	for _, s := range t.samples {
		if s.Meets(conditions) {
			return s.World
		}
	}
	return nil
}

func (t *twins) isUnreachable() bool {
	t.look()
	return t.dead
}

// find gives a proven lemma from a term of the right side to its twin, or nil.
func (t *twins) find(computed *term.Term) *summary.Lemma {
	if like := t.visit.Like; like != nil {
		if t.meeting(append(slices.Clip(t.visit.Path), t.terms.Ne(computed, like))) != nil {
			return nil
		}
		lemma, _ := t.prove(computed, like)
		return lemma
	}
	// A write is its twin already if its operands are. A choice among memories may have one, which spares a
	// query for each byte that is read from it.
	kernel := kernelOf(computed)
	if kernel.ID() < t.firstRight || computed.Op == term.OpPut || t.searches[kernel] >= maxSearches {
		return nil
	}
	if computed.Op == term.OpHavoc || t.ctx.Err() != nil {
		return nil
	}
	t.gather()
	for range maxTwins {
		twin := t.proposeAlike(computed)
		if twin == nil && !t.visit.Joins {
			t.look()
			twin = t.propose(computed)
		}
		if twin == nil {
			break
		}
		lemma, err := t.prove(computed, twin)
		if lemma != nil {
			return lemma
		}
		if err != nil {
			break
		}
	}
	t.searches[kernel]++
	return nil
}

// prove gives the lemma that two terms are equal here, or else adds a sample that tells them apart.
func (t *twins) prove(computed, twin *term.Term) (*summary.Lemma, error) {
	t.gather()
	near := t.nearest
	if len(t.here) > 0 {
		near = t.here[len(t.here)-1].World
	}
	differ := summary.Differ(t.terms, computed, twin)
	patience := queryPatience
	if t.visit.Joins && t.visit.Like == nil {
		patience = joinPatience
	}
	world, core, err := t.solve(append(slices.Clip(t.visit.Path), differ), near, patience)
	if world != nil || err != nil {
		t.add(world)
		return nil, err
	}
	inQuestion := func(condition *term.Term) bool { return slices.Contains(differ.Conjuncts(), condition) }
	return &summary.Lemma{From: computed, To: twin, Given: slices.DeleteFunc(slices.Clone(core), inQuestion)}, nil
}

// propose gives the likeliest term of the left side that has the value of computed in each sample here.
func (t *twins) propose(computed *term.Term) *term.Term {
	if len(t.here) == 0 {
		return nil
	}
	b, first, kernel := t.terms, t.here[0], kernelOf(computed)
	var candidates []*term.Term
	if computed.Width == 1 {
		// Half of all conditions have the right value, so only those about the same symbols are tried.
		for _, condition := range slices.Concat(t.withValue(first, 0), t.withValue(first, 1)) {
			if condition.Width != 1 || condition.Symbols() != computed.Symbols() {
				continue
			}
			if t.atoms.apart(condition, computed) > maxAtomsApart {
				continue
			}
			if first.Value(condition) != first.Value(computed) {
				condition = b.Not(condition)
			}
			candidates = append(candidates, condition)
		}
	} else {
		candidates = slices.Clone(t.withValue(first, first.Value(computed)))
	}
	candidates = slices.DeleteFunc(candidates, func(candidate *term.Term) bool {
		differs := func(s *specimen) bool { return s.Value(candidate) != s.Value(computed) }
		// The low bits of a sum agree with one more of them half the time, and a hash is dear to tell apart.
		bothSums := kernel.Op == term.OpSum && candidate.Op == term.OpSum
		narrower := bothSums && candidate.Width < kernel.Width && len(kernel.Args) > 1
		isFlag := candidate.Width == 1 && computed.Max() > 1
		otherKind := candidate.Contains(term.OpPut) != computed.Contains(term.OpPut)
		unrelated := candidate.Symbols()&computed.Symbols() == 0
		return narrower || isFlag || otherKind || unrelated || slices.ContainsFunc(t.here, differs)
	})
	if len(candidates) == 0 {
		return nil
	}
	distance := func(candidate *term.Term) int {
		apart := 2 * bits.OnesCount64(candidate.Symbols()^computed.Symbols())
		if kernelOf(candidate).Op != kernel.Op {
			apart++
		}
		if computed.Width == 1 {
			apart = t.atoms.apart(candidate, computed)
		}
		return apart
	}
	best := slices.MinFunc(candidates, func(x, y *term.Term) int { return cmp.Compare(distance(x), distance(y)) })
	return b.Resize(best, computed.Width)
}

// proposeAlike gives a term of the left side that is put together from the same atoms as computed, and that no
// sample here tells from it. That needs no sample, and one for a long path is dear.
func (t *twins) proposeAlike(computed *term.Term) *term.Term {
	kernel := kernelOf(computed)
	if partsOf(kernel) == nil {
		return nil
	}
	if t.byMakeup == nil {
		t.indexLeft()
	}
	for _, candidate := range t.byMakeup[t.atoms.makeupOf(kernel)] {
		// Choices among a few constants abound, so the conditions must be alike too.
		if candidate.Symbols() != kernel.Symbols() {
			continue
		}
		if computed.Op == term.OpNot {
			candidate = t.terms.Not(candidate)
		}
		candidate = t.terms.ZeroExtend(candidate, computed.Width)
		if !slices.ContainsFunc(t.here, func(s *specimen) bool { return s.Value(candidate) != s.Value(computed) }) {
			return candidate
		}
	}
	return nil
}

func (t *twins) indexLeft() {
	t.byMakeup = map[makeup][]*term.Term{}
	seen := map[*term.Term]bool{}
	for _, visit := range t.left {
		for _, computed := range visit.terms {
			if partsOf(computed) != nil && !seen[computed] {
				seen[computed] = true
				key := t.atoms.makeupOf(computed)
				t.byMakeup[key] = append(t.byMakeup[key], computed)
			}
		}
	}
}

// withValue gives the terms that have a value in a sample, of those that the left side computes there.
func (t *twins) withValue(s *specimen, value uint64) []*term.Term {
	if s.byValue == nil {
		s.byValue = map[uint64][]*term.Term{}
		seen := map[*term.Term]bool{}
		for _, visit := range t.left {
			if !s.Meets(visit.path) {
				continue
			}
			for _, computed := range visit.terms {
				if !seen[computed] {
					seen[computed] = true
					s.byValue[s.Value(computed)] = append(s.byValue[s.Value(computed)], computed)
				}
			}
		}
	}
	return s.byValue[value]
}
