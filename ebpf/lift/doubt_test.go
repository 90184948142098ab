package lift_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

func TestDoubts(t *testing.T) {
	outcomes := map[string]cert.Outcome{"same": cert.Holds, "differ": cert.Fails, "undecided": cert.Undecided}
	var paths [2]string
	for side, flag := range []string{"-DNEW=0", "-DNEW=1"} {
		paths[side] = testenv.Clang{Flags: []string{flag}}.CompileFile(t, "testdata/doubts.c")
	}
	for _, program := range read(t, paths[0]).Programs() {
		t.Run(program.Name, func(t *testing.T) {
			options := claim.ObjectOptions{Program: program.Name}
			left, right := load(t, paths[0], options), load(t, paths[1], options)
			want := func(outcome cert.Outcome, reason string, ignore ...string) {
				asked := check.Options{ClaimOptions: claim.ClaimOptions{Ignore: ignore}}
				// The whole also depends on what this kernel's verifier accepts.
				got := testenv.Must(check.Compare(t.Context(), left, right, asked))(t).Programs[0]
				if got.Outcome != outcome || outcome == cert.Undecided && !strings.HasSuffix(got.Reason, reason) {
					t.Errorf("ignoring %v: %v: %s", ignore, got.Outcome, got.Reason)
				}
			}
			name := strings.ReplaceAll(program.Name, "_", "-")
			index := slices.IndexFunc(lift.Doubts(), func(d lift.Doubt) bool { return strings.HasPrefix(name, string(d)) })
			if index < 0 {
				first, _, _ := strings.Cut(name, "-")
				want(outcomes[first], "is not modelled")
				return
			}
			word := string(lift.Doubts()[index])
			want(cert.Undecided, "="+word)
			want(cert.Holds, "", word)
		})
	}
}

func TestSpecMeetsADriverWithoutMetadata(t *testing.T) {
	const body = `SEC("xdp") int f(struct xdp_md *ctx) {
		if ((void *)(long)ctx->data_meta > (void *)DATA + CHANGE) return XDP_DROP;
		NEED(24);
		return HALF(12) == 8 && p[23] == 17 ? XDP_PASS : XDP_DROP;
	}`
	spec := filepath.Join(t.TempDir(), "udp.p4")
	if err := os.WriteFile(spec, []byte(udpSpec), 0o600); err != nil {
		t.Fatal(err)
	}
	for change, want := range map[string]cert.Outcome{"0": cert.Fails, "1": cert.Holds} {
		path := testenv.Clang{Flags: []string{"-DCHANGE=" + change}}.Compile(t, "udp.c", []byte(packetPrelude+body))
		wantOutcome(t, want, load(t, spec, claim.ObjectOptions{}), load(t, path, claim.ObjectOptions{}))
	}
}

func TestDoubtsAgainstASpec(t *testing.T) {
	const source = `
		volatile int flag;
		enum xdp_rss_hash_type { XDP_RSS_TYPE_NONE };
		extern int bpf_xdp_metadata_rx_hash(const struct xdp_md *, __u32 *, enum xdp_rss_hash_type *) __ksym;
		#define HASH ({ __u32 h = 0; enum xdp_rss_hash_type kind = 0; bpf_xdp_metadata_rx_hash(ctx, &h, &kind); h; })
		#define IS_UDP ({ NEED(24); HALF(12) == 8 && p[23] == 17; })
		#if defined egress
		SEC("tc") int f(struct __sk_buff *ctx) {
			flag = 0;
			bpf_clone_redirect(ctx, 2, 0);
			__u8 p[24];
			return !flag && !bpf_skb_load_bytes(ctx, 0, p, 24) && p[12] == 8 && !p[13] && p[23] == 17 ? 0 : 2;
		}
		#elif defined headroom
		SEC("xdp") int f(struct xdp_md *ctx) {
			if (!IS_UDP) return XDP_DROP;
			if (!bpf_xdp_adjust_head(ctx, 4)) bpf_xdp_adjust_head(ctx, -4);
			return XDP_PASS;
		}
		#else
		SEC("xdp") int f(struct xdp_md *ctx) {
			if (!IS_UDP) return XDP_DROP;
			NEED(24);
			__u32 before = HASH;
			p[23] = 6;
			__u32 after = HASH;
			p[23] = 17;
			return before == after ? XDP_PASS : XDP_DROP;
		}
		#endif`
	spec := testenv.Must(check.LoadBytes("udp.p4", []byte(udpSpec), claim.LoadOptions{}))(t)
	for _, word := range []string{"egress", "headroom", "hints"} {
		path := testenv.Clang{Flags: []string{"-D" + word}}.Compile(t, "udp.c", []byte(packetPrelude+source))
		code := load(t, path, claim.ObjectOptions{})
		var asked check.Options
		got := testenv.Must(check.Compare(t.Context(), spec, code, asked))(t)
		if got.Outcome != cert.Undecided || !strings.HasSuffix(got.Reason, "="+word) {
			t.Errorf("%s: %v: %s", word, got.Outcome, got.Reason)
		}
		asked.Ignore = []string{word}
		if got := testenv.Must(check.Compare(t.Context(), spec, code, asked))(t); got.Outcome != cert.Holds {
			t.Errorf("ignoring %s: %v: %s", word, got.Outcome, got.Reason)
		}
	}
}

// A comparison that stops at a lookup has no journals, so a call's result must follow from its operands.
func TestCallsBeforeALookup(t *testing.T) {
	const source = `
		#define QUEUE(name) struct { \
			__uint(type, BPF_MAP_TYPE_QUEUE); __uint(max_entries, 4); __type(value, int); } name SEC(".maps");
		QUEUE(one) QUEUE(other)
		struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 4); __type(key, int); __type(value, int); } seen SEC(".maps");
		#define POP(queue) bpf_map_pop_elem(&queue, &key);
		#define PUSH(n) bpf_map_push_elem(&one, &(int){n}, 0);
		SEC("tc") int f(struct __sk_buff *ctx) { int key = 0; CHANGE return !bpf_map_lookup_elem(&seen, &key); }`
	for _, test := range []packetPair{
		{"the same queue", cert.Holds, "POP(one)", "POP(one)"},
		{"another queue", cert.Fails, "POP(one)", "POP(other)"},
		{"another earlier call", cert.Fails, "PUSH(1) POP(one)", "PUSH(2) POP(one)"},
		{"a later call", cert.Holds, "POP(one) PUSH(1)", "POP(one) PUSH(2)"},
		{"a clone", cert.Undecided, "bpf_clone_redirect(ctx, 2, 0);", "bpf_clone_redirect(ctx, 2, 0);"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var sides [2]*check.Parser
			for i, change := range []string{test.old, test.new} {
				path := testenv.Clang{Flags: []string{"-DCHANGE=" + change}}.Compile(t, "at.c", []byte(packetPrelude+source))
				sides[i] = load(t, path, claim.ObjectOptions{At: "lookup:seen"})
			}
			wantOutcome(t, test.want, sides[0], sides[1])
		})
	}
}
