package parsegate_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/parsegate/parsegate"

// trustedBase lists the packages that a proof rests on. They may import only each other.
var trustedBase = []string{
	"p4/syntax", "p4/valueset", "p4/types", "p4",
	"ebpf/object", "ebpf/lift", "ebpf/lift/helper", "hw/tcam",
	"equiv/ir", "equiv/ir/source", "equiv/ir/term",
	"equiv/claim", "equiv/claim/tags", "equiv/cert", "equiv/summary", "equiv/clocked", "hw/rtl",
	"internal/smt", "internal/smt/step", "internal/smt/blast", "internal/smt/z3", "internal/smt/smtlib",
	"internal/digraph", "internal/diag", "internal/option",
}

// The answers of interop, audit and reach rest on the trusted base, and each on its own list besides.
var (
	interopBase = []string{"equiv/claim/chain"}
	auditBase   = []string{"equiv/claim/holes"}
	reachBase   = []string{
		"equiv/claim/stacks", "equiv/reach/mpls", "equiv/reach/pushdown",
		"equiv/reach/internal/jsondoc", "equiv/reach/internal/stateset",
		"internal/frame",
	}
)

// listed is what go list says of a package, in the build with Z3.
type listed struct{ files, imports, testImports, deps []string }

var listPackages = sync.OnceValues(func() (map[string]listed, error) {
	const format = `{{.ImportPath}}|{{join .GoFiles " "}} {{join .IgnoredGoFiles " "}}|{{join .Imports " "}}|` +
		`{{join .TestImports " "}} {{join .XTestImports " "}}|{{join .Deps " "}}`
	command := exec.Command("go", "list", "-e", "-tags", "z3", "-f", format, "./...")
	command.Env = append(command.Environ(), "CGO_ENABLED=1")
	output, err := command.Output()
	packages := map[string]listed{}
	for line := range strings.Lines(string(output)) {
		columns := strings.Split(line, "|")
		name, _ := ours(columns[0])
		packages[name] = listed{strings.Fields(columns[1]), strings.Fields(columns[2]), strings.Fields(columns[3]), strings.Fields(columns[4])}
	}
	return packages, err
})

func packages(t *testing.T) map[string]listed {
	all, err := listPackages()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// ours gives the directory of one of the module's packages. The root's is ".".
func ours(importPath string) (dir string, found bool) {
	dir, found = strings.CutPrefix(importPath, module)
	return path.Join(".", dir), found
}

func dependsOnlyOn(t *testing.T, name string, allowed ...string) {
	if packages(t)[name].files == nil {
		t.Errorf("there is no package %s", name)
	}
	for _, dependency := range packages(t)[name].deps {
		if dir, found := ours(dependency); found && !slices.Contains(allowed, dir) {
			t.Errorf("%s must not depend on %s", name, dir)
		}
	}
}

// So none of them reaches the compiler or the search.
func TestTrustedBaseIsClosed(t *testing.T) {
	for _, base := range [][]string{trustedBase, interopBase, auditBase, reachBase} {
		for _, name := range base {
			dependsOnlyOn(t, name, slices.Concat(trustedBase, base)...)
		}
	}
}

func TestIRStandsAlone(t *testing.T) {
	dependsOnlyOn(t, "equiv/ir", "equiv/ir/source", "equiv/ir/term")
}

// The interpreter can expose faults of the lowering only if it shares nothing with it.
func TestInterpreterStandsApart(t *testing.T) {
	dependsOnlyOn(t, "p4/interp",
		"p4/syntax", "p4/valueset", "p4/types", "internal/diag", "internal/option", "equiv/ir/source")
}

func TestNothingBelowImportsTheRoot(t *testing.T) {
	for name, p := range packages(t) {
		above := name == "." || slices.ContainsFunc([]string{"cmd/", "examples/", "internal/difftest"}, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		})
		if !above && slices.Contains(slices.Concat(p.imports, p.testImports), module) {
			t.Errorf("%s imports the root package", name)
		}
	}
}

func TestZ3IsVisibleInOnePackage(t *testing.T) {
	for name, p := range packages(t) {
		usesC := slices.ContainsFunc(p.imports, func(path string) bool { return path == "C" || strings.Contains(path, "go-z3") })
		if usesC != (name == "internal/smt/z3") {
			t.Errorf("%s uses cgo or Z3: %v", name, usesC)
		}
	}
}

// outsideTheBase calls visit for each node, with its parent, in the product's code that is not trusted.
func outsideTheBase(t *testing.T, visit func(node, parent ast.Node, at token.Position)) {
	positions := token.NewFileSet()
	trusted := slices.Concat(trustedBase, interopBase, auditBase, reachBase)
	for name, p := range packages(t) {
		for _, file := range p.files {
			if slices.Contains(trusted, name) || strings.HasSuffix(file, "_test.go") {
				continue
			}
			tree, err := parser.ParseFile(positions, filepath.Join(name, file), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			ast.PreorderStack(tree, nil, func(node ast.Node, stack []ast.Node) bool {
				if len(stack) > 0 {
					visit(node, stack[len(stack)-1], positions.Position(node.Pos()))
				}
				return true
			})
		}
	}
}

// isName reports whether node is one of the qualified names, such as "cert.Holds".
func isName(node ast.Node, names ...string) bool {
	selector, ok := node.(*ast.SelectorExpr)
	if !ok {
		return false
	}
	qualifier, ok := selector.X.(*ast.Ident)
	return ok && slices.Contains(names, qualifier.Name+"."+selector.Sel.Name)
}

// A statement is worth what the code that made it is. A search may have a claim.Conjecture, of which
// no proof can come.
func TestOnlyTheBaseStatesClaims(t *testing.T) {
	imports := 0
	outsideTheBase(t, func(node, _ ast.Node, at token.Position) {
		if isName(node, "claim.Compose", "claim.New") {
			t.Errorf("%s: a claim is stated outside the trusted base", at)
		}
		imported, isImport := node.(*ast.ImportSpec)
		if !isImport || !slices.Contains([]string{claimPackage, certPackage}, strings.Trim(imported.Path.Value, `"`)) {
			return
		}
		imports++
		if imported.Name != nil {
			t.Errorf("%s: under another name, these tests cannot see how the package is used", at)
		}
	})
	if imports == 0 {
		t.Error("no user of the base was looked at")
	}
}

// Outside the base, Holds can only have come from cert.Judge or the Judge of a question.
func TestHoldsIsNeverAssigned(t *testing.T) {
	uses := 0
	outsideTheBase(t, func(node, parent ast.Node, at token.Position) {
		if call, ok := node.(*ast.CallExpr); ok && isName(call.Fun, "cert.Outcome", "parsegate.Outcome") {
			t.Errorf("%s: a number is turned into an outcome", at)
		}
		if !isName(node, "cert.Holds", "parsegate.Holds") {
			return
		}
		uses++
		allowed := false
		switch parent := parent.(type) {
		case *ast.BinaryExpr:
			allowed = parent.Op == token.EQL || parent.Op == token.NEQ
		case *ast.CaseClause:
			allowed = true
		case *ast.KeyValueExpr:
			allowed = parent.Key == node
		case *ast.ValueSpec:
			allowed = at.Filename == "check.go" // the root package's name for it
		}
		if !allowed {
			t.Errorf("%s: Holds is used as a value", at)
		}
	})
	if uses == 0 {
		t.Error("no use of Holds was looked at")
	}
}
