package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate"
)

// each joins the text for the numbers from 0 to count-1.
func each(count int, text func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(text(i) + "\n")
	}
	return all.String()
}

// numbered is each with a format whose [1] is the number and whose [2] is the next.
func numbered(count int, format string) string {
	return each(count, func(i int) string { return fmt.Sprintf(format, i, i+1) })
}

// grownSpec has a first header with these fields after the addresses, and these further members and states.
func grownSpec(fields, members, transition, states string) string {
	return fmt.Sprintf(`#include <core.p4>
header front_t { bit<96> addresses; %s }
header word_t { bit<23> value; bit<1> last; bit<8> rest; }
struct headers_t { front_t front; %s }
parser P(packet_in pkt, out headers_t hdr) {
state start { pkt.extract(hdr.front); transition %s }
%s }`, fields, members, transition, states)
}

func blockList(count int, keyset func(address uint32, i int) string) string {
	random := rand.New(rand.NewPCG(1, 2))
	cases := each(count, func(i int) string { return keyset(random.Uint32(), i) + ": reject;" })
	return grownSpec("bit<32> source;", "", "select(hdr.front.source) { "+cases+" default: accept; }", "")
}

// growthAxes are the ways in which specs get large. Each has the smaller of two sizes, a factor of ten apart.
var growthAxes = []struct {
	name string
	size int
	spec func(count int) string
}{
	{"cases", 2000, func(count int) string {
		return blockList(count, func(address uint32, _ int) string { return fmt.Sprint(address) })
	}},
	{"masked", 200, func(count int) string {
		return blockList(count, func(address uint32, i int) string {
			return fmt.Sprintf("%d &&& %d", address, ^uint32(0)<<(i%4*4))
		})
	}},
	{"optional", 16, func(count int) string {
		states := numbered(count, "state s%[1]d { transition select(hdr.front.flags[%[1]d:%[1]d]) { 1: t%[1]d; 0: s%[2]d; } }\n"+
			"state t%[1]d { pkt.extract(hdr.h%[1]d); transition s%[2]d; }")
		return grownSpec(fmt.Sprintf("bit<%d> flags;", count), numbered(count, "word_t h%[1]d;"), "s0;",
			states+fmt.Sprintf("state s%d { transition accept; }", count))
	}},
	{"alternatives", 100, func(count int) string {
		return grownSpec("bit<16> kind;", numbered(count, "word_t h%[1]d;"),
			"select(hdr.front.kind) { "+numbered(count, "7 * %[2]d: s%[1]d;")+" default: accept; }",
			numbered(count, "state s%[1]d { pkt.extract(hdr.h%[1]d); transition accept; }"))
	}},
	{"stack", 80, func(count int) string {
		return grownSpec("", fmt.Sprintf("word_t[%d] labels;", count), "label;",
			"state label { pkt.extract(hdr.labels.next); transition select(hdr.labels.last.last) { 0: label; 1: accept; } }")
	}},
	{"chain", 100, func(count int) string { return string(chain(count)) }},
}

