package parsegate_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

func baseline(t testing.TB, name string) *parsegate.Parser {
	return load(t, testenv.BaselineSpec(t, name), parsegate.LoadOptions{})
}

func build(t testing.TB, spec *parsegate.Parser, options parsegate.BuildOptions) *parsegate.BuildResult {
	t.Helper()
	built, err := parsegate.Build(t.Context(), spec, options)
	if err != nil {
		t.Fatal(err)
	}
	wantHolds(t, built.Result)
	return built
}

func TestBaselinesEqualTheirC(t *testing.T) {
	for _, name := range testenv.Baselines {
		for _, version := range []int{14, 19} {
			for _, build := range [][2]string{{"1", "v1"}, {"1", "v3"}, {"2", "v1"}, {"2", "v3"}} {
				clang := testenv.Clang{Version: version, Opt: build[0], CPU: build[1]}
				t.Run(name+"/"+clang.String(), func(t *testing.T) {
					t.Parallel()
					wantHolds(t, mustCheck(t, baseline(t, name), load(t, clang.Baseline(t, name), parsegate.LoadOptions{}), claimOptions{}))
				})
			}
		}
	}
}

func TestMutantsFailWithAPacketThatTheKernelConfirms(t *testing.T) {
	count := 0
	for _, name := range testenv.Baselines {
		for _, mutant := range testenv.Mutants(t, name) {
			count++
			t.Run(mutant, func(t *testing.T) {
				t.Parallel()
				path := testenv.Clang{}.Mutant(t, mutant)
				result := mustCheck(t, baseline(t, name), load(t, path, parsegate.LoadOptions{}), claimOptions{})
				if result.Outcome != parsegate.Fails {
					t.Fatalf("%s; want fails", summary(result, nil))
				}
				testenv.NeedKernel(t)
				if want := [2]string{"in the reference interpreter", inKernel}; result.Replays[0] != want {
					t.Errorf("replayed %q", result.Replays[0])
				}
				packet := result.Witnesses[0].Packet
				right, wrong := testRun(t, testenv.ReadFile(t, testenv.Clang{}.Baseline(t, name)), packet), testRun(t, testenv.ReadFile(t, path), packet)
				if right.Action == wrong.Action && bytes.Equal(right.Record, wrong.Record) {
					t.Errorf("in the kernel, the baseline and its mutant agree on %x", packet)
				}
			})
		}
	}
	if count != 12 {
		t.Errorf("%d mutants, want 12", count)
	}
}

