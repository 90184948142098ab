package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes one test case, or one for each witness. Two objects get that for each program, and one
// for each objection. Undecided is an error, not a skip, so that no dashboard shows it as a pass.
func (r *Report) WriteJUnit(w io.Writer) error {
	scope := printer{report: r}
	scope.rows(r.scope())
	base := junitCase{Class: "parsegate.check", Output: scope.String()}
	base.Name = r.name(claim.Left) + " against " + r.name(claim.Right)
	if len(r.Ignored) > 0 {
		base.Name += ", ignoring " + strings.Join(r.Ignored, ", ")
	}
	suite := junitSuite{Name: "parsegate"}
	for _, p := range r.Programs {
		own := base
		own.Name += ": " + p.title()
		suite.add(p.report.junitCases(own, p.Refusal)...)
	}
	for _, objection := range r.Objections {
		if r.refusedBy(objection) == nil {
			failed := base
			failed.Name += ": " + objection
			failed.Failure = &junitProblem{definitionRule, objection, objection}
			suite.add(failed)
		}
	}
	// The whole may be undecided although each program holds.
	if len(suite.Cases) == 0 || r.outcome != cert.Holds && suite.Failures+suite.Errors == 0 {
		suite.add(r.junitCases(base, "")...)
	}
	return suite.write(w)
}

func (s *junitSuite) write(w io.Writer) error {
	text, err := xml.MarshalIndent(junitSuites{Suite: *s}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func (s *junitSuite) add(cases ...junitCase) {
	for _, c := range cases {
		s.Cases = append(s.Cases, c)
		s.Tests++
		if c.Failure != nil {
			s.Failures++
		}
		if c.Error != nil {
			s.Errors++
		}
	}
}

// junitCases gives a case for each witness and for a refusal by the verifier, or else one for the outcome.
func (r *Report) junitCases(base junitCase, refusal string) (cases []junitCase) {
	var problems []*junitProblem
	for _, witness := range r.all {
		problems = append(problems, &junitProblem{witness.Differences[0].Kind, witness.Summary, r.plainText(witness)})
	}
	if refusal != "" {
		problems = append(problems, &junitProblem{verifierRule, "the kernel's verifier refuses it", refusal})
	}
	for i, problem := range problems {
		failed := base
		if i > 0 {
			failed.Name += fmt.Sprintf(", difference %d", i+1)
		}
		failed.Failure = problem
		cases = append(cases, failed)
	}
	if len(cases) > 0 {
		return cases
	}
	if r.outcome != cert.Holds {
		base.Error = &junitProblem{r.Outcome, r.Reason, r.Reason}
	}
	return []junitCase{base}
}

func (r *Report) plainText(w *Witness) string {
	p := printer{report: r}
	p.linef("%s", r.heading(w))
	p.witness(w)
	return p.String()
}
