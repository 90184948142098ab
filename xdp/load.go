// Package xdp puts XDP objects into the kernel: it loads them, runs them on single frames, and
// attaches proven ones to devices.
package xdp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
)

// RecordMap names the map whose slot 0 holds a parser's exported fields.
const RecordMap = "record"

// Options say how to load an object.
type Options struct {
	// Program names the XDP program. It may be empty if the object has only one.
	Program string
	// TC asks for a TC classifier in its place.
	TC bool
	// Record names the array whose slot 0 is the record, if not RecordMap. It may be a data section.
	Record string
	// Sections replaces the whole contents of data sections, such as ".rodata".
	Sections map[string][]byte
	// Rewrite may change the program before it is loaded, so as to watch it in a test run. Attach
	// takes no options, and so loads only the bytes that were proven.
	Rewrite func(*ebpf.CollectionSpec, *ebpf.ProgramSpec) error
}

// Program is an XDP program in the kernel, with maps of its own. It is safe for concurrent use.
type Program struct {
	spec       *ebpf.ProgramSpec
	handle     *ebpf.Program
	collection *ebpf.Collection
	record     *ebpf.Map

	// running keeps one test run from seeing another's record and map entries.
	running sync.Mutex
	output  []byte
}

// ReadSpec describes an object without touching the kernel. The collection keeps the chosen
// program and whatever its program arrays name. Its maps are unpinned, so that loading it can
// never disturb a deployed copy.
func ReadSpec(object []byte, options Options) (*ebpf.CollectionSpec, *ebpf.ProgramSpec, error) {
	collection, err := readCollection(object)
	if err != nil {
		return nil, nil, fmt.Errorf("not a BPF object: %w", err)
	}
	name, err := chooseProgram(collection, options)
	if err != nil {
		return nil, nil, err
	}
	for section, contents := range options.Sections {
		if err := setSection(collection, section, contents); err != nil {
			return nil, nil, err
		}
	}
	needed := map[string]bool{name: true}
	for _, m := range collection.Maps {
		m.Pinning = ebpf.PinNone
		for _, entry := range m.Contents {
			if target, ok := entry.Value.(string); ok && m.Type == ebpf.ProgramArray {
				needed[target] = true
			}
		}
	}
	maps.DeleteFunc(collection.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return !needed[name] })
	for _, program := range collection.Programs {
		if program.Type == ebpf.UnspecifiedProgram {
			program.Type, program.AttachType = ebpf.XDP, ebpf.AttachXDP
		}
	}
	return collection, collection.Programs[name], nil
}

// chooseProgram also takes programs in sections of no known type, as `ip link` does.
func chooseProgram(collection *ebpf.CollectionSpec, options Options) (string, error) {
	want, wantType, kind := options.Program, ebpf.XDP, "XDP"
	if options.TC {
		wantType, kind = ebpf.SchedCLS, "TC"
	}
	var typed, untyped []string
	for _, name := range slices.Sorted(maps.Keys(collection.Programs)) {
		switch collection.Programs[name].Type {
		case wantType:
			typed = append(typed, name)
		case ebpf.UnspecifiedProgram:
			untyped = append(untyped, name)
		}
	}
	if want != "" {
		if !slices.Contains(typed, want) && !slices.Contains(untyped, want) {
			return "", fmt.Errorf("the object has no %s program named %s", kind, want)
		}
		return want, nil
	}
	if len(typed) == 0 {
		typed = untyped
	}
	switch len(typed) {
	case 0:
		return "", fmt.Errorf("the object has no %s program", kind)
	case 1:
		return typed[0], nil
	}
	return "", fmt.Errorf("the object has several %s programs; name one of %s", kind, strings.Join(typed, ", "))
}

// Load puts an ELF object's XDP program into the kernel without attaching it. Whatever the kernel
// refuses is a *diag.MachineError, which wraps a *VerifierError if the verifier was the one.
func Load(object []byte, options Options) (*Program, error) {
	collectionSpec, spec, err := ReadSpec(object, options)
	if err != nil {
		return nil, err
	}
	if options.Rewrite != nil {
		if err := options.Rewrite(collectionSpec, spec); err != nil {
			return nil, err
		}
	}
	collection, err := ebpf.NewCollection(collectionSpec)
	if err != nil {
		return nil, KernelError("load "+spec.Name, err)
	}
	program := &Program{spec: spec, collection: collection}
	for name, candidate := range collectionSpec.Programs {
		if candidate == spec {
			program.handle = collection.Programs[name]
		}
	}
	if record := collection.Maps[cmp.Or(options.Record, RecordMap)]; record != nil && isArray(record.Type()) {
		program.record = record
	} else if options.Record != "" {
		collection.Close()
		return nil, fmt.Errorf("the object has no array named %s", options.Record)
	}
	return program, nil
}

func isArray(kind ebpf.MapType) bool { return kind == ebpf.Array || kind == ebpf.PerCPUArray }

// Close releases the program and its maps.
func (p *Program) Close() error {
	p.collection.Close()
	return nil
}

// RecordSize is the size of the record in bytes, or zero if the object has none.
func (p *Program) RecordSize() int {
	if p.record == nil {
		return 0
	}
	return int(p.record.ValueSize())
}

// Spec describes what was loaded. Callers must not change it.
func (p *Program) Spec() *ebpf.ProgramSpec { return p.spec }

// Handle is the loaded program. It stays owned by p.
func (p *Program) Handle() *ebpf.Program { return p.handle }

// Map returns the named map, or nil. It stays owned by p.
func (p *Program) Map(name string) *ebpf.Map { return p.collection.Maps[name] }
