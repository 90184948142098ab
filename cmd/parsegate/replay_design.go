package main

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/hw/rtl"
)

// replayer passes a capture through the interpreter and what a file holds.
type replayer func(ctx context.Context, capturePath string, options bench.ReplayOptions) (*bench.ReplayResult, error)

// replayer gives the kernel or a simulator. A design stands as an object with nothing but a name.
func (f *replayFlags) replayer(c *console, spec *parsegate.Parser) (replayer, *object.Object, error) {
	if !rtl.Recognises(f.object) {
		if err := f.load.refuseUnusedDesign(); err != nil {
			return nil, nil, err
		}
		file, err := f.readOrBuild(c, spec)
		return func(ctx context.Context, path string, options bench.ReplayOptions) (*bench.ReplayResult, error) {
			return bench.Replay(ctx, spec.Program(), file, path, options)
		}, file, err
	}
	if f.program != "" || f.accept != nil {
		return nil, nil, errors.New("--program and --accept apply to an object, and this is a design")
	}
	options := f.load.options
	options.Set = nil
	limit := f.limits.reading(f.object)
	loaded, err := within(c, limit, func(ctx context.Context, _ progress) ([]*parsegate.Parser, error) {
		return parsegate.LoadContext(ctx, []string{f.object}, []parsegate.LoadOptions{options})
	})
	if err != nil {
		return nil, nil, err
	}
	design := loaded[0]
	return func(_ context.Context, path string, options bench.ReplayOptions) (*bench.ReplayResult, error) {
		return within(c, limit, func(ctx context.Context, _ progress) (*bench.ReplayResult, error) {
			return bench.ReplayDesign(ctx, spec.Program(), design.Input().Design(), path, options)
		})
	}, &object.Object{Name: f.object}, c.protect(design)
}

// executorOf names what a replay ran beside the interpreter.
func executorOf(r *bench.ReplayResult) string {
	if r.Simulator != "" {
		return "simulator"
	}
	return "kernel"
}
