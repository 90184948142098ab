package object_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
)

const relocatedTypes = `
	#include <bpf/bpf_core_read.h>
	#pragma clang attribute push (__attribute__((preserve_access_index)), apply_to = record)
	struct ethhdr { __u8 h_dest[6], h_source[6]; __be16 h_proto; };
	struct iphdr { __u8 ihl : 4, version : 4, tos; __u16 tot_len; __u32 unknown; };
	struct udphdr___wide { __u32 source; };
	struct __sk_buff___few { __u32 mark; __u32 cb[5]; };
	struct task { int pad; union { struct { long ids[4]; } inner; }; };
	struct task___other { struct { long ids[4]; } inner; };
	struct task___narrow { struct { int ids[4]; } inner; };
	#pragma clang attribute pop
	enum colour { RED, GREEN___old = 5 };
`

// relocationsOf compiles a program for each expression, and gives the first relocated instruction of each.
func relocationsOf(t *testing.T, expressions []string) (found []object.Instruction) {
	source := relocatedTypes
	for i, expression := range expressions {
		source += fmt.Sprintf("SEC(\"tc\") int p%d(void *p) { return %s; }\n", i, expression)
	}
	o := mustRead(t, compile(t, source))
	for i := range expressions {
		code := mustLink(t, o, fmt.Sprintf("p%d", i)).Instructions
		found = append(found, code[slices.IndexFunc(code, func(ins object.Instruction) bool { return ins.Relocation != nil })])
	}
	return found
}

func TestRelocationsAreDescribed(t *testing.T) {
	const field = "__builtin_preserve_field_info(((struct iphdr *)p)->version, %s)"
	cases := [][2]string{
		{"((struct ethhdr *)p)->h_proto", "the offset of ethhdr.h_proto: 12 is 12"},
		{"__builtin_preserve_access_index(((struct ethhdr *)p)[2].h_source[1])", "the offset of ethhdr[2].h_source[1]: 35 is 35"},
		{"((struct __sk_buff___few *)p)->cb[1]", "the offset of __sk_buff.cb[1]: 8 is 52"},
		{"((struct udphdr___wide *)p)->source", "the offset of udphdr.source: 0 is open"},
		{"((struct iphdr *)p)->unknown", "the offset of iphdr.unknown: 4 is open"},
		{"((struct task *)p)->inner.ids[2]", "the offset of task.inner.ids[2]: 24 is open"},
		{fmt.Sprintf(field, "BPF_FIELD_BYTE_SIZE"), "the size of iphdr.version: 4 is 1"},
		{fmt.Sprintf(field, "BPF_FIELD_LSHIFT_U64"), "the left shift of iphdr.version: 56 is 56"},
		{fmt.Sprintf(field, "BPF_FIELD_RSHIFT_U64"), "the right shift of iphdr.version: 60 is 60"},
		{"bpf_core_field_exists(((struct __sk_buff___few *)p)->mark)", "the existence of __sk_buff.mark: 1 is open"},
		{"bpf_core_type_size(struct iphdr)", "the size as a type of iphdr: 8 is 20"},
		{"bpf_core_type_size(__be16)", "the size as a type of __be16: 2 is 2"},
		{"bpf_core_type_size(struct __sk_buff___few)", "the size as a type of __sk_buff: 24 is open"},
		{"bpf_core_enum_value(enum colour, GREEN___old)", "the value of colour.GREEN: 5 is open"},
	}
	var expressions []string
	for _, c := range cases {
		expressions = append(expressions, c[0])
	}
	for i, ins := range relocationsOf(t, expressions) {
		answer := "open"
		if resolved, settled := ins.Resolved(); settled {
			answer = fmt.Sprint(int64(resolved.Offset) + resolved.Constant)
		}
		got := fmt.Sprintf("%v: %d is %s", ins.Relocation, ins.Relocation.Assumed, answer)
		if got != cases[i][1] {
			t.Errorf("%s: got %q, want %q", cases[i][0], got, cases[i][1])
		}
	}
}

func TestRelocationsAgreeByName(t *testing.T) {
	found := relocationsOf(t, []string{
		"((struct task *)p)->inner.ids[2]",
		"((struct task___other *)p)->inner.ids[2]",
		"((struct task *)p)->inner.ids[1]",
		"((struct task___narrow *)p)->inner.ids[2]",
		"bpf_core_type_id_local(struct task)",
	})
	first, _ := found[0].Relocation.Identity()
	for i, ins := range found {
		identity, ok := ins.Relocation.Identity()
		if (identity == first) != (i < 2) || ok != (i < 4) {
			t.Errorf("relocation %d has the identity %q, and the first %q", i, identity, first)
		}
	}
}

// Resolving such an instruction would hide that no loader takes the file.
func TestAnInstructionMustAgreeWithItsRelocation(t *testing.T) {
	data := compile(t, relocatedTypes+`SEC("xdp") int a(struct ethhdr *p) { return p->h_proto; }`)
	const loadHalfWord = "\x69\x10"
	err := open(bytes.Replace(data, []byte(loadHalfWord+"\x0c\x00"), []byte(loadHalfWord+"\x0a\x00"), 1))
	if err == nil || !strings.Contains(err.Error(), "has 10 for the offset of ethhdr.h_proto, and BTF 12") {
		t.Errorf("got %v", err)
	}
}
