package lift_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

const packetPrelude = `
#include <linux/bpf.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>
unsigned long long load_half(void *skb, unsigned long long offset) asm("llvm.bpf.load.half");
extern int bpf_xdp_pull_data(struct xdp_md *ctx, __u32 length) __ksym;
char LICENSE[] SEC("license") = "GPL";

#define DATA ((__u8 *)(long)ctx->data)
#define NEED(n) __u8 *p = DATA; if (p + (n) > (__u8 *)(long)ctx->data_end) return 0
#define HALF(at) (*(__u16 *)(p + (at)))
#define WORD(at) (*(__u32 *)(p + (at)))
#define TRY(call) if (call) return TC_ACT_SHOT
#define STORE(at, from, size, flags) TRY(bpf_skb_store_bytes(ctx, at, (__u8 *)&v + (from), size, flags))
#define L3(...) TRY(bpf_l3_csum_replace(ctx, 24, __VA_ARGS__))
#define L4(...) TRY(bpf_l4_csum_replace(ctx, 50, __VA_ARGS__))
#define ROOM(...) TRY(bpf_skb_adjust_room(ctx, __VA_ARGS__))
#define MTU(into) __u32 into = 0; into += bpf_check_mtu(ctx, 0, &into, 0, 0)

static __always_inline __u16 fold(__u64 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}
`

// packetPair is two bodies of a program. v is eight bytes of no particular value.
type packetPair struct {
	name     string
	want     cert.Outcome
	old, new string
}

