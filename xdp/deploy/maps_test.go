package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// compileNext gives the path of a next program that has these declarations, and passes every packet.
func compileNext(t testing.TB, declarations ...string) string {
	t.Helper()
	source := "#include <linux/bpf.h>\n#include <bpf/bpf_helpers.h>\n" + strings.Join(declarations, "\n") +
		"\nSEC(\"xdp\") int after(struct xdp_md *c) { return XDP_PASS; }"
	// What Compile gives lies in a cache, and a test may remove this file.
	compiled := testenv.ReadFile(t, testenv.Clang{}.Compile(t, "next.c", []byte(source)))
	path := filepath.Join(t.TempDir(), "next.o")
	must(t, os.WriteFile(path, compiled, 0o600))
	return path
}

// withNext gives an enforcing deployment with such a next program.
func withNext(t testing.TB, declarations ...string) *deploy.Deployment {
	t.Helper()
	options := enforce
	options.Export, options.Next = []string{"none"}, load(t, compileNext(t, declarations...))
	return ban(t, first, options)
}

// mapOf declares a map whose keys and values are 32-bit numbers, unless more says otherwise.
func mapOf(name, kind string, size int, more ...string) string {
	members := strings.Join(more, " ")
	for _, part := range []string{"key", "value"} {
		if !strings.Contains(members, part) {
			members += fmt.Sprintf(" __type(%s, __u32);", part)
		}
	}
	const format = `struct { __uint(type, BPF_MAP_TYPE_%s); __uint(max_entries, %d); %s } %s SEC(".maps");`
	return fmt.Sprintf(format, kind, size, members, name)
}

func (s *site) openMap(elem ...string) *ebpf.Map {
	s.Helper()
	m, err := ebpf.LoadPinnedMap(filepath.Join(s.status().Maps, filepath.Join(elem...)), nil)
	must(s, err)
	s.Cleanup(func() { _ = m.Close() })
	return m
}

func (s *site) nextMap(name string) *ebpf.Map { return s.openMap("next-program", name) }

// fill gives each key the value key+100.
func (s *site) fill(name string, keys ...uint32) {
	s.Helper()
	m := s.nextMap(name)
	for _, key := range keys {
		must(s, m.Put(key, key+100))
	}
}

