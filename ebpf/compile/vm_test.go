package compile

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/termtest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
	"github.com/parsegate/parsegate/xdp"
)

// TestVMLoadsEveryShape holds loops, spills and arithmetic to the verifiers that walk every path.
func TestVMLoadsEveryShape(t *testing.T) {
	vm.Test(t, func(root string) {
		add := func(name string, result *Result) { vm.Write(t, root, "objects/"+name+".o", result.Object) }
		for _, path := range specs(t) {
			// A known gap, which docs/objects.md states. Both kernels take minutes to refuse it.
			if specName(path) == "nested-loops" {
				continue
			}
			add(specName(path), mustCompile(t, lowerFile(t, path), Options{}))
			observing := Options{Build: object.Build{Variant: &object.Variant{SampleEvery: 64}}}
			add(specName(path)+"-observing", mustCompile(t, lowerFile(t, path), observing))
		}
		for _, name := range testenv.Baselines {
			for _, style := range Styles() {
				add(fmt.Sprint(name, "-", style), mustCompile(t, lowerFile(t, testenv.BaselineSpec(t, name)), Options{Style: style}))
			}
		}
		for seed := range uint64(30) {
			source, profile := LayeredCase(t, seed)
			add(fmt.Sprint("layered-", seed), mustCompile(t, lowerSource(t, "layered.p4", source), Options{Profile: profile}))
		}
		// A CRC has no branch, but some verifiers fork at each of its masks.
		crc := filepath.Join("..", "..", "equiv", "testdata", "styles", "dnp3-crc.p4")
		add("crc", mustCompile(t, lowerFile(t, crc), Options{}))
		protocols, _ := filepath.Glob(testenv.Testdata(t, "protocols", "*.c"))
		for _, path := range protocols {
			spec := strings.TrimSuffix(path, ".c") + ".p4"
			add(specName(spec), mustCompile(t, lowerFile(t, spec), Options{}))
		}
		for seed := range uint64(100) {
			a, _ := termAutomaton(termtest.New(seed, term.MaxWidth))
			add(fmt.Sprint("terms-", seed), mustCompile(t, a, Options{}))
		}
	}, func(t *testing.T) {
		paths, _ := filepath.Glob("/objects/*.o")
		if len(paths) == 0 {
			t.Fatal("found no objects")
		}
		for _, path := range paths {
			if program, err := xdp.Load(testenv.ReadFile(t, path), xdp.Options{}); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if err := program.Close(); err != nil {
				t.Error(err)
			}
		}
	})
}
