package evidence

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/dissect"
)

const (
	// maxMembersShown and maxBytesShown keep a value to a line or two. The JSON has all of its bytes.
	maxMembersShown = 12
	maxBytesShown   = 32
	// maxDecimal is the greatest number that is likelier a count or a port than an address or a mask.
	maxDecimal = 1<<16 - 1
)

// shape is the members of a key, a value or a global. They do not overlap: of a union, the first counts.
type shape struct {
	size    int
	members []object.Member
}

// shapeOf takes a value without BTF for one number, if it has the size of one.
func shapeOf(typ btf.Type, size int) shape {
	if _, void := typ.(*btf.Void); typ == nil || void {
		if !slices.Contains([]int{1, 2, 4, 8}, size) {
			return shape{size: size}
		}
		typ = &btf.Int{Size: uint32(size)}
	}
	layout, err := object.LayoutOf(typ, size)
	if err != nil {
		return shape{size: size}
	}
	s, end := shape{size: size}, 0
	for _, member := range layout.Members {
		if start := 8*member.Offset + member.Shift; !member.View && start >= end {
			s.members, end = append(s.members, member), start+member.Width
		}
	}
	return s
}

// entriesOf gives the map whose keys and values a program sees under a name.
func entriesOf(spec *ebpf.MapSpec) *ebpf.MapSpec {
	if spec.InnerMap != nil {
		return spec.InnerMap
	}
	return spec
}

func keyShape(spec *ebpf.MapSpec) shape   { return shapeOf(spec.Key, int(spec.KeySize)) }
func valueShape(spec *ebpf.MapSpec) shape { return shapeOf(spec.Value, int(spec.ValueSize)) }

// owner gives a side if its object defines a map or a global, and else the other.
func (s *Scene) owner(side claim.Side, subject ir.Subject) *claim.Reading {
	o := s.readings[side].Object
	defines := o.Maps[subject.Name] != nil
	if subject.Kind == ir.Global {
		defines = o.Global(subject.Name) != nil
	}
	if defines {
		return s.readings[side]
	}
	return s.readings[side.Other()]
}

func (s *Scene) valueShape(side claim.Side, subject ir.Subject) shape {
	o := s.owner(side, subject).Object
	if subject.Kind == ir.Global {
		return shapeOf(o.Global(subject.Name).Type, o.Global(subject.Name).Size)
	}
	return valueShape(entriesOf(o.Maps[subject.Name]))
}

// describe writes data as C would initialise it, leaving out what is zero.
func (s shape) describe(data []byte) string {
	if len(s.members) == 1 && s.members[0].Path == "" {
		return memberText(s.members[0], data)
	}
	var parts []string
	for _, piece := range s.differing(data, make([]byte, len(data))) {
		parts = append(parts, piece.name+" = "+piece.text(data))
	}
	if len(parts) > maxMembersShown {
		parts = append(parts[:maxMembersShown], fmt.Sprintf("and %d more", len(parts)-maxMembersShown))
	}
	if len(parts) == 0 {
		return "{0}"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// piece is a member, or a run of bytes that none covers.
type piece struct {
	name     string
	from, to int
	member   *object.Member
}

func (p piece) text(data []byte) string {
	switch {
	case p.to > len(data):
		return "absent"
	case p.member != nil:
		return memberText(*p.member, data)
	default:
		return hexText(data[p.from:p.to])
	}
}

// differing lists the pieces in which two values differ, as far as both reach.
func (s shape) differing(x, y []byte) (pieces []piece) {
	size := min(len(x), len(y))
	covered := make([]bool, size)
	for i, member := range s.members {
		from, to := member.Offset, member.Offset+member.Size
		// A long array is better told by the bytes that matter.
		if to > size || member.Size > maxBytesShown {
			continue
		}
		for at := from; at < to; at++ {
			covered[at] = true
		}
		if member.Value(x).Cmp(member.Value(y)) != 0 {
			pieces = append(pieces, piece{member.Path, from, to, &s.members[i]})
		}
	}
	for _, run := range differingRuns(x, y, covered) {
		for _, member := range s.members {
			if member.Path != "" && member.Offset <= run.from && run.to <= member.Offset+member.Size {
				run.name = bytesName(run.from-member.Offset, run.to-member.Offset) + " of " + member.Path
			}
		}
		pieces = append(pieces, run)
	}
	slices.SortStableFunc(pieces, func(a, b piece) int { return a.from - b.from })
	return pieces
}

// differingRuns is dissect.DifferingRuns in pieces.
func differingRuns(x, y []byte, covered []bool) (pieces []piece) {
	for _, run := range dissect.DifferingRuns(x, y, covered) {
		pieces = append(pieces, piece{name: run.String(), from: run.From, to: run.To})
	}
	return pieces
}

func bytesName(from, to int) string { return dissect.Run{From: from, To: to}.String() }

func hexText(data []byte) string {
	if len(data) > maxBytesShown {
		return "0x" + hex.EncodeToString(data[:maxBytesShown]) + "…"
	}
	return "0x" + hex.EncodeToString(data)
}

func memberText(member object.Member, data []byte) string {
	if member.Kind == object.Bytes {
		return hexText(data[member.Offset:][:member.Size])
	}
	value := member.Value(data)
	if member.Kind == object.Signed && value.Bit(member.Width-1) == 1 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(member.Width)))
	}
	for _, named := range member.Enum {
		if value.IsInt64() && value.Int64() == int64(named.Value) {
			return named.Name
		}
	}
	if value.Sign() < 0 {
		return value.String()
	}
	if value.IsUint64() {
		return numberText(value.Uint64())
	}
	return fmt.Sprintf("%#x", value)
}

func numberText(value uint64) string {
	if value > maxDecimal {
		return fmt.Sprintf("%#x", value)
	}
	return fmt.Sprint(value)
}
