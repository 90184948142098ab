package object

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// Definitions is what a loader sees of an object, apart from the instructions. Each list but Order is in order of name.
type Definitions struct {
	Programs []ProgramDefinition
	// Order names the programs as libbpf lists them: by section, and then by address.
	Order []string
	// Maps leaves out the data sections.
	Maps []MapDefinition
	// Globals leaves out the constants that no loader can set. They are part of the code.
	Globals []GlobalDefinition
}

// ProgramDefinition says how a program is loaded.
type ProgramDefinition struct {
	Name, Section string
	Kind          Kind
	// Type tells a classifier from an action, and AttachType a device's program from a devmap's or a cpumap's.
	Type       ebpf.ProgramType
	AttachType ebpf.AttachType
	// Flags are those of BPF_PROG_LOAD.
	Flags uint32
	// Fragments says that the program is declared to take frames of several buffers.
	Fragments bool
	// Optional says that libbpf loads the program only on request.
	Optional bool
	// GPL says that the licence lets the program call the helpers that the kernel keeps for the GPL.
	GPL bool
	// Tags are the function's BTF declaration tags, sorted. Loaders take orders from them, such as the
	// slot of a tail call.
	Tags []string
	// RunConfig is what XDP_RUN_CONFIG tells libxdp: the priority, and after which actions the next
	// program runs. It is sorted, and each setting reads NAME=VALUE.
	RunConfig []string
}

// HasHandler reports whether the program names a function for bpf_throw to call.
func (p ProgramDefinition) HasHandler() bool {
	return slices.ContainsFunc(p.Tags, func(tag string) bool { return strings.HasPrefix(tag, "exception_callback:") })
}

// ChainsAfter reports whether RunConfig has libxdp hand the packet to its next program after an action, such
// as XDP_DROP.
func (p ProgramDefinition) ChainsAfter(action string) bool {
	return slices.ContainsFunc(p.RunConfig, func(setting string) bool {
		name, value, _ := strings.Cut(setting, "=")
		return name == action && value != "0"
	})
}

// MapDefinition says how a map is made.
type MapDefinition struct {
	Name               string
	Type               ebpf.MapType
	KeySize, ValueSize uint32
	// MaxEntries is zero if the loader is to set it. For a ring buffer it counts bytes.
	MaxEntries uint32
	Flags      uint32
	Extra      uint64
	NumaNode   uint32
	Pinning    Pinning
	// Inner is the pattern of the maps in a map of maps. It has no name.
	Inner *MapDefinition
	// Special lists the members of a value that the kernel manages.
	Special []SpecialField
	// Slots lists the programs or maps that the loader enters, in order of index.
	Slots []Slot
	// Tags are the map's BTF declaration tags, sorted.
	Tags []string

	// tail is nil unless the definition is an old one with more than five words.
	tail *legacyTail
}

// Pinning says under which path a loader looks for a map that outlives it.
type Pinning uint32

// Higher numbers name directories in iproute2's configuration.
const (
	NotPinned       Pinning = 0
	PinnedPerObject Pinning = legacyPinPerObject // under a hash of the object file; only iproute2 does so
	PinnedByName    Pinning = legacyPinGlobal
)

func (p Pinning) String() string {
	if p > PinnedByName {
		return fmt.Sprintf("in iproute2's directory %d", uint32(p))
	}
	return [...]string{"none", "per object", "by name"}[p]
}

// Slot is an entry that a loader makes in a program array or a map of maps.
type Slot struct {
	Index uint32
	// Name is a program or a map of the object.
	Name string
}

func (s Slot) String() string { return fmt.Sprintf("%s in slot %d", s.Name, s.Index) }

// SpecialField is a member that the kernel finds by its BTF, and that a program may only hand to helpers.
type SpecialField struct {
	// Kind is a struct such as bpf_spin_lock or bpf_timer, or the tag and target of a pointer: "kptr to task_struct".
	Kind         string
	Offset, Size int
}

func (f SpecialField) String() string { return fmt.Sprintf("%s at byte %d", f.Kind, f.Offset) }

// GlobalDefinition says how a variable starts.
type GlobalDefinition struct {
	Name     string
	Section  SectionKind
	Exported bool
	// Initial is the value in the file, and so gives the size.
	Initial []byte
	Special []SpecialField

	typ btf.Type
}

// Definitions describes the whole object.
func (o *Object) Definitions() Definitions {
	definitions := Definitions{Programs: o.Programs(), Order: slices.Clone(o.order)}
	for _, name := range slices.Sorted(maps.Keys(o.Maps)) {
		if KindOfSection(name) == NotData {
			definitions.Maps = append(definitions.Maps, *o.Map(name))
		}
	}
	for _, global := range o.Globals {
		if !global.Settable {
			continue
		}
		definitions.Globals = append(definitions.Globals, GlobalDefinition{
			Name: global.Name, Section: KindOfSection(global.Section), Exported: global.Exported,
			Initial: o.Section(global.Section)[global.Offset:][:global.Size],
			Special: SpecialFields(global.Type), typ: global.Type,
		})
	}
	slices.SortFunc(definitions.Globals, func(x, y GlobalDefinition) int { return strings.Compare(x.Name, y.Name) })
	return definitions
}

// Programs lists the programs of every kind, in order of name.
func (o *Object) Programs() []ProgramDefinition {
	var programs []ProgramDefinition
	for _, name := range slices.Sorted(maps.Keys(o.programs)) {
		programs = append(programs, o.define(o.programs[name]))
	}
	return programs
}

// hasFragments is BPF_F_XDP_HAS_FRAGS.
const hasFragments = 1 << 5

