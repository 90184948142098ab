package claim

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
)

// reach names what some programs use: maps, globals, and whatever a loader enters in those maps.
type reach struct{ maps, globals, programs map[string]bool }

func newReach() reach { return reach{map[string]bool{}, map[string]bool{}, map[string]bool{}} }

func (r reach) add(o *object.Object, program *object.Program) error {
	// What the other object has reached must be followed again in this one.
	seen := map[string]bool{}
	var addMap func(name string) error
	addProgram := func(program *object.Program) error {
		for _, ins := range program.Instructions {
			if !ins.IsLoadFromMap() {
				continue
			}
			if ins.Src == asm.PseudoMapValue {
				r.addGlobal(o, ins)
			} else if err := addMap(ins.Reference()); err != nil {
				return err
			}
		}
		return nil
	}
	addMap = func(name string) error {
		definition := o.Map(name)
		if seen[name] || definition == nil {
			return nil
		}
		seen[name], r.maps[name] = true, true
		for _, slot := range definition.Slots {
			if definition.Inner != nil {
				if err := addMap(slot.Name); err != nil {
					return err
				}
				continue
			}
			r.programs[slot.Name] = true
			called, err := o.AnyProgram(slot.Name)
			if err == nil {
				err = addProgram(called)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return addProgram(program)
}

func (r reach) addGlobal(o *object.Object, ins object.Instruction) {
	offset := int(uint64(ins.Constant) >> 32)
	for _, g := range o.Globals {
		if g.Section == ins.Reference() && g.Offset <= offset && offset < g.Offset+g.Size {
			r.globals[g.Name] = true
		}
	}
}

// narrow leaves the definitions that were reached, other than the program from which all were.
func (r reach) narrow(all object.Definitions, first string) object.Definitions {
	return object.Definitions{
		Programs: slices.DeleteFunc(slices.Clone(all.Programs), func(p object.ProgramDefinition) bool {
			return !r.programs[p.Name] || p.Name == first
		}),
		Maps: slices.DeleteFunc(slices.Clone(all.Maps), func(m object.MapDefinition) bool { return !r.maps[m.Name] }),
		Globals: slices.DeleteFunc(slices.Clone(all.Globals), func(g object.GlobalDefinition) bool {
			return !r.globals[g.Name]
		}),
	}
}

// sameCode reports whether two programs that cannot be lifted are the same instructions, on data
// sections with the same bytes and variables.
func sameCode(objects [2]*object.Object, names [2]string) bool {
	left, leftErr := objects[Left].AnyProgram(names[Left])
	right, rightErr := objects[Right].AnyProgram(names[Right])
	if leftErr != nil || rightErr != nil {
		return false
	}
	// The kernel calls a handler that no instruction names.
	if left.HasHandler() || right.HasHandler() {
		return names[Left] == names[Right] && bytes.Equal(objects[Left].Data, objects[Right].Data)
	}
	return slices.EqualFunc(left.Instructions, right.Instructions, func(x, y object.Instruction) bool {
		sameOperands := x.Dst == y.Dst && x.Src == y.Src && x.Offset == y.Offset && x.Constant == y.Constant
		sameFields := x.OpCode == y.OpCode && sameOperands
		sameLinks := x.Target == y.Target && x.Reference() == y.Reference() && sameRelocation(x.Relocation, y.Relocation)
		usesData := x.IsLoadFromMap() && x.Src == asm.PseudoMapValue
		return sameFields && sameLinks && sameExtern(x.Extern, y.Extern) && (!usesData || sameSection(objects, x.Reference()))
	})
}

func sameExtern(x, y *object.Extern) bool {
	if x == nil || y == nil {
		return x == y
	}
	return x.Kind == y.Kind && x.Identity() == y.Identity() && x.Weak == y.Weak
}

func sameRelocation(x, y *object.Relocation) bool {
	if x == nil || y == nil {
		return x == y
	}
	left, leftOK := x.Identity()
	right, rightOK := y.Identity()
	return leftOK && rightOK && left == right
}

func sameSection(objects [2]*object.Object, name string) bool {
	var variables [2][]object.Global
	for side, o := range objects {
		for _, g := range o.Globals {
			if g.Section == name {
				g.Type = nil
				variables[side] = append(variables[side], g)
			}
		}
	}
	sameBytes := bytes.Equal(objects[Left].Section(name), objects[Right].Section(name))
	return sameBytes && reflect.DeepEqual(variables[Left], variables[Right])
}
