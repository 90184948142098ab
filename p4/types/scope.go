package types

import (
	"iter"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/syntax"
)

// globals holds a file's top-level names. It does not change once they are declared.
type globals struct {
	file      *syntax.File
	names     map[string]*symbol
	errorType *Type
}

// coreErrors are the errors that a parser can raise by itself, so they exist even without core.p4.
var coreErrors = []string{
	"NoError", "PacketTooShort", "NoMatch", "StackOutOfBounds", "HeaderTooShort", "ParserTimeout",
	"ParserInvalidArgument",
}

func newGlobals(file *syntax.File) *globals {
	g := &globals{file: file, names: map[string]*symbol{}, errorType: enumType(Error, "error")}
	for _, name := range coreErrors {
		g.errorType.addMember(name)
	}
	return g
}

func enumType(kind Kind, name string) *Type {
	return &Type{
		Kind: kind, Name: name, Width: enumWidth, parts: 1, bits: enumWidth,
		values: map[string]*big.Int{}, origin: &declaration{},
	}
}

func (t *Type) addMember(name string) {
	if t.values[name] == nil {
		t.values[name] = big.NewInt(int64(len(t.Members)))
		t.Members = append(t.Members, name)
	}
}

// declaration is the identity of a named type, and the source of what is checked only when used.
type declaration struct {
	node  syntax.Decl
	scope *scope
}

func (d *declaration) isArchitecture() bool {
	if d == nil || d.node == nil {
		return false
	}
	file := d.node.Pos().File
	return file != d.scope.globals.file.Sources[0].Name && isArchitectureFile(file)
}

// symbol is what a name stands for. One of value, typ, decl and err is set.
type symbol struct {
	pos   diag.Pos
	value *value
	typ   *Type
	decl  *declaration // a generic type, a type of objects, a function, an action or a top-level instance
	err   error        // why the declaration is past a limit, which matters only if it is used

	order    int     // of a top-level symbol: the index of its declaration
	previous *symbol // an earlier top-level symbol of the same name: an overload, or a built-in that it hides
}

// scope is a block's names. Top-level names are visible if declared before horizon, which rules out recursion.
type scope struct {
	parent  *scope
	names   map[string]*symbol
	globals *globals
	horizon int
}

// firstNamed gives the earliest top-level symbol of a name, which later ones may hide, or nil.
func (g *globals) firstNamed(name string) *symbol {
	sym := g.names[name]
	for sym != nil && sym.previous != nil {
		sym = sym.previous
	}
	return sym
}

func (g *globals) scopeAt(horizon int) *scope { return &scope{globals: g, horizon: horizon} }

func (s *scope) child() *scope { return &scope{parent: s, globals: s.globals, horizon: s.horizon} }

func (s *scope) declare(name *syntax.Name, sym *symbol) {
	if earlier := s.names[name.Text]; earlier != nil {
		fail(name.Pos(), "%s is already declared at %s", name.Text, earlier.pos)
	}
	if s.names == nil {
		s.names = map[string]*symbol{}
	}
	sym.pos = name.Pos()
	s.names[name.Text] = sym
}

func (s *scope) bind(name *syntax.Name, v value) { s.declare(name, &symbol{value: &v}) }

// find returns nil if name is not visible.
func (s *scope) find(name *syntax.Name) *symbol {
	for block := s; block != nil && !name.Global; block = block.parent {
		if sym := block.names[name.Text]; sym != nil {
			return sym
		}
	}
	sym := s.globals.names[name.Text]
	for sym != nil && sym.order >= s.horizon {
		sym = sym.previous
	}
	return sym
}

// declaredIn has the names that are missed first when a built-in file is not included.
var declaredIn = map[string]string{
	"packet_in": "core.p4", "verify": "core.p4",
	"V1Switch": "v1model.p4", "standard_metadata_t": "v1model.p4",
	"PSA_Switch": "psa.p4", "IngressPipeline": "psa.p4",
	"PNA_NIC": "pna.p4", "ebpfFilter": "ebpf_model.p4", "XilinxPipeline": "xsa.p4",
}

// lookup finds name, which is expected to be a what.
func (s *scope) lookup(name *syntax.Name, what string) *symbol {
	sym := s.find(name)
	if sym == nil {
		if later := s.globals.names[name.Text]; later != nil {
			fail(name.Pos(), "%s is used before the end of its declaration at %s", name.Text, later.pos)
		}
		visible := slices.Collect(maps.Keys(s.globals.names))
		for block := s; block != nil; block = block.parent {
			visible = slices.AppendSeq(visible, maps.Keys(block.names))
		}
		hint := suggest(name.Text, slices.Values(visible))
		if file := declaredIn[name.Text]; file != "" {
			hint = "; is #include <" + file + "> missing?"
		}
		fail(name.Pos(), "no %s named %s%s", what, name.Text, hint)
	}
	if sym.err != nil {
		panic(failure{sym.err})
	}
	return sym
}

// maxSuggestedLength keeps the quadratic edit distance cheap.
const maxSuggestedLength = 100

// suggest returns the end of an error message: the candidate that name is probably a typo for, or nothing.
func suggest(name string, candidates iter.Seq[string]) string {
	best, least := "", min((len(name)+2)/3, len(name)-1, 3)
	for candidate := range candidates {
		if max(len(name), len(candidate)) > maxSuggestedLength {
			continue
		}
		d := editDistance(strings.ToLower(name), strings.ToLower(candidate))
		if d < least || d == least && (best == "" || candidate < best) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(old[j], row[j-1], old[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = old[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
