package compile

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/xdp"
)

func lowerFile(t testing.TB, path string, defines ...string) *ir.Automaton {
	t.Helper()
	return lowerSource(t, path, string(testenv.ReadFile(t, path)), defines...)
}

func lowerSource(t testing.TB, path, source string, defines ...string) *ir.Automaton {
	t.Helper()
	program, err := types.LoadSource(path, []byte(source), types.Options{Defines: defines})
	if err != nil {
		t.Fatal(err)
	}
	a, err := p4.Lower(program, p4.Options{Unspecified: p4.Zero})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func mustCompile(t testing.TB, a *ir.Automaton, options Options) *Result {
	t.Helper()
	result, err := Compile(a, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantLimit(t *testing.T, a *ir.Automaton, options Options, text string) {
	t.Helper()
	_, err := Compile(a, options)
	if limit, found := errors.AsType[*diag.LimitError](err); !found || !strings.Contains(limit.Message, text) {
		t.Errorf("got %v, want a limit that says %q", err, text)
	}
}

func readObject(t testing.TB, result *Result) (*object.Object, *object.Record) {
	t.Helper()
	file, err := object.Read("parser.o", result.Object)
	if err != nil {
		t.Fatal(err)
	}
	record, err := file.Record("")
	if err != nil {
		t.Fatal(err)
	}
	return file, record
}

var element = regexp.MustCompile(`\._(\d+)`)

// agree holds an object, run in the kernel on a record full of junk, to its automaton. It gives the
// number of frames accepted.
func agree(t *testing.T, a *ir.Automaton, result *Result, frames [][]byte) (accepted int) {
	t.Helper()
	testenv.NeedKernel(t)
	program, err := xdp.Load(result.Object, xdp.Options{})
	if refusal, found := errors.AsType[*xdp.VerifierError](err); found {
		t.Log(strings.Join(refusal.Log[max(0, len(refusal.Log)-30):], "\n"))
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	file, record := readObject(t, result)
	runner := ir.NewRunner(a)
	for _, frame := range frames {
		run, err := runner.Run(ir.World{Packet: frame})
		if err != nil {
			t.Fatal(err)
		}
		got, err := program.Run(frame, xdp.RunOptions{})
		if err != nil {
			t.Fatal(err)
		}
		want := xdp.Drop
		if run.Exit.Verdict == ir.Accept {
			want, accepted = xdp.Pass, accepted+1
		}
		if got.Action != want {
			t.Fatalf("%v, want %v, for the %d bytes %.200x", got.Action, want, len(frame), frame)
		}
		if want == xdp.Drop || record == nil {
			continue
		}
		what := fmt.Sprintf("the %d bytes %.200x", len(frame), frame)
		wantRecord(t, file, record, got.Record, outputValues(a, runner), what)
	}
	return accepted
}

func wantRecord(
	t *testing.T, file *object.Object, record *object.Record, value []byte, outputs map[string]*big.Int, what string,
) {
	t.Helper()
	for _, member := range record.Members {
		want := outputs[element.ReplaceAllString(strings.TrimPrefix(file.Build.Root+"."+member.Path, "."), "[$1]")]
		if want != nil && want.Sign() < 0 {
			want.Add(want, new(big.Int).Lsh(big.NewInt(1), uint(member.Width)))
		}
		if got := member.Value(value); want == nil || got.Cmp(want) != 0 {
			t.Fatalf("%s is %#x, want %#x, for %s", member.Path, got, want, what)
		}
	}
}

// outputValues gives the numbers that the latest run left, by the path of their member.
func outputValues(a *ir.Automaton, runner *ir.Runner) map[string]*big.Int {
	values := map[string]*big.Int{}
	for _, output := range a.Outputs {
		limbs, value := runner.Values(output.Value), new(big.Int)
		for _, limb := range limbs {
			value.Lsh(value, 64).Or(value, new(big.Int).SetUint64(limb))
		}
		switch {
		case output.Kind == ir.Validity:
			values[output.Path+"."+object.ValidMember] = value
		case output.Kind == ir.Varbit:
			values[output.Path+"."+object.VarbitOffset] = new(big.Int).SetUint64(limbs[0])
			values[output.Path+"."+object.VarbitLength] = new(big.Int).SetUint64(limbs[1])
		case output.Kind == ir.Signed && value.Bit(output.Width-1) == 1:
			values[output.Path] = value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(output.Width)))
		default:
			values[output.Path] = value
		}
	}
	return values
}
