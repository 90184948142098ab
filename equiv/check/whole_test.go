package check

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

// builds compiles a source with NEW as 0 and as 1.
func builds(t *testing.T, source []byte, flags ...string) (paths []string) {
	for _, define := range []string{"-DNEW=0", "-DNEW=1"} {
		paths = append(paths, testenv.Clang{Flags: append([]string{define}, flags...)}.Compile(t, "pair.c", source))
	}
	return paths
}

func loadPair(t *testing.T, paths []string, options claim.ObjectOptions) (left, right *Parser) {
	both := claim.LoadOptions{ObjectOptions: options}
	sides := testenv.Must(LoadAll(paths, []claim.LoadOptions{both, both}))(t)
	return sides[0], sides[1]
}

func compareIgnoring(t *testing.T, left, right *Parser, ignore ...string) *Result {
	return testenv.Must(Compare(t.Context(), left, right, Options{ClaimOptions: claim.ClaimOptions{Ignore: ignore}}))(t)
}

func TestEachEffectIsComparedUnlessItIsIgnored(t *testing.T) {
	paths := builds(t, testenv.ReadFile(t, "testdata/effects.c"))
	for _, program := range testenv.Must(object.Read(paths[0], testenv.ReadFile(t, paths[0])))(t).Programs() {
		t.Run(program.Name, func(t *testing.T) {
			left, right := loadPair(t, paths, claim.ObjectOptions{Program: program.Name})
			want := func(outcome cert.Outcome, ignore ...string) {
				got := compareIgnoring(t, left, right, ignore...)
				// The whole also depends on what this kernel's verifier accepts.
				if part := got.Programs[0]; part.Outcome != outcome {
					t.Errorf("ignoring %v: %v %s", ignore, part.Outcome, part.Reason)
				}
				if len(ignore) == 0 && len(got.NotCompared) > 0 {
					t.Errorf("not compared: %v", got.NotCompared)
				}
			}
			words := strings.Split(program.Name, "_")
			if words[0] == "same" {
				want(cert.Holds)
				return
			}
			others := slices.DeleteFunc(claim.Ignorable(), func(word string) bool { return word == words[1] })
			want(cert.Fails, others...)
			if len(others) < len(claim.Ignorable()) {
				want(cert.Holds, words[1])
			}
		})
	}
}

const prelude = `
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
char LICENSE[] SEC("license") = "GPL";
#define MAP(name, kind, V, entries) struct { \
	__uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, entries); __type(key, int); __type(value, V); \
} name SEC(".maps");
#define XDP(name) SEC("xdp") int name(struct xdp_md *ctx)
#define FIND(map) int zero = 0; volatile int *value = bpf_map_lookup_elem(&map, &zero); if (!value) return XDP_DROP;
#if NEW
#define EITHER(old, new) new
#else
#define EITHER(old, new) old
#endif
`

