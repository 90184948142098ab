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
	entry, err := r.entryOf(line)
	if err != nil {
		// Enough to know the line by, even if the file is no text.
		const shown = 80
		return diag.Errorf(diag.Pos{File: r.name, Line: r.line}, "%.*q: %v", shown, strings.TrimSpace(line), err)
	}
	if entry == nil {
		return nil
	}
	r.add(entry, r.line)
	return r.checkStyles(entry)
}

// errorCell matches what a spreadsheet saves for a formula that failed, which is no comment.
var errorCell = regexp.MustCompile(`^\W*#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)`)

// entryOf gives nil for a line that has none.
func (r *reader) entryOf(line string) (valueset.Entry, error) {
	text, _, hasComment := strings.Cut(line, "#")
	if hasComment && errorCell.MatchString(line) {
		return nil, errors.New("this is a spreadsheet's error in place of a value")
	}
	text, _, _ = strings.Cut(text, "//")
	text, rest, _ := strings.Cut(text, ";")
	text = strings.TrimFunc(text, isFiller)
	if text == "" {
		return nil, nil
	}
	parts := r.partsOf(text)
	// A semicolon begins a comment only once the entry is whole. Before that it parts the fields.
	for len(parts) < len(r.set.Fields) && rest != "" {
		text, rest, _ = strings.Cut(rest, ";")
		parts = append(parts, r.partsOf(text)...)
	}
	entry, err := r.parse(r.withoutRemarks(parts))
	if err != nil || rest == "" {
		return entry, err
	}
	// It may also have been meant to part two entries, and the second must not be lost.
	next, _, _ := strings.Cut(rest, ";")
	second, err := r.set.Fields[0].Parse(r.partsOf(next)[0], nil)
	if err == nil && second.Style == entry[0].Style {
		return nil, errors.New("; begins a comment, but what follows it is a value; put each entry on a line of its own")
	}
	return entry, nil
}

// withoutRemarks drops further columns if they are only words. Anything else could be another entry, the
// end of a range or the length of a prefix.
func (r *reader) withoutRemarks(parts []string) []string {
	count := min(len(parts), len(r.set.Fields))
	for _, part := range parts[count:] {
		_, err := r.set.Fields[0].Parse(part, nil)
		if err == nil || strings.ContainsAny(part, "0123456789:") {
			return parts
		}
	}
	return parts[:count]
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
