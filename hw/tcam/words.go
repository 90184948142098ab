package tcam

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

// maxFileSize is a hundred times the largest published table.
const maxFileSize = 4 << 20

// word is a name, a number or a sign. Its text is empty at the end of a file.
type word struct {
	text string
	pos  diag.Pos
	// line is the whole line, for messages.
	line string
}

var wordPattern = regexp.MustCompile(`[A-Za-z][\w-]*|\d\w*|<<|>>|\S`)

func (w word) isName() bool { return w.text != "" && w.text[0]|' ' >= 'a' && w.text[0]|' ' <= 'z' }

func (w word) String() string {
	if w.text == "" {
		return "the end of the file"
	}
	return strconv.Quote(w.text)
}

func (w word) errorf(format string, args ...any) error {
	return &diag.Error{Pos: w.pos, Message: fmt.Sprintf(format, args...), Source: w.line}
}

// words reads either format. It keeps the first error, and after one gives only the end of the file, so
// a loop over it must stop there.
type words struct {
	rest []word
	end  word
	err  error
}

func newWords(source ir.Source) *words {
	w := &words{end: word{pos: diag.Pos{File: source.Name}}}
	if len(source.Data) > maxFileSize {
		w.fail(w.end, "the file is larger than the limit of %d MiB", maxFileSize>>20)
		return w
	}
	for i, line := range strings.Split(string(source.Data), "\n") {
		code, _, _ := strings.Cut(line, "#")
		for _, span := range wordPattern.FindAllStringIndex(code, -1) {
			pos := diag.Pos{File: source.Name, Line: i + 1, Column: span[0] + 1}
			w.rest = append(w.rest, word{code[span[0]:span[1]], pos, line})
			w.end.pos.Line = pos.Line
		}
	}
	return w
}

func (w *words) fail(at word, format string, args ...any) {
	if w.err == nil {
		w.err = at.errorf(format, args...)
	}
	w.rest = nil
}

func (w *words) atEnd() bool { return len(w.rest) == 0 }

func (w *words) peek() word {
	if w.atEnd() {
		return w.end
	}
	return w.rest[0]
}

func (w *words) next() word {
	first := w.peek()
	if !w.atEnd() {
		w.rest = w.rest[1:]
	}
	return first
}

// take passes over the next word if it is text.
func (w *words) take(text string) bool {
	matches := w.peek().text == text
	if matches {
		w.next()
	}
	return matches
}

// expect passes over these words.
func (w *words) expect(texts ...string) {
	for _, text := range texts {
		if !w.take(text) {
			w.fail(w.peek(), "want %q, found %s", text, w.peek())
		}
	}
}

func (w *words) name(what string) word {
	found := w.next()
	if !found.isName() {
		w.fail(found, "want %s, found %s", what, found)
	}
	return found
}

// number reads one from 0 to most.
func (w *words) number(what string, base, most int) int {
	found := w.next()
	value, err := strconv.ParseUint(found.text, base, 31)
	if err != nil || int(value) > most {
		w.fail(found, "want %s from 0 to %s, found %s", what, strconv.FormatInt(int64(most), base), found)
		return 0
	}
	return int(value)
}

// list calls item for each member of a list between two brackets. The last may have a comma too.
func (w *words) list(opening, closing string, item func()) {
	w.expect(opening)
	for !w.atEnd() && w.peek().text != closing {
		item()
		if !w.take(",") {
			break
		}
	}
	w.expect(closing)
}
