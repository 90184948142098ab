package tcam

import (
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// maxListed bounds the headers of a graph, and the fields and the cases of a header. Each is checked
	// against all the others.
	maxListed = 4096
	maxBits   = 8 * maxOffset
)

func readGraph(source ir.Source) (*graph, error) {
	w := newWords(source)
	g := &graph{limits: map[string]int{}}
	for !w.atEnd() {
		g.readHeader(w)
	}
	if w.err != nil {
		return nil, w.err
	}
	return g, g.check()
}

func (g *graph) readHeader(w *words) {
	h := &header{name: w.name("the name of a header"), index: len(g.headers), maxBits: noLimit}
	g.headers = append(g.headers, h)
	checkCount(w, h.name, len(g.headers), "headers")
	limit := noLimit
	var seen []string
	w.expect("{")
	for !w.atEnd() && w.peek().text != "}" {
		entry := w.next()
		if slices.Contains(seen, entry.text) {
			w.fail(entry, "%s has %s twice", h.name.text, entry.text)
		}
		seen = append(seen, entry.text)
		if entry.text == "max" {
			w.expect("=")
			limit = w.number("a count", 10, maxListed)
		} else {
			h.readEntry(w, entry)
		}
	}
	w.expect("}")
	if limit != noLimit {
		g.setLimit(w, h, limit)
	}
}

func checkCount(w *words, at word, count int, what string) {
	if count > maxListed {
		w.fail(at, "there are more than the limit of %d %s", maxListed, what)
	}
}

func (g *graph) setLimit(w *words, h *header, limit int) {
	if h.counter == "" {
		h.counter = h.name.text
	}
	if earlier := g.limitOf(h); earlier != noLimit && earlier != limit {
		w.fail(h.name, "%s gives the counter %s a max of %d, but an earlier header gave it %d",
			h.name.text, h.counter, limit, earlier)
	}
	g.limits[h.counter] = limit
}

func (h *header) readEntry(w *words, entry word) {
	switch entry.text {
	case "fields":
		w.list("{", "}", func() { h.readField(w) })
	case "pseudo-fields":
		w.list("{", "}", func() {
			name := h.readFieldName(w)
			h.lookahead = append(h.lookahead, field{name: name, offset: bitsOf(h.lookahead), width: readWidth(w)})
		})
	case "next_header":
		w.expect("=")
		h.readNext(w)
	case "next_header_def":
		// It only tells parser-gen's test bench what to send.
		w.expect("=")
		w.next()
	case "max_var":
		w.expect("=")
		h.counter = w.name("the name of a counter").text
	case "length":
		w.expect("=")
		h.length = readExpression(w)
	case "max_length":
		w.expect("=")
		h.maxBits = w.number("a count of bits", 10, maxBits)
	default:
		w.fail(entry, "want fields, pseudo-fields, next_header, next_header_def, max_var, max, length or max_length, "+
			"found %s", entry)
	}
}

func (h *header) readFieldName(w *words) word {
	name := w.name("the name of a field")
	if h.field(name.text) != nil {
		w.fail(name, "%s has the field %s twice", h.name.text, name.text)
	}
	checkCount(w, name, len(h.fields)+len(h.lookahead)+1, "fields")
	w.expect(":")
	return name
}

// field finds a field or a pseudo-field.
func (h *header) field(name string) *field {
	if found := findField(h.fields, name); found != nil {
		return found
	}
	return findField(h.lookahead, name)
}

func readWidth(w *words) int {
	at := w.peek()
	width := w.number("a width in bits", 10, maxBits)
	if width == 0 {
		w.fail(at, "a field needs at least one bit")
	}
	return width
}

func (h *header) readField(w *words) {
	name := h.readFieldName(w)
	if h.tail != nil {
		w.fail(name, "only the last field can have the width *")
	}
	if w.take("*") {
		h.tail = &name
		if w.peek().text == ":" {
			w.fail(name, "a field of the width * cannot be extracted")
		}
		return
	}
	read := field{name: name, offset: bitsOf(h.fields), width: readWidth(w), isExtracted: w.take(":")}
	if read.isExtracted {
		if mark := w.next(); !strings.EqualFold(mark.text, "extract") {
			w.fail(mark, "want \"extract\", found %s", mark)
		}
	}
	h.fields = append(h.fields, read)
	if bitsOf(h.fields) > maxBits {
		w.fail(name, "%s is longer than the limit of %d bytes", h.name.text, maxOffset)
	}
}

func (h *header) readNext(w *words) {
	target := w.name("the name of a header, or map")
	if target.text != "map" || w.peek().text != "(" {
		h.cases = []choice{{at: target, target: target}}
		return
	}
	width := 0
	w.list("(", ")", func() {
		name := w.name("the name of a field")
		h.key = append(h.key, name)
		if found := h.field(name.text); found != nil {
			width += found.width
		} else {
			w.fail(name, "%s has no field %s of fixed width before its map", h.name.text, name.text)
		}
	})
	if width == 0 || width > term.MaxWidth {
		w.fail(target, "the fields of the map have %d bits; want 1 to %d", width, term.MaxWidth)
	}
	w.list("{", "}", func() { h.readCases(w, width) })
}

// readCases reads "VALUE, VALUE : NAME".
func (h *header) readCases(w *words, width int) {
	first := len(h.cases)
	for more := true; more; more = w.take(",") {
		h.cases = append(h.cases, readChoice(w, width))
		checkCount(w, w.peek(), len(h.cases), "values in a map")
	}
	w.expect(":")
	target := w.name("the name of a header")
	for i := first; i < len(h.cases); i++ {
		h.cases[i].target = target
	}
}

func readChoice(w *words, width int) choice {
	c := choice{at: w.next(), mask: term.Mask(width)}
	digits, base := c.at.text, 10
	if hex, isHex := strings.CutPrefix(digits, "0x"); isHex {
		digits, base = hex, 16
	}
	if pattern, isTernary := strings.CutPrefix(c.at.text, "b"); isTernary {
		if len(pattern) != width {
			w.fail(c.at, "%s has %d digits, but the fields of the map have %d bits", c.at.text, len(pattern), width)
		}
		// Other letters make the value fail below.
		c.mask, _ = strconv.ParseUint(strings.NewReplacer("0", "1", "x", "0").Replace(pattern), 2, term.MaxWidth)
		digits, base = strings.ReplaceAll(pattern, "x", "0"), 2
	}
	var err error
	c.value, err = strconv.ParseUint(digits, base, term.MaxWidth)
	if err != nil || c.value > term.Mask(width) {
		w.fail(c.at, "want a value of %d bits, in decimal, hex (0x) or ternary (b), found %s", width, c.at)
	}
	return c
}