func (s *site) wantKeys(name string, want ...uint32) {
	s.Helper()
	var got []uint32
	var key, value uint32
	for entries := s.nextMap(name).Iterate(); entries.Next(&key, &value); {
		if value == key+100 {
			got = append(got, key)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Fatalf("map %s has %v, want %v", name, got, want)
	}
}

// refused checks that a change is refused for these losses alone, in a dry run too, and changes nothing.
func (s *site) refused(d *deploy.Deployment, want ...string) {
	s.Helper()
	before := s.traces()
	for _, dryRun := range []bool{true, false} {
		_, err := s.try(d, deploy.Options{DryRun: dryRun})
		var got []string
		if weaker, ok := errors.AsType[*deploy.WeakerError](err); ok {
			for _, loss := range weaker.Losses {
				got = append(got, loss.What)
			}
		}
		if !slices.Equal(got, want) || !slices.Equal(before, s.traces()) {
			s.Fatalf("got %v, want a refusal for %v that changes nothing", err, want)
		}
	}
}

// lose makes a change that is refused unless the losses are allowed.
func (s *site) lose(d *deploy.Deployment, losses ...string) {
	s.Helper()
	s.refused(d, losses...)
	_, err := s.try(d, deploy.Options{AllowLoss: losses})
	must(s, err)
}

func (s *site) goBack() {
	s.Helper()
	_, err := s.rollback()
	must(s, err)
}

func TestWeakerSettingsMustBeAskedFor(t *testing.T) {
	s := newSite(t)
	s.apply(withNext(t), deploy.Attach)
	observer := ban(t, first, deploy.PrepareOptions{})
	s.refused(ban(t, second, enforce), deploy.LoseNext)
	// The remedy names the stored next program once the user's file is gone.
	current := s.status().Current
	must(t, os.Remove(current.NextSource))
	_, err := s.try(observer, deploy.Options{})
	wantError(t, err, s.stored(current.Next, ".o")+" keeps it")
	s.reboot()
	s.refused(observer, deploy.LoseEnforcing, deploy.LoseNext)
	_, err = s.restore()
	must(t, err)
	s.lose(observer, deploy.LoseEnforcing, deploy.LoseNext)
	if s.dropped() != 0 {
		t.Fatal("the observer drops")
	}
	_, err = s.try(observer, deploy.Options{AllowLoss: []string{"map:"}})
	wantError(t, err, "the kinds are")
}

func TestEveryKindOfMapSurvivesAResize(t *testing.T) {
	s := newSite(t)
	const inner = `__type(key, __u32); __array(values, struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1); ` +
		`__type(key, __u32); __type(value, __u32); });`
	release := func(size int, hash string) *deploy.Deployment {
		return withNext(t, "struct prefix { __u32 bits, address; };",
			mapOf("hash", hash, 1024*size), mapOf("lru", "LRU_HASH", 1024*size), mapOf("array", "ARRAY", size),
			mapOf("cpu_hash", "PERCPU_HASH", size), mapOf("cpu_array", "PERCPU_ARRAY", size),
			mapOf("trie", "LPM_TRIE", size, "__type(key, struct prefix); __uint(map_flags, BPF_F_NO_PREALLOC);"),
			mapOf("programs", "PROG_ARRAY", size), mapOf("devices", "DEVMAP", size),
			mapOf("outer", "HASH_OF_MAPS", size, inner))
	}
	s.apply(release(4, "HASH"), deploy.Attach)
	cpus := make([]uint32, ebpf.MustPossibleCPU())
	for i := range cpus {
		cpus[i] = uint32(7 + i)
	}
	innerMap, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	must(t, err)
	defer func() { _ = innerMap.Close() }()
	const slot = uint32(3)
	wide, narrow := [2]uint32{8, 10}, [2]uint32{16, 10 | 1<<8}
	for _, name := range []string{"hash", "lru", "array"} {
		s.fill(name, 1, 3)
	}
	devices := s.nextMap("devices")
	must(t, errors.Join(s.nextMap("cpu_hash").Put(slot, cpus), s.nextMap("cpu_array").Put(slot, cpus),
		s.nextMap("trie").Put(wide, uint32(1)), s.nextMap("trie").Put(narrow, uint32(2)),
		s.nextMap("programs").Put(slot, returning(t, xdp.Drop)), s.nextMap("outer").Put(slot, innerMap),
		s.Receiver.Do(func() error { return devices.Put(slot, uint32(s.index())) })))
	contents := func() (all []string) {
		for _, name := range []string{"cpu_hash", "cpu_array", "programs", "outer", "devices"} {
			value, err := s.nextMap(name).LookupBytes(slot)
			must(t, err)
			all = append(all, fmt.Sprintf("%v%v", name, value))
		}
		for _, prefix := range [][2]uint32{wide, narrow} {
			value, err := s.nextMap("trie").LookupBytes(prefix)
			must(t, err)
			all = append(all, fmt.Sprintf("%v%v", prefix, value))
		}
		for _, name := range []string{"hash", "lru", "array"} {
			s.wantKeys(name, 1, 3)
		}
		return all
	}
	want := contents()

	s.apply(release(8, "LRU_HASH"), deploy.Swap)
	if got := contents(); !slices.Equal(got, want) || s.nextMap("array").MaxEntries() != 8 {
		t.Fatalf("after growing:\n%v, want\n%v", got, want)
	}
	s.goBack()
	if got := contents(); !slices.Equal(got, want) || s.nextMap("array").MaxEntries() != 4 {
		t.Fatalf("after the rollback:\n%v, want\n%v", got, want)
	}
	s.detachAndCheck()
}

// returning loads a program that gives every packet one action.
func returning(t *testing.T, action xdp.Action) *ebpf.Program {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.XDP, AttachType: ebpf.AttachXDP,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, int32(action)), asm.Return()}})
	must(t, err)
	t.Cleanup(func() { _ = program.Close() })
	return program
}

