package types_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
)

// run returns all that is true of the parse, in the words of MeaningCase.Want.
func run(t *testing.T, source, packetHex string) ([]string, error) {
	t.Helper()
	p, err := types.LoadSource("case.p4", []byte(source), types.Options{})
	if err != nil {
		t.Fatal(err)
	}
	types.CheckWellFormed(t, p)
	machine, err := interp.New(p, interp.Options{})
	if err != nil {
		return nil, err
	}
	packet, err := hex.DecodeString(packetHex)
	if err != nil {
		t.Fatal(err)
	}
	r, err := machine.Run(packet)
	if err != nil {
		return nil, err
	}
	var facts []string
	if !r.Accepted {
		facts = append(facts, "!"+r.Error)
	}
	for i, h := range p.Headers {
		facts = append(facts, map[bool]string{true: "+", false: "-"}[r.Valid(i)]+h.Path)
	}
	for i, o := range p.Outputs {
		if r.IsSet(i) {
			facts = append(facts, fmt.Sprintf("%s=%x", o.Path, r.Value(i)))
		} else {
			facts = append(facts, o.Path+"=?")
		}
	}
	if len(r.UnspecifiedReads) > 0 {
		t.Errorf("unspecified reads at %v", r.UnspecifiedReads)
	}
	return facts, nil
}

func TestMeaning(t *testing.T) {
	for _, c := range types.MeaningCases {
		t.Run(c.Name, func(t *testing.T) {
			facts, err := run(t, types.InState(c.Declarations, c.Locals, c.Body), c.Packet)
			if err != nil {
				t.Fatal(err)
			}
			if strings.HasPrefix(facts[0], "!") != strings.HasPrefix(c.Want, "!") {
				t.Errorf("wrong verdict: %v", facts)
			}
			for _, want := range strings.Fields(c.Want) {
				if !slices.Contains(facts, want) {
					t.Errorf("want %s, got %v", want, facts)
				}
			}
		})
	}
}

func TestParsedBytesFollowTheParser(t *testing.T) {
	facts, err := run(t, `#include <xsa.p4>
		header H { bit<8> size; } header V { bit<8> first; varbit<32> rest; }
		parser P(packet_in p, out H h, out V v, out bit<48> seen, inout standard_metadata_t s) {
			state start {
				seen[47:32] = s.parsed_bytes;
				p.extract(h);
				seen[31:16] = s.parsed_bytes;
				p.extract(v, (bit<32>)h.size);
				p.advance(8);
				seen[15:0] = s.parsed_bytes;
				transition accept;
			}
		}`, "1000000000")
	if err != nil || !slices.Contains(facts, "seen=10005") {
		t.Errorf("got %v, %v", facts, err)
	}
}

func TestInArgumentsDoNotFollowTheParser(t *testing.T) {
	facts, err := run(t, `#include <xsa.p4>
		header H { bit<8> x; }
		parser Sub(packet_in p, in bit<16> bytes, in standard_metadata_t all, out bit<32> seen) {
			state start { p.advance(8); seen = bytes ++ all.parsed_bytes; transition accept; }
		}
		parser P(packet_in p, out H h, out bit<32> seen, inout standard_metadata_t s) {
			state start { p.extract(h); Sub.apply(p, s.parsed_bytes, s, seen); transition accept; }
		}`, "0000")
	if err != nil || !slices.Contains(facts, "seen=10001") {
		t.Errorf("got %v, %v", facts, err)
	}
	_, err = run(t, `#include <tna.p4>
		header H { bit<8> first; bit<8> second; }
		parser Sub(packet_in p, out H h, in bit<16> sum) {
			state start { p.extract(h); h.first = sum[7:0]; transition accept; }
		}
		struct sums { bit<16> residual; }
		parser P(packet_in p, out H h, out sums s) {
			Checksum() ck;
			state start { ck.subtract_all_and_deposit(s.residual); Sub.apply(p, h, s.residual); transition accept; }
		}`, "0102")
	if limit := new(diag.LimitError); !errors.As(err, &limit) || !strings.Contains(err.Error(), "in argument") {
		t.Errorf("got %v, want a limit", err)
	}
}

func TestTwoDepositsInOneFieldGetNoMeaning(t *testing.T) {
	source := types.InState("#include <tna.p4>", "Checksum() a; Checksum() b;", `pkt.extract(hdr.h);
		if (hdr.h.first == 1) { a.subtract_all_and_deposit(m.wide[15:0]); }
		b.add(16w3); b.subtract_all_and_deposit(m.wide[15:0]); pkt.extract(hdr.g);`)
	if facts, err := run(t, source, "00000001"); err != nil || !slices.Contains(facts, "m.wide=2") {
		t.Errorf("with one deposit: got %v, %v", facts, err)
	}
	_, err := run(t, source, "01000001")
	if limit := new(diag.LimitError); !errors.As(err, &limit) {
		t.Errorf("with two: got %v, want a limit", err)
	}
}

func TestUnknownExternsGetNoMeaning(t *testing.T) {
	for _, source := range []string{
		types.InState("#include <xsa.p4>", "InternetChecksum() ck;", "ck.get(m.wide[15:0]);"),
		types.InState("#include <tna.p4>", "Checksum() ck;", "ck.subtract_all_and_deposit(m.wide[15:0]); pkt.advance(0);"),
		types.InState("extern bit<8> f();", "", "m.a = f();"),
		types.InState("extern InternetChecksum { InternetChecksum(); bit<16> get(); }", "InternetChecksum() ck;", "ck.get();"),
		types.InState("#include <psa.p4>", "Checksum<bit<16>>(PSA_HashAlgorithm_t.CRC16) ck;", "ck.get();"),
	} {
		_, err := run(t, source, "")
		if limit := new(diag.LimitError); !errors.As(err, &limit) {
			t.Errorf("got %v, want a limit", err)
		}
	}
}

// The interpreter computes on variables what the checker folds on constants.
func TestFoldingAgreesWithRunning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	forms := []string{"-x", "~x", "x << 3", "x >> 3", "x >> 70", "x << (bit<1>)y[0:0]", "(T)(x ++ y)", "(T)((x ++ y) >> 2)"}
	for op := range strings.FieldsSeq("+ - * |+| |-| & | ^") {
		forms = append(forms, "x "+op+" y")
	}
	for op := range strings.FieldsSeq("== != < <= > >=") {
		forms = append(forms, "x "+op+" y ? x : ~x")
	}
	for range 60 {
		typ := fmt.Sprintf("typedef %s<%d> T;", []string{"bit", "int"}[random.IntN(2)], []int{2, 3, 8, 64, 65}[random.IntN(5)])
		operand := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
		a, b := operand(), operand()
		body := fmt.Sprintf("const T kx = %d; const T ky = %d; T x = kx; T y = ky;\n", a, b)
		for _, form := range forms {
			folded := strings.NewReplacer("x", "kx", "y", "ky").Replace(form)
			body += fmt.Sprintf("{ const T k = %s; verify(k == (%s), error.NoMatch); }\n", folded, form)
		}
		if facts, err := run(t, types.InState(typ, "", body), ""); err != nil || facts[0][0] == '!' {
			t.Errorf("%s x = %d, y = %d: folding differs (error %v)", typ, a, b, err)
		}
	}
}
