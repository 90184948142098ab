package check

import (
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

// A side whose automaton was made from another file stands for a fault in lowering or lifting.
func TestUnconfirmedWitnessIsVoid(t *testing.T) {
	wantVoid := func(t *testing.T, left, right, truth string, options claim.ClaimOptions, cause string) {
		inputs := testenv.Must(claim.Load([]string{left, right, truth}, make([]claim.LoadOptions, 3)))(t)
		statement := testenv.Must(claim.State(inputs[0], inputs[1], options))(t)
		result := newResult(statement, testenv.Must(equiv.Check(t.Context(), statement, equiv.Options{}))(t))
		sides := [2]*claim.Reading{
			testenv.Must(statement.Read(claim.Left))(t), testenv.Must(statement.Read(claim.Right))(t),
		}
		really := testenv.Must(inputs[2].Read(claim.Role{}))(t)
		sides[claim.Right].Spec, sides[claim.Right].Object = really.Spec, really.Object
		if err := result.confirmOn(sides); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, %+v", err, result.Result)
		}
	}
	flowkey := testenv.BaselineSpec(t, "flowkey")
	t.Run("interpreter", func(t *testing.T) {
		verdict := claim.ClaimOptions{Compare: claim.CompareVerdict}
		wantVoid(t, flowkey, testenv.BaselineSpec(t, "filter"), flowkey, verdict, "but the interpreter")
	})
	for _, mutant := range testenv.Mutants(t, "flowkey") {
		t.Run("kernel/"+mutant, func(t *testing.T) {
			testenv.NeedKernel(t)
			clang := testenv.Clang{}
			wantVoid(t, flowkey, clang.Mutant(t, mutant), clang.Baseline(t, "flowkey"), claim.ClaimOptions{}, "the kernel")
		})
	}
}
