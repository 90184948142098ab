package claim

import (
	"path/filepath"
	"strings"
)

// mistakenFile says what to do with a file that is no P4 and, by its name, was not meant to be. It gives nothing
// for any other name.
func mistakenFile(name string) string {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".c":
		return "C is read as an object; compile it with clang -O2 -g -target bpf -c"
	case ".s", ".ll", ".bc":
		return "a program is read as an object; compile it with clang -O2 -g -target bpf -c"
	case ".pcap", ".pcapng", ".cap":
		return "a capture stands where a parser should"
	case ".json":
		return "JSON is no parser; give the P4 source, not what a compiler made of it"
	case ".vhd", ".vhdl":
		return "VHDL is not read; a design must be Verilog, SystemVerilog or BTOR2"
	case ".v", ".sv", ".vh", ".svh":
		return "Verilog is read only from a file whose name ends in .v or .sv, in lower case"
	default:
		return ""
	}
}
