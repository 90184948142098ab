package rtl_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/testenv"
)

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// including is typeDesign, which is right if the file that it includes defines BAD as 0.
func including(t *testing.T, name string) string {
	return "`include \"" + name + "\"\n" + edited(t, typeDesign, unless("wire bad = `BAD;")...)
}

const (
	rightInclude = "`define BAD 0\n"
	wrongInclude = "`define BAD 1\n"
)

func TestCertificateBindsIncludes(t *testing.T) {
	needTools(t)
	spec, dir := load(t, "link.p4", typeSpec, rtl.Options{}), t.TempDir()
	with := func(include string) *check.Parser {
		writeFiles(t, dir, map[string]string{"a b/outer.vh": "`include \"inner.vh\"\n", "a b/inner.vh": include})
		return load(t, filepath.Join(dir, "link.v"), including(t, "a b/outer.vh"), rtl.Options{})
	}
	design := with(rightInclude)
	if !slices.Contains(design.Files(), filepath.Join(dir, "a b/inner.vh")) {
		t.Errorf("the files are %q", design.Files())
	}
	good := compare(t, spec, design, claim.ClaimOptions{})
	expect(t, good, cert.Holds)
	// The first certificates of designs had only the named files.
	early := *good.Certificate
	early.Inputs[claim.Right] = early.Inputs[claim.Right][:1]
	for _, c := range []struct {
		certificate   *cert.Certificate
		include, want string
	}{
		{good.Certificate, rightInclude, "holds"},
		{good.Certificate, rightInclude + "// changed\n", "unbound"},
		{&early, rightInclude, "holds"},
		{&early, wrongInclude, "refused"},
	} {
		statement := testenv.Must(claim.State(spec.Input(), with(c.include).Input(), claim.ClaimOptions{}))(t)
		_, err := cert.Verify(t.Context(), statement, c.certificate, cert.Embedded)
		refusal, isRefused := errors.AsType[*cert.RefusedError](err)
		if (err == nil) != (c.want == "holds") || (isRefused && refusal.Unbound) != (c.want == "unbound") {
			t.Errorf("%q: %v, want %s", c.include, err, c.want)
		}
	}
	expect(t, compare(t, spec, with(wrongInclude), claim.ClaimOptions{}), cert.Fails)
}

// Yosys runs in a scratch directory, on copies. A file of the same name elsewhere must not pass for the design's own.
func TestIncludesAreTheDesignsOwn(t *testing.T) {
	needTools(t)
	spec, dir, scratch := load(t, "link.p4", typeSpec, rtl.Options{}), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	writeFiles(t, scratch, map[string]string{"common.vh": rightInclude})
	writeFiles(t, dir, map[string]string{
		"common.vh": wrongInclude, "top/undefined.v": wrongInclude,
		"top/own.vh": rightInclude, "sub/own.vh": wrongInclude, "sub/link.v": including(t, "own.vh"),
	})
	top := filepath.Join(dir, "top", "link.v")
	for _, name := range []string{"../common.vh", "undefined.v"} {
		expect(t, compare(t, spec, load(t, top, including(t, name), rtl.Options{}), claim.ClaimOptions{}), cert.Fails)
	}
	design := load(t, top, "", rtl.Options{Sources: []string{filepath.Join(dir, "sub", "link.v")}})
	if result := compare(t, spec, design, claim.ClaimOptions{}); result.Outcome == cert.Holds {
		t.Error("a source was read with the neighbour of another")
	}
}

// Yosys would take the first module for the top, and never see the one that has it as a part.
func TestNoByteHidesTheRestOfAFile(t *testing.T) {
	needTools(t)
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"marked.vh": "\ufeff// nothing\n"})
	for tail, want := range map[string]string{
		"\ufeffmodule outer; endmodule":                   `no further than "\ufeff"`,
		"/* é */\u00a0module outer; endmodule":            `no further than "\u00a0"`,
		"\xffmodule outer; endmodule":                     `no further than "\xff"`,
		"`include \"marked.vh\"\nmodule outer; endmodule": "marked.vh:1",
		"/* \x00 */\nmodule outer; endmodule":             `no further than "\x00"`,
		"/* module outer; endmodule":                      `no further than "/*"`,
		"// é \" \n/* é\n é */":                           "<nil>",
	} {
		source := "\ufeff" + edited(t, typeDesign) + "\n" + tail + "\n"
		_, err := check.LoadBytes(filepath.Join(dir, "link.v"), []byte(source), claim.LoadOptions{})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", tail, err)
		}
	}
}
