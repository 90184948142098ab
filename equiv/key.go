package equiv

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// key names the state that a sample belongs to. Samples share a state if they agree on what will
// steer the two sides: constants and equalities among control bits, and facts about them. A hash
// collision only merges two states.
//
// For example, two paths reach the transport layer, one with a register that says IPv4 and one with
// IPv6. If a later guard tests that register, they get two states. If it only goes into the
// record, they share one, whose invariant says that it equals the other side's.
type key struct {
	at      pair
	control uint64
}

// site is a pair of nodes at which paths are cut. It tracks how the keys there multiply.
type site struct {
	keys int
	// states are those that the search has made here.
	states []*state
	// constants lists the values that each control register has had.
	constants map[ir.Reg][]*term.Term
	// counters have had too many constants to keep apart.
	counters map[ir.Reg]bool
}

// maxKeys is how many states one pair of nodes may have before facts no longer tell them apart.
// In a loop, where each turn may add a fact, the strategy's maxValues applies too. It allows
// a state for each value of a tested byte, twice over.
const maxKeys = 512

// keyMaker gives samples their keys. Keys get coarser as a site fills up, so they are finitely many.
type keyMaker struct {
	*stepper
	sites map[pair]*site
}

func newKeyMaker(s *stepper) *keyMaker { return &keyMaker{s, map[pair]*site{}} }

func (k *keyMaker) siteAt(at pair) *site {
	if k.sites[at] == nil {
		k.sites[at] = &site{constants: map[ir.Reg][]*term.Term{}, counters: map[ir.Reg]bool{}}
	}
	return k.sites[at]
}

func (k *keyMaker) keyOf(s *sample) key {
	if k.claim.Exits(s.at).StartOver() && !k.strategy.keyOffsets {
		return key{at: s.at} // any way to the end will do
	}
	site := k.siteAt(s.at)
	coarse := site.keys >= maxKeys || site.keys >= k.strategy.maxValues && k.inLoop(s.at)
	var hash uint64
	// Atoms are called by their place in this list, so that the key says which registers hold the
	// same thing, but not what that is.
	var named []*term.Term
	for _, r := range s.awake {
		reg, u := r.reg, r.use
		value := s.registers.of(reg)
		if slices.Contains(s.copies, reg) {
			hash = term.Mix(hash, uint64(reg))
			continue
		}
		if u.control == 0 {
			if k.strategy.keyFlags && !coarse && value.Width == 1 && value.IsConst() {
				hash = term.Mix(hash, uint64(reg)<<1|value.Value)
			}
			continue
		}
		if u.control != u.live {
			value = k.terms.And(value, k.terms.Const(u.control, value.Width))
		}
		if k.isLoopBound(s.at, u) || !k.isKeyed(site, reg, u, value) || coarse && !value.IsConst() {
			continue
		}
		hash, named = k.hashValue(term.Mix(hash, uint64(reg)), value, s, named)
	}
	if !coarse {
		hash = term.Mix(hash, k.hashFacts(s, named))
	}
	return key{s.at, term.Mix(hash, k.hashLengthBound(s))}
}

// hashValue adds the control bits of a register to a hash, and their atoms to named.
func (k *keyMaker) hashValue(hash uint64, value *term.Term, s *sample, named []*term.Term) (uint64, []*term.Term) {
	for run := range segments(value) {
		if run.atom.IsConst() {
			hash = term.Mix(hash, run.atom.Hash())
			continue
		}
		if !slices.Contains(named, run.atom) {
			named = append(named, run.atom)
		}
		hash = term.Mix(hash, uint64(slices.Index(named, run.atom)<<8|run.width))
		if run.width <= words.SmallWidth {
			hash = hashSet(hash, k.valuesOf(k.terms.Slice(run.atom, run.from, run.width), s.facts))
		}
	}
	return hash, named
}

// isLoopBound picks out what a loop may compare its counter with. Each turn would add a fact
// about it, so it is related to the counter as a number.
func (k *keyMaker) isLoopBound(at pair, u use) bool {
	return u.position && u.control != 0 && !k.strategy.keyOffsets && k.inLoop(at)
}

// isKeyed leaves out offsets and counters, which states relate by equations and bounds instead.
func (k *keyMaker) isKeyed(site *site, reg ir.Reg, u use, value *term.Term) bool {
	switch {
	case site.counters[reg]:
		return false
	case !value.IsConst():
		return !u.position && !u.summed || !k.isNumber(value)
	case u.position && !k.strategy.keyOffsets:
		return false
	case !slices.Contains(site.constants[reg], value):
		site.constants[reg] = append(site.constants[reg], value)
		count := len(site.constants[reg])
		if count > k.strategy.maxValues || u.summed && count > k.strategy.maxCounts {
			site.counters[reg] = true
		}
	}
	return !site.counters[reg]
}

func hashSet(hash uint64, set words.Set) uint64 {
	for _, word := range set {
		hash = term.Mix(hash, word)
	}
	return hash
}

