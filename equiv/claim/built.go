package claim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
)

// Order is what a compiler was asked to make of a spec.
type Order struct {
	// Export lists the paths of the outputs that go to the record, or says "none".
	Export   []string
	MaxFrame int
	// Variant is nil for a plain object. The compiler chooses its Reasons.
	Variant *object.Variant
	// Live lists the value sets whose contents are to lie in maps.
	Live  []object.LiveSet
	Shape object.Shape
}

// ExportsAny reports whether a list of exports names some output.
func ExportsAny(exports []string) bool { return len(exports) > 0 && exports[0] != ExportNone }

func (o Order) options() ClaimOptions {
	maxFrame := cmp.Or(o.MaxFrame, DefaultMaxFrameOf(o.Shape))
	return ClaimOptions{Export: o.Export, MaxFrame: maxFrame, Deployed: o.Variant != nil}
}

// StateBuilt makes the claim that an object fills an order. It uses the object's bytes alone, as a
// later check of the file would. The inputs that the spec leaves open are zero.
func StateBuilt(spec *Input, name string, objectFile []byte, order Order) (*Statement, error) {
	spec, _ = spec.WithLiveSets(order.Live).ZeroInputs()
	code, err := LoadBytes(name, objectFile, LoadOptions{})
	if err != nil {
		return nil, err
	}
	if err := order.checkKind(code); err != nil {
		return nil, err
	}
	s, err := State(spec, code, order.options())
	if err != nil {
		return nil, err
	}
	if len(s.scope.Unpaired) > 0 {
		return nil, fmt.Errorf("its record and the exports differ in %s", strings.Join(s.scope.Unpaired, ", "))
	}
	return s, nil
}

func (o Order) checkKind(code *Input) error {
	if !code.IsObject() || code.file.object.Build == nil {
		return fmt.Errorf("it has no section %s", object.BuildSection)
	}
	if !reflect.DeepEqual(code.file.object.LiveSets(), o.Live) {
		return errors.New("it does not have the live sets that were asked for")
	}
	if code.Shape() != o.Shape {
		return errors.New("it is not of the shape that was asked for")
	}
	got := code.Variant()
	if got != nil && o.Variant != nil {
		got.Reasons = o.Variant.Reasons
	}
	if !reflect.DeepEqual(got, o.Variant) {
		return errors.New("it is not the variant that was asked for")
	}
	return nil
}

// Question gives a test of whether a statement is one that StateBuilt makes of this order and spec,
// for some object.
func (o Order) Question(spec *Input) func(*Statement) bool {
	zeroed, _ := spec.WithLiveSets(o.Live).ZeroInputs()
	terms := Terms{ClaimOptions: o.options().normal(true), Left: zeroed.options}.JSON()
	return func(s *Statement) bool {
		left, code := s.inputs[Left], s.inputs[Right]
		isAboutSpec := left != nil && left.file == spec.file && bytes.Equal(s.terms, terms)
		return isAboutSpec && len(s.scope.Unpaired) == 0 && o.checkKind(code) == nil
	}
}

// Offloaded gives the order with what a NIC implies: no record, and a variant that counts in a plain array.
func (o Order) Offloaded() Order {
	o.Export = []string{ExportNone}
	if o.Variant == nil {
		o.Variant = &object.Variant{Enforce: true, Offload: true}
	}
	return o
}
