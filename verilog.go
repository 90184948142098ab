package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/hw/rtl/build"
)

type (
	// VerilogOptions say what hardware to write. Width must be given.
	VerilogOptions = build.Options
	// VerilogResult is the proof about a module, or the reason why there is none.
	VerilogResult = build.Result
)

// BuildVerilog writes a spec as a pipeline for an AXI4-Stream, reads the text back through Yosys and proves it
// against the spec. Without Yosys the error is a *MachineError.
func BuildVerilog(ctx context.Context, spec *Parser, options VerilogOptions) (*VerilogResult, error) {
	asked := options.Order().Question(spec.Input())
	built, err := build.Verilog(ctx, spec, options)
	if err != nil {
		return nil, err
	}
	judge(built.Result, asked)
	built.Verilog = built.Proof.Design()
	return built, nil
}
