package cdcl

import "github.com/go-air/gini/z"

// queue is the order in which variables are decided: those of the latest conflicts first. All variables before
// next have a value.
type queue struct {
	// links are by variable. They form a ring through variable 0, which is neither first nor last.
	links []link
	next  z.Var
}

type link struct {
	earlier, later z.Var
	// rank falls along the queue.
	rank int64
}

// add puts a new variable last.
func (q *queue) add(v z.Var) {
	q.links = append(q.links, link{})
	if v == 0 {
		return
	}
	q.insert(v, q.links[0].earlier, q.links[q.links[0].earlier].rank-1)
	q.release(v)
}

// promote puts a variable first.
func (q *queue) promote(v z.Var) {
	own, first := q.links[v], q.links[0].later
	q.links[own.earlier].later, q.links[own.later].earlier = own.later, own.earlier
	q.insert(v, 0, q.links[first].rank+1)
	q.next = v
}

func (q *queue) insert(v, after z.Var, rank int64) {
	later := q.links[after].later
	q.links[v] = link{after, later, rank}
	q.links[after].later, q.links[later].earlier = v, v
}

// release notes that a variable has no value.
func (q *queue) release(v z.Var) {
	if q.next == 0 || q.links[v].rank > q.links[q.next].rank {
		q.next = v
	}
}
