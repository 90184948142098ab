package tcam

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// held has the registers of one instance. Only against a table does it have an offset and a size.
type held struct {
	announcement
	path  string
	bytes []*term.Term
}

type graphLowering struct {
	*emitter
	held    map[instance]*held
	entries map[*visit]ir.NodeID
}

// lower gives the outputs of a table if there is a rival, and the extracted fields if it is nil.
func (g *graph) lower(e *emitter, rival *table) error {
	visits, err := g.unfold(rival)
	if err != nil {
		return err
	}
	units := inVectorOrder(visits)
	if err := checkVectorSize(units, e.Name); err != nil {
		return err
	}
	l := &graphLowering{emitter: e, held: map[instance]*held{}, entries: map[*visit]ir.NodeID{}}
	if rival == nil {
		l.declareFields(units)
	} else {
		l.declareAsTable(units, rival)
	}
	for _, v := range visits {
		l.entries[v] = e.node(v.header().name.text, v.header().name.pos)
	}
	for _, v := range visits {
		l.lowerVisit(v)
		if err := e.checkSize(); err != nil {
			return err
		}
	}
	if len(visits) == 0 {
		e.exit(ir.Accept, "", g.headers[0].name.pos)
	}
	return e.checkPaths()
}

func checkVectorSize(units []*unit, file string) error {
	size := 0
	for _, u := range units {
		size += u.instances * u.size(len(u.parts))
	}
	if size > maxOffset {
		return diag.Limitf(diag.Pos{File: file}, "it extracts more than the limit of %d bytes", maxOffset)
	}
	return nil
}

func (l *graphLowering) hold(u *unit, number int, path string, registers announcement) *held {
	made := &held{announcement: registers, path: path}
	for i := range u.size(len(u.parts)) {
		made.bytes = append(made.bytes, l.register(fmt.Sprintf("%s.byte%d", path, i), 8))
	}
	l.held[instance{u.name, number}] = made
	return made
}

// declareFields names the outputs as P4 would: hdr.ipv4.ttl, and hdr.mpls[0].label if a header repeats.
func (l *graphLowering) declareFields(units []*unit) {
	for _, u := range units {
		h := u.parts[0]
		extracted := h.extractedBytes()
		for index := range u.instances {
			path := Headers + "." + identifier(u.name)
			if u.instances > 1 {
				path += fmt.Sprintf("[%d]", index)
			}
			registers := l.hold(u, index+1, path, announcement{found: l.register(path, 1)})
			l.declareValidity(path, registers.found)
			byteAt := func(offset int) *term.Term {
				at, _ := slices.BinarySearch(extracted, offset)
				return registers.bytes[at]
			}
			for _, f := range h.fields {
				if f.isExtracted {
					l.declareField(path, identifier(f.name.text), l.bits(&f, byteAt))
				}
			}
		}
	}
}

// declareAsTable gives each unit's instances consecutive places in the vector, as parser-gen does. A unit of
// which the table extracts nothing has no room in the table's vector, so it goes last: then the difference
// that is found is that unit's missing bytes, and not that all later ones have moved.
func (l *graphLowering) declareAsTable(units []*unit, rival *table) {
	var withRoom, without []*unit
	for _, u := range units {
		for number := 1; number <= u.instances; number++ {
			of := instance{u.name, number}
			l.hold(u, number, of.path(), l.declareAnnouncement(of))
		}
		if rival.extractsFrom(u.name) {
			withRoom = append(withRoom, u)
		} else {
			without = append(without, u)
		}
	}
	l.declareConflict(l.b.Bool(false))
	if !rival.extracts {
		return
	}
	place := 1
	for _, u := range slices.Concat(withRoom, without) {
		for number := 1; number <= u.instances; number++ {
			registers := l.held[instance{u.name, number}]
			for _, value := range registers.bytes {
				l.declarePlace(place, value, registers.found)
				place++
			}
		}
	}
}

// bits gives a field's value from the bytes that hold it.
func (l *graphLowering) bits(f *field, byteAt func(offset int) *term.Term) term.Wide {
	end := f.offset + f.width
	var bytes []*term.Term
	for offset := f.offset / 8; offset*8 < end; offset++ {
		bytes = append(bytes, byteAt(offset))
	}
	wide := l.b.Wide()
	unusedLowBits := (8 - end%8) % 8
	return wide.Slice(wide.Join(bytes...), unusedLowBits, f.width)
}

// read gives a field of up to 64 bits, among those that begin at the offset base.
func (l *graphLowering) read(f *field, base *term.Term) *term.Term {
	return l.bits(f, func(offset int) *term.Term { return l.b.Byte(l.b.AddConst(base, int64(offset))) })[0]
}

