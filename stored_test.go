package parsegate_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/testenv"
)

// storedCertificates stand for the files that users keep. If a test of them fails, migrate them in
// the product; do not make them again. Their sides are named from v1.
var storedCertificates = map[string][2]string{
	"v1/specs.cert":    {"tcpopts.p4", "tcpopts.p4"},
	"v1/compiled.cert": {"flowkey.p4", "flowkey-compiled.o"},
	"v1/clang.cert":    {"flowkey.p4", "flowkey-clang.o"},
	"v2/specs.cert":    {"tcpopts.p4", "tcpopts.p4"},
	"v2/compiled.cert": {"flowkey.p4", "flowkey-compiled.o"},
	"v2/clang.cert":    {"flowkey.p4", "flowkey-clang.o"},
	"v2/steps.cert":    {"flowkey.p4", "flowkey-compiled.o"},
	"v2/objects.cert":  {"../v2/firewall.o", "../v2/rebuilt.o"},
}

type stored struct {
	certificate *parsegate.Certificate
	options     parsegate.ClaimOptions
	left, right *parsegate.Parser
}

func openStored(t *testing.T, name string) stored {
	certificate, terms, err := parsegate.ReadCertificate(testenv.Testdata(t, "stored", name))
	if err != nil {
		t.Fatal(err)
	}
	dir, sides := testenv.Testdata(t, "stored", "v1"), storedCertificates[name]
	left, right := load(t, filepath.Join(dir, sides[0]), terms.Left), load(t, filepath.Join(dir, sides[1]), terms.Right)
	return stored{certificate, terms.ClaimOptions, left, right}
}

func (s stored) verify(t *testing.T) (*parsegate.Result, error) {
	return parsegate.Verify(t.Context(), s.certificate, s.left, s.right, parsegate.VerifyOptions{ClaimOptions: s.options})
}

func TestStoredCertificates(t *testing.T) {
	for name := range storedCertificates {
		t.Run(name, func(t *testing.T) {
			result, err := openStored(t, name).verify(t)
			wantAnswer(t, result, err, "holds")
		})
	}
}

func TestFormatOneIsProvenAfreshOnlyIfBound(t *testing.T) {
	s := openStored(t, "v1/clang.cert")
	s.certificate.States = nil
	result, err := s.verify(t)
	wantAnswer(t, result, err, "holds")
	if err == nil && !strings.Contains(wording(result), "proven afresh") {
		t.Errorf("the result does not say how it was proven: %s", wording(result))
	}

	s.options.MaxFrame = 1500
	_, err = s.verify(t)
	wantAnswer(t, nil, err, "error: other options")

	s = openStored(t, "v1/clang.cert")
	s.right = openStored(t, "v1/compiled.cert").right
	_, err = s.verify(t)
	wantAnswer(t, nil, err, "error: other contents")
}

// Steps speak of terms alone, so they settle the same obligations however the registers are numbered.
func TestStepsSurviveRenumbering(t *testing.T) {
	for _, name := range []string{"v2/specs.cert", "v2/compiled.cert", "v2/clang.cert"} {
		s := openStored(t, name)
		statement, err := claim.State(s.left.Input(), s.right.Input(), s.options)
		if err != nil {
			t.Fatal(err)
		}
		before, withSteps, err := equiv.Recheck(cert.Embedded).Verify(t.Context(), statement, s.certificate)
		if err != nil {
			t.Fatal(err)
		}
		after, err := cert.Verify(t.Context(), renumberStatement(statement), withSteps, cert.Embedded)
		if err != nil || after.Tally() != before.Tally() {
			t.Errorf("%s: by %v at first, and then by %v, with the error %v", name, before.Tally(), after.Tally(), err)
		}
	}
}

func renumberStatement(statement *claim.Statement) *claim.Statement {
	return claim.Compose(func() (*claim.Claim, error) {
		c, err := statement.Claim()
		if err != nil {
			return nil, err
		}
		return renumberClaim(c, rand.New(rand.NewPCG(1, 2)))
	})
}

