package lift_test

import (
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

// Agreeing with the kernel is not enough: each style must lift to something that can be proven.
func TestStylesAreProven(t *testing.T) {
	spec, err := check.Load(testenv.BaselineSpec(t, "filter"), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, clang := range []testenv.Clang{{Version: 19}, {Version: 19, CPU: "v4"}, {Version: 14, Opt: "1", CPU: "v3"}} {
		path := clang.CompileFile(t, "testdata/styles.c")
		for _, name := range []string{"load_bytes", "short_offset", "callback", "length_as_number", "functions", "copy_loops"} {
			t.Run(name+"/"+clang.String(), func(t *testing.T) {
				code, err := check.Load(path, claim.LoadOptions{ObjectOptions: claim.ObjectOptions{Program: name}})
				if err != nil {
					t.Fatal(err)
				}
				result, err := check.Compare(t.Context(), spec, code, check.Options{})
				if err != nil {
					t.Fatal(err)
				}
				if result.Outcome != cert.Holds {
					t.Errorf("%v: %s", result.Outcome, result.Reason)
				}
			})
		}
	}
}

// compare checks two builds of one program, in which CHANGE is defined differently.
func compare(t *testing.T, source, before, after string, set ...string) *check.Result {
	t.Helper()
	const prelude = "#include <linux/bpf.h>\n#include <bpf/bpf_helpers.h>\n"
	var sides [2]*check.Parser
	for i, change := range []string{before, after} {
		path := testenv.Clang{Flags: []string{"-DCHANGE=" + change}}.Compile(t, "changed.c", []byte(prelude+source))
		var err error
		sides[i], err = check.Load(path, claim.LoadOptions{Set: set})
		if err != nil {
			t.Fatal(err)
		}
	}
	result, err := check.Compare(t.Context(), sides[0], sides[1], check.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestChangedDefaultsDiffer(t *testing.T) {
	const program = ` __u8 blocked[2] = {1, CHANGE};
		SEC("xdp") int filter(struct xdp_md *ctx) {
			__u8 *p = (void *)(long)ctx->data;
			return p + 2 > (__u8 *)(long)ctx->data_end || p[0] == blocked[p[1] & 1] ? XDP_DROP : XDP_PASS;
		}`
	for _, storage := range []string{"const", "volatile"} {
		for _, test := range []struct {
			after string
			set   []string
			want  cert.Outcome
		}{{"9", nil, cert.Fails}, {"5", nil, cert.Holds}, {"9", []string{"blocked=0102"}, cert.Holds}} {
			if got := compare(t, storage+program, "5", test.after, test.set...); got.Outcome != test.want {
				t.Errorf("%s %v: %v %s", storage, test, got.Outcome, got.Reason)
			}
		}
	}
}

// On Linux 6.1 the upper half of r0 is zero after each of these calls fails.
func TestMapErrorsMayBeNarrow(t *testing.T) {
	for _, call := range []string{"bpf_map_update_elem(&table, &key, &key, BPF_NOEXIST)", "bpf_map_delete_elem(&table, &key)"} {
		for _, kind := range []string{"ARRAY", "HASH"} {
			source := `struct { __uint(type, BPF_MAP_TYPE_` + kind + `); __uint(max_entries, 4); __type(key, int); __type(value, int); } table SEC(".maps");
				SEC("xdp") int count(void *ctx) { int key = 0; long error = ` + call + `; return CHANGE ? XDP_DROP : XDP_PASS; }`
			for test, want := range map[string]cert.Outcome{"error < 0": cert.Fails, "(int)error < 0": cert.Holds} {
				if got := compare(t, source, "error != 0", test); got.Outcome != want {
					t.Errorf("%s on %s, %s: %v %s", call, kind, test, got.Outcome, got.Reason)
				}
			}
		}
	}
}
