package object_test

import (
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
)

const defined = `
	char LICENSE[] SEC("license") = "GPL";
	struct state { int count; struct bpf_spin_lock lock; };
	struct {
		__uint(type, BPF_MAP_TYPE_HASH); __type(key, __u32); __type(value, struct state); __uint(max_entries, 64);
		__uint(pinning, LIBBPF_PIN_BY_NAME); __uint(map_flags, 0);
	} flows SEC(".maps");
	struct rules { __uint(type, BPF_MAP_TYPE_ARRAY); __type(key, int); __type(value, __u16); __uint(max_entries, 9); };
	struct { __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __type(key, int); __array(values, struct rules); } tables SEC(".maps");
	struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); __uint(value_size, 4); } events SEC(".maps");
	const volatile signed char marking = 40;
	__u8 table[40] = { [30] = 1 };
	int seen;
	static volatile int private = 3;
	static const int powers[4] = { 1, 10, 100, 1000 };
	PROGRAM("xdp", admit)
	PROGRAM("kprobe/f", watch)
	struct {
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 2); __uint(key_size, 4); __array(values, int(void *));
	} stages SEC(".maps") = { .values = { [0] = (void *)&admit } };
	struct { __uint(priority, 10); __uint(XDP_PASS, 1); } _entry SEC(".xdp_run_config");
	SEC("xdp.frags") int entry(struct xdp_md *c) { bpf_printk("hello"); return powers[seen & 3] + private; }
`

func TestDifferences(t *testing.T) {
	before := mustRead(t, compile(t, defined)).Definitions()
	for _, c := range []struct {
		edits []string
		want  []string
	}{
		{edits: []string{
			`"hello"`, `"a longer greeting"`, "1000", "1001", `"GPL"`, `"Dual MIT/GPL"`, "int count", "int renamed",
			"const volatile", "const volatile long added = 1; const volatile", "+ private", "",
			"static volatile int private = 3;", "", `PROGRAM("xdp", admit)`, `PROGRAM("xdp_admit", admit)`,
			"__uint(value_size, 4)", "__type(value, int)", "int seen", `int seen SEC(".bss.seen")`,
		}},
		{
			[]string{"TYPE_HASH", "TYPE_LRU_HASH", "64", "16", "PIN_BY_NAME", "PIN_NONE", "flags, 0", "flags, 1"},
			[]string{
				"map flows: type changes from Hash to LRUHash", "map flows: max_entries changes from 64 to 16",
				"map flows: flags changes from 0x0 to 0x1", "map flows: pinning changes from by name to none",
			},
		},
		{
			[]string{"struct bpf_spin_lock lock", "int lock", "key, __u32", "key, __u64", "__u16", "__u8", "[0] =", "[1] ="},
			[]string{
				"map flows: key size changes from 4 to 8",
				"map flows: special fields changes from bpf_spin_lock at byte 4 to none",
				"map stages: initial entries changes from admit in slot 0 to admit in slot 1",
				"inner map of tables: value size changes from 2 to 1",
			},
		},
		{
			[]string{"= 40", "= -2", "[30] = 1", "[30] = 2", "int seen", "static volatile long seen", "= 3", "= 0"},
			[]string{
				"global marking: initial value changes from 40 to -2",
				"global private: initial value changes from 3 to 0",
				"global seen: size changes from 4 to 8", "global seen: linkage changes from exported to static",
				"global table: initial value changes from 01000000000000000000 at byte 30 to 02000000000000000000 at byte 30",
			},
		},
		{
			[]string{"xdp.frags", "?xdp/devmap", "kprobe/f", "kprobe/g", "XDP_PASS, 1", "XDP_DROP, 1", `"xdp",`, `"tc",`},
			[]string{
				"program admit: type changes from XDP to SchedCLS",
				"program entry: attach type changes from XDP to XDPDevMap",
				"program entry: flags changes from xdp.frags to none",
				"program entry: loading changes from automatic to on request",
				"program entry: libxdp run configuration changes from XDP_PASS=1, priority=10 to XDP_DROP=1, priority=10",
				"program watch: section changes from kprobe/f to kprobe/g",
			},
		},
		{
			[]string{"watch", "observe", "events", "alerts", "table[", "chart[", "const volatile", "volatile"},
			[]string{
				"program observe is added", "program watch is removed", "map alerts is added", "map events is removed",
				"global marking: section changes from .rodata to .data", "global table is removed",
			},
		},
	} {
		after := mustRead(t, compile(t, strings.NewReplacer(c.edits...).Replace(defined))).Definitions()
		wantLines(t, differences(before, after), c.want...)
	}
}

func differences(before, after object.Definitions) (lines []string) {
	for _, difference := range object.Differences(before, after) {
		lines = append(lines, difference.String())
	}
	return lines
}

func TestWhichProgramComesFirst(t *testing.T) {
	const a, b, c, other = `PROGRAM("xdp", a)`, `PROGRAM("xdp", b)`, `PROGRAM("xdp", c)`, `PROGRAM("tc", d)`
	read := func(source string) object.Definitions { return mustRead(t, compile(t, source)).Definitions() }
	before := read(a + b + c + other)
	wantLines(t, differences(before, read(a+other+c+b)))
	wantLines(t, differences(before, read(b+a+c+other)),
		"program a: place changes from first in section xdp to one that lets b come first")
	wantLines(t, differences(before, read(other+a+b+c)),
		"program a: place changes from first in the file to one that lets d come first")
}

func TestSoleProgramsPairWhateverTheirNames(t *testing.T) {
	before := mustRead(t, compile(t, `PROGRAM("xdp", a) char l[] SEC("license") = "GPL";`)).Definitions()
	after := mustRead(t, compile(t, `PROGRAM("xdp", b) char l[] SEC("license") = "MIT";`)).Definitions()
	wantLines(t, differences(before, after), "program a: licence changes from GPL-compatible to not GPL-compatible")
}

func TestAFormatIsNoGlobalEvenWithoutBTF(t *testing.T) {
	const source = `SEC("xdp") int a(void *c) { bpf_printk(TEXT); return 2; }`
	before := mustRead(t, compile(t, source, "-g0", `-DTEXT="one"`)).Definitions()
	after := mustRead(t, compile(t, source, "-g0", `-DTEXT="another"`)).Definitions()
	wantLines(t, differences(before, after))
}
