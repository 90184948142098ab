package compile

import "github.com/parsegate/parsegate/ebpf/compile/internal/flow"

// Style says how far the code may stray from the spec's shape. Plainer code is slower, and easier
// to prove.
type Style int

const (
	Fast      Style = iota // blends cases, and copies code for the likeliest packets
	Branching              // adds short cuts through loops, and drops masks that cannot matter
	Merged                 // merges states and bounds checks
	Plain                  // checks each length where the spec does
)

// Styles lists the styles in the order in which to try them.
func Styles() []Style { return []Style{Fast, Branching, Merged, Plain} }

func (s Style) String() string { return [...]string{"fast", "branching", "merged", "plain"}[s] }

type pass struct {
	name string
	run  func(*flow.Program) error
	// plainest is the last style that has the pass.
	plainest Style
}

// passes run in this order. Code generation relies on the last five being last.
var passes = []pass{
	{"remove dead code", sure((*flow.Program).RemoveDead), Plain},
	{"propagate constants", sure((*flow.Program).PropagateConstants), Plain},
	{"merge regions", sure((*flow.Program).MergeRegions), Merged},
	{"thread jumps", sure((*flow.Program).ThreadJumps), Merged},
	// Threading leaves flags that nothing tests, and regions that differed only in those.
	{"remove dead code", sure((*flow.Program).RemoveDead), Plain},
	{"merge regions", sure((*flow.Program).MergeRegions), Merged},
	{"propagate constants", sure((*flow.Program).PropagateConstants), Plain},
	{"inline", sure((*flow.Program).Inline), Plain},
	{"collapse skips", sure((*flow.Program).CollapseSkips), Merged},
	{"weigh", sure((*flow.Program).Weigh), Branching},
	{"add short cuts", sure((*flow.Program).AddShortCuts), Branching},
	{"inline", sure((*flow.Program).Inline), Plain},
	// Each of the next four goes by weights, which the one before leaves stale.
	{"weigh", sure((*flow.Program).Weigh), Fast},
	{"assume usual length", sure((*flow.Program).AssumeUsualLength), Fast},
	{"weigh", sure((*flow.Program).Weigh), Fast},
	{"copy hot targets", sure((*flow.Program).CopyHotTargets), Fast},
	{"remove dead code", sure((*flow.Program).RemoveDead), Fast},
	{"weigh", sure((*flow.Program).Weigh), Fast},
	{"blend", sure((*flow.Program).Blend), Fast},
	{"remove dead code", sure((*flow.Program).RemoveDead), Fast},
	{"weigh", sure((*flow.Program).Weigh), Fast},
	{"sink stores", sure((*flow.Program).SinkStores), Fast},
	// These leave Block.Dead, Block.Weight, Loop.Counter and Region.Rebase for code generation.
	{"remove dead code", sure((*flow.Program).RemoveDead), Plain},
	{"weigh", sure((*flow.Program).Weigh), Plain},
	{"order cases", sure((*flow.Program).OrderCases), Merged},
	{"bound loops", (*flow.Program).BoundLoops, Plain},
	{"place rebases", sure((*flow.Program).PlaceRebases), Plain},
}

// sure adapts a pass that cannot fail.
func sure(run func(*flow.Program)) func(*flow.Program) error {
	return func(p *flow.Program) error {
		run(p)
		return nil
	}
}
