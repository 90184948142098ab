package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/hw/rtl"
)

// loadFlags are the flags that say how to read a spec or an object.
type loadFlags struct {
	options parsegate.LoadOptions
	// parsers, programs, lookups and records hold one value for every operand, or one for each of two.
	parsers, programs, lookups, records []string
	maps                                mapsFlag
	cmd                                 *cobra.Command
}

var (
	specFlagNames   = []string{"include", "define", "parser", "unspecified"}
	objectFlagNames = []string{"program", "accept", "at", "maps", "record"}
)

func (l *loadFlags) addP4(cmd *cobra.Command) {
	l.cmd = cmd
	flags := cmd.Flags()
	flags.StringArrayVarP(&l.options.IncludeDirs, "include", "I", nil, "search `DIR` for included files")
	flags.StringArrayVarP(&l.options.Defines, "define", "D", nil, "define the macro `NAME[=VALUE]`")
	flags.StringArrayVar(&l.parsers, "parser", nil, "use the parser `NAME`, not the one that main leads to")
	flags.StringArrayVar(&l.options.Set, "set", nil, "fix an input, a value_set or an object's global, as `NAME=VALUE`")
	flags.TextVar(&l.options.Unspecified, "unspecified", parsegate.Any,
		"read invalid and unset values as `any|stale|zero`")
}

func (l *loadFlags) addObject(cmd *cobra.Command) {
	l.cmd = cmd
	flags := cmd.Flags()
	flags.StringArrayVar(&l.programs, "program", nil, "use the program `NAME`, if the object has several")
	flags.StringSliceVar(&l.options.Accept, "accept", nil,
		"the `ACTIONS` that mean accept, such as pass,tx (default pass)")
	flags.StringArrayVar(&l.lookups, "at", nil, "accept means reaching `lookup:MAP[#N]`, and its key is the output")
	flags.Var(&l.maps, "maps", "take the contents of maps as `unknown|empty`")
	flags.StringArrayVar(&l.records, "record", nil,
		"the array map or global struct `NAME` holds the outputs (default record)")
}

// addRun adds those flags of an object that a command needs which only runs it.
func (l *loadFlags) addRun(cmd *cobra.Command) {
	l.cmd = cmd
	cmd.Flags().StringArrayVar(&l.programs, "program", nil, "use the program `NAME`, if the object has several")
	cmd.Flags().StringSliceVar(&l.options.Accept, "accept", nil,
		"the `ACTIONS` that mean accept, such as pass,tx (default pass)")
}

// parser loads the only operand of a command.
func (l *loadFlags) parser(path string) (*parsegate.Parser, error) {
	// Reading a design may fail with advice about flags that these commands lack.
	if rtl.Recognises(path) {
		return nil, fmt.Errorf("%s: a design can only be checked against a P4 spec, or replayed", path)
	}
	sides, err := l.sides(1)
	if err != nil {
		return nil, err
	}
	p, err := parsegate.Load(path, sides[0])
	if err != nil {
		return nil, err
	}
	return p, l.refuseUnused(p)
}

// pair loads the two sides of a comparison.
func (l *loadFlags) pair(
	ctx context.Context, paths [2]string, sides [2]parsegate.LoadOptions,
) (left, right *parsegate.Parser, err error) {
	both, err := parsegate.LoadContext(ctx, paths[:], sides[:])
	if err != nil {
		return nil, nil, err
	}
	return both[0], both[1], l.refuseUnused(both...)
}

// sides is each for a command of one or two operands.
func (l *loadFlags) sides(count int) (sides [2]parsegate.LoadOptions, err error) {
	all, err := l.each(count)
	copy(sides[:], all)
	return sides, err
}

