// Package tcam reads the parse graphs and the TCAM tables of parser-gen (Gibb et al., ANCS 2013), and
// lowers each to an automaton. docs/tcam.md gives their meaning.
package tcam

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parsegate/parsegate/equiv/ir"
)

// Parser is a graph or a table. It never changes.
type Parser struct {
	sources []ir.Source
	// One of these is set.
	graph *graph
	table *table
}

var (
	tableOpening = regexp.MustCompile(`\A(?:\s|#.*\n)*(?:First-Lookup|Match):`)
	graphOpening = regexp.MustCompile(`\A(?:\s|#.*\n)*([A-Za-z][\w-]*)(?:\s|#.*\n)*\{`)
)

// Recognises reports whether a file is a graph or a table.
func Recognises(name string, data []byte) bool {
	if filepath.Ext(name) == ".p4" {
		return false
	}
	text := asText(data)
	if isTable(name, text) {
		return true
	}
	// In P4, only these two words can stand alone before a file's first brace.
	opening := graphOpening.FindSubmatch(text)
	return opening != nil && !slices.Contains([]string{"error", "match_kind"}, string(opening[1]))
}

func isTable(name string, text []byte) bool {
	return filepath.Ext(name) == ".tcam" || tableOpening.Match(text)
}

// lineEnds keeps a comment from running on through a file whose lines end in CR alone.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func asText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad bytes are replaced, not refused
	return []byte(lineEnds.Replace(string(text)))
}

// Read takes a file that Recognises knows. For a table it asks open for the names of the headers, in
// the file of the same name that ends in .headers, which may be missing.
func Read(name string, data []byte, open func(path string) ([]byte, error)) (*Parser, error) {
	main := ir.Source{Name: name, Data: asText(data)}
	p := &Parser{sources: []ir.Source{main}}
	var err error
	if !isTable(name, main.Data) {
		p.graph, err = readGraph(main)
		return p, err
	}
	p.table, err = readTable(main)
	if err != nil {
		return nil, err
	}
	names, err := open(p.NamesFile())
	if errors.Is(err, fs.ErrNotExist) {
		p.table.nameByNumber()
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	p.sources = append(p.sources, ir.Source{Name: p.NamesFile(), Data: asText(names)})
	return p, p.table.readNames(p.sources[1])
}

// IsTable tells a table from a graph.
func (p *Parser) IsTable() bool { return p.table != nil }

// Extracts reports whether p is a table whose rows fill the vector.
func (p *Parser) Extracts() bool { return p.IsTable() && p.table.extracts }

// NamesFile is where a table's headers are named.
func (p *Parser) NamesFile() string {
	name := p.sources[0].Name
	return strings.TrimSuffix(name, filepath.Ext(name)) + ".headers"
}

// HasNames reports whether p is a graph, or a table whose NamesFile was read.
func (p *Parser) HasNames() bool { return !p.IsTable() || len(p.sources) > 1 }

// Files are those that were read.
func (p *Parser) Files() (paths []string) {
	for _, source := range p.sources {
		paths = append(paths, source.Name)
	}
	return paths
}

// Lower gives a new automaton. A graph's outputs are the fields that it extracts, unless rival is a
// table: then they are what that table should give. rival may be nil.
func (p *Parser) Lower(rival *Parser) (*ir.Automaton, error) {
	e := newEmitter(p.sources)
	var err error
	switch {
	case p.IsTable():
		err = p.table.lower(e)
	case rival != nil && rival.IsTable():
		err = p.graph.lower(e, rival.table)
	default:
		err = p.graph.lower(e, nil)
	}
	if err != nil {
		return nil, err
	}
	return e.Automaton, nil
}
