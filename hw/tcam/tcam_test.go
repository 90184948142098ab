package tcam_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/tcam"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/testenv"
)

// files are a graph, its table, and the names of the table's headers.
type files struct{ graph, table, names string }

func example(t testing.TB) files {
	read := func(name string) string {
		return string(testenv.ReadFile(t, testenv.Root(t, "examples", "tcam", name)))
	}
	return files{read("labels.txt"), read("labels.tcam"), read("labels.headers")}
}

// edited replaces the first place of old, in the first file that has it.
func (f files) edited(t *testing.T, oldAndNew ...string) files {
	for ; len(oldAndNew) > 0; oldAndNew = oldAndNew[2:] {
		before := f
		for _, text := range []*string{&f.graph, &f.table, &f.names} {
			if f == before {
				*text = strings.Replace(*text, oldAndNew[0], oldAndNew[1], 1)
			}
		}
		if f == before {
			t.Fatalf("no file has %q", oldAndNew[0])
		}
	}
	return f
}

func (f files) compare(t *testing.T, level claim.Level) (*check.Result, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"g.txt": f.graph, "t.tcam": f.table, "t.headers": f.names} {
		if text == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return compare(t, filepath.Join(dir, "g.txt"), filepath.Join(dir, "t.tcam"), level)
}

func compare(t *testing.T, left, right string, level claim.Level) (*check.Result, error) {
	sides, err := check.LoadAll([]string{left, right}, make([]claim.LoadOptions, 2))
	if err != nil {
		return nil, err
	}
	return check.Compare(t.Context(), sides[0], sides[1], check.Options{ClaimOptions: claim.ClaimOptions{Compare: level}})
}

// summary is "holds", or the first difference.
func summary(result *check.Result, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case result.Outcome != cert.Fails:
		return strings.TrimSpace(result.Outcome.String() + " " + result.Reason)
	}
	first := result.Witnesses[0].Differences[0]
	return strings.TrimSpace(first.Kind.String() + " " + first.Name)
}

const lastRow = "# the second of more labels\n"

// withRow gives the edit that adds a row of the lowest priority for IPv4.
func withRow(words, next string) []string {
	row := fmt.Sprintf("Match: ([ff, 0f, 00, 00, 00], [01, %s, 00, 00, 00]) Next-State: %s Next-Lookup: [0, 0] "+
		"Hdr-Starts: []\n", words, next)
	return []string{lastRow, lastRow + row}
}

