// Package build compiles a spec and proves the bytes. It stands outside the trusted base, as the
// compiler does: what it writes is read back and proven like anyone else's file.
package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Options say what to compile. The zero value exports every output.
type Options struct {
	// Name is what reports call the object.
	Name string
	// Export lists the paths of the outputs that go to the record, or says "none".
	Export []string
	// MaxFrame is the longest frame that the proof covers. The default is 9216 bytes, 65,535 with Frags,
	// and at TC more than the kernel can merge.
	MaxFrame int
	Target   Target
	// Live names value sets whose contents are to lie in maps. The proof then covers every content.
	Live []string
	// Hook is where the object is to run. Frags lets XDP's frames come in several buffers.
	Hook  object.Hook
	Frags bool
	// Function asks for a function that the user's program can call, in place of a program.
	Function bool
	// Profile holds typical frames. The code is laid out to favour their paths.
	Profile [][]byte
	// Rewrite, if set, is a pass of the caller's own. The proof is about the bytes that it returns.
	Rewrite func(object []byte) ([]byte, error)
	Solver  cert.Solver
	// Progress, if set, is called often with the work done so far.
	Progress func(equiv.Stats)
	// Ledger, if set, gets the object and its certificate. If it has those already, they are re-checked instead.
	Ledger *check.Ledger
}

// Result is the proof about a compiled object, or the reason why there is no object.
type Result struct {
	*check.Result
	// Object is the ELF file. It is nil unless the outcome is Holds.
	Object []byte
	// Instructions counts the program's instructions, and RecordSize the bytes of its record.
	Instructions, RecordSize int
	// ZeroInputs names the inputs and value sets that were taken as zero or empty.
	ZeroInputs []string
}

// Object compiles a spec to an XDP object, lifts the bytes and proves them against the spec. If
// that does not succeed it tries plainer code. The outcome Fails means that the spec's result
// depends on an unspecified value, or else that the compiler is at fault.
func Object(ctx context.Context, spec *check.Parser, options Options) (*Result, error) {
	return Variant(ctx, spec, nil, options)
}

// Variant is Object for a deployed variant.
func Variant(ctx context.Context, spec *check.Parser, variant *object.Variant, options Options) (*Result, error) {
	if err := spec.Input().NeedSpec(); err != nil {
		return nil, err
	}
	order, err := options.order(spec, variant)
	if err != nil {
		return nil, err
	}
	input, defaulted := spec.Input().WithLiveSets(order.Live).ZeroInputs()
	lowered, err := input.Automaton()
	if err != nil {
		return limitAsResult(err)
	}
	b := builder{Options: options, ordered: order, spec: input, lowered: lowered, record: object.Build{
		Parser:      input.ParserName(),
		Unspecified: input.Options().Unspecified.String(),
		Settings:    input.InputValues(),
		Defaulted:   defaulted,
		Live:        order.Live,
		Variant:     order.Variant,
		Shape:       order.Shape,
	}}
	for _, set := range order.Live {
		delete(b.record.Settings, set.Name)
	}
	built, err := b.reuseOrCompile(ctx)
	if err != nil {
		return nil, err
	}
	built.ZeroInputs = defaulted
	return built, nil
}

func limitAsResult(err error) (*Result, error) {
	result, err := check.LimitAsResult(err)
	if err != nil {
		return nil, err
	}
	return &Result{Result: result}, nil
}

type builder struct {
	Options
	ordered claim.Order
	spec    *claim.Input
	lowered *ir.Automaton
	record  object.Build
}

// tryStyles goes from the fastest code to the plainest, until one is proven.
func (b *builder) tryStyles(ctx context.Context) (*Result, error) {
	var first *Result
	for _, style := range compile.Styles() {
		built, err := b.attempt(ctx, style)
		if err != nil {
			built, err = limitAsResult(err)
		}
		if err != nil {
			return nil, err
		}
		if built.Outcome == cert.Holds || blamesSpec(built.Result) {
			return built, nil
		}
		// A packet says more than a limit does, and a whole search more than the brief one.
		if style <= compile.Branching || first.Outcome == cert.Undecided && built.Outcome == cert.Fails {
			first = built
		}
		if ctx.Err() != nil {
			break
		}
	}
	return first, nil
}

// blamesSpec reports whether no code at all could be proven, because the spec leaves its result open.
func blamesSpec(result *check.Result) bool {
	bySpec := func(choice equiv.Choice) bool { return choice.Side == claim.Left }
	return result.Outcome == cert.Fails && slices.ContainsFunc(result.Witnesses[0].Choices, bySpec)
}

func (b *builder) attempt(ctx context.Context, style compile.Style) (*Result, error) {
	compiled, err := compile.Compile(b.lowered, compile.Options{
		Exports:  b.ordered.Export,
		Style:    style,
		MaxFrame: b.ordered.MaxFrame,
		Profile:  b.Profile,
		Build:    b.record,
	})
	if err != nil {
		return nil, b.spec.Explain(err)
	}
	if b.Rewrite != nil {
		compiled.Object, err = b.Rewrite(compiled.Object)
		if err != nil {
			return nil, err
		}
	}
	if err := b.Target.fit(compiled.Object); err != nil {
		return nil, err
	}
	statement, err := claim.StateBuilt(b.spec, b.name(), compiled.Object, b.ordered)
	if err != nil {
		return nil, diag.Limitf(diag.Pos{}, "the compiled object cannot be checked: %v", err)
	}
	// The next style is nearly as fast, so this one is not worth a long search.
	result, err := b.decide(ctx, statement, style == compile.Fast)
	if err != nil {
		return nil, err
	}
	built := &Result{Result: result}
	if result.Outcome == cert.Holds {
		built.Object, built.Instructions, built.RecordSize = result.Proof.Object(), compiled.Instructions, compiled.RecordSize
	}
	if blamesSpec(result) {
		result.Notes = append(result.Notes, fmt.Sprintf(
			"the spec's result depends on an unspecified value; set it in the spec, or build with %s",
			option.Unspecified.With(claim.Zero.String())))
	}
	return built, nil
}
