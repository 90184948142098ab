// Package report tells the result of a check to people and to CI: as text, JSON, JUnit, SARIF, and
// one HTML page that needs nothing else.
package report

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/graph"
)

// Version is the format of a Report's JSON.
const Version = 1

// Input is a result with its claim.
type Input struct {
	// Claim is nil if the check ended before there was one. Names then stand in for its sides.
	Claim   *claim.Claim
	Names   [2]string
	Outcome cert.Outcome
	Result  *equiv.Result

	Compared, NotCompared, Notes []string
	// Replays says, for each witness and side, how the witness was replayed.
	Replays [][2]string
	// Environments, if set, puts each witness's unknowns in words.
	Environments        [][]string
	Evidence            []evidence.Evidence
	Objections, Ignored []string
	// Programs, if set, has the witnesses in place of Result.
	Programs []ProgramInput
}

// Report is a result in its user's terms. It marshals to JSON as it is.
type Report struct {
	Version int    `json:"version"`
	Outcome string `json:"outcome"`
	Left    string `json:"left"`
	Right   string `json:"right"`
	// Reason is why the outcome is undecided, or why the list of witnesses may be incomplete.
	Reason      string   `json:"reason,omitempty"`
	Compared    []string `json:"compared"`
	NotCompared []string `json:"not_compared"`
	Notes       []string `json:"notes,omitempty"`
	// Witness is the shortest. Witnesses lists them all, if there are several.
	Witness   *Witness   `json:"witness,omitempty"`
	Witnesses []*Witness `json:"witnesses,omitempty"`
	// Objections are the differences that need no packet.
	Objections []string `json:"objections,omitempty"`
	Ignored    []string `json:"ignored,omitempty"`
	// Programs has each pair of programs of two objects. Witness and Witnesses are those of the first that fails.
	Programs []*Program `json:"programs,omitempty"`
	Solvers  Solvers    `json:"solvers,omitzero"`
	// Obligations says what settled those of the proof.
	Obligations cert.Tally `json:"obligations,omitzero"`
	Work        Work       `json:"work,omitzero"`

	outcome cert.Outcome
	claim   *claim.Claim
	graphs  [2]*graph.Graph
	all     []*Witness
}

// Solvers names the solver of each phase.
type Solvers struct {
	Search  string `json:"search,omitempty"`
	Recheck string `json:"recheck,omitempty"`
}

// Work measures the check.
type Work struct {
	States      int `json:"states"`
	Steps       int `json:"steps"`
	SolverCalls int `json:"solver_calls"`
}

// Witness is one counterexample.
type Witness struct {
	// Program is its name in the right object, if both sides are objects.
	Program string `json:"program,omitempty"`
	// Summary is the first of the Differences, as a sentence.
	Summary     string       `json:"summary"`
	Differences []Difference `json:"differences"`
	// Packet is in hex, and Length counts its bytes.
	Packet string  `json:"packet"`
	Length int     `json:"length"`
	Fields []Field `json:"fields"`
	Left   Path    `json:"left"`
	Right  Path    `json:"right"`
	// Parting says what happens at the hops that are marked.
	Parting string `json:"parting,omitempty"`
	// Unspecified lists the reads of arbitrary values that bear on the difference.
	Unspecified []Read `json:"unspecified,omitempty"`
	// Environment lists the map entries, inputs and earlier record contents that it needs.
	Environment []string `json:"environment,omitempty"`
	// Entries has those map entries as bytes.
	Entries []evidence.Entry `json:"map_entries,omitempty"`
	// Effects are the differences of kind effect, in full.
	Effects []evidence.Change `json:"effects,omitempty"`
	// Confirmed says, of two objects, whether kernel test runs showed the difference. Confirmation says how, or why not.
	Confirmed    *bool  `json:"confirmed,omitempty"`
	Confirmation string `json:"confirmation,omitempty"`

	bytes []byte
	// report is the one about the witness's own program.
	report *Report
}

func (w *Witness) paths() [2]*Path { return [2]*Path{&w.Left, &w.Right} }

