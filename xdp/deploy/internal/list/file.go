package list

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/valueset"
)

// Read takes a file of an entry a line. An error names the first line that is bad or finds no room.
func Read(set valueset.Set, name string, data []byte) (*List, error) {
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{File: name}, "%v", err)
	}
	r := &reader{List: New(set), name: name, styles: make([]styleLines, len(set.Fields))}
	r.reserve(min(set.Size, bytes.Count(data, []byte("\n"))+1))
	for rest := data; len(rest) > 0; {
		var line []byte
		line, rest = cutLine(rest)
		r.line++
		if err := r.take(string(line)); err != nil {
			return nil, err
		}
		// Duplicates take no room in the set, and so must not take much in memory.
		if len(r.items) > 2*set.Size {
			if err := r.fit(); err != nil {
				return nil, err
			}
		}
	}
	return r.List, r.fit()
}

// cutLine ends a line at LF, CRLF or CR.
func cutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexAny(text, "\r\n")
	switch {
	case end < 0:
		return text, nil
	case bytes.HasPrefix(text[end:], []byte("\r\n")):
		return text[:end], text[end+2:]
	}
	return text[:end], text[end+1:]
}

type reader struct {
	*List
	name   string
	line   int
	styles []styleLines
}

// styleLines has the first lines on which a field is an address and a decimal number, or 0.
type styleLines struct{ address, decimal int }

func (r *reader) fit() error {
	r.settle()
	if line, full := r.overflow(); full != nil {
		return diag.Errorf(diag.Pos{File: r.name, Line: line}, "%v", full)
	}
	return nil
}

func (r *reader) take(line string) error {
	text, err := r.withoutComment(line)
	if err == nil && text == "" {
		return nil
	}
	var entry valueset.Entry
	if err == nil {
		entry, err = r.parse(r.partsOf(text))
	}
	if err != nil {
		// Enough to know the line by, even if the file is no text.
		const shown = 80
		return diag.Errorf(diag.Pos{File: r.name, Line: r.line}, "%.*q: %v", shown, strings.TrimSpace(line), err)
	}
	r.add(entry, r.line)
	return r.checkStyles(entry)
}

// checkStyles refuses a bare number among addresses. It is a count, a year or a download that broke
// off, and not an address in 0.0.0.0/8.
func (r *reader) checkStyles(entry valueset.Entry) error {
	for i, p := range entry {
		seen := &r.styles[i]
		switch {
		case p.Style == valueset.Address && seen.address == 0:
			seen.address = r.line
		case p.Style == valueset.Decimal && seen.decimal == 0 && p.B != r.set.Fields[i].PrefixMask(0):
			seen.decimal = r.line
		}
		if seen.address != 0 && seen.decimal != 0 {
			return diag.Errorf(diag.Pos{File: r.name, Line: seen.decimal},
				"this is a number, and line %d has an address; write it as an address, or in hexadecimal", seen.address)
		}
	}
	return nil
}

// isFiller matches what an editor or a spreadsheet leaves around an entry: white space, empty cells, a
// byte-order mark where two files were joined, and the end-of-file mark of DOS.
func isFiller(letter rune) bool {
	return unicode.IsSpace(letter) || letter == ',' || letter == '\ufeff' || letter == '\u200b' || letter == '\x1a'
}

// withoutComment drops all from #, // or ; on.
func (r *reader) withoutComment(line string) (string, error) {
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(line, "//")
	line, comment, _ := strings.Cut(line, ";")
	line = strings.TrimFunc(line, isFiller)
	comment, _, _ = strings.Cut(comment, ";")
	if line == "" || comment == "" {
		return line, nil
	}
	// A semicolon may also have been meant to part two entries, and the second must not be lost.
	next, err := r.parse(r.partsOf(strings.TrimSpace(comment)))
	if err != nil {
		return line, nil
	}
	first, err := r.parse(r.partsOf(line))
	if err == nil && first[0].Style == next[0].Style {
		return "", errors.New("; begins a comment, but what follows it is an entry; put each on a line of its own")
	}
	return line, nil
}

// aroundOperator matches the white space within a pattern.
var aroundOperator = regexp.MustCompile(`\s*(&&&|\.\.|/)\s*|\s+(-)\s+`)

// partsOf gives the text of each field. Commas or white space part them, and each may be in quotes.
func (l *List) partsOf(text string) []string {
	parts := valueset.Parts(text)
	if len(parts) == 1 && strings.ContainsFunc(parts[0], unicode.IsSpace) {
		parts = strings.Fields(aroundOperator.ReplaceAllString(parts[0], "$1$2"))
	}
	for i, part := range parts {
		parts[i] = strings.Trim(strings.TrimSpace(part), `"'`)
	}
	return parts
}
