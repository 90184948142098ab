package claim

import (
	"cmp"

	"github.com/parsegate/parsegate/ebpf/object"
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

// readObject gives a reading of the file that nobody else has.
func (in *Input) readObject() (*object.Object, error) {
	own, err := object.Read(in.Name(), in.Object())
	if err != nil {
		return nil, err
	}
	return own.Function(in.options.Program)
}
