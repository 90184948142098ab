package syntax

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parsegate/parsegate/internal/diag"
)

// mayInclude keeps the fuzzer away from the machine's files, however it spells the directive.
func mayInclude(source string) bool { return strings.Contains(newScanner(0, source).text, "include") }

func FuzzPreprocess(f *testing.F) {
	for _, c := range preprocessorCases {
		f.Add(c.source)
	}
	f.Add("#if (1 ? -2 : 3u) >> 1 < ~4 % 5 || defined(A) && !defined B\n#endif")
	f.Fuzz(func(t *testing.T, source string) {
		if mayInclude(source) || strings.ContainsAny(source, "\r\ufeff") || !utf8.ValidString(source) {
			t.Skip()
		}
		clean := preprocess(source, Options{})
		if saved := preprocess("\ufeff"+strings.ReplaceAll(source, "\n", "\r\n"), Options{}); saved != clean {
			t.Errorf("with CRLF and a byte-order mark %q became %q", clean, saved)
		}
	})
}

func FuzzParse(f *testing.F) {
	for source := range declarationCases {
		f.Add(source)
	}
	for source := range statementCases {
		f.Add("struct T {} void f() {" + source + "}")
	}
	for source := range faultyCases {
		f.Add(strings.Replace(source, "‸", "", 1))
	}
	f.Add("parser p() { state s { transition select(p.f<bit<8>>()[3:0], {a = 1, ...}) { (1 &&& 2, _): s; 8w1..(int)2: s; } } }")
	f.Fuzz(func(t *testing.T, source string) {
		if mayInclude(source) {
			t.Skip()
		}
		_, fileErr := Parse("a.p4", []byte(source), Options{})
		_, exprErr := ParseExpr("e", source, nil)
		_, defineErr := Parse("a.p4", []byte("A"), Options{Defines: []string{source}})
		for _, err := range []error{fileErr, exprErr, defineErr} {
			if fault, ok := errors.AsType[*diag.Error](err); err != nil && (!ok || fault.Pos.File == "" || diag.Render(err) == "") {
				t.Errorf("%v has no place", err)
			}
		}
	})
}
