package object_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
)

const prelude = `
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#define RECORD(T) struct { __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); __uint(max_entries, 1); __type(key, __u32); __type(value, T); } record SEC(".maps");
#define PROGRAM(section, name) SEC(section) int name(void *ctx) { return 2; }
`

const everyKind = `
enum colour { RED, GREEN = 5 };
struct vlan { __u8 _valid; __u16 vid; };
struct all {
	__u8 address[16];
	__s16 delta;
	_Bool flag;
	__u32 low : 3, : 2, high : 9;
	enum colour colour;
	struct { struct vlan vlan[2]; } hdr;
	union { __u32 v4; __u32 v6[2]; };
};
RECORD(struct all)
PROGRAM("xdp", only)
const volatile int knob = 3;
static const int table[2] __attribute__((used)) = { 1, 2 };
struct vlan loose;
`

func compile(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	return testenv.ReadFile(t, testenv.Clang{Flags: flags}.Compile(t, "test.c", []byte(prelude+source)))
}

func mustRead(t testing.TB, data []byte) *object.Object {
	t.Helper()
	o, err := object.Read("test.o", data)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// open does everything that a check does with a file.
func open(data []byte) error {
	o, err := object.Read("test.o", data)
	if err != nil {
		return err
	}
	if _, err := o.Program(""); err != nil {
		return err
	}
	if found := object.Differences(o.Definitions(), o.Definitions()); len(found) > 0 {
		panic(fmt.Sprint("an object differs from itself: ", found))
	}
	for name := range o.Maps {
		_, _ = o.Key(name)
	}
	_, err = o.Record("")
	return err
}

func stripped(t *testing.T) []byte {
	source := testenv.Clang{}.Compile(t, "plain.c", []byte(prelude+`PROGRAM("xdp", only)`))
	target := filepath.Join(t.TempDir(), "stripped.o")
	strip := testenv.NeedTool(t, "llvm-strip-19", "llvm-strip", "llvm-strip-14")
	if output, err := exec.Command(strip, "-o", target, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return testenv.ReadFile(t, target)
}

func TestErrorsNameTheCause(t *testing.T) {
	good := compile(t, everyKind)
	note := func(json string) string {
		return fmt.Sprintf(`PROGRAM("xdp", only) char note[] SEC(".parsegate") = %q;`, json)
	}
	for want, data := range map[string][]byte{
		"LLVM bitcode":                            []byte("BC\xc0\xde5\x14"),
		"not an ELF file":                         []byte("parser P() {}"),
		"cut off":                                 good[:len(good)/2],
		"is cut off":                              good[:20],
		"big-endian":                              compile(t, everyKind, "-target", "bpfeb"),
		"for X86_64, not BPF":                     compile(t, `PROGRAM("xdp", only)`, "-target", "x86_64-linux-gnu"),
		"stripped: it has no symbol table":        stripped(t),
		"compiled without -g":                     compile(t, everyKind, "-g0"),
		"no XDP program (a is in section tc":      compile(t, `PROGRAM("tc", a)`),
		"no XDP program; mark":                    compile(t, `int f(void) { return 1; }`),
		"pick one with LoadOptions.Program: a, b": compile(t, `PROGRAM("xdp", a) PROGRAM("xdp", b)`),
		"format version 9":                        compile(t, note(`{"version": 9}`)),
		".parsegate is damaged":                   compile(t, note(`{"ver`)),
		"loaders read differently":                compile(t, `int g[2]; SEC("xdp") int a(void *c) { asm volatile("r1 = g + 4 ll" ::: "r1"); return 2; }`),
	} {
		if err := open(data); err == nil || !strings.HasPrefix(err.Error(), "test.o: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

// In each of these, libbpf would run other instructions than cilium/ebpf gives.
func TestObjectsWithTwoMeaningsAreRefused(t *testing.T) {
	const callbacks = `
		LINKAGE long first(__u32 i, int *r) { *r = 2; return 1; }
		LINKAGE long second(__u32 i, int *r) { *r = 1; return 1; }
		SEC("xdp") int a(void *c) { int r = 0; bpf_loop(1, first, &r, 0); bpf_loop(1, second, &r, 0); return r; }`
	const relocated = `
		struct xdp_md___moved { int before[100], data; } __attribute__((preserve_access_index));
		static __noinline int one(int x) { asm volatile("" : "+r"(x)); return x; }
		static __noinline __attribute__((aligned(ALIGN))) int two(void) { return __builtin_preserve_field_info(((struct xdp_md___moved *)0)->data, 0); }
		SEC("xdp") int a(void *c) { int x = one(0); return x + two(); }`
	assembly := func(text string) []byte {
		return compile(t, `int g(void) { return 1; } SEC("xdp") int a(void *c) { asm volatile("`+text+`" ::: "r0", "r1"); return 2; }`)
	}
	for want, data := range map[string][]byte{
		"the global function second":          compile(t, callbacks, "-DLINKAGE=__hidden"),
		"padding or overlap":                  compile(t, relocated, "-DALIGN=256"),
		"adds a constant to the address of g": assembly("call g + 8"),
		"two sections are called .data":       assembly(`.pushsection .data,\"aw\",@progbits,unique,1; .long 1; .popsection; .pushsection .data; .long 2; .popsection`),
	} {
		if err := open(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
	for _, data := range [][]byte{compile(t, callbacks, "-DLINKAGE=static"), compile(t, relocated, "-DALIGN=8")} {
		if err := open(data); err != nil {
			t.Error(err)
		}
	}
}

func TestRecordLayout(t *testing.T) {
	o := mustRead(t, compile(t, everyKind))
	record, err := o.Record("")
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, record.Size)
	for i := range data {
		data[i] = byte(i + 1)
	}
	var got []string
	for _, m := range record.Members {
		got = append(got, fmt.Sprintf("%s kind %d at %d.%d width %d = %x", m.Path, m.Kind, m.Offset, m.Shift, m.Width, m.Value(data)))
	}
	want := []string{
		"address kind 3 at 0.0 width 128 = 102030405060708090a0b0c0d0e0f10",
		"delta kind 1 at 16.0 width 16 = 1211",
		"flag kind 2 at 18.0 width 8 = 13",
		"low kind 0 at 19.0 width 3 = 4",
		"high kind 0 at 20.0 width 9 = 15",
		"colour kind 0 at 24.0 width 32 = 1c1b1a19",
		"hdr.vlan[0]._valid kind 0 at 28.0 width 8 = 1d",
		"hdr.vlan[0].vid kind 0 at 30.0 width 16 = 201f",
		"hdr.vlan[1]._valid kind 0 at 32.0 width 8 = 21",
		"hdr.vlan[1].vid kind 0 at 34.0 width 16 = 2423",
		"v4 kind 0 at 36.0 width 32 = 28272625",
		"v6[0] kind 0 at 36.0 width 32 = 28272625",
		"v6[1] kind 0 at 40.0 width 32 = 2c2b2a29",
		"v6 kind 3 at 36.0 width 64 = 25262728292a2b2c",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if global, err := o.Record("loose"); err != nil || global.Map != ".bss" || len(global.Members) != 2 {
		t.Errorf("a global as the record: %+v, %v", global, err)
	}
	if key, err := o.Key("record"); err != nil || len(key.Members) != 1 || key.Members[0].Path != "key" {
		t.Errorf("a plain key: %+v, %v", key, err)
	}
	if !o.Global("knob").Settable || o.Global("table").Settable {
		t.Errorf("only knob can be set by a loader: %+v", o.Globals)
	}
}

func TestProgramHasLinesAndTargets(t *testing.T) {
	program, err := mustRead(t, testenv.ReadFile(t, testenv.Clang{}.Baseline(t, "flowkey"))).Program("flowkey")
	if err != nil {
		t.Fatal(err)
	}
	jumps := 0
	for _, ins := range program.Instructions {
		if ins.Target != object.NoTarget {
			jumps++
			if got := program.Instructions[ins.Target].Number; got != ins.Number+1+int(ins.Offset) {
				t.Errorf("instruction %d jumps to %d", ins.Number, got)
			}
		}
		if filepath.Base(ins.Pos.File) != "flowkey.c" || ins.Pos.Line == 0 {
			t.Errorf("instruction %d is at %v", ins.Number, ins.Pos)
		}
	}
	if jumps == 0 {
		t.Error("no jumps")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(compile(f, everyKind))
	f.Add(compile(f, defined))
	f.Add(compile(f, relocatedTypes+`int n SEC(".bss.n"); SEC("xdp") int a(struct task *p) { return p->inner.ids[1] + n; }`))
	f.Add(compile(f, `static __noinline int f(int x) { return x + 1; } SEC("xdp") int a(int *c) { return f(*c); }`, "-g0"))
	f.Add(bytes.Clone(testenv.ReadFile(f, testenv.Clang{}.Baseline(f, "tcpopts"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := open(data); err != nil && !strings.HasPrefix(err.Error(), "test.o: ") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
