// Package record lays out the exported outputs of a parser as a C struct.
package record

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// maxDepth leaves room within the 32 levels of types that the kernel follows in BTF.
const maxDepth = 24

// None is the export that asks for no record.
const None = "none"

// Record is the struct that a parser fills.
type Record struct {
	// Type is nil, and Size zero, if nothing is exported.
	Type *btf.Struct
	Size int
	// Cells are in order of offset. What lies between them is padding.
	Cells []Cell
	// Exports and Root are as in object.Build.
	Exports []string
	Root    string
}

// Cell is one to eight bytes of a member.
type Cell struct {
	Offset int
	// Value is the bytes as a little-endian number, over the automaton's registers at an exit.
	Value *term.Term
	// IsResult marks a last cell that is no part of the record. An accept hands it to the code that follows.
	IsResult bool
}

// Size counts the cell's bytes.
func (c Cell) Size() int { return c.Value.Width / 8 }

// New lays out the outputs at or below the given paths, or all of them if there are no paths.
func New(a *ir.Automaton, exports []string) (*Record, error) {
	r := &Record{Exports: []string{}}
	if slices.Contains(exports, None) {
		if len(exports) > 1 {
			return nil, fmt.Errorf("%s cannot be combined with other exports", option.BuildExport.With(None))
		}
		return r, nil
	}
	top := &node{}
	for _, output := range a.Outputs {
		for _, l := range leaves(a.Terms, output) {
			top.add(l)
		}
	}
	top.findArrays()
	if len(exports) == 0 {
		for _, child := range top.children {
			child.chosen = true
			r.Exports = append(r.Exports, child.name)
		}
	}
	root := top
	for _, path := range exports {
		n := top.find(path)
		if n == nil {
			return nil, fmt.Errorf("%s: %s has no such output; it has %s",
				option.BuildExport.With(path), a.Name, top.near(path))
		}
		if !n.chosen {
			r.Exports = append(r.Exports, path)
		}
		n.chosen = true
	}
	// A struct that is the only export becomes the record itself, and not its one member.
	if len(exports) > 0 && len(r.Exports) == 1 {
		if n := top.find(exports[0]); n.leaf == nil && !n.isIndexed() {
			root, r.Root = n, exports[0]
		}
	}
	if !root.prune() {
		return r, nil
	}
	if depth := root.depth(); depth > maxDepth {
		return nil, diag.Limitf(diag.Pos{File: a.Name},
			"the record nests %d deep, over the limit of %d; export an inner struct with %s",
			depth, maxDepth, option.BuildExport)
	}
	whole := root.layOut(map[string]btf.Type{})
	if whole.size > object.MaxLayoutSize {
		return nil, diag.Limitf(diag.Pos{File: a.Name},
			"the record takes %d bytes, over the kernel's limit of %d for a per-CPU value; export less with %s",
			whole.size, object.MaxLayoutSize, option.BuildExport)
	}
	r.Type, r.Size, r.Cells = whole.typ.(*btf.Struct), whole.size, whole.cells
	r.Type.Name = object.RecordMap
	return r, nil
}
