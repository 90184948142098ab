package bindings

import (
	"fmt"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
)

// functionDeclarations declares a compiled function and its codes. Its record, if any, is declared before.
func functionDeclarations(o *object.Object) string {
	build := o.Build
	var text strings.Builder
	code := func(suffix string, value int, meaning string) {
		fmt.Fprintf(&text, "\t%s_%s = %d,%s\n", build.Symbol, suffix, value, meaning)
	}
	fmt.Fprintf(&text, "/* What %s returns. */\nenum {\n", build.Symbol)
	code("ACCEPT", 0, "")
	for i, reason := range build.Codes {
		if reason == "" {
			code("REJECT", object.TooShortCode+i, " /* transition reject, with no error */")
		} else {
			code("ERROR_"+reason, object.TooShortCode+i, "")
		}
	}
	context, record := "xdp_md", ""
	if build.Hook.Kind() == object.TC {
		context = "__sk_buff"
	}
	if o.RecordType() != nil {
		code("NO_RECORD", object.NoRecordCode, " /* out is a null pointer */")
		record = ", struct record *out"
	}
	fmt.Fprintf(&text, "};\n\nstruct %[1]s;\n\n/* Link it with: bpftool gen object */\n", context)
	fmt.Fprintf(&text, "extern int %s(struct %s *ctx%s);\n", build.Symbol, context, record)
	return text.String()
}
