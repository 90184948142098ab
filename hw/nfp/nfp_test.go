package nfp_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/nfp"
	"github.com/parsegate/parsegate/internal/testenv"
)

func misfits(t *testing.T, file []byte) string {
	t.Helper()
	o, err := object.Read("x.o", file)
	if err != nil {
		t.Fatal(err)
	}
	found, err := nfp.Check(o)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Trim(fmt.Sprint(found), "[]")
}

func TestFilterFitsOnlyWithoutARecord(t *testing.T) {
	spec, err := check.Load(testenv.BaselineSpec(t, "filter"), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	offloaded, offloadedErr := build.Object(t.Context(), spec, build.Options{Target: build.NFP})
	plain, plainErr := build.Object(t.Context(), spec, build.Options{})
	if err := errors.Join(offloadedErr, plainErr); err != nil || offloaded.Outcome != cert.Holds || plain.Outcome != cert.Holds {
		t.Fatal(err, offloaded, plain)
	}
	if got := misfits(t, offloaded.Object); got != "" {
		t.Errorf("for nfp: %s", got)
	}
	if got := misfits(t, plain.Object); !strings.Contains(got, "map record is of type PerCPUArray") || !strings.Contains(got, "writes to a map's value") {
		t.Errorf("with a record: %s", got)
	}
	if _, err := build.Object(t.Context(), spec, build.Options{Target: build.NFP, Export: []string{"hdr"}}); err == nil {
		t.Error("an export is accepted for nfp")
	}
}

func TestArithmeticIsCompiledToFit(t *testing.T) {
	for _, key := range []string{"h.x * 5", "h.x * h.y", "h.x * 5 + h.y * 3", "h.x / 4 * 5"} {
		spec, err := check.LoadBytes("sum.p4", []byte(`#include <core.p4>
			header h_t { bit<16> x; bit<16> y; }
			parser P(packet_in p, out h_t h) { state start { p.extract(h);
				transition select(`+key+`) { 5 .. 7: accept; } } }`), claim.LoadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		built, err := build.Object(t.Context(), spec, build.Options{Target: build.NFP})
		if err != nil || built.Outcome != cert.Holds {
			t.Errorf("%s: %v, %s", key, err, built.Reason)
		}
	}
}

func TestBuildNamesWhatDoesNotFit(t *testing.T) {
	spec, err := check.LoadBytes("wide.p4", []byte(`#include <core.p4>
		header h_t { bit<64> x; bit<64> y; }
		parser P(packet_in p, out h_t h) { state start { p.extract(h);
			transition select(h.x * h.y) { 1: accept; } } }`), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	built, err := build.Object(t.Context(), spec, build.Options{Target: build.NFP})
	if err != nil || built.Object != nil || !strings.Contains(built.Reason, "wide.p4:") || !strings.Contains(built.Reason, "over 32 bits") {
		t.Errorf("%v, %+v", err, built.Result)
	}
}

func TestRules(t *testing.T) {
	const frame = `#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 8); __type(key, __u32); __type(value, __u64[2]); } table SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __type(key, __u32); __type(value, __u32); } events SEC(".maps");
volatile int global;
SEC("xdp") int f(struct xdp_md *c) {
	__u32 *p = (void *)(long)c->data;
	if ((long)(p + 4) > c->data_end) return 1;
	__u32 key = p[0];
	__u64 *v = bpf_map_lookup_elem(&table, &key);
	if (!v) return 2;
	%s;
	return 2;
}`
	for body, want := range map[string]string{
		"__sync_fetch_and_add(v, 1)":                     "",
		"return (p[1] & 255) * (p[2] & 255)":             "",
		"return p[1] / 7":                                "",
		"return bpf_get_prandom_u32() & 3":               "",
		"*v = 1":                                         "writes to a map's value",
		"return v[p[1] & 1]":                             "varying offset",
		"return p[1] % 7":                                "remainder",
		"return p[1] / p[2]":                             "not constant",
		"return v[0] * v[1] >> 40":                       "over 32 bits",
		"return bpf_ktime_get_ns()":                      "calls FnKtimeGetNs",
		"return c->ingress_ifindex":                      "field of the context",
		"return (__u64)__builtin_bswap16(p[1]) * 5 >> 3": "over 32 bits",
		"return (__u64)p[1] / 7 * 5 >> 3":                "over 32 bits",
		"__sync_fetch_and_add(v, 1); return v[1]":        "",
		"__sync_fetch_and_add(v, 1); return v[0]":        "both read and added to",
		"__u64 n[2] = {0, 1}; __sync_fetch_and_add(v, 1); bpf_map_update_elem(&table, &key, n, 0)": "",
		"__u64 n[2] = {1, 0}; __sync_fetch_and_add(v, 1); bpf_map_update_elem(&table, &key, n, 0)": "other than zero",
		"bpf_perf_event_output(c, &events, BPF_F_CURRENT_CPU, &key, 4)":                            "",
		"bpf_perf_event_output(c, &events, 0, &key, 4)":                                            "current CPU",
		// These two are *(u32 *)(r10 - 16) = 1, and a fetching add of r0 to the stack.
		`asm volatile(".quad 0x00000001fff00a62")`: "stores a constant",
		`asm volatile(".quad 0x00000001fff00ac3")`: "atomic operation other than",
		"return global":                  "global data",
		"bpf_map_delete_elem(&table, p)": "place on the stack",
	} {
		got := misfits(t, testenv.ReadFile(t, testenv.Clang{}.Compile(t, "rule.c", fmt.Appendf(nil, frame, body))))
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