var tcPairs = []packetPair{
	{"load against a pointer", cert.Holds,
		"NEED(24); return p[23];", "NEED(24); __u8 x; TRY(bpf_skb_load_bytes(ctx, 23, &x, 1)); return x;"},
	{"load beyond data_end", cert.Fails,
		"NEED(24); return p[23];", "__u8 x; bpf_skb_load_bytes(ctx, 23, &x, 1); return x;"},
	{"pull against load", cert.Holds,
		"if (ctx->len < 24) return 0; TRY(bpf_skb_pull_data(ctx, 24)); NEED(24); return p[23];",
		"__u8 x; if (bpf_skb_load_bytes(ctx, 23, &x, 1)) return 0; TRY(bpf_skb_pull_data(ctx, 24)); return x;"},
	{"pull dropped", cert.Fails, "bpf_skb_pull_data(ctx, 24); NEED(24); return p[23];", "NEED(24); return p[23];"},
	{"legacy load", cert.Holds,
		"return load_half(ctx, 20);", "__u16 x; bpf_skb_load_bytes(ctx, 20, &x, 2); return bpf_ntohs(x);"},
	{"legacy load from the MAC header", cert.Holds,
		"NEED(22); return load_half(ctx, 20);", "NEED(22); return load_half(ctx, 20 - 0x200000);"},
	{"legacy load from the MAC header beyond data_end", cert.Fails,
		"return load_half(ctx, 20);", "return load_half(ctx, 20 - 0x200000);"},
	{"relative load", cert.Fails,
		"NEED(40); return p[23];", "NEED(40); __u8 x; bpf_skb_load_bytes_relative(ctx, 9, &x, 1, 1); return x;"},
	{"store against a pointer", cert.Holds, "NEED(34); WORD(30) = v;", "NEED(34); STORE(30, 0, 4, 0);"},
	{"stores split and reordered", cert.Holds, "STORE(27, 0, 8, 1);", "STORE(30, 3, 5, 1); STORE(27, 0, 3, 1);"},
	{"sum not recomputed", cert.Fails, "STORE(26, 0, 4, BPF_F_RECOMPUTE_CSUM);", "STORE(26, 0, 4, 0);"},
	{"hash not invalidated", cert.Fails, "STORE(26, 0, 4, BPF_F_INVALIDATE_HASH);", "STORE(26, 0, 4, 0);"},
	{"hash invalidated apart", cert.Holds, "STORE(26, 0, 4, 2);", "STORE(26, 0, 4, 0); bpf_set_hash_invalid(ctx);"},
	{"lack of memory ignored", cert.Fails, "STORE(0, 0, 6, 0);", "bpf_skb_store_bytes(ctx, 0, &v, 6, 0);"},
	{"checksum before or after", cert.Holds,
		"NEED(34); __u32 old = WORD(30); L3(old, v, 4); STORE(30, 0, 4, 0);",
		"NEED(34); __u32 old = WORD(30); STORE(30, 0, 4, 0); L3(old, v, 4);"},
	{"checksum by hand", cert.Holds,
		"NEED(34); L3(HALF(22), v, 2);", "NEED(34); HALF(24) = ~fold((__u16)~HALF(24) + (__u16)~HALF(22) + (__u16)v);"},
	{"checksum by difference", cert.Holds,
		"NEED(34); L3(WORD(30), v, 4);", "NEED(34); L3(0, bpf_csum_diff(&WORD(30), 4, (void *)&v, 4, 0), 0);"},
	{"pseudo header dropped", cert.Fails, "L4(v, v >> 32, BPF_F_PSEUDO_HDR | 4);", "L4(v, v >> 32, 4);"},
	{"mangled zero dropped", cert.Fails, "L4(v, v >> 32, BPF_F_MARK_MANGLED_0 | 2);", "L4(v, v >> 32, 2);"},
	{"update dropped", cert.Fails, "bpf_csum_update(ctx, v);", ""},
	{"level dropped", cert.Fails, "bpf_csum_level(ctx, BPF_CSUM_LEVEL_DEC);", ""},
	{"level queried", cert.Holds, "bpf_csum_level(ctx, BPF_CSUM_LEVEL_QUERY);", ""},
	{"tag pushed and popped", cert.Holds,
		"if (ctx->vlan_present || ctx->protocol != 8) return 2; bpf_skb_vlan_push(ctx, 0x81, 5); bpf_skb_vlan_pop(ctx);",
		"if (ctx->vlan_present || ctx->protocol != 8) return 2;"},
	{"another tag", cert.Fails, "TRY(bpf_skb_vlan_push(ctx, 0x81, 5));", "TRY(bpf_skb_vlan_push(ctx, 0x81, 6));"},
	{"pop dropped", cert.Fails, "bpf_skb_vlan_pop(ctx);", ""},
	{"pop and mark reordered", cert.Holds,
		"bpf_set_hash(ctx, 1); bpf_skb_vlan_pop(ctx);", "bpf_skb_vlan_pop(ctx); bpf_set_hash(ctx, 1);"},
	{"room is clear", cert.Holds, "ROOM(20, 1, 0);", "ROOM(20, 1, 0); v = 0; bpf_skb_store_bytes(ctx, 14, &v, 4, 0);"},
	{"room in another place", cert.Fails, "ROOM(20, BPF_ADJ_ROOM_MAC, 0);", "ROOM(20, BPF_ADJ_ROOM_NET, 0);"},
	{"fixed segments dropped", cert.Fails, "ROOM(20, 1, BPF_F_ADJ_ROOM_FIXED_GSO);", "ROOM(20, 1, 0);"},
	{"tunnel's kind dropped", cert.Fails, "ROOM(28, 1, 2 | BPF_F_ADJ_ROOM_ENCAP_L4_UDP);", "ROOM(28, 1, 2);"},
	{"verification kept", cert.Fails, "ROOM(-20, 1, BPF_F_ADJ_ROOM_NO_CSUM_RESET);", "ROOM(-20, 1, 0);"},
	{"verification reset apart", cert.Holds,
		"ROOM(-20, 1, 0);", "ROOM(-20, 1, BPF_F_ADJ_ROOM_NO_CSUM_RESET); bpf_csum_level(ctx, BPF_CSUM_LEVEL_RESET);"},
	{"hash cleared twice", cert.Holds,
		"TRY(bpf_skb_change_proto(ctx, 8, 0));", "TRY(bpf_skb_change_proto(ctx, 8, 0)); bpf_set_hash_invalid(ctx);"},
	{"head in two steps", cert.Holds,
		"TRY(bpf_skb_change_head(ctx, 14, 0));", "TRY(bpf_skb_change_head(ctx, 6, 0)); TRY(bpf_skb_change_head(ctx, 8, 0));"},
	{"tail cut elsewhere", cert.Fails, "TRY(bpf_skb_change_tail(ctx, 60, 0));", "TRY(bpf_skb_change_tail(ctx, 61, 0));"},
	{"another type", cert.Fails, "bpf_skb_change_type(ctx, 0);", "bpf_skb_change_type(ctx, 3);"},
	{"congestion not marked", cert.Fails, "bpf_skb_ecn_set_ce(ctx);", ""},
	{"hash taken twice", cert.Holds,
		"NEED(34); WORD(30) = v; return bpf_get_hash_recalc(ctx);",
		"NEED(34); HALF(32) = v >> 16; *(volatile __u16 *)(p + 30) = v; bpf_get_hash_recalc(ctx); return ctx->hash;"},
	{"hash taken too early", cert.Fails,
		"NEED(34); WORD(30) = v; return bpf_get_hash_recalc(ctx);",
		"NEED(34); __u32 hash = bpf_get_hash_recalc(ctx); WORD(30) = v; return hash;"},
	{"time written under another clock", cert.Fails,
		"bpf_skb_set_tstamp(ctx, 5, 1); ctx->tstamp = 7;", "bpf_skb_set_tstamp(ctx, 5, 0); ctx->tstamp = 7;"},
	{"time read by a program that knows of clocks", cert.Fails,
		"ctx->mark = v;", "(void)*(volatile __u8 *)&ctx->tstamp_type; ctx->mark = v;"},
	{"time written twice", cert.Holds, "ctx->tstamp = 7;", "*(volatile __u64 *)&ctx->tstamp = 6; ctx->tstamp = 7;"},
	{"no queue from a register", cert.Holds, "*(volatile __u32 *)&ctx->queue_mapping = v | 0xffff;", ""},
	// This is *(u32 *)(r1 + 12) = -1, which older compilers cannot write.
	{"no queue as an immediate", cert.Fails, `asm volatile("r1 = %0; .quad 0xffffffff000c0162" :: "r"(ctx) : "r1");`, ""},
	{"MTU checked twice", cert.Holds, "MTU(x); return x;", "MTU(x); MTU(y); return y;"},
}

