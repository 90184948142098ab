package object_test

import (
	"testing"

	"github.com/parsegate/parsegate/internal/testenv"
)

func TestChainLeavesOutAProgramWithAHandler(t *testing.T) {
	const source = `
		extern void bpf_throw(__u64) __ksym;
		__noinline int handler(__u64 cookie) { return XDP_PASS; }
		TAG SEC("xdp") int second(struct xdp_md *c) { bpf_throw(XDP_DROP); return XDP_DROP; }
		struct {
			__uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 1); __uint(key_size, 4);
			__array(values, int(struct xdp_md *));
		} next SEC(".maps") = { .values = { second } };
		SEC("xdp") int first(struct xdp_md *c) { bpf_tail_call(c, &next, 0); return XDP_DROP; }`
	for tag, want := range map[string]int{"": 1, `__attribute__((btf_decl_tag("exception_callback:handler")))`: 0} {
		o := mustRead(t, compile(t, source, "-DTAG="+tag))
		first := testenv.Must(o.Program("first"))(t)
		if chain := testenv.Must(o.Chain(first, 100))(t); len(chain.Next) != want {
			t.Errorf("with the tag %q, the chain has %v", tag, chain.Next)
		}
	}
}
