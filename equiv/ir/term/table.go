package term

import (
	"fmt"
	"slices"
)

// Entry is one term of a Table. Args are the indices of earlier entries.
type Entry struct {
	Op    Op       `json:"op"`
	Width int      `json:"width"`
	Value uint64   `json:"value,omitempty"`
	Low   int      `json:"low,omitempty"`
	Name  string   `json:"name,omitempty"`
	Args  []int    `json:"args,omitempty"`
	Coefs []uint64 `json:"coefs,omitempty"`
}

// Table flattens terms of one Builder for storage. The zero value is ready to use.
type Table struct {
	Entries []Entry
	index   Memo[int]
}

// Add enters t and all that it is made of, and gives t's index.
func (table *Table) Add(t *Term) int {
	if index, found := table.index.Get(t); found {
		return index
	}
	entry := Entry{Op: t.Op, Width: t.Width, Value: t.Value, Low: t.Low, Name: t.Name, Coefs: t.Coefs}
	for _, arg := range t.Args {
		entry.Args = append(entry.Args, table.Add(arg))
	}
	table.index.Set(t, len(table.Entries))
	table.Entries = append(table.Entries, entry)
	return len(table.Entries) - 1
}

// maxLoadedDepth keeps the passes that recurse over a loaded term from exhausting the stack.
const maxLoadedDepth = 1 << 16

// Load builds the terms of a table that may be damaged or hostile.
func (b *Builder) Load(entries []Entry) ([]*Term, error) { return b.load(entries, false) }

// Recall is Load for a table that speaks of terms which b has made. Those stay as they are, even if a second
// rewriting would take them further.
func (b *Builder) Recall(entries []Entry) ([]*Term, error) { return b.load(entries, true) }

func (b *Builder) load(entries []Entry, recall bool) ([]*Term, error) {
	terms, depths := make([]*Term, len(entries)), make([]int, len(entries))
	for i, entry := range entries {
		shape := Term{Op: entry.Op, Width: entry.Width, Value: entry.Value, Low: entry.Low,
			Name: entry.Name, Coefs: entry.Coefs}
		for _, arg := range entry.Args {
			if arg < 0 || arg >= i {
				return nil, fmt.Errorf("term %d: argument %d is not an earlier term", i, arg)
			}
			shape.Args = append(shape.Args, terms[arg])
			depths[i] = max(depths[i], depths[arg]+1)
		}
		if depths[i] > maxLoadedDepth {
			return nil, fmt.Errorf("term %d: nested deeper than the limit of %d", i, maxLoadedDepth)
		}
		if !shape.wellFormed() {
			return nil, fmt.Errorf("term %d: malformed", i)
		}
		if recall {
			terms[i], _ = b.find(&shape, shape.structuralHash())
		}
		if terms[i] == nil {
			terms[i] = b.Rebuild(&shape, shape.Args...)
		}
	}
	return terms, nil
}

// wellFormed reports whether Rebuild can take t without a panic.
func (t *Term) wellFormed() bool {
	if t.Width < 1 || t.Width > MaxWidth || t.Low < 0 || !t.unusedFieldsAreZero() {
		return false
	}
	widths := make([]int, len(t.Args))
	total := 0
	for i, arg := range t.Args {
		widths[i] = arg.Width
		total += arg.Width
	}
	are := func(want ...int) bool { return slices.Equal(widths, want) }
	switch t.Op {
	case OpConst:
		return are() && t.Value <= Mask(t.Width)
	case OpReg:
		return are() && t.Low <= MaxWidth-t.Width
	case OpInput, OpHavoc:
		return are()
	case OpLength:
		return are() && t.Width == LengthWidth
	case OpByte:
		return are(MaxWidth) && t.Width == 8
	case OpApply:
		return true
	case OpPut:
		return t.Width == MaxWidth && IsMemoryShape(t.Op, t.Args)
	case OpFetch:
		return t.Width == 8 && IsMemoryShape(t.Op, t.Args)
	case OpSlice:
		return len(widths) == 1 && t.Low <= widths[0]-t.Width
	case OpConcat:
		return total == t.Width
	case OpSum:
		return len(t.Coefs) == len(t.Args)
	case OpNot:
		return are(t.Width)
	case OpAnd:
		return len(widths) >= 2 && are(slices.Repeat([]int{t.Width}, len(widths))...)
	case OpMul, OpUDiv, OpURem, OpOr, OpXor:
		return are(t.Width, t.Width)
	case OpShl, OpLShr, OpAShr:
		return len(widths) == 2 && widths[0] == t.Width
	case OpEq, OpUle, OpSle:
		return len(widths) == 2 && widths[0] == widths[1] && t.Width == 1
	case OpIte:
		return are(1, t.Width, t.Width)
	default:
		return false
	}
}

// unusedFieldsAreZero keeps a table from making a second, distinct copy of a symbol.
func (t *Term) unusedFieldsAreZero() bool {
	usedBy := func(ops ...Op) bool { return slices.Contains(ops, t.Op) }
	return (t.Value == 0 || usedBy(OpConst, OpReg, OpHavoc, OpSum)) &&
		(t.Low == 0 || usedBy(OpReg, OpHavoc, OpSlice)) &&
		(t.Name == "" || usedBy(OpInput, OpApply)) &&
		(len(t.Coefs) == 0 || usedBy(OpSum))
}
