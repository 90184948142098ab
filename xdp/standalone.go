package xdp

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
)

// defaultEntries is the size of a map whose definition leaves that to the loader. It is more than the
// queues of most devices, and as a count of bytes a power of two and whole pages, as a ring buffer's must be.
const defaultEntries = 1 << 16

// standalone describes one XDP or TC program of an object as a loader with no deployment would load it:
// nothing is pinned, and every map has a size. Other programs stay only if a program array names them.
// links fills further slots.
func standalone(data []byte, name string, links ...object.Link) (*ebpf.CollectionSpec, *object.Program, error) {
	file, err := object.Read("the object", data)
	if err != nil {
		return nil, nil, err
	}
	file, err = file.Function(name)
	if err != nil {
		return nil, nil, err
	}
	program, err := file.PacketProgram(name)
	if err != nil {
		return nil, nil, err
	}
	if file.Build != nil && file.Build.Function {
		collection, err := withCaller(file, program)
		return collection, program, err
	}
	collection, err := object.Collection(data)
	if err != nil {
		return nil, nil, err
	}
	needed := map[string]bool{program.Name: true}
	for name, spec := range collection.Maps {
		spec.Pinning = ebpf.PinNone
		giveSize(spec)
		for _, slot := range file.Map(name).Slots {
			needed[slot.Name] = true
		}
	}
	for _, link := range links {
		if !slices.Contains(file.Links(), link) {
			return nil, nil, fmt.Errorf("the object does not put %s of %s", link.Slot, link.Map)
		}
		array := collection.Maps[link.Map]
		array.Contents = append(array.Contents, ebpf.MapKV{Key: link.Index, Value: link.Name})
		needed[link.Name] = true
	}
	maps.DeleteFunc(collection.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return !needed[name] })
	chosen := collection.Programs[program.Name]
	if program.Kind == object.Untyped {
		chosen.Type, chosen.AttachType = ebpf.XDP, ebpf.AttachXDP
	}
	// `tc` gives the programs of an array the type of the one that it was asked for.
	for _, spec := range collection.Programs {
		if spec.Type == ebpf.UnspecifiedProgram {
			spec.Type, spec.AttachType = chosen.Type, chosen.AttachType
		}
	}
	return collection, program, nil
}

func giveSize(spec *ebpf.MapSpec) {
	switch spec.Type {
	case ebpf.PerfEventArray, ebpf.CPUMap:
		// cilium/ebpf gives these an entry for each CPU.
	case ebpf.SkStorage, ebpf.TaskStorage, ebpf.InodeStorage, ebpf.CgroupStorage,
		ebpf.CGroupStorage, ebpf.PerCPUCGroupStorage:
		// These must have no size.
	default:
		spec.MaxEntries = cmp.Or(spec.MaxEntries, defaultEntries)
	}
	if spec.InnerMap != nil {
		giveSize(spec.InnerMap)
	}
}

// setSection replaces the whole contents of a data section.
func setSection(collection *ebpf.CollectionSpec, section string, contents []byte) error {
	spec := collection.Maps[section]
	if spec == nil || spec.Type != ebpf.Array || int(spec.ValueSize) != len(contents) {
		return fmt.Errorf("the object has no data section %s of %d bytes", section, len(contents))
	}
	spec.Contents = []ebpf.MapKV{{Key: uint32(0), Value: bytes.Clone(contents)}}
	// The loader would write the variables' values from the file over the contents.
	maps.DeleteFunc(collection.Variables, func(_ string, v *ebpf.VariableSpec) bool { return v.SectionName == section })
	return nil
}