// The steps of a proof are the same on every machine, unlike its time.
func TestProofsGrowWithTheSpec(t *testing.T) {
	for _, axis := range growthAxes {
		var steps [2]int
		for i, count := range []int{axis.size / 2, 3 * axis.size / 2} {
			spec, err := parsegate.LoadBytes("grown.p4", []byte(axis.spec(count)), parsegate.LoadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			built, err := parsegate.Build(t.Context(), spec, parsegate.BuildOptions{})
			if err != nil || built.Outcome != parsegate.Holds {
				t.Fatalf("%s, %d: %v, %+v", axis.name, count, err, built)
			}
			steps[i] = built.Stats.Steps
		}
		if steps[1] > 5*steps[0] {
			t.Errorf("%s: three times the size takes %d steps, against %d", axis.name, steps[1], steps[0])
		}
	}
}

func BenchmarkTenfoldSpec(b *testing.B) {
	parsegate, dir := buildBinary(b), b.TempDir()
	for _, axis := range growthAxes {
		for _, count := range []int{axis.size, 10 * axis.size} {
			spec := filepath.Join(dir, "grown.p4")
			if err := os.WriteFile(spec, []byte(axis.spec(count)), 0o666); err != nil {
				b.Fatal(err)
			}
			name := fmt.Sprintf("/%s/%d", axis.name, count)
			parsegate.measure(b, "check"+name, []string{"check", spec, spec})
			parsegate.measure(b, "build"+name, []string{"build", spec, "-o", filepath.Join(dir, "out.o")})
		}
	}
}

// ring is a network with four tunnels of six hops from each router, and a bypass for each hop.
func ring(size int) string {
	const hops = 6
	join := func(text string) string { return strings.TrimSuffix(text, ",\n") }
	// table has the rules of a router for the tunnels that have made from first to last hops.
	table := func(router, first, last int) string {
		return join(each(4*(last-first+1), func(i int) string {
			label := 100 + i%4*size + (router-first-i/4+size)%size
			return fmt.Sprintf(`"%d": [{"out": "east", "priority": 0, "ops": [{"swap": %[1]d}]},
				{"out": "far_east", "priority": 1, "ops": [{"swap": %[1]d}, {"push": 16}]}],`, label)
		}))
	}
	routers := each(size, func(i int) string {
		return fmt.Sprintf(`{"name": "r%d", "interfaces": [
			{"name": "in", "routing_table": {%s}}, {"names": ["west", "east"], "routing_table": {%s}},
			{"name": "far_west", "routing_table": {"16": [{"out": "west", "priority": 0, "ops": [{"pop": ""}]}]}},
			{"name": "far_east", "routing_table": {}}]},`, i, table(i, 0, 0), table(i, 1, hops-1))
	})
	links := each(2*size, func(i int) string {
		return fmt.Sprintf(`{"from_router": "r%d", "to_router": "r%d", "bidirectional": true,
			"from_interface": "%[3]seast", "to_interface": "%[3]swest"},`, i/2, (i/2+1+i%2)%size, []string{"", "far_"}[i%2])
	})
	return fmt.Sprintf(`{"network": {"name": "ring", "routers": [%s], "links": [%s]}}`, join(routers), join(links))
}

func BenchmarkTenfoldNetwork(b *testing.B) {
	parsegate, network := buildBinary(b), filepath.Join(b.TempDir(), "ring.json")
	for _, size := range []int{100, 1000} {
		if err := os.WriteFile(network, []byte(ring(size)), 0o666); err != nil {
			b.Fatal(err)
		}
		parsegate.measure(b, fmt.Sprint(size), []string{"reach", network, "--depths", "--failures", "2"})
	}
}

// A follower that runs ahead through a select brings each case to a state of its own, in every turn of a loop.
func TestASelectInALoopDoesNotMultiplyStates(t *testing.T) {
	statesWith := func(kinds int) int {
		source := grownSpec("bit<8> kind; bit<8> turns;", "word_t word;", "more;", fmt.Sprintf(`
			state more { transition select(hdr.front.turns < 4) { true: pick; false: accept; } }
			state pick { transition select(hdr.front.kind) { %s default: accept; } }
			state next { hdr.front.kind = hdr.word.rest; hdr.front.turns = hdr.front.turns + 1; transition more; }
			%s`, numbered(kinds, "7 * %[2]d: s%[1]d;"),
			numbered(kinds, "state s%[1]d { pkt.extract(hdr.word); pkt.advance(8 * %[1]d); transition next; }")))
		spec, err := parsegate.LoadBytes("kinds.p4", []byte(source), parsegate.LoadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		result, err := parsegate.Check(t.Context(), spec, spec, parsegate.CheckOptions{})
		if err != nil || result.Outcome != parsegate.Holds {
			t.Fatalf("%d kinds: %v, %+v", kinds, err, result)
		}
		return result.Stats.States
	}
	if few, many := statesWith(2), statesWith(12); many > few {
		t.Errorf("12 kinds take %d states, and 2 take %d", many, few)
	}
}

// The code tests a group's kind in each turn of the inner loop, and the spec only in the last. So the follower
// must not wait for that test.
func TestAKindThatIsTestedAfterAnInnerLoop(t *testing.T) {
	const source = `#include <core.p4>
		header pair_t { bit<8> kind; bit<8> size; }
		header byte_t { bit<8> v; }
		parser P(packet_in pkt, out bit<8> last) {
			pair_t group; byte_t item; byte_t size; bit<16> left; bit<8> groups = 0;
			state start { last = 0; pkt.advance(112); transition open; }
			state open {
				verify(groups < 2, error.NoMatch);
				groups = groups + 1;
				pkt.extract(group);
				verify(group.size < 4, error.NoMatch);
				left = (bit<16>)group.size * 8 + 6;
				transition next;
			}
			state next { pkt.extract(item); left = left - 1; transition select(item.v) { 0: done; default: body; } }
			state body {
				pkt.extract(size);
				verify((bit<16>)size.v < left, error.NoMatch);
				left = left - 1 - (bit<16>)size.v;
				last = item.v;
				pkt.advance((bit<32>)size.v * 8);
				transition done;
			}
			state done { transition select(left, group.kind) { (0, 9): open; (0, _): accept; default: next; } }
		}`
	spec, err := parsegate.LoadBytes("groups.p4", []byte(source), parsegate.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	built, err := parsegate.Build(ctx, spec, parsegate.BuildOptions{Progress: func(stats parsegate.Stats) {
		if stats.FailedStrategies > 0 {
			stop()
		}
	}})
	if err != nil || built.Outcome != parsegate.Holds {
		t.Fatalf("the first strategy gives %v, %+v", err, built)
	}
}
