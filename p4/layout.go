package p4

import (
	"strconv"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
)

// cursor is the register that counts the whole bytes consumed.
const cursor ir.Reg = 0

// varbitWidth is the width of a varbit's value: its bit offset, then its bit length.
const varbitWidth = 2 * term.MaxWidth

// placeCost is the memory of a place, in that of an operation.
const placeCost = 8

// register is a register of the draft.
type register struct {
	ir.Register
	// observed registers are the cursor and the copies that outputs read. The others are working
	// registers, which only statements read.
	observed bool
}

// plane is a run of registers that holds a term.Wide. One of width zero is absent.
type plane struct {
	first ir.Reg
	width int
}

// place is a variable or a part of one. A leaf is a scalar or a varbit.
type place struct {
	typ  *types.Type
	path string
	// parts are the fields or elements, root is the whole variable, and header is the header that
	// the place lies in, if any.
	parts        []*place
	root, header *place
	// hasOutputs is kept on the root.
	hasOutputs bool

	// valid is a header's flag.
	valid plane
	// value holds a leaf, with zeros in the bits that are unset.
	value plane
	// unset marks those bits, by one flag for all unless the leaf can be partly set. Under Any it
	// is zero while the header is invalid, and so always in a header that is only extracted.
	// Under Zero it is absent.
	unset plane
	// raw is what a read gives under Stale.
	raw plane
	// words is the sum of a varbit's 16-bit words, if a checksum may need it.
	words plane
	// The copies for outputs are zero while the header is invalid.
	validOut, valueOut, unsetOut plane

	// stackNumber is a stack's place in lowering.stacks, and liveAt the points at which its next
	// index can still matter.
	stackNumber int
	liveAt      map[*point]bool
}

func (p *place) isLeaf() bool { return p.value.width > 0 }

// visit calls f for p and all that it holds, in declaration order.
func (p *place) visit(f func(*place)) {
	f(p)
	for _, part := range p.parts {
		part.visit(f)
	}
}

func (p *place) visitLeaves(f func(*place)) {
	p.visit(func(p *place) {
		if p.isLeaf() {
			f(p)
		}
	})
}

// layOut gives every variable its registers.
func (l *lowering) layOut() {
	l.newPlane("cursor", "", term.MaxWidth, true)
	l.findMaskedWidths()
	l.findSummedWidths()
	for _, v := range l.program.Vars {
		l.vars = append(l.vars, l.newPlace(v.Name, v.Type, nil))
	}
	if l.budget.err != nil {
		return
	}
	for _, header := range l.program.Headers {
		l.observe(l.candidates(header.Ref)[0], header.Path)
	}
	for _, output := range l.program.Outputs {
		if output.Header != nil {
			l.observe(l.candidates(output.Header)[0], output.HeaderPath)
		}
		l.observe(l.candidates(output.Ref)[0], output.Path)
	}
}

// findMaskedWidths finds the scalars that need a mask of unset bits. Going by width covers all
// that such a scalar may be copied to.
func (l *lowering) findMaskedWidths() {
	l.masked = map[int]bool{}
	for _, p := range l.points {
		var dst types.Ref
		switch stmt := p.stmt.(type) {
		case *types.Assign:
			dst = stmt.Dst
		case *types.Copy:
			dst = stmt.Dst
			if slice, ok := stmt.Src.(*types.SliceRef); ok {
				l.masked[slice.Type().Width] = true
			}
		}
		if slice, ok := dst.(*types.SliceRef); ok {
			l.masked[slice.X.Type().Width] = true
		}
	}
}

func (l *lowering) newPlace(path string, typ *types.Type, parent *place) *place {
	p := &place{typ: typ, path: path}
	switch {
	case parent == nil:
		p.root = p
	case parent.typ.Kind == types.Header:
		p.root, p.header = parent.root, parent
	default:
		p.root, p.header = parent.root, parent.header
	}
	if !l.budget.spend(placeCost) {
		return p
	}
	switch {
	case typ.IsScalar():
		l.layOutLeaf(p, typ.Width)
	case typ.Kind == types.Varbit:
		l.layOutLeaf(p, varbitWidth)
		if l.summed[typ.Width] {
			p.words = l.newPlane(path, ".words", wordsWidth, false)
		}
	case typ.Kind == types.Header:
		p.valid = l.newPlane(path, ".valid", 1, false)
	case typ.Kind == types.Stack:
		p.stackNumber = len(l.stacks)
		p.liveAt = map[*point]bool{}
		l.stacks = append(l.stacks, p)
		for i := range typ.Size {
			p.parts = append(p.parts, l.newPlace(path+"["+strconv.Itoa(i)+"]", typ.Elem, p))
		}
	}
	for _, field := range typ.Fields {
		p.parts = append(p.parts, l.newPlace(path+"."+field.Name, field.Type, p))
	}
	return p
}

func (l *lowering) layOutLeaf(p *place, width int) {
	p.value = l.newPlane(p.path, "", width, false)
	if l.options.Unspecified == Zero {
		return
	}
	unsetWidth := 1
	if l.masked[width] && p.typ.IsScalar() {
		unsetWidth = width
	}
	p.unset = l.newPlane(p.path, ".unset", unsetWidth, false)
	if l.options.Unspecified == Stale && p.typ.IsScalar() {
		p.raw = l.newPlane(p.path, ".raw", width, false)
	}
}

// observe gives a header or a leaf its copies for outputs.
func (l *lowering) observe(p *place, path string) {
	if p.validOut.width > 0 {
		return // a header comes once for itself and once for each field
	}
	p.path, p.root.hasOutputs = path, true
	p.validOut = l.newPlane(path, ".valid.out", p.valid.width, true)
	p.valueOut = l.newPlane(path, ".out", p.value.width, true)
	p.unsetOut = l.newPlane(path, ".unset.out", p.unset.width, true)
}

func (l *lowering) newPlane(path, suffix string, width int, observed bool) plane {
	p := plane{ir.Reg(len(l.registers)), width}
	l.budget.spend(term.LimbCount(width))
	for low := (term.LimbCount(width) - 1) * term.MaxWidth; low >= 0; low -= term.MaxWidth {
		name := limbName(path, width, low) + suffix
		limb := ir.Register{Name: name, Width: min(term.MaxWidth, width-low)}
		l.registers = append(l.registers, register{limb, observed})
	}
	return p
}

// reg reads a register of the draft.
func (l *lowering) reg(r ir.Reg) *term.Term {
	return l.terms.Reg(int(r), l.registers[r].Width)
}

// candidates gives every place that a reference may name, whatever its run-time indices are.
func (l *lowering) candidates(ref types.Ref) []*place {
	var places []*place
	switch ref := ref.(type) {
	case *types.VarRef:
		return []*place{l.vars[ref.Var.Index]}
	case *types.SliceRef:
		return l.candidates(ref.X)
	case *types.FieldRef:
		for _, outer := range l.candidates(ref.X) {
			places = append(places, outer.parts[ref.Index])
		}
	case *types.IndexRef:
		for _, stack := range l.candidates(ref.X) {
			if index, ok := ref.Index.(*types.Const); !ok {
				places = append(places, stack.parts...)
			} else if index.Value.IsInt64() && index.Value.Int64() < int64(len(stack.parts)) {
				places = append(places, stack.parts[index.Value.Int64()])
			}
		}
	}
	return places
}
