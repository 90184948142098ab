package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// usualShare is the share of packets that must agree on a length. The others pay for a misprediction.
	usualShare = 0.97
	// maxUsualSize bounds the code that is copied for a usual length.
	maxUsualSize = 200
)

// AssumeUsualLength gives the likeliest way through the parser a copy for the usual value of its first length
// field, such as that of an IPv4 header without options. What follows is then at a constant offset, so its loads
// need not wait for the field's.
func (p *Program) AssumeUsualLength() {
	for b := p.Regions[0].Body; !p.splitOnLength(b); {
		switch {
		case b.Exit == Fork:
			b = slices.MaxFunc(b.Cases, func(x, y Case) int { return cmp.Compare(x.Body.Weight, y.Body.Weight) }).Body
		case b.Exit == Jump && b.Target.Loop == nil && b.Target.Body.size() <= maxUsualSize:
			// The other ways into that region keep the original.
			original := *b
			b.absorb(p.newSpecialiser().specialise(b.Target.Body, b.Args, NewFacts(p.Terms), true))
			b.Stores = lastStores(b.Stores)
			if !p.splitOnLength(b) {
				*b = original
			}
			p.order()
			return
		default:
			return
		}
	}
	p.order()
}

// splitOnLength makes b begin with a test for the usual value of a length field, and reports whether it found one.
func (p *Program) splitOnLength(b *Block) bool {
	if b.size() > maxUsualSize {
		return false
	}
	demands := p.NewDemands()
	field, symbol, found := p.firstLengthField(b, demands)
	if !found {
		return false
	}
	value, isUsual := p.usualValue(b, symbol)
	if !isUsual {
		return false
	}
	terms, general := p.Terms, new(*b)
	s := p.newSpecialiser()
	s.bytes = map[*term.Term]*term.Term{symbol: terms.Const(value, symbol.Width)}
	usual := s.specialise(general, nil, NewFacts(terms), true)
	if usual.Exit == Reject {
		return false
	}
	general.Seldom = true
	cases := []Case{{terms.Eq(symbol, s.bytes[symbol]), b.Pos, usual}, {terms.Bool(true), b.Pos, general}}
	*b = Block{Pos: b.Pos, Exit: Fork, Cases: cases, Weight: b.Weight}

	// The field's least value makes both cases demand more, so that one check can serve the usual one.
	facts := NewFacts(terms)
	for _, require := range general.Requires {
		facts.Assume(require.Cond)
	}
	var least Linear
	if count := demands.From(general, least.Plus(field.Term, field.Coef)); count != NoDemand {
		least.Const = count + field.Coef*int64(facts.Range(field.Term).Lo)
		b.Requires = []Require{{terms.Has(least.Term(terms)), b.Pos}}
	}
	return true
}

// firstLengthField gives bits of the packet that offsets in b depend on, with their byte. Every packet that b
// accepts has that byte.
func (p *Program) firstLengthField(b *Block, demands *Demands) (field Addend, symbol *term.Term, found bool) {
	var offsets []*term.Term
	b.Walk(func(block *Block) {
		for _, require := range block.Requires {
			offsets = append(offsets, Needed(p.Terms, require.Cond))
		}
		if block.Exit == Jump {
			offsets = append(offsets, p.NextCursor(block))
		}
	})
	for _, offset := range offsets {
		if offset == nil {
			continue
		}
		for _, field := range demands.Offset(offset).Addends {
			symbol := field.Term
			if symbol.Op == term.OpSlice {
				symbol = symbol.Args[0]
			}
			if symbol.Op == term.OpByte && symbol.Args[0].IsConst() && demands.From(b, Linear{}) > int64(symbol.Args[0].Value) {
				return field, symbol, true
			}
		}
	}
	return Addend{}, nil, false
}

// usualValue gives the value that a byte has in nearly all the samples that reach b and get as far as the byte leads.
func (p *Program) usualValue(b *Block, symbol *term.Term) (value uint64, isUsual bool) {
	readsBehind := func(read *term.Term) bool {
		return read.Op == term.OpByte && slices.Contains(term.SymbolsIn(read.Args[0]), symbol)
	}
	shares, total := map[uint64]float64{}, 0.0
	runner := p.NewRunner()
	for _, sample := range p.Samples {
		failsBefore := func(require Require) bool {
			isBefore := !require.Cond.Contains(term.OpLength) && !slices.ContainsFunc(term.SymbolsIn(require.Cond), readsBehind)
			return isBefore && runner.eval.Value(require.Cond) == 0
		}
		// b is in the first region, whose terms read no register and so can be evaluated after the run.
		reaches := slices.ContainsFunc(runner.Run(sample.Frame).Steps, func(step Step) bool { return step.Block == b })
		if reaches && !slices.ContainsFunc(b.Requires, failsBefore) {
			shares[runner.eval.Value(symbol)] += sample.Share
			total += sample.Share
		}
	}
	for _, value := range slices.Sorted(maps.Keys(shares)) {
		if shares[value] >= usualShare*total {
			return value, true
		}
	}
	return 0, false
}
