package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
)

type (
	// BuildOptions say what to compile. The zero value exports every output.
	BuildOptions = build.Options
	// BuildResult is the proof about a compiled object, or the reason why there is no object.
	BuildResult = build.Result
	// Target says what is to run an object.
	Target = build.Target
	// Hook is where the kernel is to run it.
	Hook = object.Hook
)

const (
	Kernel = build.Kernel
	NFP    = build.NFP // a Netronome NIC: the object has no record, and counts its verdicts in a plain array
)

const (
	XDP       = object.HookXDP
	TCIngress = object.HookTCIngress
	TCEgress  = object.HookTCEgress
)

// Build compiles a spec to an eBPF object, lifts the bytes and proves them against the spec. If
// that does not succeed it tries plainer code. The outcome Fails means that the spec's result
// depends on an unspecified value, or else that the compiler is at fault.
func Build(ctx context.Context, spec *Parser, options BuildOptions) (*BuildResult, error) {
	live, err := build.LiveSets(spec, options.Live)
	if err != nil {
		return nil, err
	}
	order := claim.Order{Export: options.Export, MaxFrame: options.MaxFrame, Live: live}
	order.Shape = object.Shape{Hook: options.Hook, Frags: options.Frags, Function: options.Function}
	if options.Target == NFP {
		order = order.Offloaded()
	}
	asked := order.Question(spec.Input())
	built, err := build.Object(ctx, spec, options)
	if err != nil {
		return nil, err
	}
	judge(built.Result, asked)
	built.Object = built.Proof.Object()
	return built, nil
}
