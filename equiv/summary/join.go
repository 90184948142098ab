package summary

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// join unites arrivals that share no run. Those that parted last are united first, so that the two arms of
// a branch give back the path from before it.
func (w *walker) join(at Visit, arrivals []arrival) (arrival, error) {
	slices.SortStableFunc(arrivals, func(x, y arrival) int { return slices.CompareFunc(x.path, y.path, term.Compare) })
	// shared has, for each arrival, how long its path agrees with that of the next.
	shared := make([]int, len(arrivals)-1)
	for i := range shared {
		shared[i] = sharedPrefix(arrivals[i].path, arrivals[i+1].path)
	}
	for len(shared) > 0 {
		i := slices.Index(shared, slices.Max(shared))
		united, err := w.unite(at, arrivals[i], arrivals[i+1])
		if err != nil {
			return arrival{}, err
		}
		arrivals, shared = slices.Replace(arrivals, i, i+2, united), slices.Delete(shared, i, i+1)
	}
	return arrivals[0], nil
}

func sharedPrefix(x, y []*term.Term) (length int) {
	for length < min(len(x), len(y)) && x[length] == y[length] {
		length++
	}
	return length
}

// unite gives the arrival for the runs of both x and y.
func (w *walker) unite(at Visit, x, y arrival) (arrival, error) {
	b := w.terms
	prefix := sharedPrefix(x.path, y.path)
	path := slices.Clip(x.path[:prefix])
	var onlyX []*term.Term
	onlyY := slices.Clone(y.path[prefix:])
	for _, condition := range x.path[prefix:] {
		if at := slices.Index(onlyY, condition); at >= 0 {
			path = append(path, condition)
			onlyY = slices.Delete(onlyY, at, at+1)
		} else {
			onlyX = append(onlyX, condition)
		}
	}
	// isX holds for the runs of x and for none of y. The test at which they parted is the plainest such.
	isX := b.And(onlyX...)
	either, err := w.advised(at, path, b.Or(isX, b.And(onlyY...)))
	if err != nil {
		return arrival{}, err
	}
	path = with(path, either)
	for _, condition := range onlyX {
		if slices.Contains(onlyY, b.Not(condition)) {
			isX = condition
			break
		}
	}
	isX, err = w.advised(at, path, isX)
	if err != nil {
		return arrival{}, err
	}
	registers := make([]*term.Term, len(x.registers))
	for reg, value := range x.registers {
		registers[reg] = value
		if value != y.registers[reg] {
			registers[reg] = b.Ite(isX, value, y.registers[reg])
		}
	}
	return arrival{path, registers}, nil
}

// advised gives a term that equals another on a path.
func (w *walker) advised(at Visit, path []*term.Term, t *term.Term) (*term.Term, error) {
	if t.IsConst() {
		return t, nil
	}
	at.Joins = true
	if err := w.begin(&at, arrival{path: path}); err != nil {
		return nil, err
	}
	t = w.replace(t)
	return t, w.proveLemmas()
}
