package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/dissect"
)

// Field is a stretch of a witness's packet that a spec or a usual protocol names. Fields do not overlap.
type Field struct {
	Path   string `json:"path"`
	Header string `json:"header"`
	// Offset and Width count bits.
	Offset int    `json:"bit_offset"`
	Width  int    `json:"bits"`
	Value  string `json:"value"`
}

const (
	// padding lets a spec finish the header that a short packet breaks off, and so name its fields.
	padding = 512
	// maxNumberBits is the widest field that reads well as one number: an IPv6 address.
	maxNumberBits = 128
)

// fields names as much of the packet as it can, first as the side that read further does.
func (s scene) fields() []Field {
	packet := s.found.Packet
	if s.areObjects() {
		return dissected(packet)
	}
	order := sides
	if reach(s.found.Runs[claim.Right].Spans) > reach(s.found.Runs[claim.Left].Spans) {
		order = [2]claim.Side{claim.Right, claim.Left}
	}
	spans := slices.Concat(s.found.Runs[order[0]].Spans, s.found.Runs[order[1]].Spans)
	for _, side := range order {
		if s.automata[side].Traits.Instructions || s.found.Runs[side].Exit.Verdict == ir.Accept {
			continue
		}
		runner := ir.NewRunner(s.automata[side])
		runner.KeepSpans = true
		if run, err := runner.Run(s.world(side, slices.Concat(packet, make([]byte, padding)))); err == nil {
			spans = append(spans, run.Spans...)
		}
	}
	// The usual protocols name what no spec has read, if the frame is plainly Ethernet.
	usual := dissect.Fields(packet)
	if !s.isEthernet(spans) {
		usual = nil
	}
	fields := []Field{}
	named := make([]bool, 8*len(packet))
	for _, span := range spans {
		end := span.Offset + span.Width
		if span.Width == 0 || end > uint64(len(named)) || slices.Contains(named[span.Offset:end], true) {
			continue
		}
		offset, width := int(span.Offset), int(span.Width)
		value := number(dissect.Bits(packet, offset, width), width)
		fields = append(fields, Field{span.Path, span.Header, offset, width, value})
		for bit := span.Offset; bit < end; bit++ {
			named[bit] = true
		}
	}
	for _, f := range usual {
		if !slices.Contains(named[f.Offset:f.Offset+f.Width], true) {
			fields = append(fields, Field{f.Path, f.Header, f.Offset, f.Width, f.Value})
		}
	}
	slices.SortFunc(fields, func(a, b Field) int { return cmp.Compare(a.Offset, b.Offset) })
	return fields
}

// isEthernet reports whether a side is given frames, or a spec reads two bytes where Ethernet has its type.
func (s scene) isEthernet(spans []ir.Span) bool {
	const typeAt, typeWidth = 96, 16
	isType := func(span ir.Span) bool { return span.Offset == typeAt && span.Width == typeWidth }
	isFramed := s.automata[claim.Left].Traits.Framed || s.automata[claim.Right].Traits.Framed
	return isFramed || slices.ContainsFunc(spans, isType)
}

// dissected names the fields of a packet by the usual protocols, for want of a spec.
func dissected(packet []byte) []Field {
	fields := []Field{}
	for _, f := range dissect.Fields(packet) {
		fields = append(fields, Field{f.Path, f.Header, f.Offset, f.Width, f.Value})
	}
	return fields
}

func reach(spans []ir.Span) uint64 {
	if len(spans) == 0 {
		return 0
	}
	return spans[len(spans)-1].Offset + spans[len(spans)-1].Width
}

// shortPath drops the parameter that holds the headers: hdr.ipv4.ihl is ipv4.ihl.
func (f Field) shortPath() string {
	if param, _, nested := strings.Cut(f.Header, "."); nested {
		return strings.TrimPrefix(f.Path, param+".")
	}
	return f.Path
}

// setting is a part of the packet that is not zero.
type setting struct {
	Name, Value string
	// Field is an index into Witness.Fields, or -1.
	Field  int
	offset int
}

// settings lists all that is not zero: by field, or else by runs of bytes.
func (w *Witness) settings() (settings []setting) {
	rest := slices.Clone(w.bytes)
	uses := map[string]int{}
	for _, field := range w.Fields {
		uses[field.Path]++
	}
	for i, field := range w.Fields {
		if field.Width > maxNumberBits || dissect.Bits(w.bytes, field.Offset, field.Width).Sign() == 0 {
			continue
		}
		name := field.shortPath()
		if uses[field.Path] > 1 {
			name += fmt.Sprintf(" (byte %d)", field.Offset/8)
		}
		settings = append(settings, setting{name, field.Value, i, field.Offset})
		for bit := field.Offset; bit < field.Offset+field.Width; bit++ {
			rest[bit/8] &^= 0x80 >> (bit % 8)
		}
	}
	for start := 0; start < len(rest); start++ {
		if rest[start] == 0 {
			continue
		}
		field, end := w.fieldAt(8*start), start+1
		for end < len(rest) && rest[end] != 0 && w.fieldAt(8*end) == field {
			end++
		}
		name := fmt.Sprintf("byte %d", start)
		if end > start+1 {
			name = fmt.Sprintf("bytes %d-%d", start, end-1)
		}
		if field >= 0 && w.Fields[field].Width > maxNumberBits {
			name += " (in " + w.Fields[field].shortPath() + ")"
		} else {
			field = -1
		}
		settings = append(settings, setting{name, fmt.Sprintf("%#x", w.bytes[start:end]), field, 8 * start})
		start = end - 1
	}
	slices.SortStableFunc(settings, func(a, b setting) int { return cmp.Compare(a.offset, b.offset) })
	return settings
}

// fieldAt gives the index of the field that holds a bit, or -1.
func (w *Witness) fieldAt(bit int) int {
	byLastBit := func(f Field, bit int) int { return cmp.Compare(f.Offset+f.Width-1, bit) }
	i, _ := slices.BinarySearchFunc(w.Fields, bit, byLastBit)
	if i == len(w.Fields) || w.Fields[i].Offset > bit {
		return -1
	}
	return i
}
