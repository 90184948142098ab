package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/shell"
)

// remedyFor says which flags of verify state the claim that has these terms.
func remedyFor(terms parsegate.Terms) string {
	flags := append(claimFlags(terms.ClaimOptions), sideFlags(terms.Left, terms.Right)...)
	if len(flags) == 0 {
		return "it proves the claim that no flag narrows or widens"
	}
	return "it proves the claim of these flags:\n  " + shell.Command(flags...)
}

// flagList is the words of some flags.
type flagList []string

func (l *flagList) add(flag string, values ...string) {
	for _, value := range values {
		*l = append(*l, flag, value)
	}
}

func (l *flagList) addIf(set bool, words ...string) {
	if set {
		*l = append(*l, words...)
	}
}

// addPerSide adds a flag that applies to both sides if given once, and to each in turn if given twice.
func (l *flagList) addPerSide(flag, left, right string) {
	if left != right {
		l.add(flag, left, right)
	} else if left != "" {
		l.add(flag, left)
	}
}

func claimFlags(o parsegate.ClaimOptions) (flags flagList) {
	flags.addIf(o.Compare != parsegate.CompareFields, "--compare", o.Compare.String())
	flags.addIf(o.Errors, "--errors")
	if o.FirstBuffer != nil {
		flags.add("--first-buffer", strconv.Itoa(*o.FirstBuffer))
	}
	flags.add("--assume", o.Assume...)
	flags.add("--require", o.Require...)
	flags.add("--pair", o.Pair...)
	flags.addIf(len(o.Export) > 0, "--export", strings.Join(o.Export, ","))
	flags.addIf(o.MaxFrame != 0 && o.MaxFrame != claim.DefaultMaxFrame, "--max-frame", strconv.Itoa(o.MaxFrame))
	flags.addIf(len(o.Ignore) > 0, "--ignore", strings.Join(o.Ignore, ","))
	flags.addIf(o.Deployed, "--deployed")
	return flags
}

// sideFlags relies on each side keeping only the options that apply to its kind.
func sideFlags(left, right parsegate.LoadOptions) (flags flagList) {
	either := func(x, y []string) []string {
		if len(x) > 0 {
			return x
		}
		return y
	}
	reading, accept := max(left.Unspecified, right.Unspecified), either(left.Accept, right.Accept)
	flags.add("-D", either(left.Defines, right.Defines)...)
	flags.addPerSide("--parser", left.Parser, right.Parser)
	flags.add("--set", slices.Compact(slices.Sorted(slices.Values(slices.Concat(left.Set, right.Set))))...)
	flags.addIf(reading != parsegate.Any, "--unspecified", reading.String())
	flags.addIf(left.ZeroInputs, "--zero-inputs")
	flags.addPerSide("--program", left.Program, right.Program)
	flags.addIf(len(accept) > 0, "--accept", strings.Join(accept, ","))
	flags.addPerSide("--at", left.At, right.At)
	flags.addIf(left.EmptyMaps || right.EmptyMaps, "--maps", "empty")
	flags.addPerSide("--record", left.Record, right.Record)
	return append(flags, designFlags(left.Design, right.Design)...)
}
