package main

import (
	"fmt"
	"path/filepath"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/report"
)

// programResult is what gen says of an object.
type programResult struct {
	versioned
	Output   string    `json:"output"`
	Packets  int       `json:"packets"`
	Accepted int       `json:"accepted"`
	Branches siteTally `json:"branches"`
	Gaps     []gap     `json:"gaps"`
}

func summariseProgram(output string, coverage *equiv.ProgramCoverage) *programResult {
	r := &programResult{versioned: currentVersion, Output: output, Packets: len(coverage.Packets), Gaps: []gap{}}
	for _, packet := range coverage.Packets {
		if packet.Exit.Verdict == ir.Accept {
			r.Accepted++
		}
	}
	for _, branch := range coverage.Branches {
		r.Branches.Total++
		if branch.Status == equiv.Reached {
			r.Branches.Reached++
		}
		// A branch that is missed speaks for all that lies behind it.
		if branch.IsFirst {
			r.Gaps = append(r.Gaps, gap{
				Kind: "branch", Pos: branch.From.Pos, Status: branch.Status.String(), Text: describeBranch(branch),
				State: fmt.Sprint("instruction ", branch.From.Number), Target: fmt.Sprint("instruction ", branch.To.Number),
			})
		}
	}
	return r
}

func describeBranch(branch equiv.Branch) string {
	subject := fmt.Sprintf("the branch from instruction %d to %d", branch.From.Number, branch.To.Number)
	if to := branch.To.Pos; to.Line > 0 {
		subject += fmt.Sprintf(" (%s:%d)", filepath.Base(to.File), to.Line)
	}
	switch branch.Status {
	case equiv.Unreachable:
		return subject + " is unreachable"
	case equiv.NeedsInputs:
		return subject + " is not reached just after loading: it needs a map entry, a global, a result of a helper " +
			"or a longer frame"
	default:
		return fmt.Sprintf("%s is not reached: it may follow what parsegate does not model, or over %d turns of a loop",
			subject, equiv.MaxCoverTurns)
	}
}

func (r *programResult) print(c *console) {
	if c.json {
		c.printJSON(r)
		return
	}
	c.printf("wrote %s to %s: %d accepted, %s\n",
		report.Count(r.Packets, "packet"), outputName(r.Output), r.Accepted, report.Count(r.Packets-r.Accepted, "other"))
	c.printf("reached: %d of %d branches\n", r.Branches.Reached, r.Branches.Total)
	printGaps(c, r.Gaps)
}