// lowerVisit makes two nodes. The first checks the header's length, and the second takes the header.
func (l *graphLowering) lowerVisit(v *visit) {
	h, b := v.header(), l.b
	pos := h.name.pos
	entry, body := l.entries[v], l.innerNode(h.name.text, pos)
	path := l.held[v.instance()].path
	end := l.ahead(bitsOf(h.fields) / 8)
	l.nameFields(entry, path, h.fields, l.cursor)
	l.require(entry, end, pos)
	if h.tail != nil {
		end = l.checkLength(entry, h)
	}
	l.edge(entry, b.Bool(true), body, pos)

	l.record(body, v)
	l.assign(body, l.cursor, end)
	l.require(body, b.AddConst(end, int64(bitsOf(h.lookahead)+7)/8), pos)
	l.branch(body, v, end)
}

func (l *graphLowering) nameFields(node ir.NodeID, path string, fields []field, base *term.Term) {
	b := l.b
	baseBit := b.Mul(base, b.Const(8, term.MaxWidth))
	for _, f := range fields {
		l.Nodes[node].Fields = append(l.Nodes[node].Fields, ir.Field{
			Header: path,
			Path:   path + "." + identifier(f.name.text),
			Offset: b.AddConst(baseBit, int64(f.offset)),
			Width:  b.Const(uint64(f.width), term.MaxWidth),
		})
	}
}

// checkLength rejects a length that is out of range or not in whole bytes, and gives the header's end.
func (l *graphLowering) checkLength(entry ir.NodeID, h *header) (end *term.Term) {
	b, pos := l.b, h.length.at.pos
	fixed := bitsOf(h.fields)
	longest := uint64(maxMagnitude)
	if h.maxBits != noLimit {
		longest = uint64(h.maxBits)
	}
	// A negative length reads as one above maxMagnitude.
	length := h.length.lower(b, h, func(f *field) *term.Term { return l.read(f, l.cursor) })
	isLegal := b.And(
		b.Ule(b.Const(uint64(fixed), term.MaxWidth), length),
		b.Ule(length, b.Const(longest, term.MaxWidth)),
		b.Eq(b.Slice(length, 0, 3), b.Const(0, 3)),
	)
	illegal := l.innerNode(h.name.text, pos)
	l.assign(illegal, l.cursor, l.ahead(fixed/8))
	l.assign(illegal, MetIllegalLength(l.Automaton), b.Bool(true))
	l.edge(illegal, b.Bool(true), l.exit(ir.Reject, illegalLength, pos), pos)
	l.edge(entry, b.Not(isLegal), illegal, pos)
	return b.Add(l.cursor, b.LShr(length, b.Const(3, term.MaxWidth)))
}

// record keeps the header's extracted bytes and, at the start of a unit, where it lies.
func (l *graphLowering) record(node ir.NodeID, v *visit) {
	registers := l.held[v.instance()]
	bytes := registers.bytes[v.unit.size(v.part):]
	for i, offset := range v.header().extractedBytes() {
		l.assign(node, bytes[i], l.b.Byte(l.ahead(offset)))
	}
	if v.part > 0 {
		return
	}
	l.assign(node, registers.found, l.b.Bool(true))
	if registers.offset != nil {
		l.assign(node, registers.offset, l.cursor)
		l.assign(node, registers.size, l.b.Const(uint64(len(registers.bytes)), sizeWidth))
	}
}

// branch adds the edges to the next header. A value that no case has ends the parse.
func (l *graphLowering) branch(node ir.NodeID, v *visit, end *term.Term) {
	h, b := v.header(), l.b
	var parts []*term.Term
	for _, name := range h.key {
		if own := findField(h.fields, name.text); own != nil {
			parts = append(parts, l.read(own, l.cursor))
		} else {
			parts = append(parts, l.read(findField(h.lookahead, name.text), end))
		}
	}
	for i, c := range h.cases {
		guard := b.Bool(true)
		if len(parts) > 0 {
			key := b.Concat(parts...)
			guard = b.Eq(b.And(key, b.Const(c.mask, key.Width)), b.Const(c.value, key.Width))
		}
		target, goesOn := l.entries[v.next[i]]
		if !goesOn {
			target = l.exit(ir.Accept, "", c.at.pos)
		}
		l.edge(node, guard, target, c.at.pos)
		if guard.IsOnes() {
			return
		}
	}
	l.edge(node, b.Bool(true), l.exit(ir.Accept, "", h.name.pos), h.name.pos)
}
