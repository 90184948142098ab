package tcam

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

// endState stops the machine.
const endState = math.MaxUint8

// table is a machine that takes one row a cycle: the first that matches its state and its lookups.
type table struct {
	pos          diag.Pos
	firstLookups []int
	// lookupBytes is the width of each lookup.
	lookupBytes int
	rows        []*row
	extracts    bool
	// instances gives what each header number stands for.
	instances map[int]instance
}

type row struct {
	at word
	// masks and values have the state's byte, then those of each lookup.
	masks, values        []int
	nextState, stateMask int
	advance              int
	nextLookups          []int
	extracts             []extract
	starts               []start
}

// extract copies the byte at an offset from the cursor to a place in the vector.
type extract struct{ offset, place int }

// start announces a header at an offset from the cursor, of which size bytes are extracted.
type start struct {
	at                   word
	offset, number, size int
}

func readTable(source ir.Source) (*table, error) {
	w := newWords(source)
	t := &table{pos: w.peek().pos}
	first := w.peek()
	w.expect("First-Lookup", ":")
	t.firstLookups = readOffsets(w)
	if len(t.firstLookups) == 0 {
		w.fail(first, "a table needs at least one lookup")
	}
	for !w.atEnd() {
		t.readRow(w)
	}
	return t, w.err
}

func readOffsets(w *words) (offsets []int) {
	w.list("[", "]", func() { offsets = append(offsets, w.number("an offset", 10, maxOffset)) })
	return offsets
}

func readBytes(w *words) (values []int) {
	w.list("[", "]", func() { values = append(values, w.number("a byte in hex", 16, math.MaxUint8)) })
	return values
}

// readTuple reads a number for each name.
func readTuple(w *words, names ...string) []int {
	numbers := make([]int, len(names))
	separator := "("
	for i, name := range names {
		w.expect(separator)
		numbers[i] = w.number(name, 10, maxOffset)
		separator = ","
	}
	w.expect(")")
	return numbers
}

func (t *table) readRow(w *words) {
	r := &row{at: w.peek()}
	w.expect("Match", ":", "(")
	r.masks = readBytes(w)
	w.expect(",")
	r.values = readBytes(w)
	w.expect(")", "Next-State", ":")
	r.nextState = w.number("a state", 10, endState)
	w.expect("/")
	r.stateMask = w.number("a mask", 10, endState)
	w.expect("Adv", ":")
	r.advance = w.number("a count of bytes", 10, maxOffset)
	w.expect("Next-Lookup", ":")
	r.nextLookups = readOffsets(w)
	if w.take("Extract") {
		t.extracts = true
		r.readExtracts(w)
	}
	r.readStarts(w)
	if w.err == nil {
		t.checkShape(w, r)
	}
	t.rows = append(t.rows, r)
}

// readExtracts leaves out the pairs for place 0, which pad the list.
func (r *row) readExtracts(w *words) {
	w.expect(":")
	w.list("[", "]", func() {
		at := w.peek()
		pair := readTuple(w, "an offset", "a place in the vector")
		read := extract{offset: pair[0], place: pair[1]}
		clashes := func(other extract) bool { return other.place == read.place && other != read }
		if slices.ContainsFunc(r.extracts, clashes) {
			w.fail(at, "the row writes two bytes to place %d of the vector", read.place)
		}
		if read.place != 0 {
			r.extracts = append(r.extracts, read)
		}
	})
}

// readStarts leaves out the entries for header 0, which pad the list.
func (r *row) readStarts(w *words) {
	w.expect("Hdr-Starts", ":")
	w.list("[", "]", func() {
		at := w.peek()
		triple := readTuple(w, "an offset", "a header number", "a count of bytes")
		if triple[1] != 0 {
			r.starts = append(r.starts, start{at: at, offset: triple[0], number: triple[1], size: triple[2]})
		}
	})
}

// checkShape takes the width of the lookups from the first row, and holds the others to it.
func (t *table) checkShape(w *words, r *row) {
	lookups := len(t.firstLookups)
	if len(t.rows) == 0 {
		t.lookupBytes = max(1, (len(r.masks)-1)/lookups)
	}
	keyBytes := 1 + lookups*t.lookupBytes
	switch {
	case len(r.masks) != len(r.values):
		w.fail(r.at, "the row has %d masks and %d values", len(r.masks), len(r.values))
	case len(r.masks) != keyBytes:
		w.fail(r.at, "the row matches %d bytes; want %d: one of state, and %d for each of %d lookups",
			len(r.masks), keyBytes, t.lookupBytes, lookups)
	case len(r.nextLookups) != lookups:
		w.fail(r.at, "the row's Next-Lookup has %d offsets, but First-Lookup has %d", len(r.nextLookups), lookups)
	}
}

var namePattern = regexp.MustCompile(`^\s*([A-Za-z][\w+-]*)-([1-9]\d{0,4})\s*:\s*([1-9]\d{0,4})\s*$`)

// readNames takes the numbering that parser-gen prints: "header-numbers:", then lines such as "ipv4-1: 4".
func (t *table) readNames(source ir.Source) error {
	t.instances = map[int]instance{}
	for i, line := range strings.Split(string(source.Data), "\n") {
		code, _, _ := strings.Cut(line, "#")
		code = strings.TrimSpace(code)
		if code == "" || code == "header-numbers:" {
			continue
		}
		at := word{pos: diag.Pos{File: source.Name, Line: i + 1}}
		parts := namePattern.FindStringSubmatch(code)
		if parts == nil {
			return at.errorf("want a header, its instance and its number, such as \"ipv4-1: 4\"")
		}
		occurrence, _ := strconv.Atoi(parts[2]) // the pattern allows only a few digits
		number, _ := strconv.Atoi(parts[3])
		if _, taken := t.instances[number]; taken {
			return at.errorf("the number %d is given twice", number)
		}
		t.instances[number] = instance{parts[1], occurrence}
	}
	for _, r := range t.rows {
		for _, s := range r.starts {
			if _, named := t.instances[s.number]; !named {
				return s.at.errorf("%s has no header with the number %d", source.Name, s.number)
			}
		}
	}
	return nil
}

// nameByNumber stands in for readNames where there is no such file.
func (t *table) nameByNumber() {
	t.instances = map[int]instance{}
	for _, r := range t.rows {
		for _, s := range r.starts {
			t.instances[s.number] = instance{fmt.Sprint("header", s.number), 1}
		}
	}
}

// knows reports whether the table has a number for a header of this name.
func (t *table) knows(name string) bool {
	isNamed := func(i instance) bool { return i.name == name }
	return slices.ContainsFunc(slices.Collect(maps.Values(t.instances)), isNamed)
}

// extractsFrom reports whether a row announces bytes of a header of this name.
func (t *table) extractsFrom(name string) bool {
	announces := func(s start) bool { return s.size > 0 && t.instances[s.number].name == name }
	return slices.ContainsFunc(t.rows, func(r *row) bool { return slices.ContainsFunc(r.starts, announces) })
}
