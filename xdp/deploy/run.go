package deploy

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
)

// Prover is Prepare for one parser and its options. It has no effects, so it may be abandoned.
type Prover = func(ctx context.Context, progress func(equiv.Stats)) (*Deployment, error)

// Deploy proves a parser and then attaches it to a device of the calling thread's network
// namespace, or swaps it for the one there. Unless the outcome is Holds, the change is nil.
func Deploy(
	ctx context.Context, parser *check.Parser, target Target, options PrepareOptions, how Options,
) (*Deployment, *Change, error) {
	d, changes, err := Group{target}.Deploy(ctx, parser, options, how)
	if len(changes) == 0 {
		return d, nil, err
	}
	return d, changes[0], err
}

// Deploy proves a parser once, and attaches it to all of the devices or to none.
func (g Group) Deploy(
	ctx context.Context, parser *check.Parser, options PrepareOptions, how Options,
) (*Deployment, []*Change, error) {
	if err := how.check(len(g)); err != nil {
		return nil, nil, err
	}
	if err := options.validate(parser); err != nil {
		return nil, nil, err
	}
	for _, target := range g {
		nic, err := target.check(options.outline())
		if err != nil {
			return nil, nil, err
		}
		options.Suit(nic)
	}
	prove := func(ctx context.Context, progress func(equiv.Stats)) (*Deployment, error) {
		watched := options
		watched.Progress = progress
		return Prepare(ctx, parser, watched)
	}
	supervise := how.Supervise
	if supervise == nil {
		supervise = func(prove Prover) (*Deployment, error) { return prove(ctx, options.Progress) }
	}
	d, err := supervise(prove)
	if err != nil || d.Outcome != cert.Holds {
		return d, nil, err
	}
	changes, err := d.ApplyAll(g, how)
	return d, changes, err
}

// outline describes what is known of a parser before it is proven.
func (o *PrepareOptions) outline() *Description {
	return &Description{Mode: o.Mode, Share: o.Share, Variant: &object.Variant{Metadata: o.Metadata}}
}

// Apply attaches the proven bytes, or swaps them for those on the device.
func (d *Deployment) Apply(target Target, options Options) (*Change, error) {
	return only(d.ApplyAll(Group{target}, options))
}

// ApplyAll is Apply for all of the devices, or for none.
func (d *Deployment) ApplyAll(group Group, options Options) ([]*Change, error) {
	if d.candidate == nil {
		return nil, errors.New("only a deployment whose outcome is Holds can be applied")
	}
	return group.Apply(*d.candidate, options)
}