// New puts a result in words.
func New(in Input) *Report {
	result := in.Result
	r := &Report{
		Version:     Version,
		Outcome:     in.Outcome.String(),
		Left:        in.Names[claim.Left],
		Right:       in.Names[claim.Right],
		Reason:      result.Reason,
		Compared:    append([]string{}, in.Compared...),
		NotCompared: append([]string{}, in.NotCompared...),
		Notes:       in.Notes,
		Objections:  in.Objections,
		Ignored:     in.Ignored,
		Solvers:     Solvers{result.SearchSolver, result.RecheckSolver},
		Obligations: result.Proof.Tally(),
		Work:        Work{result.Stats.States, result.Stats.Steps, result.Stats.SolverCalls},
		outcome:     in.Outcome,
		claim:       in.Claim,
	}
	if in.Claim != nil {
		r.Left, r.Right = in.Claim.Automata[claim.Left].Name, in.Claim.Automata[claim.Right].Name
	}
	for _, program := range in.Programs {
		r.addProgram(program)
	}
	if first := slices.IndexFunc(r.Programs, func(p *Program) bool { return p.Witness != nil }); first >= 0 {
		r.Witness, r.Witnesses = r.Programs[first].Witness, r.Programs[first].Witnesses
	}
	if in.Claim == nil || len(in.Programs) > 0 {
		return r
	}
	for i := range result.Witnesses {
		var found evidence.Evidence
		if i < len(in.Evidence) {
			found = in.Evidence[i]
		}
		w := r.explain(&result.Witnesses[i], found)
		if i < len(in.Replays) {
			w.Left.Replayed, w.Right.Replayed = in.Replays[i][claim.Left], in.Replays[i][claim.Right]
		}
		if i < len(in.Environments) {
			w.Environment = in.Environments[i]
		}
		r.all = append(r.all, w)
	}
	if len(r.all) > 0 {
		r.Witness = r.all[0]
	}
	if len(r.all) > 1 {
		r.Witnesses = r.all
	}
	return r
}

// Packets gives that of each witness, of every program.
func (r *Report) Packets() (packets [][]byte) {
	for _, w := range r.all {
		packets = append(packets, w.bytes)
	}
	return packets
}

// name is what sentences call a side: its file, unless both sides are one file.
func (r *Report) name(side claim.Side) string {
	name := graph.Printable([2]string{r.Left, r.Right}[side])
	if r.Left == r.Right {
		return side.String() + " " + name
	}
	return name
}

// graph is made on demand: a report that a claim holds needs none but for its page.
func (r *Report) graph(side claim.Side) *graph.Graph {
	if r.graphs[side] == nil {
		r.graphs[side] = graph.Of(r.claim.Automata[side])
	}
	return r.graphs[side]
}

var sides = [2]claim.Side{claim.Left, claim.Right}

// scene is a witness with the report that it belongs to.
type scene struct {
	*Report
	found    *equiv.Witness
	automata [2]*ir.Automaton
}

func (r *Report) explain(found *equiv.Witness, effects evidence.Evidence) *Witness {
	s := scene{r, found, r.claim.Automata}
	w := &Witness{Packet: hex.EncodeToString(found.Packet), Length: len(found.Packet), bytes: found.Packet,
		Fields: s.fields(), Left: s.path(claim.Left), Right: s.path(claim.Right),
		Unspecified: s.reads(), Environment: s.unknowns(), report: r}
	for _, difference := range found.Differences {
		w.Differences = append(w.Differences, s.difference(difference))
	}
	s.addEvidence(w, effects)
	w.Summary = w.Differences[0].Text
	w.Parting = s.markParting(w.paths())
	return w
}

// verdict gives the outcome in a word or two, and the sentence that follows it.
func (r *Report) verdict() (word, sentence string) {
	switch r.outcome {
	case cert.Holds:
		word, sentence = "equivalent", fmt.Sprintf("%s and %s", graph.Printable(r.Left), graph.Printable(r.Right))
	case cert.Fails:
		word, sentence = "not equivalent", r.objection()
	default:
		word, sentence = "undecided", r.Reason
	}
	if len(r.Ignored) > 0 {
		sentence += ", ignoring " + strings.Join(r.Ignored, ", ")
	}
	return word, sentence
}

// objection sums up why a claim fails.
func (r *Report) objection() string {
	switch len(r.all) {
	case 0:
		return r.Objections[0]
	case 1:
		return r.heading(r.Witness)
	default:
		return fmt.Sprintf("%s and %s differ in %d ways", r.name(claim.Left), r.name(claim.Right), len(r.all))
	}
}

// row is a labelled line below the witnesses.
type row struct{ Label, Text string }

// scope says what the outcome covers and what it rests on.
func (r *Report) scope() (rows []row) {
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, row{label, graph.Printable(text)})
		}
	}
	if r.outcome == cert.Fails {
		add("list incomplete", r.Reason)
	}
	if len(r.Programs) == 1 {
		add("program", r.Programs[0].title())
	}
	if r.outcome == cert.Undecided {
		add("to be compared", strings.Join(r.Compared, "; "))
	} else {
		add("compared", strings.Join(r.Compared, "; "))
	}
	add("not compared", strings.Join(r.NotCompared, "; "))
	for _, note := range r.Notes {
		add("note", note)
	}
	if r.outcome == cert.Holds {
		proof := "re-checked with " + r.Obligations.String()
		if r.Solvers.Search != "" {
			proof = fmt.Sprintf("found with %s and %s", r.Solvers.Search, proof)
		}
		// A proof that follows each side once from end to end has no states.
		if r.Solvers.Search != "" && r.Work.States > 0 {
			proof = Count(r.Work.States, "state") + ", " + proof
		}
		add("proof", proof)
	}
	return rows
}

// Count gives a number with its noun, such as "1 byte" or "2 bytes".
func Count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
