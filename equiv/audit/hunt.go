package audit

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim/holes"
)

// hunt looks for a finding with concrete runs alone. That takes a fraction of a second, where a solver may take
// minutes over each case, so in a large program every question is hunted before any is proven.
func (a *auditor) hunt(kind holes.Kind) (*Answer, error) {
	hunter, answer := *a, a.newAnswer(kind)
	hunter.isHunting = true
	for _, c := range a.likelyCases(kind) {
		got := hunter.settle(c, holes.Variation{Partial: true, ByFate: true}, false)
		if got.err != nil {
			return nil, got.err
		}
		if got.finding != nil || got.doubt == errChance.Error() {
			answer.Finding = got.finding
			break
		}
	}
	answer.Outcome = cert.Judge(nil, nil, answer.Finding != nil)
	return answer, nil
}

// likelyCases gives those in which most holes show: the first of each network protocol. A tag hides the most
// if it is one more than the program reads.
func (a *auditor) likelyCases(kind holes.Kind) (likely []holes.Case) {
	depth := a.guessDepth(kind)
	for _, c := range a.subject.Cases(kind, depth) {
		isAlike := func(earlier holes.Case) bool { return earlier.Network == c.Network }
		isShallow := kind == holes.PriorityTag && c.Tags < depth-1
		if c.Kind != "" && !c.IsOpen() && !isShallow && !slices.ContainsFunc(likely, isAlike) {
			likely = append(likely, c)
		}
	}
	return likely
}
