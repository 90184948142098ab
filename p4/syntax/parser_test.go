package syntax

import (
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/testenv"
)

// dump writes a tree as Kind(fields), leaving out positions and zero fields.
func dump(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case *Name:
		if node.Global {
			return "." + node.Text
		}
		return node.Text
	case *IntLit:
		if !node.Sized {
			return node.Value.String()
		}
	case *big.Int:
		return node.String()
	case Skipped:
		return "<" + spell(node.tokens) + ">"
	case Token:
		return node.Text
	case At, diag.Pos:
		return ""
	}
	var parts []string
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		return dump(v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, dump(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				if text := dump(value); text != "" {
					parts = append(parts, text)
				}
			}
		}
		return v.Type().Name() + "(" + strings.Join(parts, " ") + ")"
	}
	return fmt.Sprint(v)
}

func mustParse(t *testing.T, source string) *File {
	t.Helper()
	file, err := Parse("a.p4", []byte(source), Options{Builtin: emptyArchitectures()})
	if err != nil {
		t.Fatal(diag.Render(err))
	}
	return file
}

func TestExpressions(t *testing.T) {
	scope := mustParse(t, "struct T {} enum E { a }")
	for source, want := range map[string]string{
		"a - b - c * d":       "Binary(- Binary(- a b) Binary(* c d))",
		"a & b == c":          "Binary(== Binary(& a b) c)",
		"a | b ^ c & d < e":   "Binary(< Binary(| a Binary(^ b Binary(& c d))) e)",
		"a >> b ++ c":         "Binary(>> a Binary(++ b c))",
		"a || b && !c":        "Binary(|| a Binary(&& b Unary(! c)))",
		"a |+| b |-| c":       "Binary(|-| Binary(|+| a b) c)",
		"a ? b : c ? d : e":   "Cond(a b Cond(c d e) true)",
		"a ? b : (c ? d : e)": "Cond(a b Cond(c d e))",
		"(T) -a.b + c":        "Binary(+ Cast(NamedType(T) Unary(- Member(a b))) c)",
		"(t) -a":              "Binary(- t a)",
		"(typo) a":            "Cast(NamedType(typo) a)",
		"(E.a) - 1":           "Binary(- Member(E a) 1)",
		"(error.X)":           "Member(error X)",
		"(bit<(2*4)>)(a)":     "Cast(BaseType(bit Binary(* 2 4)) a)",
		"(T[2]){#}":           "Cast(StackType(NamedType(T) 2) InvalidLit())",
		"a < E.a":             "Binary(< a Member(E a))",
		"a < b && c > (d)":    "Binary(&& Binary(< a b) Binary(> c d))",
		"p.f<bit<8>>()>>1":    "Binary(>> Call(Member(p f) [BaseType(bit 8)]) 1)",
		"f<.T, _>(x = _)":     "Call(f [NamedType(.T) BaseType(_)] [Arg(x DontCare())])",
		"f<list<T>>()":        "Call(f [ListType(NamedType(T))])",
		"T<tuple<>>(1)":       "Call(TypeExpr(NamedType(T [TupleType()])) [Arg(1)])",
		"a[1][7:4][i+:2]":     "WidthSlice(Slice(Index(a 1) 7 4) i 2)",
		"{1, {}, ...,}":       "ListLit([1 ListLit() Dots()])",
		"{a = true, ...}":     "StructLit([Arg(a BoolLit(true))] true)",
		".a.type.key":         "Member(Member(.a type) key)",
		"1 + 2 &&& 3":         "Binary(&&& Binary(+ 1 2) 3)",
		"1..0x1_f":            "Binary(.. 1 31)",
		"{010, 0o10, 0D9}":    "ListLit([10 8 9])",
		"8s0b_11 ++ 4w0xb":    "Binary(++ IntLit(3 true 8 true) IntLit(11 true 4))",
		`"a\"b"`:              `StringLit(a\"b)`,

		"a > > b": "e:1:5: expected an expression, found '>'",
		"a b":     "e:1:3: expected an operator or the end, found 'b'",
		"":        "e:1:1: expected an expression, found the end of the text",
		"0x":      "e:1:1: 0x is not a valid number",
		"8w":      "e:1:1: 8w is not a valid number",
		"0b12":    "e:1:1: 0b12 is not a valid number",
		"a\u00a0": `e:1:2: expected an operator or the end, found "\u00a0"`,
	} {
		got := ""
		if e, err := ParseExpr("e", source, scope); err != nil {
			got = err.Error()
		} else {
			got = dump(reflect.ValueOf(e))
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestKeysets(t *testing.T) {
	const cases = "(1, _), (1 .. 2), (default), (1 + 2) * 3, (bit)1, (1) &&& 2"
	sets, err := parseFragment("e", cases, nil, func(p *parser) (all [][]Expr) {
		for more := true; more; more = p.got(",") {
			all = append(all, p.keysets())
		}
		return all
	})
	want := "[[1 DontCare()] [Binary(.. 1 2)] [DontCare()] [Binary(* Binary(+ 1 2) 3)] [Cast(BaseType(bit) 1)] [Binary(&&& 1 2)]]"
	if got := dump(reflect.ValueOf(sets)); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

var declarationCases = map[string]string{
	"@a @b(1 (,)) @c[x=1] const int<4> c = 1;":         "ConstDecl(Annotated([Annotation(a) Annotation(b [1 ( , )]) Annotation(c [x = 1])]) BaseType(int 4) c 1)",
	"@pragma a b 1\ntype bit T;":                       "TypedefDecl(Annotated([Annotation(a [b 1])]) true BaseType(bit) T)",
	"typedef struct S { bool b; } T;":                  "TypedefDecl(StructDecl(S [Field(BaseType(bool) b)]) NamedType(S) T)",
	"header_union U<T> { T[2] a; T b[3][4]; }":         "StructDecl(2 U [T] [Field(StackType(NamedType(T) 2) a) Field(StackType(StackType(NamedType(T) 4) 3) b)])",
	"enum bit<2> E { a = 1, }":                         "EnumDecl(BaseType(bit 2) E [EnumMember(a 1)])",
	"error { A, B };":                                  "ErrorDecl([A B])",
	"match_kind { m }":                                 "MatchKindDecl([m])",
	"extern E<T> { E(); abstract T f<U>(out U u); }":   "ExternDecl(E [T] [Method(Signature(E)) Method(Signature(NamedType(T) f [U] [Param(out NamedType(U) u)]) true)])",
	"extern E<T> f<T>(in bit a = 1);":                  "FuncDecl(Signature(NamedType(E [NamedType(T)]) f [T] [Param(in BaseType(bit) a 1)]))",
	"package P<H>(Q<H, _> q);":                         "BlockTypeDecl(2 P [H] [Param(NamedType(Q [NamedType(H) BaseType(_)]) q)])",
	"control C()(bit b) { any $ { old ( } thing }":     "ControlDecl(C [Param(BaseType(bit) b)] <any $ { old ( } thing>)",
	"action a() { x; }":                                "ActionDecl(a <x;>)",
	"P(a = Q()) main = { y };":                         "InstanceDecl(NamedType(P) [Arg(a Call(Q))] main <y>)",
	"parser P() { value_set<bit>(4) v; state s {} }":   "ParserDecl(P [ValueSetDecl(BaseType(bit) 4 v)] [State(s)])",
	"parser P() { state s { transition select() {} }}": "ParserDecl(P [State(s Transition())])",
}

func TestDeclarations(t *testing.T) {
	for source, want := range declarationCases {
		if got := dump(reflect.ValueOf(mustParse(t, source).Decls)); got != "["+want+"]" {
			t.Errorf("%s\n got %s\nwant [%s]", source, got, want)
		}
	}
}

var statementCases = map[string]string{
	"a >>= 1; a |+|= 2; ;":                "AssignStmt(>> a 1) AssignStmt(|+| a 2) BlockStmt()",
	"if (a) if (b) exit; else return 1;":  "IfStmt(a IfStmt(b JumpStmt(exit) ReturnStmt(1)))",
	"T.apply(); T<bit>.apply();":          "CallStmt(Call(Member(T apply))) CallStmt(Call(Member(TypeExpr(NamedType(T [BaseType(bit)])) apply)))",
	"T[2] a; typo[2] b; typo c; error e;": "DeclStmt(VarDecl(StackType(NamedType(T) 2) a)) DeclStmt(VarDecl(StackType(NamedType(typo) 2) b)) DeclStmt(VarDecl(NamedType(typo) c)) DeclStmt(VarDecl(BaseType(error) e))",
	"{ T T; T = (T) - 1; } a = (T) - 1;":  "BlockStmt([DeclStmt(VarDecl(NamedType(T) T)) AssignStmt(T Binary(- T 1))]) AssignStmt(a Cast(NamedType(T) Unary(- 1)))",
	"switch (a) { 1: default: {} }":       "SwitchStmt(a [SwitchCase(1) SwitchCase(DontCare() BlockStmt())])",
	"for (T i = 0; b; i += 1) break;":     "ForStmt([DeclStmt(VarDecl(NamedType(T) i 0))] b [AssignStmt(+ i 1)] JumpStmt(break))",
	"for (T i in 0..3) continue;":         "ForInStmt(NamedType(T) i Binary(.. 0 3) JumpStmt(continue))",
}

func TestStatements(t *testing.T) {
	for source, want := range statementCases {
		body := mustParse(t, "struct T {} void f() {"+source+"}").Decls[1].(*FuncDecl).Body
		if got := dump(reflect.ValueOf(body.Stmts)); got != "["+want+"]" {
			t.Errorf("%s\n got %s\nwant [%s]", source, got, want)
		}
	}
}

// In each source, ‸ marks where the error points.
var faultyCases = map[string]string{
	"header h {\n  bit<8> a‸\n  bit<8> b;\n}":                     "expected ';' before 'bit'",
	"header h { bit<8> ‸in; }":                                    "expected a name, found the keyword in",
	"header h ‸{ bit<8> a;\n":                                     "this { is never closed",
	"control c() ‸{ apply { }":                                    "this { is never closed",
	"‸bit<8> a;":                                                  "a variable cannot be declared at the top level",
	"‸heder h { }":                                                "expected a declaration, found 'heder'",
	"const string s = ‸\"abc;\n":                                  "this string is never closed",
	"#define BAD 1 +;\nconst int a = ‸BAD":                        "expected an expression, found ';'",
	"#define ID(x) x\nconst int a = ID(1 + \\\n  ‸]);":            "expected an expression, found ']'",
	"parser p() { ‸stat s { } }":                                  "expected a state or a declaration",
	"parser p() { state s { f();\n‸state t { } }":                 "expected '}' before the next state",
	"parser p() { state s { if (a) { ‸transition t; } } }":        "a transition must be the last statement",
	"parser p() { state s { if (a) ‸bit b; } }":                   "needs braces",
	"parser p() { state s { a ‸== 1; } }":                         "expected '=' or '('",
	"parser p ‸{ state start { transition accept; } }":            "expected '('",
	"‸header_type h { fields { a : 8; } }":                        "this is P4_14",
	"\n‸parser start { return ingress; }":                         "this is P4_14",
	"#include <tofino/constants.p4>\n‸header ethernet_t ether;":   "this is P4_14",
	"action a(x) { no_op(); }\n‸table t { reads { a : exact; } }": "this is P4_14",
}

func TestErrors(t *testing.T) {
	for marked, want := range faultyCases {
		before, after, _ := strings.Cut(marked, "‸")
		place := fmt.Sprintf("a.p4:%d:%d: ", 1+strings.Count(before, "\n"), len(before)-strings.LastIndex(before, "\n"))
		_, err := Parse("a.p4", []byte(before+after), Options{})
		if err == nil || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s%s", marked, err, place, want)
		} else if !strings.HasSuffix(diag.Render(err), "^") {
			t.Errorf("%s: no source line", marked)
		}
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	clean := "#define W \\\n 8\ntypedef bit<W> byte;\n" + string(testenv.ReadFile(t, testenv.BaselineSpec(t, "flowkey")))
	want := mustParse(t, clean).Decls
	for name, saved := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":  "\ufeff" + clean,
		"tabs":             strings.ReplaceAll(clean, " ", "\t"),
		"no final newline": strings.TrimSpace(clean),
		"comments":         strings.ReplaceAll(clean, ";\n", "; /* größe */ // 長さ \xe9\n"),
	} {
		if !reflect.DeepEqual(mustParse(t, saved).Decls, want) {
			t.Errorf("%s changes the tree or its positions", name)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	spec := strings.Replace(string(testenv.ReadFile(b, testenv.BaselineSpec(b, "flowkey"))), "#include", "//", 1)
	for _, copies := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(copies), func(b *testing.B) {
			data := []byte(strings.Repeat(spec, copies))
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := Parse("a.p4", data, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
