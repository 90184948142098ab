package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

const withEffects = `#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#define MAP(kind, K, V) __uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, 4); __type(key, K); __type(value, V)
struct prefix { __u32 length; __u8 address[4]; };
struct { MAP(HASH, __u32, __u32); } seen SEC(".maps");
struct { MAP(LPM_TRIE, struct prefix, __u32); __uint(map_flags, BPF_F_NO_PREALLOC); } routes SEC(".maps");
struct counts { MAP(ARRAY, __u32, __u64); };
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __uint(max_entries, 4); __type(key, __u32); __array(values, struct counts);
} tenants SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_ARRAY); __type(key, __u32); __type(value, __u32); } sized SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 16); } events SEC(".maps");
struct { __u32 first, second; } totals;
SEC("xdp") int entry(struct xdp_md *ctx) {
	__u8 *p = (void *)(long)ctx->data;
	__u32 one = 1, two = 2;
	if (p + 34 > (__u8 *)(long)ctx->data_end) return XDP_PASS;
	%s;
	return XDP_PASS;
}
char LICENSE[] SEC("license") = "GPL";`

// programsWith states that withEffects is the same with two values of N in a statement.
func programsWith(t *testing.T, statement string, left, right int) *claim.Statement {
	var paths []string
	for _, n := range []int{left, right} {
		compiler := testenv.Clang{Flags: []string{fmt.Sprint("-DN=", n)}}
		paths = append(paths, compiler.Compile(t, "entry.c", fmt.Appendf(nil, withEffects, statement)))
	}
	inputs := testenv.Must(claim.Load(paths, make([]claim.LoadOptions, 2)))(t)
	whole := testenv.Must(claim.State(inputs[0], inputs[1], claim.ClaimOptions{}))(t)
	return testenv.Must(whole.Whole().Parts[0].State())(t)
}

func TestEvidence(t *testing.T) {
	for _, test := range []struct{ name, statement, needs, change, unseen string }{
		{name: "global", statement: "totals.second += N", change: "global totals.second: 1, 2"},
		{
			name: "inner map", needs: "map tenants has a map at key 2", change: "map tenants[2][1]: 1, 2",
			statement: `void *m = bpf_map_lookup_elem(&tenants, &two); __u64 *v = m ? bpf_map_lookup_elem(m, &one) : 0;
				if (v) *v += N`,
		},
		{
			name: "full map", needs: "map seen is full", change: "ethernet.dst of the outgoing packet: 01:",
			statement: "if (bpf_map_update_elem(&seen, &one, &two, 0)) p[0] = N",
		},
		{
			name: "size from the loader", needs: "the loader sets max_entries of sized to 1", change: "ipv4",
			statement: "if (!bpf_map_lookup_elem(&sized, &one)) { p[12] = 8; p[13] = 0; p[22] = N; }",
		},
		{
			// Whatever matches the short key matches the long one, so only the long one can be there alone.
			name: "trie", needs: "map routes has key {length = 32} with value 0", change: "ethernet.dst",
			statement: "struct prefix key = {40 - 8 * N}; if (bpf_map_lookup_elem(&routes, &key)) p[0] = 1",
		},
		{
			name: "reserved record", change: "byte 9 of record 1 sent to events: 0x01, 0x02",
			statement: `__u64 *r = bpf_ringbuf_reserve(&events, 16, 0);
				if (r) { r[0] = 0; r[1] = N << 8; bpf_ringbuf_submit(r, 0); }`,
		},
		{name: "length", statement: "bpf_xdp_adjust_tail(ctx, -N)", change: "the length of the outgoing packet: 33, 32"},
		{
			name: "atomicity", change: "global totals.first: updated atomically", unseen: "two CPUs",
			statement: "if (N == 1) __sync_fetch_and_add(&totals.first, 1); else totals.first++",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := testenv.Must(Decide(t.Context(), programsWith(t, test.statement, 1, 2), Options{}))(t)
			if len(result.Evidence) != 1 || len(result.Evidence[0].Changes) == 0 {
				t.Fatalf("got %+v, %+v", result.Result, result.Evidence)
			}
			found := result.Evidence[0]
			part := found.Changes[0].Parts[0]
			change := fmt.Sprintf("%s: %s, %s", found.Changes[0].Title(part), part.Left.Text, part.Right.Text)
			if !strings.HasPrefix(change, test.change) || part.Left.Pos.Line == 0 {
				t.Errorf("got %s at %v", change, part.Left.Pos)
			}
			if needs := result.Environments[0]; !slices.Equal(needs, strings.FieldsFunc(test.needs, isNewline)) {
				t.Errorf("it needs %q", needs)
			}
			isAsExpected := found.Confirmed == (test.unseen == "") && strings.Contains(found.Confirmation, test.unseen)
			if testenv.HaveKernel(t) && !isAsExpected {
				t.Errorf("confirmed is %v: %s", found.Confirmed, found.Confirmation)
			}
		})
	}
}

func isNewline(r rune) bool { return r == '\n' }

// The kernel is given another object than the one that was lifted, which stands for a fault in the lifter.
func TestContradictedEffectIsVoid(t *testing.T) {
	testenv.NeedKernel(t)
	for _, effect := range []string{
		"p[0] = N", "totals.first = N", "one = N; bpf_map_update_elem(&seen, &two, &one, 0)",
		"one = N; bpf_ringbuf_output(&events, &one, 4, 0)",
	} {
		statement := programsWith(t, effect, 1, 2)
		result := newResult(statement, testenv.Must(equiv.Check(t.Context(), statement, equiv.Options{}))(t))
		sides := testenv.Must(readSides(statement))(t)
		sides[claim.Right].Object = sides[claim.Left].Object
		if err := result.confirmOn(sides); err == nil || !strings.Contains(err.Error(), "the kernel") {
			t.Errorf("%s: got %v, %+v", effect, err, result.Evidence)
		}
	}
}
