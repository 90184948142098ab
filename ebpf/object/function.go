package object

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// What a compiled function returns besides zero, which is accept.
const (
	// TooShortCode is that of the first of Build.Codes, which is PacketTooShort.
	TooShortCode = 1
	// NoRecordCode is -EINVAL, for a null pointer in place of the record.
	NoRecordCode = -22
)

// Reason gives the P4 error that a function's result stands for. That of accept is empty too.
func (b *Build) Reason(code int32) string {
	switch index := int(code - TooShortCode); {
	case code == 0:
		return ""
	case index < 0 || index >= len(b.Codes):
		return fmt.Sprint("the code ", code)
	default:
		return b.Codes[index]
	}
}

// recordArgument names the record of a function. No map or global can be called so.
const recordArgument = "*out"

// functionsAlias is what readFunction calls .text.
const functionsAlias = "-text"

// Functions names the functions that parsegate compiled and that the file holds, perhaps among other code.
func (o *Object) Functions() []string { return slices.Sorted(maps.Keys(o.compiledFunctions)) }

// Function gives the object as if the compiled function called name were its only program, with no globals
// and no maps but those of its live sets. If name is no such function, it gives o.
func (o *Object) Function(name string) (*Object, error) {
	build := o.compiledFunctions[name]
	if build == nil || o.Build == build {
		return o, nil
	}
	view := &Object{Name: o.Name}
	if err := view.readFunction(o.Data); err != nil {
		return nil, o.errorf("%v", err)
	}
	spec := view.programs[name]
	// The kernel takes what a program returns for an action, whatever the file says.
	if spec == nil || spec.SectionName != functionsAlias || KindOf(spec) != build.Hook.Kind() {
		return nil, o.errorf("section %s names a function %s for %v, but there is none", BuildSection, name, build.Hook)
	}
	// A function is handed whatever frames its callers are.
	for _, caller := range o.programs {
		if slices.Contains(caller.Instructions.FunctionReferences(), name) {
			spec.Flags |= caller.Flags & hasFragments
		}
	}
	view.Data, view.Build, view.compiledFunctions = o.Data, build, o.compiledFunctions
	view.programs, view.Globals = map[string]*ebpf.ProgramSpec{name: spec}, nil
	maps.DeleteFunc(view.Maps, func(name string, _ *ebpf.MapSpec) bool { return !IsMapOf(build.Live, name) })
	return view, nil
}

// readFunction reads a copy of a file in which .text has another name, since cilium/ebpf keeps the
// functions of that section to itself.
func (o *Object) readFunction(data []byte) (err error) {
	const section, alias = ".text", functionsAlias
	defer survive(&err)
	p, err := open(data)
	if err != nil {
		return err
	}
	index := slices.Index(p.file.Sections, p.file.Section(section))
	if index < 0 || p.types == nil {
		return errDamagedBTF
	}
	t := &translation{file: p.file, data: bytes.Clone(data)}
	names := t.data[p.types.start+p.types.names : p.types.start+len(p.types.data)]
	copy(names, bytes.ReplaceAll(names, []byte("\x00"+section+"\x00"), []byte("\x00"+alias+"\x00")))
	t.renameSection(index, alias)
	o.Data = t.data
	return o.read()
}

// RecordType gives the struct that a compiled function's second argument points to, or nil.
func (o *Object) RecordType() *btf.Struct {
	if o.Build == nil || !o.Build.Function {
		return nil
	}
	// The function has its kind from its prototype, so it has one.
	prototype := declaration(o.programs[o.Build.Symbol]).Type.(*btf.FuncProto)
	if len(prototype.Params) < 2 {
		return nil
	}
	pointer, isPointer := btf.As[*btf.Pointer](prototype.Params[1].Type)
	if !isPointer {
		return nil
	}
	record, _ := btf.As[*btf.Struct](pointer.Target)
	return record
}