// gplCompatible are the licences of the kernel's license_is_gpl_compatible.
var gplCompatible = []string{
	"GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL",
}

func (o *Object) define(spec *ebpf.ProgramSpec) ProgramDefinition {
	// The kernel reads a C string.
	licence, _, _ := strings.Cut(spec.License, "\x00")
	definition := ProgramDefinition{
		Name: spec.Name, Section: spec.SectionName, Kind: KindOf(spec),
		Type: spec.Type, AttachType: spec.AttachType, Flags: spec.Flags,
		Fragments: spec.Flags&hasFragments != 0,
		Optional:  strings.HasPrefix(spec.SectionName, optionalPrefix),
		GPL:       slices.Contains(gplCompatible, licence),
		RunConfig: o.runConfig(spec.Name),
	}
	if function := declaration(spec); function != nil {
		definition.Tags = slices.Sorted(slices.Values(function.Tags))
	}
	return definition
}

func (o *Object) runConfig(program string) []string {
	var settings []string
	for _, declared := range o.types.declared(".xdp_run_config") {
		variable, isVariable := declared.(*btf.Var)
		if !isVariable || variable.Name != "_"+program {
			continue
		}
		config, _ := btf.As[*btf.Struct](variable.Type)
		for _, member := range membersOf(variable.Type) {
			value, _ := attribute(config, member.Name)
			settings = append(settings, fmt.Sprintf("%s=%d", member.Name, value))
		}
	}
	slices.Sort(settings)
	return settings
}

// Map defines the map or data section called name, or is nil.
func (o *Object) Map(name string) *MapDefinition {
	spec := o.Maps[name]
	if spec == nil {
		return nil
	}
	definition := defineMap(spec)
	definition.Name = name
	definition.Tags = slices.Sorted(slices.Values(spec.Tags))
	if tail, isLegacy := o.tails[name]; isLegacy {
		definition.tail, definition.Pinning = &tail, Pinning(tail.pinning)
	}
	return definition
}

func defineMap(spec *ebpf.MapSpec) *MapDefinition {
	definition := &MapDefinition{
		Type: spec.Type, KeySize: spec.KeySize, ValueSize: spec.ValueSize, MaxEntries: spec.MaxEntries,
		Flags: spec.Flags, Extra: spec.MapExtra, NumaNode: spec.NumaNode, Special: SpecialFields(spec.Value),
	}
	if spec.Pinning != ebpf.PinNone {
		definition.Pinning = PinnedByName
	}
	// These hold descriptors, however the source spells the size.
	switch spec.Type {
	case ebpf.PerfEventArray:
		definition.KeySize, definition.ValueSize = cmp.Or(spec.KeySize, 4), cmp.Or(spec.ValueSize, 4)
	case ebpf.ArrayOfMaps, ebpf.HashOfMaps:
		definition.ValueSize = cmp.Or(spec.ValueSize, 4)
	default:
	}
	if spec.InnerMap != nil {
		definition.Inner = defineMap(spec.InnerMap)
	}
	for _, entry := range spec.Contents {
		index, isIndex := entry.Key.(uint32)
		name, isName := entry.Value.(string)
		if isIndex && isName {
			definition.Slots = append(definition.Slots, Slot{index, name})
		}
	}
	slices.SortStableFunc(definition.Slots, func(x, y Slot) int { return cmp.Compare(x.Index, y.Index) })
	return definition
}

// The structs, and the tags of pointers, that btf_get_field_type and btf_find_kptr know in Linux.
var (
	specialStructs = []string{
		"bpf_spin_lock", "bpf_res_spin_lock", "bpf_timer", "bpf_wq", "bpf_task_work",
		"bpf_list_head", "bpf_list_node", "bpf_rb_root", "bpf_rb_node", "bpf_refcount",
	}
	specialTags = []string{"kptr", "kptr_ref", "kptr_untrusted", "percpu_kptr", "uptr"}
)

// SpecialFields lists the members of a type that the kernel manages. The type may be nil.
func SpecialFields(root btf.Type) []SpecialField {
	// The budget stops types that nest without end. The kernel allows a value far fewer special fields.
	budget := maxMembers
	var search func(typ btf.Type, depth int) []SpecialField
	search = func(typ btf.Type, depth int) []SpecialField {
		budget--
		if typ == nil || depth > maxDepth || budget < 0 {
			return nil
		}
		size, _ := btf.Sizeof(typ)
		if kind := specialKind(typ); kind != "" {
			return []SpecialField{{Kind: kind, Size: size}}
		}
		var found []SpecialField
		add := func(fields []SpecialField, offset int) {
			for _, field := range fields {
				field.Offset += offset
				found = append(found, field)
				budget--
			}
		}
		for _, member := range membersOf(typ) {
			add(search(member.Type, depth+1), int(member.Offset.Bytes()))
		}
		if array, isArray := btf.As[*btf.Array](typ); isArray {
			each := search(array.Type, depth+1)
			for i := 0; len(each) > 0 && i < int(array.Nelems) && budget > 0; i++ {
				add(each, i*size/int(array.Nelems))
			}
		}
		return found
	}
	return search(root, 0)
}

func specialKind(typ btf.Type) string {
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		if slices.Contains(specialStructs, typ.Name) {
			return typ.Name
		}
	case *btf.Pointer:
		if tag, tagged := typ.Target.(*btf.TypeTag); tagged && slices.Contains(specialTags, tag.Value) {
			return tag.Value + " to " + btf.UnderlyingType(tag.Type).TypeName()
		}
	}
	return ""
}
