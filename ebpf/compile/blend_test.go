package compile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

// layerWriter writes a random parser of the parts that protocols have, most of which can be blended.
type layerWriter struct{ specWriter }

// LayeredCase gives a spec and mixed traffic for it, to the tests that prove what is compiled.
func LayeredCase(t *testing.T, seed uint64) (source string, profile [][]byte) {
	source = layeredSpec(seed)
	return source, steeredFrames(lowerSource(t, "layered.p4", source), 20)
}

func layeredSpec(seed uint64) string {
	w := &layerWriter{specWriter{Rand: rand.New(rand.NewPCG(seed, 1))}}
	parts := []func(int){w.optional, w.optional, w.optional, w.optional, w.tags, w.labels, w.alternatives, w.alternatives, w.skip}
	count := 1 + w.IntN(5)
	w.printf("#include <core.p4>\nerror { Bad }\nheader w_t { bit<4> x; bit<4> y; bit<8> z; bit<16> t; }\n")
	w.printf("struct m_t { bit<8> a; bit<16> b; bit<32> c; }\nparser P(packet_in p, out m_t m) {\n w_t w;\n w_t first;\n")
	for i := range count {
		w.printf(" w_t[%d] stack%d;\n", 2+w.IntN(3), i)
	}
	w.printf("state start { m.a = 0; m.b = 1; m.c = 0; p.advance(%d); p.extract(w); first = w; transition s0; }\n", 8*w.IntN(14))
	for i := range count {
		parts[w.IntN(len(parts))](i)
	}
	w.printf("state s%d { %s transition accept; }\n}\n", count, w.body())
	return w.String()
}

// body reads some bytes or none, and may test and keep what it has read.
func (w *layerWriter) body() string {
	reads := []string{"", "p.extract(w);", "p.extract(w);", "p.advance(32);", "p.extract(w); p.advance(64);", "p.advance(64); p.extract(w);"}
	reads = append(reads, "p.extract(w); p.advance((bit<32>)w.z * 8);")
	tests := []string{"", "", "verify(w.x >= 5, error.Bad);", "verify(w.t != 7, error.Bad);", "verify(w.z == 3, error.Bad);"}
	keeps := []string{"", "", "m.b = w.t;", fmt.Sprintf("m.a = %d;", w.IntN(9)), "m.a = m.a + 1;", "m.c = w.t ++ 8w0 ++ w.z;", "m.a = w.z;"}
	return reads[w.IntN(len(reads))] + tests[w.IntN(len(tests))] + keeps[w.IntN(len(keeps))]
}

func (w *layerWriter) optional(i int) {
	flag := fmt.Sprintf("first.z[%d:%[1]d] == 1", w.IntN(8))
	tests := []string{flag, flag, flag, "w.y[2:2] == 0", "w.z == 0", "w.t == 0x8100", "w.z > 9", "p.lookahead<bit<16>>() == 0xff03"}
	test := tests[w.IntN(len(tests))]
	w.printf("state s%d { transition select(%s) { true: o%[1]d; default: s%[3]d; } }\n", i, test, i+1)
	w.printf("state o%d { %s transition s%d; }\n", i, w.body(), i+1)
}

func (w *layerWriter) tags(i int) {
	choice := fmt.Sprintf("{ 0x8100: t%d; 0x88a8: t%[1]d; 0x0800: s%d; 0x86dd: v%[1]d; }", i, i+1)
	w.printf("state s%d { transition select(w.t) %s }\n", i, choice)
	w.printf("state t%d { p.extract(stack%[1]d.next); transition select(stack%[1]d.last.t) %s }\n", i, choice)
	w.printf("state v%d { %s transition %s; }\n", i, w.body(), []string{"accept", fmt.Sprint("s", i+1)}[w.IntN(2)])
}

func (w *layerWriter) labels(i int) {
	keep := []string{"", "m.a = m.a + 1;", fmt.Sprintf("m.b = stack%d.last.t;", i)}[w.IntN(3)]
	w.printf("state s%d { p.extract(stack%[1]d.next); %s\n", i, keep)
	w.printf(" transition select(stack%d.last.z[0:0]) { 0: s%[1]d; 1: s%d; } }\n", i, i+1)
}

func (w *layerWriter) alternatives(i int) {
	values := w.Perm(70)[:2+w.IntN(3)]
	w.printf("state s%d { transition select(w.z) {", i)
	for j, value := range values {
		w.printf(" %d: a%d_%d;", value, i, j)
	}
	w.printf("%s } }\n", []string{"", " default: accept;", fmt.Sprintf(" default: s%d;", i+1)}[w.IntN(3)])
	next := []string{"accept", fmt.Sprint("s", i+1), fmt.Sprint("s", i+1)}
	for j := range values {
		w.printf("state a%d_%d { %s transition %s; }\n", i, j, w.body(), next[w.IntN(len(next))])
	}
}

func (w *layerWriter) skip(i int) {
	w.printf("state s%d { p.advance((bit<32>)w.y * 32); p.extract(w); transition s%d; }\n", i, i+1)
}

func TestBlendsKeepTheMeaning(t *testing.T) {
	var blended uint64
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source := layeredSpec(seed)
			defer func() {
				if t.Failed() {
					t.Log(source)
				}
			}()
			a := lowerSource(t, "layered.p4", source)
			frames := steeredFrames(a, 20)
			for _, profile := range [][][]byte{frames, nil} {
				if p := checkEachPass(t, a, profile, frames); profile != nil && len(p.Unsteady) > 0 {
					blended++
				}
				agree(t, a, mustCompile(t, a, Options{Profile: profile, MaxFrame: xdp.MaxTestFrame}), frames)
			}
		})
	}
	if blended < *seeds/3 {
		t.Errorf("only %d of %d specs had a blend", blended, *seeds)
	}
}

func TestMixedFramesTakeOneWay(t *testing.T) {
	ethernet, tag := frame.Example4.Ethernet(), func() frame.Layer { return &layers.Dot1Q{VLANIdentifier: 1} }
	tcp, udp := frame.Example4.TCP(layers.TCP{ACK: true}, nil), frame.Example4.UDP()
	plainTCP, plainUDP := frame.Must(ethernet, serverIPv4(), tcp), frame.Must(ethernet, serverIPv4(), udp)
	oneTag, twoTags := frame.Must(ethernet, tag(), serverIPv4(), tcp), frame.Must(ethernet, tag(), tag(), serverIPv4(), tcp)
	for _, c := range []struct {
		name    string
		profile [][]byte
		x, y    []byte
		alike   bool
	}{
		{"TCP and UDP", nil, plainTCP, plainUDP, true},
		{"one tag and two", nil, oneTag, twoTags, true},
		{"TCP and UDP, where only TCP is expected", [][]byte{plainTCP}, plainTCP, plainUDP, false},
	} {
		a := lowerFile(t, testenv.BaselineSpec(t, "flowkey"))
		layout, err := record.New(a, keyOf("flowkey"))
		if err != nil {
			t.Fatal(err)
		}
		p, err := optimise(a, layout, Options{Profile: c.profile}, func(string, *flow.Program) {})
		if err != nil {
			t.Fatal(err)
		}
		x, y := p.NewRunner().Run(c.x), p.NewRunner().Run(c.y)
		if alike := slices.Equal(x.Steps, y.Steps); !x.Accepted || !y.Accepted || alike != c.alike {
			t.Errorf("%s: accepted %v and %v, by one way %v", c.name, x.Accepted, y.Accepted, alike)
		}
	}
}
