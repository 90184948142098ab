package build

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/parsegate/parsegate/ebpf/bindings"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/nfp"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Target says what is to run an object.
type Target int

const (
	Kernel Target = iota
	NFP           // a Netronome NIC: the object has no record, and counts its verdicts in a plain array
)

var targetNames = []string{"kernel", "nfp"}

func (t Target) String() string { return targetNames[t] }

// MarshalText gives the target's name.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a target's name.
func (t *Target) UnmarshalText(name []byte) error {
	return option.Choose(t, targetNames, name)
}

// order gives what is to be built, with all that the target implies.
func (o Options) order(spec *check.Parser, variant *object.Variant) (claim.Order, error) {
	shape := object.Shape{Hook: o.Hook, Frags: o.Frags, Function: o.Function}
	maxFrame := cmp.Or(o.MaxFrame, claim.DefaultMaxFrameOf(shape))
	order := claim.Order{Export: o.Export, MaxFrame: maxFrame, Variant: variant, Shape: shape}
	if err := o.checkShape(variant); err != nil {
		return order, err
	}
	var err error
	order.Live, err = LiveSets(spec, o.Live)
	if err != nil {
		return order, err
	}
	if o.Target == NFP {
		if len(o.Live) > 0 || variant != nil && variant.CountBy != nil {
			return order, errors.New("an offloaded parser has no live sets and no classes: " +
				"the kernel offloads only plain array and hash maps")
		}
		if claim.ExportsAny(o.Export) {
			return order, fmt.Errorf("%s does not fit %s: a record needs a per-CPU map, "+
				"and the kernel offloads only plain array and hash maps",
				option.BuildExport.With(o.Export[0]), option.Target.With("nfp"))
		}
		order = order.Offloaded()
	}
	return order, claim.CheckMaxFrame(order.MaxFrame)
}

// checkShape refuses options that exclude each other.
func (o Options) checkShape(variant *object.Variant) error {
	hook, isTC := option.Hook.With(o.Hook.String()), o.Hook.Kind() == object.TC
	switch {
	case o.Target == NFP && (isTC || o.Frags || o.Function):
		return fmt.Errorf("%s takes a whole XDP program for frames in one buffer, so it excludes %s, %s and %s",
			option.Target.With("nfp"), option.Hook, option.Frags, option.Function)
	case isTC && o.Frags:
		return fmt.Errorf("%s is for XDP: with %s, frames may always come in several buffers", option.Frags, hook)
	case isTC && variant != nil && variant.Metadata:
		return fmt.Errorf("%s is for XDP: with %s, a program cannot make room for any", option.Metadata, hook)
	case o.Function && variant != nil:
		return fmt.Errorf("%s: a function cannot be deployed, only a program that calls it", option.Function)
	}
	return nil
}

// fit names what the target would refuse in a compiled object.
func (t Target) fit(objectFile []byte) error {
	if t != NFP {
		return nil
	}
	code, err := object.Read("the compiled object", objectFile)
	if err != nil {
		return err
	}
	misfits, err := nfp.Check(code)
	if err != nil || len(misfits) == 0 {
		return err
	}
	var text strings.Builder
	for _, misfit := range misfits {
		text.WriteString("\n  " + misfit.String())
	}
	return diag.Limitf(diag.Pos{}, "the parser does not fit the nfp driver:%s", &text)
}

// CHeader declares the object's record in C, as built and as deployed.
func (r *Result) CHeader() ([]byte, error) {
	code, err := object.Read("the object", r.Object)
	if err != nil {
		return nil, err
	}
	return bindings.CHeader(code)
}

// GoStruct declares the object's record in a file of the named Go package.
func (r *Result) GoStruct(pkg string) ([]byte, error) {
	code, err := object.Read("the object", r.Object)
	if err != nil {
		return nil, err
	}
	return bindings.GoStruct(code, pkg)
}
