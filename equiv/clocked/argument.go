package clocked

// Argument is the part of a certificate that is about a design. Terms are indices into the certificate's table.
// Nothing in it is trusted.
type Argument struct {
	Timing Timing `json:"timing"`
	// Delay is the most clocks of the machine from a last beat to its result.
	Delay int `json:"delay,omitempty"`
	// Ghosts are pairs of a symbol of the kind Ghost and the term that it names, which has only earlier ones.
	Ghosts [][2]int `json:"ghosts,omitempty"`
	// Opaque lists symbols of the kinds Next and Stream. Like ghosts, they stay symbols unless a Reason unfolds them.
	Opaque []int `json:"opaque,omitempty"`
	// Lemmas hold for every packet.
	Lemmas []Lemma `json:"lemmas,omitempty"`
	// Legs run the spec to its end.
	Legs []Leg `json:"legs"`
	// States are an inductive invariant of the machine. The reset leads to the first.
	States []State `json:"states"`
}

// Latency is the most clocks of the circuit from a last beat to its result.
func (a *Argument) Latency() int { return a.Timing.Outputs + a.Delay }

// Reason says what the solver is told about one obligation. To leave something out is always sound.
type Reason struct {
	// Using indexes what is known: the argument's Lemmas, then the state's Facts, then its Lemmas.
	Using []int `json:"using,omitempty"`
	// Unfold lists the symbols that give way to what they stand for.
	Unfold []int `json:"unfold,omitempty"`
	// Reads lists offsets, each as a term and a number to add. Of each it tells that, if it lies in the present beat,
	// the packet's byte is in its lane.
	Reads [][2]int `json:"reads,omitempty"`
	// Cases are conditions, under each of which the obligation is put apart, and then under none of them.
	Cases []int `json:"cases,omitempty"`
	// Split asks that equalities of choices be taken apart.
	Split bool `json:"split,omitempty"`
}

// Lemma is a condition that is proven, and then known.
type Lemma struct {
	Holds int `json:"holds"`
	Reason
}

// Leg is some steps of the spec's Run.
type Leg struct {
	// Nodes are places in the list of Ranked.
	Nodes []int `json:"nodes"`
	// Cut, if set, then takes the place of the arrivals. It must say the same in other terms.
	Cut []Restated `json:"cut,omitempty"`
	Reason
}

// Restated is an arrival of a Cut.
type Restated struct {
	Node      int `json:"node"`
	Condition int `json:"condition"`
	// Values are pairs of a register of the spec and its term. The other registers are forgotten.
	Values [][2]int `json:"values,omitempty"`
}

// State is a set of configurations of the machine, each with a packet that it is being given.
type State struct {
	// Between marks a state that no beat of the packet has reached, and that speaks of registers alone. So it
	// holds for whichever packet comes next.
	Between bool `json:"between,omitempty"`
	// Equations are pairs of a register and its value, which has no register with an equation of its own.
	Equations [][2]int `json:"equations,omitempty"`
	Facts     []int    `json:"facts,omitempty"`
	// Within, if set, leads to a state that holds this one, and takes the place of all below.
	Within *Move `json:"within,omitempty"`
	// Lemmas hold during a beat.
	Lemmas []Lemma `json:"lemmas,omitempty"`
	// Idle is a clock without a beat, More one with a beat that is not the last, and Last one with the last.
	Idle Move `json:"idle"`
	More Move `json:"more"`
	Last Move `json:"last"`
	// Result is for the obligation that the frame then gets its result.
	Result Reason `json:"result"`
}

// Move leads to a state.
type Move struct {
	// To is its index, or Never.
	To int `json:"to"`
	Reason
}

// Never stands in a Move that cannot be made.
const Never = -1
