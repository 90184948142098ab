package compile

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp"
)

// shapeCase is an object for the guest, with frames on which it must agree with its spec.
type shapeCase struct {
	Name, Source string
	Result       *Result
	Frames       [][]byte
}

// TestVMRunsEveryShape holds the copies that use helpers to the older verifiers. It runs them too, since
// 6.1 removes the branches of a callback that its one walk did not take.
func TestVMRunsEveryShape(t *testing.T) {
	vm.Test(t, func(root string) {
		paths, _ := filepath.Glob(filepath.Join("testdata", "*.p4"))
		for _, name := range testenv.Baselines {
			paths = append(paths, testenv.BaselineSpec(t, name))
		}
		var cases []shapeCase
		for _, path := range paths {
			// The first is a known gap, and the second takes minutes under emulation.
			if name := specName(path); name == "nested-loops" || name == "long-jumps" {
				continue
			}
			a, source := lowerFile(t, path), string(testenv.ReadFile(t, path))
			frames := withTags(steeredFrames(a, 4))
			for _, frame := range slices.Clone(frames[:2]) {
				// A test run splits a frame of this length.
				frames = append(frames, bytes.Repeat(frame, 1+2*xdp.MaxTestFrame/len(frame))[:2*xdp.MaxTestFrame])
			}
			// Guests are slow, so most specs get only the shape with all three copies.
			names := []string{"tc"}
			if specName(path) == "mpls-unbounded" {
				names = slices.Sorted(maps.Keys(shapes))
			}
			for _, name := range names {
				result := mustCompile(t, a, shaped(a, shapes[name]))
				cases = append(cases, shapeCase{specName(path) + "/" + name, source, result, frames})
			}
			if specName(path) == "mpls-unbounded" || specName(path) == "flowkey" {
				for _, name := range []string{"frags", "tc"} {
					options := shaped(a, shapes[name])
					options.Build.Variant = &object.Variant{SampleEvery: 64, Next: true, Metadata: name == "frags"}
					label := fmt.Sprint(specName(path), "/", name, "-observing")
					cases = append(cases, shapeCase{label, source, mustCompile(t, a, options), nil})
				}
			}
		}
		// This one includes other files, so it is only loaded.
		tunnels := lowerFile(t, testenv.Root(t, "internal", "stock", "specs", "tunnels.p4"))
		cases = append(cases, shapeCase{Name: "tunnels/frags", Result: mustCompile(t, tunnels, shaped(tunnels, shapes["frags"]))})
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(cases); err != nil {
			t.Fatal(err)
		}
		vm.Write(t, root, "cases", encoded.Bytes())
	}, func(t *testing.T) {
		var cases []shapeCase
		if err := gob.NewDecoder(bytes.NewReader(testenv.ReadFile(t, "/cases"))).Decode(&cases); err != nil {
			t.Fatal(err)
		}
		tagged := 0
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) {
				if c.Frames == nil {
					_ = loadShape(t, c.Result).Close()
					return
				}
				_, more := agreeInShape(t, lowerSource(t, "spec.p4", c.Source), c.Result, c.Frames, false)
				tagged += more
			})
		}
		if tagged == 0 {
			t.Error("no run had a tag held apart")
		}
	})
}