// A later release may walk its graphs in another order. Format 2 must then verify as it is, and
// format 1 by a new search.
func TestStoredCertificatesSurviveRenumbering(t *testing.T) {
	for name := range storedCertificates {
		t.Run(name, func(t *testing.T) {
			s := openStored(t, name)
			statement, err := claim.State(s.left.Input(), s.right.Input(), s.options)
			if err != nil {
				t.Fatal(err)
			}
			if whole := statement.Whole(); whole != nil {
				s.certificate = s.certificate.Parts[0]
				statement, err = whole.Parts[0].State()
				if err != nil {
					t.Fatal(err)
				}
			}
			renumbered := renumberStatement(statement)
			found, err := check.Reprove(t.Context(), renumbered, s.certificate, cert.Embedded)
			if err != nil || !found.Proof.Proves(renumbered) {
				t.Fatal(err)
			}
			if asItIs := found.Certificate == s.certificate; asItIs != (s.certificate.Version == 2) {
				t.Errorf("verified without a search: %v", asItIs)
			}
		})
	}
}

// renumberClaim gives the same claim about sides whose nodes and registers are shuffled.
func renumberClaim(c *claim.Claim, random *rand.Rand) (*claim.Claim, error) {
	var sides [2]*ir.Automaton
	var registers []int
	for side, a := range c.Automata {
		order := random.Perm(len(a.Registers))
		sides[side] = renumber(a, order, random)
		first := len(registers)
		for _, reg := range order {
			registers = append(registers, first+reg)
		}
	}
	shuffled, err := claim.New(sides[0], sides[1])
	if err != nil {
		return nil, err
	}
	move := moveRegisters(shuffled.Terms, registers)
	shuffled.Options, shuffled.Domain, shuffled.Assume = c.Options, move(c.Domain), move(c.Assume)
	shuffled.CompareReasons, shuffled.CompareLength = c.CompareReasons, c.CompareLength
	for _, goal := range c.OnAccept {
		shuffled.OnAccept = append(shuffled.OnAccept, claim.Goal{Kind: goal.Kind, Name: goal.Name, Holds: move(goal.Holds)})
	}
	for _, goal := range c.Effects {
		shuffled.Effects = append(shuffled.Effects, claim.Goal{Kind: goal.Kind, Subject: goal.Subject, Holds: move(goal.Holds)})
	}
	return shuffled, nil
}

func moveRegisters(b *term.Builder, to []int) func(*term.Term) *term.Term {
	return b.Import(func(symbol *term.Term) *term.Term {
		if symbol.Op == term.OpReg {
			return b.Reg(to[symbol.Value], symbol.Width)
		}
		return symbol
	}).Rewrite
}

func renumber(a *ir.Automaton, registers []int, random *rand.Rand) *ir.Automaton {
	nodes := random.Perm(len(a.Nodes))
	nodes[slices.Index(nodes, 0)], nodes[ir.Start] = nodes[ir.Start], 0
	out := &ir.Automaton{Name: a.Name, Traits: a.Traits, Terms: term.NewBuilder(), Cursor: ir.NoCursor, Havocs: a.Havocs,
		Sources: a.Sources, Registers: make([]ir.Register, len(registers)), Nodes: make([]ir.Node, len(nodes))}
	move := moveRegisters(out.Terms, registers)
	for old, register := range a.Registers {
		out.Registers[registers[old]] = register
	}
	if a.Consumes() {
		out.Cursor = ir.Reg(registers[a.Cursor])
	}
	for old, node := range a.Nodes {
		moved := &out.Nodes[nodes[old]]
		moved.Exit = node.Exit
		for _, assign := range node.Assigns {
			moved.Assigns = append(moved.Assigns, ir.Assign{Reg: ir.Reg(registers[assign.Reg]), Value: move(assign.Value)})
		}
		slices.SortFunc(moved.Assigns, func(x, y ir.Assign) int { return int(x.Reg - y.Reg) })
		for _, edge := range node.Edges {
			moved.Edges = append(moved.Edges, ir.Edge{Guard: move(edge.Guard), To: ir.NodeID(nodes[edge.To])})
		}
	}
	return out
}
