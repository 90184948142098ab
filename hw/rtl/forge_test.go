package rtl_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// forgery is a copy of a certificate, bound to a false statement.
type forgery struct {
	*cert.Certificate
	design *clocked.Argument
}

func forge(t *testing.T, text []byte, statement *claim.Statement) forgery {
	copied, err := cert.Read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	c, err := statement.Claim()
	if err != nil {
		t.Fatal(err)
	}
	copied.Inputs = cert.Digests(c)
	return forgery{copied, copied.Design}
}

func (f forgery) add(entry term.Entry) int {
	f.Terms = append(f.Terms, entry)
	return len(f.Terms) - 1
}

func (f forgery) symbol(name string) int {
	return f.add(term.Entry{Op: term.OpInput, Width: 1, Name: name})
}

func (f forgery) falsehood() int { return f.add(term.Entry{Op: term.OpConst, Width: 1}) }

func TestForgedArgumentsAreRefused(t *testing.T) {
	needTools(t)
	spec := load(t, "link.p4", typeSpec, rtl.Options{})
	good := compare(t, spec, load(t, "link.v", typeDesign, rtl.Options{}), claim.ClaimOptions{})
	var stored bytes.Buffer
	if err := good.Certificate.Write(&stored); err != nil {
		t.Fatal(err)
	}
	wrong := load(t, "link.v", edited(t, typeDesign, "kind != 0,", "kind > 1,"), rtl.Options{})
	statement, err := claim.State(spec.Input(), wrong.Input(), claim.ClaimOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(forgery){
		"missing or wrong": func(forgery) {},
		"no argument":      func(f forgery) { f.Design = nil },
		"not between":      func(f forgery) { f.design.States = nil },
		"ruled out":        func(f forgery) { f.design.States[0].Last.To = clocked.Never },
		"lead between":     func(f forgery) { f.design.States[0].Last.To = 1 },
		"has no moves":     func(f forgery) { f.design.States[0].Within = &clocked.Move{} },
		"cannot be read":   func(f forgery) { f.design.Timing.Lags = map[string]int{"kind": 1} },
		"out of range":     func(f forgery) { f.design.Delay = -1 },
		"first state can":  func(f forgery) { f.design.States[0].Facts = []int{f.falsehood()} },
		"lemma 0":          func(f forgery) { f.design.Lemmas = []clocked.Lemma{{Holds: f.falsehood()}} },
		"its cut says":     func(f forgery) { f.design.Legs[0].Cut = []clocked.Restated{} },
		"points at nothing": func(f forgery) {
			f.design.Lemmas = []clocked.Lemma{{Holds: f.falsehood(), Reason: clocked.Reason{Using: []int{0}}}}
		},
		"speak of in:valid": func(f forgery) { f.design.States[1].Facts = []int{f.symbol("in:valid")} },
		"speak of was:done": func(f forgery) { f.design.States[0].Facts = []int{f.symbol("was:done")} },
		"earlier terms": func(f forgery) {
			liar := f.symbol("ghost:liar")
			f.design.Ghosts = [][2]int{{liar, f.add(term.Entry{Op: term.OpNot, Width: 1, Args: []int{liar}})}}
		},
		"rest on each other": func(f forgery) {
			f.design.States[1].Equations = [][2]int{{f.symbol("reg:first"), f.symbol("reg:first")}}
		},
		"needs a beat": func(f forgery) {
			base := f.add(term.Entry{Op: term.OpConst, Width: term.MaxWidth})
			f.design.Lemmas = []clocked.Lemma{{Holds: f.falsehood(), Reason: clocked.Reason{Reads: [][2]int{{base, 0}}}}}
		},
		"result can be": func(f forgery) { f.design.States[0].Result.Cases = []int{f.falsehood()} },
	} {
		f := forge(t, stored.Bytes(), statement)
		change(f)
		_, err := cert.Verify(t.Context(), statement, f.Certificate, cert.Embedded)
		if _, refused := errors.AsType[*cert.RefusedError](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}

	// No change of a number may prove it, or make the checker panic.
	random := rand.New(rand.NewPCG(1, 1))
	numbers := regexp.MustCompile(`[\[,:]-?\d+`).FindAllIndex(stored.Bytes(), -1)
	for range 300 {
		at := numbers[1+random.IntN(len(numbers)-1)]
		text := string(stored.Bytes()[:at[0]+1]) + strconv.Itoa(random.IntN(20)) + string(stored.Bytes()[at[1]:])
		if proof, _ := cert.Verify(t.Context(), statement, forge(t, []byte(text), statement).Certificate, cert.Embedded); proof != nil {
			t.Fatalf("a false claim was proven by %s", text)
		}
	}
}