func TestWhatCannotBeKeptIsRefusedAndComesBack(t *testing.T) {
	const pair, swapped = "struct pair { __u16 a, b; };", "struct pair { __u16 b, a; };"
	const byPair, ofPair = "__type(key, struct pair);", "__type(value, struct pair);"
	const ring = `struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, %d); } events SEC(".maps");`
	hash := mapOf("list", "HASH", 8)
	for name, test := range map[string]struct{ old, new, loss string }{
		"too small":       {hash, mapOf("list", "HASH", 2), "list"},
		"too short":       {mapOf("list", "ARRAY", 8), mapOf("list", "ARRAY", 5), "list"},
		"evicting":        {hash, mapOf("list", "LRU_HASH", 2), "list"},
		"another type":    {hash, mapOf("list", "ARRAY", 8), "list"},
		"wider values":    {hash, mapOf("list", "HASH", 8, "__type(value, __u64);"), "list"},
		"keys shuffled":   {pair + mapOf("list", "HASH", 8, byPair), swapped + mapOf("list", "HASH", 8, byPair), "list"},
		"values shuffled": {pair + mapOf("list", "HASH", 8, ofPair), swapped + mapOf("list", "HASH", 8, ofPair), "list"},
		"renamed":         {hash, mapOf("other", "HASH", 8), "list"},
		"ring buffer":     {hash + fmt.Sprintf(ring, 1<<16), hash + fmt.Sprintf(ring, 1<<17), "events"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.apply(withNext(t, test.old), deploy.Attach)
			s.fill("list", 1, 2, 5)
			s.lose(withNext(t, test.new), deploy.LoseMap+test.loss)
			s.goBack()
			s.wantKeys("list", 1, 2, 5)
		})
	}
}

func TestMapsOutlastReleases(t *testing.T) {
	s := newSite(t)
	small, large := withNext(t, mapOf("list", "HASH", 2)), withNext(t, mapOf("list", "HASH", 8))
	// An empty map has nothing to lose.
	s.apply(withNext(t, mapOf("list", "ARRAY", 8)), deploy.Attach)
	s.apply(small, deploy.Swap)
	s.fill("list", 1)
	s.apply(large, deploy.Swap)
	s.fill("list", 2, 3)

	// The rollback keeps the room that the entries need.
	s.goBack()
	s.wantKeys("list", 1, 2, 3)

	// The map outlasts even the history of the releases that had it.
	without := withNext(t)
	s.apply(without, deploy.Swap)
	s.goBack()
	s.wantKeys("list", 1, 2, 3)
	s.apply(without, deploy.Swap)
	s.lose(ban(t, second, enforce), deploy.LoseNext)
	for i := range 6 {
		s.apply(ban(t, first+i%2, enforce), deploy.Swap)
	}
	s.refused(small, "map:list")
	s.apply(large, deploy.Swap)
	s.wantKeys("list", 1, 2, 3)

	// It outlasts its device too.
	s.tool("ip", "link", "del", s.target.Device)
	s.addDevice(s.target.Device)
	_, err := s.restore()
	must(t, err)
	s.wantKeys("list", 1, 2, 3)
}

func TestWritesDuringASwapAreKept(t *testing.T) {
	s := newSite(t)
	s.apply(withNext(t, mapOf("list", "HASH", 8), "__u32 level;"), deploy.Attach)
	s.fill("list", 1, 2)
	old, globals := s.nextMap("list"), s.nextMap("_bss")
	larger := withNext(t, mapOf("list", "HASH", 16), "__u32 level = 1;")
	onStep(t, "caught up", func() {
		late := errors.Join(old.Put(uint32(3), uint32(103)), old.Delete(uint32(1)), globals.Put(uint32(0), uint32(9)))
		if late != nil {
			t.Error(late)
		}
	})
	s.apply(larger, deploy.Swap)
	s.wantKeys("list", 2, 3)
	s.wantGlobals("_data", 9)
	if old.Put(uint32(4), uint32(104)) == nil {
		t.Error("a write to the map that was replaced vanishes without an error")
	}
}

