package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
)

func verifyCommand(c *console) *cobra.Command {
	var (
		load       loadFlags
		options    parsegate.VerifyOptions
		exact      bool
		zeroInputs bool
		limit      limits
	)
	cmd := &cobra.Command{
		Use:   "verify CERT A B",
		Short: "Re-check a certificate without searching",
		Long: `Re-check a certificate without searching, and print the claim that it proves.

The claim is the one that the flags state, as in check. A certificate that was made for other options
is refused with exit status 1, and the refusal gives the flags that would match. With --exact=false,
each option that is not given is taken from the certificate, which may make the claim very narrow.

If the proof of an earlier release no longer fits, the claim is proven afresh, and a note says so.`,
		Example: `  parsegate verify edge.cert edge.p4 edge.o`,
		Args:    operands(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			sides, err := load.sides(2)
			if err != nil {
				return err
			}
			limit = limit.reading(args[1:]...)
			result, err := orUndecided(within(c, limit, func(ctx context.Context, _ progress) (*parsegate.Result, error) {
				certificate, stored, err := parsegate.ReadCertificate(args[0])
				if err != nil {
					return nil, err
				}
				sides[0].ZeroInputs = zeroInputs
				terms := parsegate.Terms{ClaimOptions: options.ClaimOptions, Left: sides[0], Right: sides[1]}
				if !exact {
					inherit(&terms, stored, cmd.Flags().Changed)
				}
				left, right, err := load.pair(ctx, [2]string(args[1:]), [2]parsegate.LoadOptions{terms.Left, terms.Right})
				if err != nil {
					return nil, err
				}
				options.ClaimOptions = terms.ClaimOptions
				return parsegate.Verify(ctx, certificate, left, right, options)
			}))
			if refusal, ok := errors.AsType[*parsegate.RefusedError](err); ok {
				c.printRefusal(args[0], refusal)
				return exitFails
			}
			if err != nil {
				return err
			}
			new(resultFlags).print(c, c.newReport(result, args[1], args[2]))
			return exitFor(result.Outcome)
		},
	}
	cmd.Flags().StringVar(&options.SMTLIB, "smtlib", "", "write each obligation to `DIR`, for any other solver")
	cmd.Flags().BoolVar(&exact, "exact", true,
		"the claim is the one given here; =false takes options from the certificate")
	cmd.Flags().BoolVar(&zeroInputs, "zero-inputs", false,
		"the inputs of A that --set leaves open are zero, as in build")
	cmd.Flags().BoolVar(&options.Deployed, "deployed", false,
		"B is a deployed variant, whose counters stand for its verdict")
	addSolverFlag(cmd, &options.Solver)
	addClaimFlags(cmd, &options.ClaimOptions)
	load.addP4(cmd)
	load.addObject(cmd)
	load.addDesign(cmd)
	limit.add(cmd)
	return cmd
}

func (c *console) printRefusal(path string, refusal *parsegate.RefusedError) {
	reason := refusal.Reason
	if refusal.MadeFor != nil {
		reason += "; " + remedyFor(*refusal.MadeFor)
	}
	if c.json {
		c.printJSON(bareOutcome{currentVersion, "refused", reason})
	} else {
		c.printf("%s: certificate refused: %s\n", path, reason)
	}
}

// inherit fills in from a certificate each option whose flag was not given.
func inherit(terms *parsegate.Terms, stored parsegate.Terms, given func(flag string) bool) {
	take(given("compare"), &terms.Compare, stored.Compare)
	take(given("errors"), &terms.Errors, stored.Errors)
	take(given("assume"), &terms.Assume, stored.Assume)
	take(given("require"), &terms.Require, stored.Require)
	take(given("pair"), &terms.Pair, stored.Pair)
	take(given("export"), &terms.Export, stored.Export)
	take(given("ignore"), &terms.Ignore, stored.Ignore)
	take(given("max-frame"), &terms.MaxFrame, stored.MaxFrame)
	take(given("first-buffer"), &terms.FirstBuffer, stored.FirstBuffer)
	take(given("deployed"), &terms.Deployed, stored.Deployed)
	sides := map[*parsegate.LoadOptions]parsegate.LoadOptions{&terms.Left: stored.Left, &terms.Right: stored.Right}
	for side, from := range sides {
		take(given("zero-inputs"), &side.ZeroInputs, from.ZeroInputs)
		take(given("define"), &side.Defines, from.Defines)
		take(given("parser"), &side.Parser, from.Parser)
		take(given("set"), &side.Set, from.Set)
		take(given("unspecified"), &side.Unspecified, from.Unspecified)
		take(given("program"), &side.Program, from.Program)
		take(given("accept"), &side.Accept, from.Accept)
		take(given("at"), &side.At, from.At)
		take(given("maps"), &side.EmptyMaps, from.EmptyMaps)
		take(given("record"), &side.Record, from.Record)
		inheritDesign(&side.Design, from.Design, given)
	}
}

func take[T any](given bool, option *T, stored T) {
	if !given {
		*option = stored
	}
}
