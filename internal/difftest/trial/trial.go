// Package trial says what a family of test cases gives to difftest. To add one, define a Family
// and list it in difftest.Families.
package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/parsegate/parsegate/internal/difftest/shrink"
)

// Family is a source of cases. It has at least one of Random, Exhaustive and Pairs.
type Family struct {
	Name string
	// Random makes a case that depends only on what it draws. Weight is the family's share of the
	// random phase; the weights of all families come to about 100.
	Random func(*rand.Rand) Case
	Weight int
	// Exhaustive numbers all cases up to a size from 1 to MaxSize. At size 2 they should take
	// minutes, not hours. at must be safe for concurrent use.
	Exhaustive func(size int) (count uint64, at func(index uint64) Case)
	// Pairs is like Exhaustive, for pairs that take a millisecond or a few. They come in a seeded order.
	// PairShare is the family's share of their phase.
	Pairs     func(size int, seed uint64) (count uint64, at func(index uint64) Case)
	PairShare uint64
	// Decode reads back the JSON of a case. DecodeAs suits most.
	Decode func(data []byte) (Case, error)
}

// MaxSize is the largest size of the exhaustive phase, which already takes a cluster.
const MaxSize = 3

// Case is one input for the product and an oracle. It never changes, and encodes as JSON.
type Case interface {
	// Check runs it. A panic counts as a disagreement.
	Check(ctx context.Context, lab *Lab) Outcome
	// Cuts lists the ways to make it smaller, coarsest first.
	Cuts() []shrink.Cut[Case]
	// Files gives it in the forms that other commands read, by file name.
	Files() map[string][]byte
	// Size counts its parts, by plural noun.
	Size() map[string]int
}

// DecodeAs is the Decode of a family whose cases are of type *T.
func DecodeAs[T any, P interface {
	*T
	Case
}](data []byte) (Case, error) {
	c := P(new(T))
	return c, json.Unmarshal(data, c)
}

// Verdict says how a case ended. A greater one is worse.
type Verdict int

const (
	Agreed    Verdict = iota
	Skipped           // the case is not a valid input, as often after a cut
	Undecided         // the product gave no answer
	Disagreed
)

// Outcome is the result of a case. The zero value is agreement.
type Outcome struct {
	Verdict Verdict
	// Kind names who disagrees with whom, or the cause of any other verdict. It holds nothing that is
	// particular to the case: outcomes are counted by it, and shrinking keeps it.
	Kind   string
	Detail string
	// Pinned, if set, is the case with only the packet that showed the outcome. It is shrunk last.
	Pinned Case
	// Pair is set by the cases of the pairs phase.
	Pair *Pair
}

// Pair describes two sides that were compared.
type Pair struct {
	// Sides are equal for equal parsers or programs.
	Sides [2]uint64
	// Loops says that a side has a loop, and Programs that the sides are programs with effects.
	Loops, Programs bool
}

// Disagree is an outcome that shows a fault.
func Disagree(kind, format string, args ...any) Outcome {
	return Outcome{Verdict: Disagreed, Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// Undecide is an outcome in which the product gave no answer.
func Undecide(kind, format string, args ...any) Outcome {
	return Outcome{Verdict: Undecided, Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// Skip is the outcome of an input that is not valid.
func Skip(kind string) Outcome { return Outcome{Verdict: Skipped, Kind: kind} }

// Or gives the worse of two outcomes, or o if they are as bad.
func (o Outcome) Or(other Outcome) Outcome {
	if other.Verdict > o.Verdict {
		return other
	}
	return o
}

// Lab is what a case may use. It serves one goroutine.
type Lab struct {
	// Kernel allows test runs in the kernel.
	Kernel bool
	// Timeout bounds each proof. Zero is no bound.
	Timeout time.Duration
	// Work counts what was compared, so that a run that tested nothing shows it.
	Work map[string]int64
}

// Count adds to Work.
func (l *Lab) Count(what string, n int) {
	if l.Work == nil {
		l.Work = map[string]int64{}
	}
	l.Work[what] += int64(n)
}

// Bound limits ctx to the time of one proof.
func (l *Lab) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, l.Timeout, fmt.Errorf("the time limit of %v was reached", l.Timeout))
}
