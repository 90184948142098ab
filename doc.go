// Package parsegate proves packet parsers equal, and compiles them from P4 to XDP, TC and Verilog.
//
// [Load] reads a P4 spec, an XDP or TC object, or a design. [Check] compares two of them, and [Audit]
// finds the holes in one. [Build] and [BuildVerilog] compile a spec and prove what they made, [Deploy]
// attaches a proven parser, and [Verify] re-checks a certificate without searching.
//
// "Does not hold" and "undecided" are results, not errors: look at [Result.Outcome]. An error
// means that the input or the options are at fault.
package parsegate