// each gives the options for each of count operands.
func (l *loadFlags) each(count int) (all []parsegate.LoadOptions, err error) {
	pick := func(flag string, values []string, operand int) string {
		switch given := len(values); {
		case given == 0:
			return ""
		case given == 1:
			return values[0]
		case given == count:
			return values[operand]
		case count <= 2:
			err = fmt.Errorf("--%s is given %d times, but there is only one for each operand", flag, given)
		default:
			err = fmt.Errorf("--%s is given %d times; give it once, or once for each of the %d operands",
				flag, given, count)
		}
		return ""
	}
	for operand := range count {
		o := l.options
		o.Parser = pick("parser", l.parsers, operand)
		o.Program = pick("program", l.programs, operand)
		o.At = pick("at", l.lookups, operand)
		o.Record = pick("record", l.records, operand)
		o.EmptyMaps = bool(l.maps)
		all = append(all, o)
	}
	return all, err
}

// refuseUnused refuses flags that would otherwise be ignored.
func (l *loadFlags) refuseUnused(parsers ...*parsegate.Parser) error {
	isSpec := func(p *parsegate.Parser) bool { return p.Input().NeedSpec() == nil }
	isObject := func(p *parsegate.Parser) bool { return p.IsObject() }
	if name := firstGiven(l.cmd, specFlagNames...); name != "" && !slices.ContainsFunc(parsers, isSpec) {
		return fmt.Errorf("--%s applies to a P4 spec, and there is none", name)
	}
	if name := firstGiven(l.cmd, objectFlagNames...); name != "" && !slices.ContainsFunc(parsers, isObject) {
		return fmt.Errorf("--%s applies to an object, and there is none", name)
	}
	return l.refuseUnusedDesign(parsers...)
}

// mapsFlag is true for empty maps.
type mapsFlag bool

func (m *mapsFlag) Type() string { return "string" }

func (m *mapsFlag) String() string {
	if *m {
		return "empty"
	}
	return "unknown"
}

func (m *mapsFlag) Set(value string) error {
	if value != "empty" && value != "unknown" {
		return errors.New("want unknown or empty")
	}
	*m = value == "empty"
	return nil
}

func addClaimFlags(cmd *cobra.Command, options *parsegate.ClaimOptions) {
	flags := cmd.Flags()
	flags.TextVar(&options.Compare, "compare", parsegate.CompareFields,
		"compare `verdict|length|fields`; each takes in those before it")
	flags.BoolVar(&options.Errors, "errors", false, "also compare the reject reasons of two specs")
	flags.StringArrayVar(&options.Assume, "assume", nil,
		"cover only packets that meet `EXPR`, a P4 condition over left. and right.")
	flags.StringArrayVar(&options.Require, "require", nil, "`EXPR` must hold when both sides accept")
	flags.StringArrayVar(&options.Pair, "pair", nil, "compare outputs of different names, as `LEFT=RIGHT[:be]`")
	flags.StringSliceVar(&options.Export, "export", nil, "compare only the outputs within `PATHS`, or none")
	addIgnoreFlag(cmd, &options.Ignore)
	addMaxFrameFlag(cmd, &options.MaxFrame)
	cmd.Flags().Func("first-buffer", "cover an xdp.frags program on frames split after `BYTES` or more",
		func(text string) error {
			least, err := strconv.Atoi(text)
			options.FirstBuffer = &least
			return err
		})
}

func addIgnoreFlag(cmd *cobra.Command, ignore *[]string) {
	cmd.Flags().StringSliceVar(ignore, "ignore", nil,
		"leave these `EFFECTS` of objects out: packet,maps,map:NAME,events,context,definitions; "+
			"or a doubt that an undecided result names")
}

func addMaxFrameFlag(cmd *cobra.Command, maxFrame *int) {
	cmd.Flags().IntVar(maxFrame, "max-frame", 0,
		"cover frames of up to `BYTES` in a proof about an object (default 9216, or more for TC and xdp.frags)")
}

func addSolverFlag(cmd *cobra.Command, solver *parsegate.Solver) {
	cmd.Flags().TextVar(solver, "solver", parsegate.Embedded, "re-check the proof with `embedded|z3`")
}

// noteZeroInputs says what a run of p takes for granted.
func (c *console) noteZeroInputs(p *parsegate.Parser) {
	if _, open := p.ZeroInputs(); len(open) > 0 {
		c.notef("taken as zero or empty, unless --set gives a value: %s", strings.Join(open, ", "))
	}
}