func TestSwapIsUndoneIfLateWritesDoNotFit(t *testing.T) {
	s := newSite(t)
	s.apply(withNext(t, mapOf("list", "HASH", 8)), deploy.Attach)
	s.fill("list", 1, 2)
	old, smaller := s.nextMap("list"), withNext(t, mapOf("list", "HASH", 2))
	onStep(t, "switched", func() { _ = old.Put(uint32(3), uint32(103)) })
	_, err := s.try(smaller, deploy.Options{})
	wantError(t, err, "cannot keep what was written to map list")
	s.wantProblem("")
	s.fill("list", 4)
	s.wantKeys("list", 1, 2, 3, 4)
}

func TestRollbackPastAnUnconfirmedParserFindsItsMap(t *testing.T) {
	s := newSite(t)
	s.apply(withNext(t, mapOf("list", "HASH", 8)), deploy.Attach)
	s.fill("list", 1)
	trial := onTrial(s.target, time.Hour)
	trial.AllowLoss = []string{"map:list"}
	for _, kind := range []string{"HASH", "ARRAY"} {
		_, err := s.try(withNext(t, mapOf("list", kind, 16)), trial)
		must(t, err)
	}
	s.goBack()
	s.wantKeys("list", 1)
}

func TestWritesDuringAKilledSwapAreKept(t *testing.T) {
	s := newSite(t)
	s.apply(withNext(t, mapOf("list", "HASH", 8)), deploy.Attach)
	s.apply(withNext(t, mapOf("list", "HASH", 16)), deploy.Swap)
	s.fill("list", 1)
	old := s.nextMap("list")
	s.kill("rollback", "switched")
	must(t, old.Put(uint32(2), uint32(102)))
	s.wantKeys("list", 1, 2)
	if s.nextMap("list").MaxEntries() != 8 {
		t.Error("the path of the maps still leads to the old ones")
	}
}

func (s *site) wantGlobals(section string, want ...uint32) {
	s.Helper()
	got := make([]uint32, len(want))
	must(s, s.nextMap(section).Lookup(uint32(0), got))
	if !slices.Equal(got, want) {
		s.Fatalf("%s holds %v, want %v", section, got, want)
	}
}

func TestGlobalsGoByName(t *testing.T) {
	s := newSite(t)
	const hidden = "static __attribute__((used)) __u32 hidden = 3;"
	s.apply(withNext(t, "__u32 set = 1, unset = 2;", hidden), deploy.Attach)
	must(t, s.nextMap("_data").Put(uint32(0), []uint32{11, 2, 13}))

	// What nobody has set takes its new initial value.
	s.apply(withNext(t, "__u32 added = 4, unset = 5, set = 6;", hidden), deploy.Swap)
	s.wantGlobals("_data", 4, 5, 11, 13)
	s.apply(withNext(t, "__u32 added = 4;"), deploy.Swap)
	s.apply(withNext(t, "__u32 set;"), deploy.Swap)
	s.wantGlobals("_bss", 11)
	s.lose(withNext(t, "__u64 set;"), "global:set")
	for range 3 {
		s.goBack()
	}
	s.wantGlobals("_data", 4, 5, 11, 13)
}

func TestMapOfMapsKeepsWhatTheUserPutInIt(t *testing.T) {
	s := newSite(t)
	release := func(more string) *deploy.Deployment {
		return withNext(t, more, `struct inner { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 4);
			__type(key, __u32); __type(value, __u32); } own SEC(".maps");
			struct { __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __uint(max_entries, 2); __type(key, __u32);
			__array(values, struct inner); } outer SEC(".maps") = { .values = { &own, &own } };`)
	}
	s.apply(release(""), deploy.Attach)
	mine, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: 4, MaxEntries: 4})
	must(t, err)
	must(t, errors.Join(s.nextMap("outer").Put(uint32(1), mine), mine.Close()))
	slots := func() (ids [2]uint32) {
		outer := s.nextMap("outer")
		must(t, errors.Join(outer.Lookup(uint32(0), &ids[0]), outer.Lookup(uint32(1), &ids[1])))
		return ids
	}
	want := slots()
	s.apply(release("__u32 added;"), deploy.Swap)
	if got := slots(); got != want || got[0] == got[1] {
		t.Fatalf("the slots hold %v, want %v", got, want)
	}
}

