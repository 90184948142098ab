package claim

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/option"
)

// DefaultMaxFrameOf gives the longest frame that a proof about a compiled parser covers, unless another is asked for.
func DefaultMaxFrameOf(shape object.Shape) int {
	switch {
	case shape.Hook.Kind() == object.TC:
		// A packet that GRO has merged can pass 65,535 bytes by its Ethernet header alone.
		return LongestFrame
	case shape.Frags:
		return DefaultMergedFrame
	default:
		return DefaultMaxFrame
	}
}

// Shape is that of an object which parsegate compiled, and else zero. The kind and the flags of the program
// decide, since the kernel goes by those. Only TC's direction is as the object says.
func (in *Input) Shape() object.Shape {
	if !in.IsObject() || in.file.object.Build == nil {
		return object.Shape{}
	}
	said := in.file.object.Build.Shape
	shape := object.Shape{Function: said.Function, Frags: said.Function && said.Frags}
	for _, program := range in.file.object.Programs() {
		shape.Frags = shape.Frags || program.Fragments
		if program.Kind == object.TC {
			shape.Hook = cmp.Or(said.Hook, object.HookTCIngress)
		}
	}
	return shape
}

// checkFirstBuffer refuses a FirstBuffer that a claim would ignore.
func (o ClaimOptions) checkFirstBuffer(inputs [2]*Input) error {
	if o.FirstBuffer == nil {
		return nil
	}
	given := option.FirstBuffer.With(strconv.Itoa(*o.FirstBuffer))
	if *o.FirstBuffer < 0 || *o.FirstBuffer > LongestFrame {
		return fmt.Errorf("%s: want 0 to %d bytes", given, LongestFrame)
	}
	code := inputs[Right]
	if inputs[Left].IsObject() {
		code = inputs[Left]
	}
	if o.Deployed || inputs[Left].IsObject() == inputs[Right].IsObject() {
		return fmt.Errorf("%s is for a spec and an xdp.frags program", given)
	}
	program, err := lift.ChooseProgram(code.file.object, code.options.Program, true)
	if err == nil && !program.Fragments {
		return fmt.Errorf("%s: %s is not an xdp.frags program", given, program.Name)
	}
	return err
}

// readObject gives a reading of the file that nobody else has.
func (in *Input) readObject() (*object.Object, error) {
	own, err := object.Read(in.Name(), in.Object())
	if err != nil {
		return nil, err
	}
	return own.Function(in.options.Program)
}