func TestTableAgainstGraph(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"as it is":                {nil, "holds"},
		"a wrong advance":         {[]string{"Adv: 24", "Adv: 23"}, "length"},
		"a wrong lookup":          {[]string{"First-Lookup: [12", "First-Lookup: [11"}, "length"},
		"a loop past the max":     {[]string{"255/255  Adv:  4", "3/255  Adv:  4"}, "length"},
		"a wrong header":          {[]string{"(0, 3, 3)", "(0, 2, 3)"}, "field hdr.mpls_1.offset"},
		"a wrong start":           {[]string{"(0, 4, 1)", "(1, 4, 1)"}, "field hdr.ipv4_1.offset"},
		"a wrong size":            {[]string{"(0, 4, 1)", "(0, 4, 2)"}, "field hdr.ipv4_1.extracted_bytes"},
		"a start that is hidden":  {[]string{"(0, 4, 1)", "(1, 4, 1), (0, 4, 1)"}, "field hdr.found_twice"},
		"a start that is doubled": {[]string{"(0, 4, 1)", "(0, 4, 1), (0, 4, 1)"}, "holds"},
		"a wrong byte":            {[]string{"(9, 3)", "(8, 3)"}, "field vector[3]"},
		"swapped places":          {[]string{"(0, 4), (1, 5)", "(0, 5), (1, 4)"}, "field vector[4]"},
		"a zero that is not written": {
			[]string{"(12, 1), (13, 2)", "(12, 1)"}, "field " + claim.SetMaskPrefix + "vector[2]",
		},
		"a state set under a mask":     {[]string{"3/255", "1/1"}, "holds"},
		"value bits outside the mask":  {[]string{"[01, 05, 00", "[01, f5, 77"}, "holds"},
		"stops in an illegal header":   {withRow("04", "255/255 Adv: 19"), "holds"},
		"takes a header too short":     {withRow("04", "255/255 Adv: 20"), "verdict"},
		"takes a header too long":      {withRow("07", "255/255 Adv: 28"), "verdict"},
		"runs off an illegal header":   {withRow("07", "255/255 Adv: 60000"), "reason"},
		"a length written another way": {[]string{"words * 32", "(words + 3 << 7 >> 2) - 2 * 48"}, "holds"},
		"a higher max":                 {[]string{"max = 2", "max = 3"}, "length"},
		"an exception, then the rest":  {[]string{"b0 : mpls,\n\t\tb1 : ipv4", "b1 : ipv4, bx : mpls"}, "holds"},
		"a look into the next header": {
			[]string{"next_header = map(bottom)", "pseudo-fields { v : 1 } next_header = map(bottom, v)",
				"b0 :", "b0x :", "b1 :", "b10 :"}, "length",
		},
		"a run that the table finds as one": {
			[]string{"source : 48,", "source : 48 } next_header = kind }\nkind { fields {", "ethernet-1", "ethernet+kind-1"},
			"holds",
		},
		"a run that it does not": {
			[]string{"source : 48,", "source : 48 } next_header = kind }\nkind { fields {"},
			"field hdr.ethernet_1.extracted_bytes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(example(t).edited(t, c.edits...).compare(t, claim.CompareFields)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestBadInputGetsItsLineAndCause(t *testing.T) {
	for _, c := range [][3]string{
		{"Adv: 24", "Adv: x", `t.tcam:6:80: want a count of bytes from 0 to 65535, found "x"`},
		{"[01, 06,", "[01, 106,", `t.tcam:6:36: want a byte in hex from 0 to ff, found "106"`},
		{"[01, 06, 00,", "[01, 06,", "t.tcam:6:1: the row has 5 masks and 4 values"},
		{"3/255", "256/255", "t.tcam:8:68: want a state from 0 to 255"},
		{"Next-Lookup: [2, 0]", "Next-Lookup: [2]", "t.tcam:3:1: the row's Next-Lookup has 1 offsets"},
		{"(0, 3, 3)", "(0, 9, 3)", "t.headers has no header with the number 9"},
		{"(0, 4), (1, 5)", "(0, 4), (1, 4)", "the row writes two bytes to place 4"},
		{"255/255  Adv:  4", "3/255  Adv: 0", "t.tcam:10:1: the row can be taken again and again"},
		{"First-Lookup: [12, 0]", "", `t.tcam:2:1: want "First-Lookup", found "Match"`},
		{"mpls-2: 3", "mpls-2: 2", "t.headers:4: the number 2 is given twice"},
		{"mpls-2: 3", "mpls-1: 3", "two names are both written hdr.mpls_1"},
		{"mpls-2: 3", "mpls: 3", "t.headers:4: want a header, its instance and its number"},
		{": ipv4,", ": ipv6,", "g.txt:10:12: no header is named ipv6"},
		{"0x0800", "0x10800", "g.txt:10:3: want a value of 16 bits"},
		{"0x8847", "2048", "g.txt:11:3: 2048 overlaps 0x0800 on line 10"},
		{"b0 :", "b00 :", "b00 has 2 digits, but the fields of the map have 1 bits"},
		{"b0 :", "b2 :", "want a value of 1 bits"},
		{"map(type)", "map(typo)", "ethernet has no field typo"},
		{"class : 3", "class : 4", "the fields of mpls have 33 bits"},
		{"max = 2", "", "g.txt:15:1: mpls can repeat without end"},
		{"max = 2", "max = 2 length = 64", "the length is not the 32 bits of the fields"},
		{"length = words * 32", "", "options has a variable width, so ipv4 needs a length"},
		{"words * 32", "addresses * 32", "too large to mean a count of bits"},
		{"words * 32", "32 << words", "a shift takes a number"},
		{"ipv4 {", "mpls {", "the header mpls is declared twice"},
		{"max_length = 192\n}", "", `want "}", found the end of the file`},
	} {
		if got := summary(example(t).edited(t, c[0], c[1]).compare(t, claim.CompareFields)); !strings.Contains(got, c[2]) {
			t.Errorf("%q for %q: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestTableWithoutNames(t *testing.T) {
	nameless := example(t)
	nameless.names = ""
	if got := summary(nameless.compare(t, claim.CompareFields)); !strings.Contains(got, "header numbers need names") {
		t.Errorf("on fields: %s", got)
	}
	if got := summary(nameless.compare(t, claim.CompareLength)); got != "holds" {
		t.Errorf("on length: %s", got)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for name, save := range map[string]func(string) string{
		"CRLF and BOM":     func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":               func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"no final newline": strings.TrimSpace,
		"UTF-16": func(text string) string {
			encoded, _ := utf16.NewEncoder().String(text)
			return encoded
		},
	} {
		f := example(t)
		if got := summary(files{save(f.graph), save(f.table), save(f.names)}.compare(t, claim.CompareFields)); got != "holds" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestP4IsNoGraph(t *testing.T) {
	for _, text := range []string{"#include <core.p4>\nerror { Bad }", "match_kind { fuzzy }", "header h { }", ""} {
		if tcam.Recognises("spec", []byte(text)) {
			t.Errorf("%q is taken for a graph", text)
		}
	}
}

func TestTooManyRepeatsAreRefused(t *testing.T) {
	const graph = "a { fields { x : 8 } next_header = map(x) { 0 : a, 1 : b } max = 4000 }\n" +
		"b { fields { x : 8 } next_header = map(x) { 0 : a, 1 : b } max = 4000 }"
	parser, err := tcam.Read("g.txt", []byte(graph), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = parser.Lower(nil)
	if _, isLimit := errors.AsType[*diag.LimitError](err); !isLimit {
		t.Errorf("got %v, want a limit", err)
	}
}

// The tables that merge instances go on past a max. The generator also drops the extracted fields of
// headers that it joins, as in edge.
func TestPublishedTables(t *testing.T) {
	for table, want := range map[string][2]cert.Outcome{
		"script-defaults/simple":                        {cert.Holds, cert.Holds},
		"script-defaults/enterprise":                    {cert.Holds, cert.Holds},
		"script-defaults/datacenter":                    {cert.Fails, cert.Fails},
		"script-defaults/service_provider-prog":         {cert.Fails, cert.Fails},
		"makefile-defaults/simple":                      {cert.Holds, cert.Holds},
		"makefile-defaults/enterprise":                  {cert.Holds, cert.Holds},
		"makefile-defaults/datacenter":                  {cert.Fails, cert.Fails},
		"makefile-defaults/service_provider-prog":       {cert.Fails, cert.Fails},
		"makefile-no-inst-merge/edge":                   {cert.Holds, cert.Fails},
		"makefile-no-inst-merge/service_provider-fixed": {cert.Holds, cert.Holds},
	} {
		graph := testenv.Corpus(t, "parser-gen", "graphs", "headers-"+filepath.Base(table)+".txt")
		for i, level := range []claim.Level{claim.CompareLength, claim.CompareFields} {
			result, err := compare(t, graph, testenv.Corpus(t, "parser-gen", table+".tcam"), level)
			if err != nil || result.Outcome != want[i] {
				t.Errorf("%s on %s: %s, want %s", table, level, summary(result, err), want[i])
			}
		}
	}
	union := testenv.Corpus(t, "parser-gen", "graphs", "headers-big_union.txt")
	if got := summary(compare(t, union, union, claim.CompareFields)); got != "holds" {
		t.Errorf("the largest graph against itself: %s", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(example(f).graph))
	f.Add([]byte(example(f).table))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !tcam.Recognises("f", data) {
			return
		}
		parser, err := tcam.Read("f", data, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
		if err != nil {
			return
		}
		lowered, err := parser.Lower(nil)
		if err == nil && lowered.Validate() != nil {
			t.Error(lowered.Validate())
		}
	})
}