func TestProgramPutInTheSlotStays(t *testing.T) {
	s := newSite(t)
	slotted := func(port int, export string) *deploy.Deployment {
		options := enforce
		options.NextSlot, options.Export = true, []string{export}
		return ban(t, port, options)
	}
	s.apply(slotted(first, "front"), deploy.Attach)
	// While the slot is empty, the record may change.
	s.apply(slotted(first, "ipv4"), deploy.Swap)
	record := s.openMap("record")
	must(t, s.openMap("next").Put(uint32(0), returning(t, xdp.Pass)))
	id := s.status().NextID
	check := func(when string) {
		t.Helper()
		then, _ := record.Info()
		now, _ := s.openMap("record").Info()
		thenID, _ := then.ID()
		nowID, _ := now.ID()
		if id == 0 || s.status().NextID != id || thenID != nowID {
			t.Fatalf("%s the slot holds %d, not %d, or the record is another map", when, s.status().NextID, id)
		}
	}
	s.apply(slotted(second, "ipv4"), deploy.Swap)
	check("after a swap")
	for _, weaker := range []*deploy.Deployment{slotted(second, "front"), ban(t, second, enforce)} {
		s.lose(weaker, deploy.LoseNext)
		s.goBack()
		check("after a rollback")
	}
	s.expect(second)

	// Naming an object or an empty slot says what is to go, unless somebody has since filled the slot.
	s.apply(withNext(t), deploy.Swap)
	s.apply(slotted(first, "none"), deploy.Swap)
	s.goBack()
	must(t, s.openMap("next").Put(uint32(0), returning(t, xdp.Pass)))
	s.refused(slotted(first, "none"), deploy.LoseNext)
}

func TestMapsPinnedByName(t *testing.T) {
	s := newSite(t)
	s.target.BPFFS = filepath.Join(s.target.StateDir, "bpf")
	path := filepath.Join(s.target.BPFFS, "test_list")
	shared := func(size int) *deploy.Deployment {
		return withNext(t, mapOf("test_list", "HASH", size, "__uint(pinning, LIBBPF_PIN_BY_NAME);"))
	}
	small, large := shared(4), shared(8)
	putByName := func(key uint32) {
		m, err := ebpf.LoadPinnedMap(path, nil)
		must(t, err)
		must(t, errors.Join(m.Put(key, key+100), m.Close()))
	}

	_, err := s.try(small, deploy.Options{DryRun: true})
	if err != nil || len(s.traces()) > 0 {
		t.Fatalf("a dry run: %v, %v", err, s.traces())
	}
	// Both devices get the map that the first of them makes.
	other := s.addDevice("other0")
	_, err = s.applyAll(small, deploy.Options{}, other, s.target)
	must(t, err)
	putByName(1)
	s.wantKeys("test_list", 1)

	// As libbpf does, it refuses a pinned map that differs. Once the pin is gone, the entries go to a new one.
	_, err = s.try(large, deploy.Options{})
	wantError(t, err, "rm "+path)
	must(t, os.Remove(path))
	s.wantProblem("is not the one at")
	s.apply(large, deploy.Swap)
	putByName(2)
	s.goBack()
	putByName(3)
	s.wantKeys("test_list", 1, 2, 3)

	// The pin outlasts the deployment, and a private map with other entries does not give way to it.
	_, err = on(s, s.target.Detach)
	must(t, err)
	s.apply(withNext(t, mapOf("test_list", "HASH", 8)), deploy.Attach)
	s.fill("test_list", 9)
	s.lose(large, "map:test_list")
	s.wantKeys("test_list", 1, 2, 3)
}

