package object_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
)

func mustLink(t *testing.T, o *object.Object, name string) *object.Program {
	t.Helper()
	program, err := o.AnyProgram(name)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func TestKindsOfProgram(t *testing.T) {
	cases := []struct {
		section, context string
		kind             object.Kind
		attach           ebpf.AttachType
	}{
		{"xdp", "void", object.XDP, ebpf.AttachXDP},
		{"xdp", "struct __sk_buff", object.XDP, ebpf.AttachXDP},
		{"xdp.frags/devmap", "void", object.XDP, ebpf.AttachXDPDevMap},
		{"?xdp/cpumap", "void", object.XDP, ebpf.AttachXDPCPUMap},
		{"xdp_devmap/old", "void", object.XDP, ebpf.AttachXDPDevMap},
		{"tcp_filter", "struct xdp_md", object.XDP, ebpf.AttachXDP},
		{"uplink", "const struct xdp_md", object.XDP, ebpf.AttachXDP},
		{"tc", "void", object.TC, ebpf.AttachNone},
		{"tcx/egress", "void", object.TC, ebpf.AttachTCXEgress},
		{"classifier/x", "void", object.TC, ebpf.AttachNone},
		{"action", "struct __sk_buff", object.TC, ebpf.AttachNone},
		{"downlink", "struct __sk_buff", object.TC, ebpf.AttachNone},
		{"xdp_companion", "struct __sk_buff", object.TC, ebpf.AttachNone},
		{"tcp_port", "void", object.Untyped, ebpf.AttachNone},
		{"action_drop", "void", object.Untyped, ebpf.AttachNone},
		{"classifier_v2", "void", object.Untyped, ebpf.AttachNone},
		{"socket_guard", "struct xdp_md", object.XDP, ebpf.AttachXDP},
		{"freplace/f", "struct xdp_md", object.OtherKind, ebpf.AttachNone},
		{"tc_ingress", "void", object.TC, ebpf.AttachNone},
		{"free", "void", object.Untyped, ebpf.AttachNone},
		{"socket", "struct __sk_buff", object.OtherKind, ebpf.AttachNone},
		{"kprobe/f", "void", object.OtherKind, ebpf.AttachNone},
	}
	var source strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&source, "SEC(%q) int p%02d(%s *c) { return %d; }\n", c.section, i, c.context, i)
	}
	o := mustRead(t, compile(t, source.String()))
	for i, got := range o.Programs() {
		want := cases[i]
		if got.Kind != want.kind || got.AttachType != want.attach || got.Section != want.section {
			t.Errorf("want %+v, got %+v", want, got)
		}
		_, err := o.Program(got.Name)
		if takes := want.kind == object.XDP || want.kind == object.Untyped; takes != (err == nil) {
			t.Errorf("%+v as an XDP program: %v", want, err)
		}
		_, err = o.PacketProgram(got.Name)
		if (want.kind != object.OtherKind) != (err == nil) {
			t.Errorf("%+v as a packet program: %v", want, err)
		}
	}
	if len(o.Programs()) != len(cases) {
		t.Errorf("%d programs", len(o.Programs()))
	}
}

func TestNoProgramIsPassedOver(t *testing.T) {
	err := open(compile(t, `PROGRAM("xdp", a) PROGRAM("version_check", b)`))
	if err == nil || !strings.Contains(err.Error(), "a section of code is called version_check") {
		t.Errorf("got %v", err)
	}
}

