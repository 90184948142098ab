package cert

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/z3"
)

// Solver chooses the solver that re-checks a certificate. It is a name and not a value that
// answers, so that no caller can bring a solver of its own.
type Solver int

const (
	Embedded Solver = iota // in every build: the certificate's steps, and the checker's bit-blaster with gini
	Z3                     // in a build with the tag z3: it answers every obligation
)

var solverNames = []string{"embedded", "z3"}

// Solvers lists those in this build.
func Solvers() []Solver {
	if z3.Available {
		return []Solver{Embedded, Z3}
	}
	return []Solver{Embedded}
}

func (s Solver) String() string { return solverNames[s] }

// Name gives that of the program behind it, for results.
func (s Solver) Name() string { return [...]string{"gini", "z3"}[s] }

// MarshalText gives the solver's name.
func (s Solver) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a solver's name.
func (s *Solver) UnmarshalText(name []byte) error {
	return option.Choose(s, solverNames, name)
}

// Available is a *diag.MachineError if this build lacks the solver.
func (s Solver) Available() error {
	if slices.Contains(Solvers(), s) {
		return nil
	}
	return diag.Machinef("this parsegate was built without Z3; build it with -tags z3, or use %s",
		option.Solver.With(Embedded.String()))
}

// New starts an available solver on the terms of one builder.
func (s Solver) New(b *term.Builder) smt.Solver {
	if s == Z3 {
		return z3.New(b)
	}
	return blast.Solver{}
}