func testRun(t *testing.T, code, frame []byte) xdp.Result {
	t.Helper()
	program, err := xdp.Load(code, xdp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	result, err := program.Run(frame, xdp.RunOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// vector is a line of a case's vectors.jsonl.
type vector struct {
	Packet       string            `json:"packet"`
	Verdict      string            `json:"verdict"`
	Error        string            `json:"error"`
	ConsumedBits int               `json:"consumed_bits"`
	Valid        []string          `json:"valid"`
	Fields       map[string]string `json:"fields"`
}

// eachVector calls visit for each case, with its vectors and their packets.
func eachVector(t *testing.T, visit func(t *testing.T, spec *parsegate.Parser) func(want vector, packet []byte)) {
	specs, _ := filepath.Glob(filepath.Join(testenv.Testdata(t, "cases"), "*", "case.p4"))
	if len(specs) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range specs {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			try := visit(t, load(t, path, parsegate.LoadOptions{}))
			for line := range bytes.Lines(testenv.ReadFile(t, filepath.Join(filepath.Dir(path), "vectors.jsonl"))) {
				var want vector
				err := json.Unmarshal(line, &want)
				packet, hexErr := hex.DecodeString(want.Packet)
				if err := errors.Join(err, hexErr); err != nil {
					t.Fatal(err)
				}
				slices.Sort(want.Valid)
				try(want, packet)
			}
		})
	}
}

func (want vector) expect(t *testing.T, got vector) {
	t.Helper()
	slices.Sort(got.Valid)
	if got.Verdict != want.Verdict || got.Error != want.Error || got.ConsumedBits != want.ConsumedBits || !slices.Equal(got.Valid, want.Valid) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	for path, value := range want.Fields {
		if got.Fields[path] != value {
			t.Errorf("%s: %s is %s, want %s", want.Packet, path, got.Fields[path], value)
		}
	}
}

func TestCasesInTheInterpreter(t *testing.T) {
	eachVector(t, func(t *testing.T, spec *parsegate.Parser) func(vector, []byte) {
		machine, err := spec.Interpreter(false)
		if err != nil {
			t.Fatal(err)
		}
		return func(want vector, packet []byte) {
			result, err := machine.Run(packet)
			if err != nil {
				t.Fatal(err)
			}
			var got vector
			if text, err := json.Marshal(result); err != nil || json.Unmarshal(text, &got) != nil {
				t.Fatalf("%s: %v", text, err)
			}
			want.expect(t, got)
		}
	})
}

func TestCasesInTheKernel(t *testing.T) {
	eachVector(t, func(t *testing.T, spec *parsegate.Parser) func(vector, []byte) {
		code := build(t, spec, parsegate.BuildOptions{}).Object
		testenv.NeedKernel(t)
		return func(want vector, packet []byte) {
			result := testRun(t, code, packet)
			got := vector{Verdict: map[xdp.Action]string{xdp.Pass: "accept", xdp.Drop: "reject"}[result.Action]}
			if result.Action == xdp.Pass {
				got.Valid, got.Fields = readRecord(t, spec, code, result.Record, packet)
			}
			want.Error, want.ConsumedBits = "", 0 // an object gives neither
			want.expect(t, got)
		}
	})
}

// readRecord gives a record in the terms of a vector.
func readRecord(t *testing.T, spec *parsegate.Parser, code, record, packet []byte) (valid []string, fields map[string]string) {
	file, err := object.Read("case.o", code)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := file.Record("")
	if err != nil {
		t.Fatal(err)
	}
	members := map[string]*big.Int{}
	for _, member := range layout.Members {
		members[strings.TrimPrefix(file.Build.Root+"."+member.Path, ".")] = member.Value(record)
	}
	for _, header := range spec.Program().Headers {
		if members[header.Path+"."+object.ValidMember].Sign() != 0 {
			valid = append(valid, header.Path)
		}
	}
	fields = map[string]string{}
	for _, output := range spec.Program().Outputs {
		value, width := members[output.Path], output.Ref.Type().Width
		if value == nil {
			width = int(members[output.Path+"."+object.VarbitLength].Int64())
			after := 8*len(packet) - int(members[output.Path+"."+object.VarbitOffset].Int64()) - width
			value = new(big.Int).Rsh(new(big.Int).SetBytes(packet), uint(after))
		}
		fields[output.Path] = "0x" + value.Mod(value, new(big.Int).Lsh(big.NewInt(1), uint(width))).Text(16)
	}
	return valid, fields
}

func TestCompiledCodeMustWriteZeroWhereTheSpecSetsNothing(t *testing.T) {
	sometimes := snippet{meta: "bit<8> m;", body: takeX + "if (hdr.x.a == 1) { meta.m = hdr.x.b; } " + accept}
	spec, options := loadText(t, "spec.p4", sometimes.source(), parsegate.LoadOptions{}), parsegate.BuildOptions{Export: list("meta")}
	build(t, spec, options)

	always := build(t, loadText(t, "other.p4", setsM("bit<8>", "hdr.x.b").source(), parsegate.LoadOptions{}), options).Object
	options.Rewrite = func([]byte) ([]byte, error) { return always, nil }
	built, err := parsegate.Build(t.Context(), spec, options)
	wantAnswer(t, built.Result, err, "fails: field meta.m")
	if built.Object != nil {
		t.Error("an object that is not proven was returned")
	}
}

func TestBuildRefusesARecordThatLeavesOutAnExport(t *testing.T) {
	spec := loadText(t, "spec.p4", takesY.source(), parsegate.LoadOptions{})
	for _, narrow := range []string{"none", "hdr.x"} {
		partial := build(t, spec, parsegate.BuildOptions{Export: list(narrow)}).Object
		built, err := parsegate.Build(t.Context(), spec, parsegate.BuildOptions{Rewrite: func([]byte) ([]byte, error) { return partial, nil }})
		if err != nil || built.Outcome != parsegate.Undecided || !strings.Contains(built.Reason, "hdr.y") || built.Object != nil {
			t.Errorf("with --export %s: %s", narrow, summary(built.Result, err))
		}
	}
}

func TestBuildTriesPlainerCode(t *testing.T) {
	attempts := 0
	built := build(t, baseline(t, "filter"), parsegate.BuildOptions{Rewrite: func(code []byte) ([]byte, error) {
		attempts++
		if attempts == 1 {
			return code[:100], nil
		}
		return code, nil
	}})
	if attempts != 2 || !bytes.Equal(built.Object, built.Proof.Object()) {
		t.Errorf("%d attempts; the object is the one proven: %v", attempts, bytes.Equal(built.Object, built.Proof.Object()))
	}
}

func TestDoneContextGivesUndecided(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("enough"))
	spec := baseline(t, "flowkey")
	result, err := parsegate.Check(ctx, spec, spec, parsegate.CheckOptions{})
	wantAnswer(t, result, err, "undecided: enough")
	built, err := parsegate.Build(ctx, spec, parsegate.BuildOptions{})
	wantAnswer(t, built.Result, err, "undecided: enough")
}

func TestSpecsAsEditorsSaveThem(t *testing.T) {
	clean := string(testenv.ReadFile(t, testenv.BaselineSpec(t, "flowkey")))
	options := parsegate.BuildOptions{Export: list("key")}
	want := instructions(t, build(t, loadText(t, "flowkey.p4", clean, parsegate.LoadOptions{}), options).Object)
	for name, source := range map[string]string{
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":    "\ufeff" + clean,
		"tabs":               strings.ReplaceAll(clean, "    ", "\t"),
		"no final newline":   strings.TrimRight(clean, "\n"),
		"non-ASCII comments": strings.ReplaceAll(clean, "// ", "// größe 長さ 🙂 "),
		"Latin-1 comments":   strings.ReplaceAll(clean, "// ", "// gr\xf6\xdfe "),
	} {
		t.Run(name, func(t *testing.T) {
			spec := loadText(t, "flowkey.p4", source, parsegate.LoadOptions{})
			wantHolds(t, mustCheck(t, baseline(t, "flowkey"), spec, claimOptions{Errors: true}))
			if got := instructions(t, build(t, spec, options).Object); !bytes.Equal(got, want) {
				t.Error("the code differs from that of the clean file")
			}
		})
	}
}

func instructions(t *testing.T, code []byte) []byte {
	_, program, err := xdp.ReadSpec(code, xdp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var encoded bytes.Buffer
	if err := program.Instructions.Marshal(&encoded, program.ByteOrder); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}