var xdpPairs = []packetPair{
	{"sum by hand", cert.Holds,
		"NEED(22); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(14), 8, 0));",
		"NEED(22); HALF(0) = fold(HALF(14) + HALF(16) + HALF(18) + HALF(20));"},
	{"sum in two calls", cert.Holds,
		"NEED(22); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(14), 8, 0));",
		"NEED(22); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(18), 4, bpf_csum_diff(0, 0, &WORD(14), 4, 0)));"},
	{"sum not folded", cert.Fails,
		"NEED(22); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(14), 8, 0));",
		"NEED(22); HALF(0) = bpf_csum_diff(0, 0, &WORD(14), 8, 0);"},
	{"sum of a varying size", cert.Holds,
		"NEED(30); WORD(0) = bpf_csum_diff(0, 0, &WORD(14), v & 4, 0);",
		"NEED(30); if (v & 4) WORD(0) = bpf_csum_diff(0, 0, &WORD(14), 4, 0); else WORD(0) = bpf_csum_diff(0, 0, 0, 0, 0);"},
	{"sum of another size", cert.Fails,
		"NEED(30); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(14), v & 12, 0));",
		"NEED(30); HALF(0) = fold(bpf_csum_diff(0, 0, &WORD(14), v & 4, 0));"},
	{"tail left as it is", cert.Fails, "if (bpf_xdp_adjust_tail(ctx, 0)) return XDP_DROP;", ""},
	{"pull keeps the frame", cert.Holds, "bpf_xdp_pull_data(ctx, 40);", ""},
	{"pull before a read", cert.Holds,
		"if (bpf_xdp_pull_data(ctx, 24)) return 1; NEED(24); return p[23];",
		"if (bpf_xdp_pull_data(ctx, 24)) return 1; __u8 x = 0; bpf_xdp_load_bytes(ctx, 23, &x, 1); return x;"},
	{"pull dropped", cert.Fails, "bpf_xdp_pull_data(ctx, 24); NEED(24); return p[23];", "NEED(24); return p[23];"},
}

// comparePairs builds each side's bodies into one object, since clang takes longer than the checks.
func comparePairs(t *testing.T, frame string, pairs []packetPair) {
	var paths [2]string
	for side := range paths {
		var source strings.Builder
		for i, pair := range pairs {
			fmt.Fprintf(&source, frame+"\n", i, [2]string{pair.old, pair.new}[side])
		}
		paths[side] = testenv.Clang{}.Compile(t, "pairs.c", []byte(packetPrelude+source.String()))
	}
	for i, pair := range pairs {
		t.Run(pair.name, func(t *testing.T) {
			options := claim.ObjectOptions{Program: fmt.Sprintf("pair%d", i)}
			wantOutcome(t, pair.want, load(t, paths[0], options), load(t, paths[1], options))
		})
	}
}

