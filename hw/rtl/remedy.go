package rtl

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// plainText gives a file as the tools can read it. Yosys takes a byte-order mark for the end of the file.
func plainText(file ir.Source) ([]byte, error) {
	if bytes.HasPrefix(file.Data, []byte("\xff\xfe")) || bytes.HasPrefix(file.Data, []byte("\xfe\xff")) {
		return nil, diag.Errorf(diag.Pos{File: file.Name}, "the file is in UTF-16; save it as UTF-8")
	}
	file.Data = bytes.TrimPrefix(file.Data, []byte("\ufeff"))
	return file.Data, refuseEarlyEnd(file)
}

// freeTextOrEnd matches a comment, a string or an escaped name. Its group matches what is left of "/*", and
// whatever else is not ASCII.
var freeTextOrEnd = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|\\\S+|(/\*|[^[:ascii:]])`)

// refuseEarlyEnd refuses text that Yosys may stop reading without a word, if it lies between two modules. It would
// then take a part of the design for its top. A zero byte cuts off the end of its comment.
func refuseEarlyEnd(file ir.Source) error {
	refuse := func(from, to int) error {
		pos := diag.Pos{File: file.Name, Line: 1 + bytes.Count(file.Data[:from], []byte("\n"))}
		return diag.Errorf(pos, "Yosys would read no further than %+q", file.Data[from:to])
	}
	if at := bytes.IndexByte(file.Data, 0); at >= 0 {
		return refuse(at, at+1)
	}
	for _, match := range freeTextOrEnd.FindAllSubmatchIndex(file.Data, -1) {
		if match[2] >= 0 {
			return refuse(match[2], match[3])
		}
	}
	return nil
}

var systemVerilogWord = regexp.MustCompile(`\b(always_ff|always_comb|typedef|(input|output)\s+logic)\b`)

// remedy gives advice to follow a complaint of Yosys, or nothing.
func remedy(complaint string, text Text) string {
	isMisnamed := func(file ir.Source) bool {
		return filepath.Ext(file.Name) != ".sv" && systemVerilogWord.Match(file.Data)
	}
	switch {
	case strings.Contains(complaint, "is not part of the design"):
		return "; name its file with " + string(option.Sources)
	case strings.Contains(complaint, "open include file"):
		return "; name its directory with " + string(option.IncludeDirs)
	case strings.Contains(complaint, "no top module"), strings.Contains(complaint, "unexpected end of file"):
		return "; Yosys stops at a byte in the code that is not ASCII, such as the byte-order mark of an included file"
	case strings.Contains(complaint, "syntax error") && slices.ContainsFunc(text.Files, isMisnamed):
		return "; SystemVerilog is read only from a file whose name ends in .sv"
	default:
		return ""
	}
}