func TestWholeObjects(t *testing.T) {
	const (
		passes    = `XDP(pass) { return XDP_PASS; }`
		twoMaps   = `MAP(a, ARRAY, int, 1) MAP(b, ARRAY, int, 1) XDP(f) { FIND(a) *value = NEW; return XDP_PASS; }`
		resized   = `MAP(m, HASH, int, 1 + NEW)` + passes
		second    = passes + `XDP(second) { return XDP_DROP + NEW; }`
		dropCount = `MAP(record, PERCPU_ARRAY, int, 1) XDP(f) { FIND(record) *value += 1 + NEW; return XDP_DROP; }`
		padded    = `struct gap { char a; int b; }; MAP(record, PERCPU_ARRAY, struct gap, 1)
			XDP(f) { FIND(record) *value = 1 + (NEW << 16); return XDP_PASS; }`
		called = `XDP(stage) { return XDP_DROP + NEW; }
			struct { __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 1); __uint(key_size, 4);
				__array(values, int(void *)); } next SEC(".maps") = { .values = { (void *)&stage } };
			XDP(first) { bpf_tail_call(ctx, &next, 0); return XDP_PASS; }`
	)
	for name, c := range map[string]struct {
		source, program, ignore string
		withoutBTF              bool
		want                    cert.Outcome
	}{
		"the map that is ignored":     {source: twoMaps, ignore: "map:a", want: cert.Holds},
		"another map is ignored":      {source: twoMaps, ignore: "map:b", want: cert.Fails},
		"a map's size":                {source: resized, ignore: "maps", want: cert.Fails},
		"definitions are ignored":     {source: resized, ignore: "definitions", want: cert.Holds},
		"a map that is not reached":   {source: resized, program: "pass", want: cert.Holds},
		"an initial value":            {source: `int limit = 1 + NEW;` + passes, want: cert.Fails},
		"a global is hidden":          {source: `EITHER(, __hidden) int limit;` + passes, want: cert.Fails},
		"the second program":          {source: second, want: cert.Fails},
		"only the first program":      {source: second, program: "pass", want: cert.Holds},
		"a program in a slot":         {source: called, program: "first", want: cert.Fails},
		"a program is added":          {source: passes + `EITHER(, XDP(more) { return 1; })`, want: cert.Fails},
		"the only program is renamed": {source: `XDP(EITHER(old, new)) { return 1; }`, want: cert.Holds},

		"the record on a drop":  {source: dropCount, want: cert.Fails},
		"the record is ignored": {source: dropCount, ignore: "map:record", want: cert.Holds},
		"the record before a tail call": {want: cert.Fails, source: `
			MAP(record, PERCPU_ARRAY, int, 1) MAP(next, PROG_ARRAY, int, 1)
			XDP(f) { FIND(record) *value = NEW; bpf_tail_call(ctx, &next, 0); *value = 0; return XDP_PASS; }`},
		"an atomic write to the record": {want: cert.Fails, source: `MAP(record, ARRAY, int, 1)
			XDP(f) { FIND(record) EITHER(__sync_fetch_and_add(value, 1), *value += 1); return XDP_PASS; }`},
		// In a test run the second function finds what the first has left, and so takes the other way.
		"stack that was never written": {want: cert.Fails, source: `
			static __noinline int leave(int n) { volatile long word = n; return word; }
			static __noinline int find(void) { volatile long word; return word != 0; }
			XDP(f) { return EITHER(1, leave(ctx->ingress_ifindex | 1) && find()) ? XDP_PASS : XDP_DROP; }`},
		"the record's members are swapped": {want: cert.Fails, source: `
			struct pair { int EITHER(a, b), EITHER(b, a); }; MAP(record, ARRAY, struct pair, 1)
			XDP(f) { FIND(record) ((struct pair *)value)->a = 1; ((struct pair *)value)->b = 2; return XDP_PASS; }`},
		"the record's padding":       {source: padded, want: cert.Fails},
		"padding is ignored with it": {source: padded, ignore: "map:record", want: cert.Holds},
		"members are swapped beside a program with atomics": {want: cert.Fails, source: `
			struct pair { int EITHER(a, b), EITHER(b, a); }; MAP(record, ARRAY, struct pair, 1) int total;
			XDP(f) { FIND(record) ((struct pair *)value)->a = 1; ((struct pair *)value)->b = 2; return XDP_PASS; }
			XDP(g) { __sync_fetch_and_add(&total, 1); return XDP_PASS; }`},
		"a hash map called record": {source: `MAP(record, HASH, EITHER(int, long), 1)` + passes, want: cert.Fails},

		"sections are swapped": {want: cert.Fails, source: `
			SEC(EITHER("in", "out")) int a(struct __sk_buff *ctx) { return 0; }
			SEC(EITHER("out", "in")) int b(struct __sk_buff *ctx) { return 2; }`},
		"ingress becomes egress": {want: cert.Fails, source: `
			SEC(EITHER("tc/ingress", "tc/egress")) int a(struct __sk_buff *ctx) { return 0; }`},
		"a section names another slot": {want: cert.Fails, source: `
			SEC(EITHER("1/0", "1/1")) int a(struct __sk_buff *ctx) { return 0; }`},

		"an unchanged probe": {want: cert.Holds, source: passes + `SEC("kprobe/f") int probe(void *ctx) { return 0; }`},
		"a probe's handler changes": {want: cert.Undecided, source: passes + `
			extern void bpf_throw(long) __ksym;
			__noinline int handler(long cookie) { return cookie + NEW; }
			SEC("kprobe/f") __attribute__((btf_decl_tag("exception_callback:handler")))
			int probe(void *ctx) { bpf_throw(1); return 0; }`},
		"a probe reads another setting": {want: cert.Undecided, source: passes + `
			extern int CONFIG_HZ __kconfig __weak, CONFIG_NR_CPUS __kconfig __weak;
			SEC("kprobe/f") int probe(void *ctx) { return EITHER(CONFIG_HZ, CONFIG_NR_CPUS); }`},

		"untyped, with TC's length": {withoutBTF: true, want: cert.Undecided, source: `
			SEC("in") int f(struct __sk_buff *ctx) { return ctx->len > 100 + NEW ? 2 : 0; }`},
		"untyped, with TC's flag": {withoutBTF: true, want: cert.Undecided, source: `
			SEC("in") int f(struct __sk_buff *ctx) { return bpf_redirect(1 + NEW, BPF_F_INGRESS); }`},
		"untyped, with XDP's pointers": {withoutBTF: true, want: cert.Holds, source: `
			SEC("in") int f(struct xdp_md *ctx) {
				char *p = (void *)(long)ctx->data;
				return p + 1 + NEW <= (char *)(long)ctx->data_end && *p ? XDP_DROP : XDP_PASS;
			}`},
	} {
		t.Run(name, func(t *testing.T) {
			var flags []string
			if c.withoutBTF {
				flags = []string{"-g0"}
			}
			left, right := loadPair(t, builds(t, []byte(prelude+c.source), flags...), claim.ObjectOptions{Program: c.program})
			got := compareIgnoring(t, left, right, strings.Fields(c.ignore)...)
			if got.Outcome != c.want {
				t.Errorf("%v %s %v", got.Outcome, got.Reason, got.Objections)
			}
		})
	}
}

