package syntax

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/parsegate/parsegate/internal/diag"
)

// preprocess gives the tokens of source with a blank between each two, or the error.
func preprocess(source string, options Options) string {
	p := newPreprocessor(options)
	if err := catch(func() { p.run(Source{Name: "a.p4", Data: []byte(source)}) }); err != nil {
		return err.Error()
	}
	var words []string
	for _, t := range p.output[:len(p.output)-1] {
		words = append(words, t.text)
	}
	return strings.Join(words, " ")
}

var preprocessorCases = []struct{ source, want string }{
	{"#define A 1\nA A_ \"A\"", `1 A_ "A"`},
	{"#define A 1\n#undef A\nA", "A"},
	{"#define A 1\n#define A 2\nA", "2"},
	{"#define A A B\n#define B A\nA B", "A A A B"},
	{"#define F (x) x\nF(1)", "( x ) x ( 1 )"},
	{"#define F(x) [x]\nF F\n/**/(\n(a,b)\n) F()", "F [ ( a , b ) ] [ ]"},
	{"#define F() 1\nF() F", "1 F"},
	{"#define F(x) x+F(x)\nF(F(1))", "1 + F ( 1 ) + F ( 1 + F ( 1 ) )"},
	{"#define F(x) x\n#define G F\nG(1) F(F)(2)", "1 F ( 2 )"},
	{"#define F(x) x G\n#define G(x) F(x)\nF(1)(2)", "1 2 G"},
	{"#define F(x) x\n#define OPEN F(OPEN\nOPEN)", "OPEN"},
	{"#define S(x) #x\n#define T(x) S(x)\n#define N 4\nS(N) T(N) S( a  +\n\"b\\n\" ) S()", `"N" "4" "a + \"b\\n\"" ""`},
	{"#define C(a,b) a##b\n#define N 4\n#define N2 x\nC(N,2) C(,N) C(N,) C(,) C(8,w1) C(a b,c d)", "x 4 4 8w1 a bc d"},
	{"#define C(a,b,c) x a##b##c\nC(1,,3) C(,,3) C(,,)", "x 13 x 3 x"},
	{"#define C(a,b) a##b\nC(h.,x) C(<,<) C(/,*) C(/,/)", "h . x << / * / /"},
	{"#define V(a,...) a:__VA_ARGS__\nV(1) V(1,2,3)", "1 : 1 : 2 , 3"},
	{"#define V(a,r...) f(a,##r)\nV(1) V(1,2)", "f ( 1 ) f ( 1 , 2 )"},
	{"#define I(x) {#}\nI(1)", "{ # }"},
	{"#define A 1 \\\n + 2 \\ \t\n + 3\nA b\\\nc", "1 + 2 + 3 bc"},
	{"#define A 1 /* \n */ 2\nA // \\\nhidden\nx", "1 2 x"},
	{"#define F(x) x\nF(\n#if 0\n1\n#else\n2\n#endif\n)", "2"},
	{"#define F(x) x\nF\n#undef F\n(1)", "F ( 1 )"},
	{"#define E\nE # x", "# x"},
	{" /**/ # define A 1\n#\n#pragma what\n#warning don't\nA __LINE__ __FILE__", `1 5 "a.p4"`},
	{"#if 0\n#if 1/0\n#else\na\n#endif\n#bad \"\n\"it's\n#elif 1\nb\n#elif 1/0\nc\n#else\nd\n#endif", "b"},
	{"#ifdef A\na\n#elifndef A\nb\n#endif // A\n#ifndef A\nc\n#endif A", "b c"},
	{"#if 0\n/*\n#endif\n*/\n#endif\n\"a\n#b\"", "\"a\n#b\""},
	{"1..5 a&&&b a|+|b a>>=b", "1 .. 5 a &&& b a |+| b a > >= b"},

	{"\n#error no  good", "a.p4:2:1: #error no good"},
	{"#line 40 \"b.p4\"\n\n#error x", "b.p4:41:1: #error x"},
	{"# 7 \"dir\\\\c.p4\" 2\n#error x", `dir\c.p4:7:1: #error x`},
	{"#inclde <a>", "a.p4:1:1: unknown directive #inclde"},
	{`#include "lib\none.p4"`, `a.p4:1:10: cannot include lib\none.p4: no such file; write / between directories`},
	{"#include <none.p4>", "a.p4:1:10: cannot include none.p4: no such file; name its directory with LoadOptions.IncludeDirs"},
	{"#include none", `a.p4:1:2: expected "file" or <file> after #include`},
	{"\n#if 1\n", "a.p4:2:1: this conditional has no #endif"},
	{"#endif", "a.p4:1:1: #endif without #if"},
	{"#if 1\n#else\n#elif 1\n#endif", "a.p4:3:1: #elif after #else"},
	{"#if\n#endif", "a.p4:1:4: expected a number, found the end of the text"},
	{"#if 1 2\n#endif", "a.p4:1:7: expected an operator, found '2'"},
	{"#if 1/0\n#endif", "a.p4:1:6: division by zero"},
	{"#if 8w1\n#endif", "a.p4:1:5: #if takes C integers of up to 64 bits, not 8w1"},
	{"#define F(a,a)", "a.p4:1:13: the macro has two parameters named a"},
	{"#define F(a) ##a", "a.p4:1:9: ## cannot start or end the body of a macro"},
	{"#define F(a) a\nF(1,2)", "a.p4:2:1: macro F takes 1 arguments, not 2"},
	{"#define F(a) a\nF(1", "a.p4:2:1: the arguments of macro F have no closing )"},
	{"a /* b", "a.p4:1:3: this comment is never closed"},
	{"\xff\xfea\x00", "a.p4: the file is in UTF-16; save it as UTF-8"},
	{"\x7fELF\x00", "a.p4: the file holds a zero byte, so it is not P4 source text"},
}