func TestMapsPinnedAsIproute2Does(t *testing.T) {
	s := newSite(t)
	s.target.BPFFS = filepath.Join(s.target.StateDir, "bpf")
	legacy := func(pinning int) *deploy.Deployment {
		return withNext(t, fmt.Sprintf(`struct { __u32 type, key, value, size, flags, id, pinning; }
			test_list SEC("maps") = { BPF_MAP_TYPE_HASH, 4, 4, 8, .pinning = %d };`, pinning))
	}
	const perObject, global, configured = 1, 2, 3
	s.apply(legacy(perObject), deploy.Attach)
	s.fill("test_list", 1)

	// The deployment's own map becomes the one that others find.
	s.apply(legacy(global), deploy.Swap)
	m, err := ebpf.LoadPinnedMap(filepath.Join(s.target.BPFFS, "tc", "globals", "test_list"), nil)
	must(t, err)
	must(t, errors.Join(m.Put(uint32(2), uint32(102)), m.Close()))
	s.wantKeys("test_list", 1, 2)

	_, err = s.try(legacy(configured), deploy.Options{})
	wantError(t, err, "iproute2's directory 3")

	_, err = on(s, s.target.Detach)
	must(t, err)
	s.apply(legacy(global), deploy.Attach)
	s.wantKeys("test_list", 1, 2)
}

func TestFormsThatOnlyLibbpfReads(t *testing.T) {
	s := newSite(t)
	release := func(size int) *deploy.Deployment {
		return withNext(t, mapOf("test_list", "HASH", size, "__uint(numa_node, 0);"), `__u32 seen SEC(".bss.own");`)
	}
	s.apply(release(4), deploy.Attach)
	s.fill("test_list", 1)
	must(t, s.nextMap("_bss_own").Put(uint32(0), uint32(7)))
	s.apply(release(8), deploy.Swap)
	s.wantKeys("test_list", 1)
	var seen uint32
	must(t, s.nextMap("_bss_own").Lookup(uint32(0), &seen))
	if seen != 7 {
		t.Errorf("the global is %d after a swap", seen)
	}
}

func TestObjectKeepsItsMaps(t *testing.T) {
	s := newSite(t)
	reference, err := check.LoadBytes("ban.p4", []byte(strings.Replace(banSpec, "BANNED", "7002", 1)), claim.LoadOptions{})
	must(t, err)
	options := enforce
	options.Reference = reference
	object := func(size string) *deploy.Deployment {
		source := strings.NewReplacer("FIRST", "if (p + 14 > end) return XDP_DROP", "max_entries, 1", "max_entries, "+size)
		code := load(t, testenv.Clang{}.Compile(t, "hand.c", []byte(source.Replace(banInC))))
		d, err := deploy.Prepare(t.Context(), code, options)
		return proven(t, d, err)
	}
	s.apply(object("1"), deploy.Attach)
	must(t, s.openMap("tally").Put(uint32(0), uint64(7)))
	s.apply(ban(t, first, enforce), deploy.Swap)
	s.apply(object("2"), deploy.Swap)
	var tally uint64
	must(t, s.openMap("tally").Lookup(uint32(0), &tally))
	if tally != 7 {
		t.Fatalf("the tally is %d", tally)
	}
}

// The first release pinned the maps, and nothing that describes them.
func TestMapsWithoutAnInventory(t *testing.T) {
	s := newSite(t)
	const value = "__type(value, struct pair);"
	s.apply(withNext(t, "struct pair { __u16 a, b; };", mapOf("list", "HASH", 4, value)), deploy.Attach)
	s.fill("list", 1)
	maps := s.status().Maps
	for _, pin := range []string{"inventory-of-maps", "parser-program", "../mirror-of-state"} {
		must(t, os.Remove(filepath.Join(maps, pin)))
	}
	s.refused(withNext(t, "struct pair { __u16 b, a; };", mapOf("list", "HASH", 4, value)), "map:list")

	// With the state lost as well, the pins alone say what there is to lose.
	must(t, os.WriteFile(s.stored("state", ".json"), nil, 0o600))
	s.refused(ban(t, first, deploy.PrepareOptions{}), deploy.LoseEnforcing, deploy.LoseNext)
	s.apply(withNext(t, "struct pair { __u16 from, to; };", mapOf("list", "HASH", 8, value)), deploy.Swap)
	s.wantKeys("list", 1)
	s.wantProblem("")
}
