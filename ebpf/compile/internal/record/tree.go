package record

import (
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// node is a struct, an array or a leaf of the outputs. Indexed children are called [0], [1] and so on.
type node struct {
	name          string
	children      []*node
	byName        map[string]*node
	leaf          *leaf
	array, chosen bool
}

// steps splits hdr.vlan[0].vid into hdr, vlan, [0] and vid.
func steps(path string) []string { return strings.Split(strings.ReplaceAll(path, "[", ".["), ".") }

func (n *node) isIndexed() bool { return len(n.children) > 0 && n.children[0].name[0] == '[' }

// findArrays marks what becomes a C array: indexed elements that are alike and have members. Other
// elements become members _0, _1 and so on: a tuple's differ, and an array of bytes is one wide field.
func (n *node) findArrays() {
	n.array = n.isIndexed()
	for _, child := range n.children {
		child.findArrays()
		n.array = n.array && child.leaf == nil && child.isLike(n.children[0])
	}
}

// isLike reports whether two nodes would get the same C type.
func (n *node) isLike(other *node) bool {
	if n.leaf != nil && other.leaf != nil {
		sameWidth := func(x, y *term.Term) bool { return x.Width == y.Width }
		return n.leaf.signed == other.leaf.signed && slices.EqualFunc(n.leaf.pieces, other.leaf.pieces, sameWidth)
	}
	sameMember := func(x, y *node) bool { return x.name == y.name && x.isLike(y) }
	return slices.EqualFunc(n.children, other.children, sameMember)
}

func (n *node) depth() int {
	depth := 0
	for _, child := range n.children {
		depth = max(depth, 1+child.depth())
	}
	return depth
}

func (n *node) add(l leaf) {
	for _, name := range steps(l.path) {
		if n.byName == nil {
			n.byName = map[string]*node{}
		}
		if n.byName[name] == nil {
			n.byName[name] = &node{name: name}
			n.children = append(n.children, n.byName[name])
		}
		n = n.byName[name]
	}
	n.leaf = &l
}

func (n *node) find(path string) *node {
	for _, name := range steps(path) {
		n = n.byName[name]
		if n == nil {
			return nil
		}
	}
	return n
}

// near lists what could stand where a path goes wrong.
func (n *node) near(path string) string {
	prefix := ""
	for _, name := range steps(path) {
		if next := n.byName[name]; next == nil || next.leaf != nil {
			break
		}
		n = n.byName[name]
		prefix += name + "."
	}
	var paths []string
	for _, child := range n.children {
		paths = append(paths, strings.ReplaceAll(prefix+child.name, ".[", "["))
	}
	if len(paths) == 0 {
		return "none"
	}
	return strings.Join(paths, ", ")
}

// prune removes all that is not chosen, and reports whether anything is left.
func (n *node) prune() bool {
	if n.chosen {
		return true
	}
	if !n.array {
		validity := n.byName[object.ValidMember]
		n.children = slices.DeleteFunc(n.children, func(child *node) bool { return !child.prune() })
		// The fields of an invalid header are zero, so they mean little without its validity.
		if validity != nil && len(n.children) > 0 && n.children[0] != validity {
			validity.chosen = true
			n.children = slices.Insert(n.children, 0, validity)
		}
		return len(n.children) > 0
	}
	// The elements of an array have one type, so each gets what was chosen of any other.
	last := -1
	for i, element := range n.children {
		if n.children[0].chooseLike(element) {
			last = i
		}
	}
	n.children = n.children[:last+1]
	for _, element := range n.children {
		element.chooseLike(n.children[0])
	}
	for _, element := range n.children {
		element.prune()
	}
	return last >= 0
}

// chooseLike chooses in n what is chosen in other, and reports whether there is any.
func (n *node) chooseLike(other *node) bool {
	found := other.chosen
	n.chosen = n.chosen || found
	for _, child := range other.children {
		if own := n.byName[child.name]; own != nil && own.chooseLike(child) {
			found = true
		}
	}
	return found
}

// shape is a C type with the cells that fill it.
type shape struct {
	typ         btf.Type
	size, align int
	cells       []Cell
}

var memberName = strings.NewReplacer("[", "_", "]", "")

// layOut places the members as a C compiler would: in order, each at a multiple of its alignment.
func (n *node) layOut(integers map[string]btf.Type) shape {
	if n.leaf != nil {
		return n.leaf.layOut(integers)
	}
	whole := shape{align: 1}
	var members []btf.Member
	for _, child := range n.children {
		part := child.layOut(integers)
		at := roundUp(whole.size, part.align)
		name := memberName.Replace(child.name)
		members = append(members, btf.Member{Name: name, Type: part.typ, Offset: btf.Bits(8 * at)})
		for _, cell := range part.cells {
			whole.cells = append(whole.cells, Cell{Offset: at + cell.Offset, Value: cell.Value})
		}
		whole.size = at + part.size
		whole.align = max(whole.align, part.align)
	}
	whole.size = roundUp(whole.size, whole.align)
	whole.typ = &btf.Struct{Size: uint32(whole.size), Members: members}
	if n.array {
		whole.typ = arrayOf(integers, members[0].Type, len(members))
	}
	return whole
}

func roundUp(size, unit int) int { return (size + unit - 1) / unit * unit }