func TestPreprocess(t *testing.T) {
	for _, c := range preprocessorCases {
		if got := preprocess(c.source, Options{}); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestConditions(t *testing.T) {
	options := Options{Defines: []string{"ONE", "N=6", "EMPTY=", "TWICE(x)=(2*x)", "HAS=defined(N)"}}
	for _, condition := range []string{
		"ONE == 1", "defined N && defined(EMPTY) && !defined(OTHER)", "OTHER == 0", "TWICE(N) == 12", "HAS",
		"1 + 2 * 3 == 7", "!(2 & 2 == 2)", "010 == 8", "0x10UL == 16", "-7 / 2 == -3", "-7 % 2 == -1", "-1 < 0", "-1 > 0u",
		"-8 >> 1 == -4", "1 << 4 == 16", "~0 == -1", "1 || 1 / 0", "!(0 && 1 % 0)", "(0 ? 1 / 0 : 0 ? 1 : 2) == 2",
		"(5 ^ 1 | 8) == 12", "2 >= 2 && 2 <= 2 && 1 != 2", "0xffffffffffffffff > 0", "3 - 2 - 1 == 0",
	} {
		source := fmt.Sprintf("#if %s\nyes\n#endif\n#if !(%[1]s)\nno\n#endif", condition)
		if got := preprocess(source, options); got != "yes" {
			t.Errorf("%s: %s", condition, got)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIncludeSearch(t *testing.T) {
	writeFiles(t, map[string]string{
		"x.p4": "beside", "inc/x.p4": "first", "inc2/x.p4": "second", "inc2/y.p4": "user",
		"sub/s.p4": `#include "x.p4"`, "sub/x.p4": "sub", "once.p4": "#pragma once\nonce",
		"real/deep/up.p4": `#include "../x.p4"`, "real/x.p4": "real",
	})
	if err := os.Symlink("real/deep", "link"); err != nil {
		t.Fatal(err)
	}
	options := Options{IncludeDirs: []string{"inc", "inc2"}, Builtin: fstest.MapFS{
		"y.p4": {Data: []byte("hidden")}, "arch/z.p4": {Data: []byte(`#include "w.p4"`)}, "arch/w.p4": {Data: []byte("builtin")},
	}}
	for source, want := range map[string]string{
		`#include "x.p4"`: "beside", "#include <x.p4> // why": "first", `#include "y.p4"`: "user", `#include "sub/s.p4"`: "sub",
		"#include <arch/z.p4>": "builtin", `#include "arch/z.p4"`: "builtin", "#define H <x.p4>\n#include H\nafter": "first after",
		"#include \"once.p4\"\n#include \"sub/../once.p4\"": "once", `#include "link/up.p4"`: "real",
	} {
		if got := preprocess(source, options); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestSourcesAndTheirLines(t *testing.T) {
	const included = "\ufeff// é\r\nconst int A = 1;\r\n# 90 \"gen.p4\"\r\nconst int B = 2;"
	writeFiles(t, map[string]string{"main.p4": "#include \"b.p4\"\n#include <core.p4>\n#include \"b.p4\"\n", "b.p4": included})
	file, err := ParseFile("main.p4", Options{Builtin: emptyArchitectures()})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, source := range file.Sources {
		names = append(names, source.Name)
	}
	if !slices.Equal(names, []string{"main.p4", "b.p4", "<builtin>/core.p4"}) || string(file.Sources[1].Data) != included {
		t.Errorf("sources are %q", names)
	}
	for i, want := range []string{"b.p4:2:1: x\n    const int A = 1;\n    ^", "gen.p4:90:1: x\n    const int B = 2;\n    ^"} {
		if got := diag.Render(file.Sources.Explain(diag.Errorf(file.Decls[i].Pos(), "x"))); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	if _, err := ParseFile("none.p4", Options{}); err == nil || err.Error() != "none.p4: no such file or directory" {
		t.Errorf("missing file: %v", err)
	}
}

func TestLimits(t *testing.T) {
	chain := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format+"\n", i, i+1)
		}
		return text.String()
	}
	files := map[string]string{"self.p4": `#include "self.p4"`, "f40.p4": "", "big.p4": "//" + strings.Repeat("x", 8<<20)}
	for i := range 40 {
		files[fmt.Sprintf("f%d.p4", i)] = strings.Repeat(fmt.Sprintf("#include \"f%d.p4\"\n", i+1), 2)
	}
	writeFiles(t, files)
	deep := func(text string) string { return strings.Repeat(text, 5*maxNesting) }
	for _, c := range []struct{ source, want string }{
		{`#include "self.p4"`, "includes nest deeper"},
		{`#include "f0.p4"`, "more includes"},
		{strings.Repeat("#include \"big.p4\"\n", 9), "included text is larger"},
		{strings.Repeat(" ", maxFileBytes+1), "file is larger"},
		{strings.Repeat(";", maxTokens+1), "program is longer"},
		{chain(40, "#define M%d M%d M%[2]d") + "M0", "macro expansion"},
		{chain(40, "#define M%d M%d M%[2]d") + "#define M40\nM0", "macro expansion"},
		{"#define C(x) x##x\n#define D(x) C(x)\n" + strings.Repeat("D(", 60) + "a" + strings.Repeat(")", 60), "macro expansion"},
		{chain(2*maxNesting, "#define M%d M%d") + "M0", "macros nest deeper"},
		{"#if " + deep("("), "nesting is deeper"},
		{"const int a = " + deep("("), "nesting is deeper"},
		{"const int a = " + deep("-"), "nesting is deeper"},
		{"const int a = " + deep("{"), "nesting is deeper"},
		{"const int a = " + deep("(bit)"), "nesting is deeper"},
		{"const " + deep("tuple<"), "nesting is deeper"},
		{"const bit" + deep("[1]"), "nesting is deeper"},
		{"void f() " + deep("{"), "nesting is deeper"},
		{"const int a = " + strings.Repeat("1+", 2*maxOperators), "more operators"},
		{"const int a = " + strings.Repeat("9", maxLiteralBytes+1), "number is longer"},
	} {
		_, err := Parse("a.p4", []byte(c.source), Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "limit of") {
			t.Errorf("%.50q: got %v, want %s", c.source, err, c.want)
		}
	}
}