func TestTCPairs(t *testing.T) {
	comparePairs(t, `SEC("tc") int pair%d(struct __sk_buff *ctx) { __u64 v = ctx->tstamp; %s return 0; }`, tcPairs)
}

func TestXDPPairs(t *testing.T) {
	const frame = `SEC("xdp.frags") int pair%d(struct xdp_md *ctx) { __u32 v = ctx->rx_queue_index; %s return 2; }`
	comparePairs(t, frame, xdpPairs)
}

// The spec takes IPv4 packets of UDP.
const udpSpec = `
#include <core.p4>
header front_t { bit<96> addresses; bit<16> type; bit<72> before; bit<8> protocol; }
struct headers_t { front_t front; }
parser Udp(packet_in packet, out headers_t hdr) {
    state start {
        packet.extract(hdr.front);
        transition select(hdr.front.type, hdr.front.protocol) { (0x0800, 17): accept; default: reject; }
    }
}`

func TestTCAgainstSpec(t *testing.T) {
	const (
		byPointer = "NEED(0); if (p + 24 > (__u8 *)(long)ctx->data_end || HALF(12) != 8 || p[23] != 17) return TC_ACT_SHOT;"
		byHelper  = "__u8 x; TRY(ctx->protocol != 8 || bpf_skb_load_bytes(ctx, 23, &x, 1) || x != 17);"
		lookup    = "__u32 key = 0; return !bpf_map_lookup_elem(&seen, &key);"
		seen      = `struct { __uint(type, 1); __uint(max_entries, 1); __type(key, __u32); __type(value, __u32); } seen SEC(".maps");`
	)
	tests := []struct {
		name, body string
		options    claim.ObjectOptions
		want       cert.Outcome
	}{
		{name: "pointer", body: byPointer, want: cert.Holds},
		{name: "helper", body: byHelper + "TRY(ctx->vlan_present); return TC_ACT_UNSPEC;", want: cert.Holds},
		{name: "pull", body: "TRY(bpf_skb_pull_data(ctx, 24));" + byPointer + "ctx->mark = 1;", want: cert.Holds},
		{name: "legacy loads pass a short packet", want: cert.Fails,
			body: "TRY(load_half(ctx, 12) != 0x800 || (load_half(ctx, 22) & 255) != 17);"},
		{name: "store", body: byHelper + "__u8 v = 1; STORE(22, 0, 1, 0);", want: cert.Fails},
		{name: "tag", body: byHelper + "bpf_skb_vlan_push(ctx, 0x81, 5);", want: cert.Fails},
		{name: "redirect", body: byHelper + "return bpf_redirect(3, 0);", want: cert.Holds,
			options: claim.ObjectOptions{Accept: []string{"redirect"}}},
		{name: "own name", body: byHelper + "return TC_ACT_STOLEN;", want: cert.Holds,
			options: claim.ObjectOptions{Accept: []string{"TC_ACT_STOLEN"}}},
		{name: "other name", body: byHelper + "return TC_ACT_PIPE;", want: cert.Fails,
			options: claim.ObjectOptions{Accept: []string{"ok"}}},
		{name: "lookup", body: byHelper + "bpf_skb_vlan_push(ctx, 0x81, 5);" + lookup, want: cert.Holds,
			options: claim.ObjectOptions{At: "lookup:seen"}},
	}
	source := packetPrelude + seen
	for i, test := range tests {
		source += fmt.Sprintf(`SEC("tc") int test%d(struct __sk_buff *ctx) { %s return 0; }`, i, test.body)
	}
	path, specPath := testenv.Clang{}.Compile(t, "udp.c", []byte(source)), filepath.Join(t.TempDir(), "udp.p4")
	if err := os.WriteFile(specPath, []byte(udpSpec), 0o600); err != nil {
		t.Fatal(err)
	}
	for i, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.options.Program = fmt.Sprintf("test%d", i)
			wantOutcome(t, test.want, load(t, specPath, claim.ObjectOptions{}), load(t, path, test.options))
		})
	}
}

func load(t *testing.T, path string, options claim.ObjectOptions) *check.Parser {
	t.Helper()
	loaded, err := check.Load(path, claim.LoadOptions{ObjectOptions: options})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantOutcome(t *testing.T, want cert.Outcome, left, right *check.Parser) {
	t.Helper()
	result, err := check.Compare(t.Context(), left, right, check.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if result.Outcome != want {
		t.Errorf("%v, want %v: %s", result.Outcome, want, result.Reason)
	}
}
