package lift_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

func buildPairs(t *testing.T, flag string) string {
	return testenv.Clang{Flags: []string{flag}}.CompileFile(t, "testdata/pairs.c")
}

func TestPairs(t *testing.T) {
	outcomes := map[string]cert.Outcome{"same": cert.Holds, "differ": cert.Fails, "undecided": cert.Undecided}
	var paths [2]string
	for side, flag := range []string{"-DNEW=0", "-DNEW=1"} {
		paths[side] = buildPairs(t, flag)
	}
	for _, program := range read(t, paths[0]).Programs() {
		t.Run(program.Name, func(t *testing.T) {
			var sides [2]*check.Parser
			for side, path := range paths {
				var err error
				sides[side], err = check.Load(path, claim.LoadOptions{ObjectOptions: claim.ObjectOptions{Program: program.Name}})
				if err != nil {
					t.Fatal(err)
				}
			}
			whole, err := check.Compare(t.Context(), sides[0], sides[1], check.Options{})
			if err != nil {
				t.Fatal(err)
			}
			want, _, _ := strings.Cut(program.Name, "_")
			// The whole also depends on what this kernel's verifier accepts.
			got := whole.Programs[0]
			if got.Outcome != outcomes[want] {
				t.Errorf("%v: %s", got.Outcome, got.Reason)
			}
			if want == "undecided" && !strings.Contains(got.Reason, "is not modelled") {
				t.Errorf("undecided because %s", got.Reason)
			}
		})
	}
}

// These programs depend on nothing that a test run cannot arrange.
func TestPairsAgreeWithTheKernel(t *testing.T) {
	o := read(t, buildPairs(t, "-DNEW=1"))
	random := rand.New(rand.NewPCG(3, 4))
	frames := make([][]byte, 100)
	for i := range frames {
		frames[i] = make([]byte, 14+random.IntN(12))
		for at := range frames[i] {
			frames[i][at] = byte(random.IntN(9))
		}
	}
	for _, name := range []string{
		"same_slice_and_direct_read", "same_adjusted_clone", "same_iterator", "same_may_goto", "same_for_each_until",
		"same_probe_of_the_packet", "same_signed_comparison", "same_values_are_equal_as_keys_are",
		"same_carried_pointers",
	} {
		t.Run(name, func(t *testing.T) {
			if reasons := agreeWithKernel(t, o, lift.Options{Program: name}, frames); len(reasons) < 2 {
				t.Errorf("the frames tell nothing apart: %v", reasons)
			}
		})
	}
}