func TestForgedPartsAreRefused(t *testing.T) {
	const source = prelude + `
		volatile int total;
		XDP(a) { return XDP_PASS; }
		XDP(b) { if (ctx->rx_queue_index) total += STEP; return XDP_DROP; }`
	honest, changed := builds(t, []byte(source), "-DSTEP=1"), builds(t, []byte(source), "-DSTEP=1+NEW")
	left, right := loadPair(t, honest, claim.ObjectOptions{})
	verify := func(certificate *cert.Certificate, left, right *Parser) error {
		_, err := Verify(t.Context(), certificate, left, right, VerifyOptions{})
		return err
	}
	wantRefusal := func(what string, err error) {
		if _, refused := errors.AsType[*cert.RefusedError](err); !refused {
			t.Errorf("%s: got %v", what, err)
		}
	}
	genuine := compareIgnoring(t, left, right).Certificate
	if err := verify(genuine, left, right); err != nil {
		t.Fatal(err)
	}
	a, b := genuine.Parts[0], genuine.Parts[1]
	for what, parts := range map[string][]*cert.Certificate{
		"no parts": nil, "one missing": {a}, "one null": {a, nil}, "one too many": {a, b, b},
		"nested": {a, genuine},
	} {
		forged := *genuine
		forged.Parts = parts
		wantRefusal(what, verify(&forged, left, right))
	}
	// One of an earlier edition is proven afresh, if its claim still holds.
	outdated := *genuine
	outdated.Edition, outdated.Parts = 0, []*cert.Certificate{a}
	if err := verify(&outdated, left, right); err != nil {
		t.Errorf("an earlier edition: %v", err)
	}
	wantRefusal("a part for the whole", verify(a, left, right))

	// The forger takes a true proof of less, and says that it is one of all.
	left, right = loadPair(t, changed, claim.ObjectOptions{})
	narrow := compareIgnoring(t, left, right, claim.IgnoreMaps).Certificate
	wantRefusal("other options", verify(narrow, left, right))
	for _, part := range append(narrow.Parts, narrow) {
		part.Options = genuine.Options
	}
	wantRefusal("rewritten options", verify(narrow, left, right))
	// The claim about a is true, so its proof must not stand in for that of b.
	a, b = narrow.Parts[0], narrow.Parts[1]
	for what, parts := range map[string][]*cert.Certificate{"a alone": {a}, "repeated": {a, a}, "swapped": {b, a}} {
		narrow.Parts = parts
		wantRefusal(what, verify(narrow, left, right))
	}
	narrow.Edition = 0
	wantRefusal("an earlier edition", verify(narrow, left, right))
	narrow.Version, narrow.Parts = 1, nil
	wantRefusal("format 1", verify(narrow, left, right))
}
