package flow

import "slices"

const (
	// minSparedShare is the share of a fork's packets that must be spared a store for it to move into the cases.
	minSparedShare = 0.02
	// maxStoreCopies bounds the cases that each get a copy.
	maxStoreCopies = 6
)

// SinkStores moves a store past a fork if packets often overwrite it later, as a tunnel's do the outer addresses.
// RemoveDead then takes it from their ways.
func (p *Program) SinkStores() {
	for _, r := range p.Regions {
		if r.Loop == nil {
			r.Body.Walk(sinkStores)
		}
	}
}

func sinkStores(b *Block) {
	if b.Exit != Fork || len(b.Cases) > maxStoreCopies {
		return
	}
	var kept, sunk []Store
	for _, store := range b.Stores {
		if b.overwriting(store.Cell) > minSparedShare*b.Weight {
			sunk = append(sunk, store)
		} else {
			kept = append(kept, store)
		}
	}
	b.Stores = kept
	for _, c := range b.Cases {
		if !c.Body.rejects() {
			c.Body.Stores = lastStores(slices.Concat(sunk, c.Body.Stores))
		}
	}
}

// overwriting gives the weight of the cases below a fork that store to a cell again before they accept.
func (b *Block) overwriting(cell int) (weight float64) {
	for _, c := range b.Cases {
		stores := slices.ContainsFunc(c.Body.Stores, func(store Store) bool { return store.Cell == cell })
		switch {
		case c.Body.rejects():
		case stores || c.Body.Dead.Has(cell):
			weight += c.Body.Weight
		case len(c.Body.Cases) <= maxStoreCopies:
			weight += c.Body.overwriting(cell)
		}
	}
	return weight
}