// hashFacts digests, in any order, the facts that a later guard can depend on.
func (k *keyMaker) hashFacts(s *sample, named []*term.Term) (digest uint64) {
	var seen []*term.Term
	for _, condition := range s.facts.NonLinear() {
		symbols := k.words.Symbols(condition)
		if len(symbols) != 1 || symbols[0].Width > words.SmallWidth {
			if hash, ok := k.hashCondition(condition, s, named, maxKeyedDepth); ok {
				digest += hash
			}
			continue
		}
		// All facts about one small symbol come down to the values that they leave it.
		sole := symbols[0]
		name, visible := k.nameOf(sole, s, nil)
		if visible && !slices.Contains(seen, sole) {
			seen = append(seen, sole)
			digest += hashSet(name, s.facts.Values(sole))
		}
	}
	return digest
}

// maxKeyedDepth bounds the work of hashing a condition without a memo. A select case is five
// deep: a negation, a conjunction, an equation, a concatenation and a slice.
const maxKeyedDepth = 5

// hashCondition digests the form of t. It fails if t has a part that no later guard can see.
func (k *keyMaker) hashCondition(t *term.Term, s *sample, named []*term.Term, depth int) (uint64, bool) {
	switch {
	case t.IsConst():
		return t.Hash(), true
	case t.IsSymbol() || slices.Contains(named, t) || depth == 0:
		return k.nameOf(t, s, named)
	}
	hash := term.Mix(uint64(t.Op)<<8|uint64(t.Low), t.Value)
	var operands uint64 // a sum, since the order of operands depends on their names
	for _, arg := range t.Args {
		inner, ok := k.hashCondition(arg, s, named, depth-1)
		if !ok {
			return 0, false
		}
		operands += inner
	}
	return term.Mix(hash, operands), true
}

// nameOf identifies an atom, in the same way in all samples, if a later guard can see it.
func (k *keyMaker) nameOf(atom *term.Term, s *sample, named []*term.Term) (uint64, bool) {
	if index := slices.Index(named, atom); index >= 0 {
		return term.Mix(1, uint64(index)), true
	}
	switch atom.Op {
	case term.OpByte:
		for index, distance := range s.place(atom) {
			if s.windows[index].control {
				return term.Mix(uint64(2+index), uint64(distance)), true
			}
		}
	case term.OpInput, term.OpApply:
		return k.nameOfUnknown(atom, s)
	default:
	}
	return 0, false
}

// nameOfUnknown is nameOf for an input or a function.
func (k *keyMaker) nameOfUnknown(unknown *term.Term, s *sample) (uint64, bool) {
	entry := entryName(unknown)
	for side, node := range s.at {
		ahead := k.futures[side][node].unknowns
		index, found := slices.BinarySearch(ahead, entry)
		switch {
		case found:
		case entry == unknown.Name:
			// An entry that is not known may be any that the side names.
			index, found = findEntries(ahead, unknown)
		default:
			index, found = slices.BinarySearch(ahead, unknown.Name)
			found = found && !k.isPassed(unknown, claim.Side(side), s)
		}
		if found {
			return term.Mix(uint64(side)<<32, uint64(index)), true
		}
	}
	return 0, false
}

// findEntries finds the first entry of a function among sorted names.
func findEntries(names []string, unknown *term.Term) (index int, found bool) {
	prefix := entryPrefix(unknown)
	index, _ = slices.BinarySearch(names, prefix)
	return index, index < len(names) && strings.HasPrefix(names[index], prefix)
}

// isPassed guesses whether a side is done with an entry of a list that one side loops over and the other has
// unrolled: none of its registers holds the index. Facts about all the earlier entries would multiply states.
// The unrolled side too may read an entry at a computed index, in code that all its turns share.
func (k *keyMaker) isPassed(entry *term.Term, side claim.Side, s *sample) bool {
	isLoopOverList := func(looping claim.Side) bool {
		_, isUnrolled := findEntries(k.futures[looping.Other()][ir.Start].unknowns, entry)
		return isUnrolled && k.shapeAt(s.at, looping).cyclic
	}
	if !isLoopOverList(side) && !isLoopOverList(side.Other()) {
		return false
	}
	for reg := range k.futures[side][s.at[side]].uses.All() {
		if value := s.registers.of(reg); value.IsConst() && value.Value == entry.Args[0].Value {
			return false
		}
	}
	return true
}

// hashLengthBound keeps packets known to be short apart from the rest: the bound is why a side ended.
func (k *keyMaker) hashLengthBound(s *sample) uint64 {
	bounds := func(facts *words.Facts) (count int) {
		for _, row := range facts.Rows() {
			if row.Coef(k.terms.LengthSymbol()) < 0 {
				count++
			}
		}
		return count
	}
	if bounds(s.facts) > bounds(k.domain) {
		return 1
	}
	return 0
}