func TestLinkedObject(t *testing.T) {
	const shared = `
		struct { __uint(type, BPF_MAP_TYPE_HASH); __type(key, int); __type(value, int); __uint(max_entries, 4); }
			listed __weak SEC(".maps");
		static volatile int count;
		static __noinline int step(int x) { count += x; return bpf_map_lookup_elem(&listed, &x) != 0; }
	`
	first := shared + `
		__weak __noinline int policy(int x) { return x + 100; }
		int other(int x);
		SEC("xdp") int a(struct xdp_md *c) { return step(c->rx_queue_index) + policy(c->ingress_ifindex) + other(3); }`
	second := shared + `
		__noinline int policy(int x) { return x + 200; }
		int other(int x) { return step(x) + 300; }`
	linked := filepath.Join(t.TempDir(), "linked.o")
	arguments := []string{"gen", "object", linked}
	for i, source := range []string{first, second} {
		arguments = append(arguments, testenv.Clang{}.Compile(t, fmt.Sprintf("part%d.c", i), []byte(prelude+source)))
	}
	bpftool := testenv.NeedTool(t, "bpftool", "/usr/sbin/bpftool")
	if output, err := exec.Command(bpftool, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	o := mustRead(t, testenv.ReadFile(t, linked))

	var functions, constants []string
	for _, ins := range mustLink(t, o, "a").Instructions {
		if ins.Symbol() != "" {
			functions = append(functions, ins.Symbol()+" in "+ins.Pos.File)
		}
		if ins.Constant >= 100 && ins.Constant <= 300 {
			constants = append(constants, fmt.Sprint(ins.Constant))
		}
	}
	slices.Sort(functions)
	slices.Sort(constants)
	wantLines(t, functions, "a in part0.c", "other in part1.c", "policy in part1.c", "step in part0.c", "step#2 in part1.c")
	wantLines(t, constants, "200", "300")
	if o.Map("listed") == nil || o.Global("count") == nil || o.Global("count#2") == nil || len(o.Programs()) != 1 {
		t.Errorf("got %+v", o.Definitions())
	}
}

func TestNamedDataSections(t *testing.T) {
	o := mustRead(t, compile(t, `
		__u64 seen SEC(".bss.counters"), counters;
		int limit SEC(".data.knobs") = 7;
		const volatile int port SEC(".rodata.config") = 53;
		SEC("xdp") int a(void *c) { seen++; counters++; return limit + port; }`))
	var got []string
	for _, global := range o.Definitions().Globals {
		got = append(got, fmt.Sprintf("%s %v %x", global.Name, global.Section, global.Initial))
	}
	wantLines(t, got,
		"counters .bss 0000000000000000", "limit .data 07000000", "port .rodata 35000000", "seen .bss 0000000000000000")
	code := mustLink(t, o, "a").Instructions
	if !slices.ContainsFunc(code, func(ins object.Instruction) bool { return ins.Reference() == ".bss.counters" }) {
		t.Error("no instruction names .bss.counters")
	}
	if seen := o.Global("seen"); seen.Section != ".bss.counters" || seen.Type == nil {
		t.Errorf("got %+v", seen)
	}
}

func TestMapAttributesThatOnlyLibbpfKnows(t *testing.T) {
	const source = `
		struct {
			__uint(type, BPF_MAP_TYPE_HASH); __uint(numa_node, 3); __uint(key_size, SIZE); __type(key, __u16);
			__type(value, __u64); __uint(value_size, 8);
		} m SEC(".maps");
		PROGRAM("xdp", a)`
	m := mustRead(t, compile(t, source, "-DSIZE=2")).Map("m")
	if m.Type != ebpf.Hash || m.NumaNode != 3 || m.KeySize != 2 || m.ValueSize != 8 || m.MaxEntries != 0 {
		t.Errorf("got %+v", m)
	}
	if err := open(compile(t, source, "-DSIZE=4")); err == nil || !strings.Contains(err.Error(), "key_size is not") {
		t.Errorf("got %v", err)
	}
}

func TestMapsAsTCReadsThem(t *testing.T) {
	o := mustRead(t, compile(t, `
		struct elf_map { __u32 type, key, value, entries, flags, id, pinning, inner_id, inner_slot; };
		struct elf_map stages SEC("maps") = { BPF_MAP_TYPE_PROG_ARRAY, 4, 4, 8, .id = 0x10, .pinning = 2 };
		struct elf_map rules SEC("maps") = { BPF_MAP_TYPE_HASH, 2, 8, 64, .id = 5, .pinning = 1, .inner_slot = 1 };
		struct elf_map tables SEC("maps") = { BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 2, .inner_id = 5 };
		PROGRAM("0x10/3", stage) PROGRAM("17/0", elsewhere) PROGRAM("classifier", entry)`))
	var got []string
	for _, m := range o.Definitions().Maps {
		got = append(got, fmt.Sprintf("%s, pinned %v, %v", m.Name, m.Pinning, m.Slots))
	}
	wantLines(t, got,
		"rules, pinned per object, []", "stages, pinned by name, [stage in slot 3]", "tables, pinned none, [rules in slot 1]")
	if inner := o.Map("tables").Inner; inner == nil || inner.Type != ebpf.Hash || inner.KeySize != 2 {
		t.Errorf("the inner map is %+v", inner)
	}
}

func TestExterns(t *testing.T) {
	o := mustRead(t, compile(t, `
		extern int bpf_known(void *) __ksym;
		extern int bpf_newer___v2(void *) __ksym __weak;
		extern const int bpf_prog_active __ksym;
		extern const void some_address __ksym __weak;
		extern unsigned CONFIG_HZ __kconfig;
		extern _Bool CONFIG_RARE __kconfig __weak;
		SEC("xdp") int a(void *c) {
			if (bpf_newer___v2) bpf_newer___v2(c);
			return bpf_known(c) + *(int *)bpf_this_cpu_ptr(&bpf_prog_active) + (long)&some_address + CONFIG_HZ + CONFIG_RARE;
		}`))
	var got []string
	for _, ins := range mustLink(t, o, "a").Instructions {
		if e := ins.Extern; e != nil {
			got = append(got, fmt.Sprintf("%s kind %d weak %v call %v %T", e.Name, e.Kind, e.Weak, ins.IsKfuncCall(), e.Type))
		}
	}
	slices.Sort(got)
	wantLines(t, got,
		"CONFIG_HZ kind 3 weak false call false *btf.Int",
		"CONFIG_RARE kind 3 weak true call false *btf.Int",
		"bpf_known kind 1 weak false call true *btf.FuncProto",
		"bpf_newer kind 1 weak true call false *btf.FuncProto",
		"bpf_newer kind 1 weak true call true *btf.FuncProto",
		"bpf_prog_active kind 2 weak false call false *btf.Const",
		"some_address kind 2 weak true call false *btf.Const")
}

func TestRecentInstructions(t *testing.T) {
	code := mustLink(t, mustRead(t, compile(t, `SEC("xdp") int a(void *c) {
		asm volatile(".byte 0xc3,0x12,0,0,0,1,0,0; .byte 0xd3,0x21,0,0,0x10,1,0,0; .byte 0xe5,0,1,0,0,0,0,0; r0 = 0" ::: "r0");
		return 2; }`)), "a").Instructions
	for i, ins := range code {
		if ins.IsLoadAcquire() != (i == 0) || ins.IsStoreRelease() != (i == 1) || ins.IsMayGoto() != (i == 2) {
			t.Errorf("instruction %d is taken for another: %v", i, ins)
		}
	}
	if code[2].Target != 4 {
		t.Errorf("may_goto leads to %d", code[2].Target)
	}
}
