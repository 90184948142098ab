package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// cilium/ebpf refuses some forms that libbpf loads. A translation restates those, in a copy of the
// file, in forms that it takes. No instruction and no byte of data changes.
type translation struct {
	file  *elf.File
	types *rawBTF
	// data is the copy.
	data []byte
	// symbols is the copy's symbol table, without the null symbol.
	symbols []elf.Symbol
	// sections gives the true name of each section that goes by another in the copy.
	sections map[string]string
	// numaNodes has the numa_node of each map that declares one.
	numaNodes map[string]uint32
}

// gapPrefix names the code that belongs to no function. No C name begins so.
const gapPrefix = ".gap"

// translate reads a file as libbpf would. It also gives the symbols under the names that the
// collection knows them by.
func translate(data []byte, file *elf.File, symbols []elf.Symbol, types *rawBTF) (
	*ebpf.CollectionSpec, []elf.Symbol, error,
) {
	t := &translation{
		file: file, types: types, data: bytes.Clone(data), symbols: slices.Clone(symbols),
		sections: map[string]string{}, numaNodes: map[string]uint32{},
	}
	t.strengthenSymbols()
	t.separateNamesakes()
	t.nameGaps()
	// Symbols and sections may share a table of names. Each step leaves it whole for the next.
	for _, step := range []func() error{t.untypeKernelSymbols, t.simplifyMaps, t.renameZeroedSections, t.writeSymbols} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	collection, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(t.data))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the BPF object: %w", err)
	}
	t.restore(collection)
	return collection, t.symbols, nil
}

// strengthenSymbols makes weak symbols global where weakness no longer matters: the linker has chosen
// among the definitions. A weak setting of the kernel's configuration is one that may read as zero.
func (t *translation) strengthenSymbols() {
	settings := t.types.declared(kconfigSection)
	for i, symbol := range t.symbols {
		isSetting := slices.ContainsFunc(settings, func(v btf.Type) bool { return v.TypeName() == symbol.Name })
		if elf.ST_BIND(symbol.Info) == elf.STB_WEAK && (symbol.Section != elf.SHN_UNDEF || isSetting) {
			t.symbols[i].Info = elf.ST_INFO(elf.STB_GLOBAL, elf.ST_TYPE(symbol.Info))
		}
	}
}

// separateNamesakes renames a static function whose name another file of a linked object also uses.
func (t *translation) separateNamesakes() {
	uses := map[string]int{}
	for _, symbol := range t.symbols {
		if isFunction(symbol) && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			uses[symbol.Name]++
		}
	}
	for i, symbol := range t.symbols {
		if isFunction(symbol) && elf.ST_BIND(symbol.Info) == elf.STB_LOCAL {
			uses[symbol.Name]++
			t.symbols[i].Name = numbered(symbol.Name, uses[symbol.Name])
		}
	}
}

// numbered tells apart the bearers of one name: count, count#2, count#3.
func numbered(name string, ordinal int) string {
	if ordinal == 1 {
		return name
	}
	return fmt.Sprintf("%s#%d", name, ordinal)
}

// nameGaps makes a function of whatever lies between functions, such as the body of a weak one that
// the linker overrode. cilium/ebpf counts only the instructions of functions, so after a gap it would
// give each instruction the source line and the BTF of another.
func (t *translation) nameGaps() {
	for index, functions := range functionsBySection(t.symbols) {
		if int(index) >= len(t.file.Sections) || !isCode(t.file.Sections[index]) {
			continue
		}
		var end uint64
		for _, function := range functions {
			if function.Value > end {
				t.symbols = append(t.symbols, elf.Symbol{
					Name: fmt.Sprintf("%s.%d.%d", gapPrefix, index, end), Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_FUNC),
					Section: index, Value: end, Size: function.Value - end,
				})
			}
			end = max(end, function.Value+function.Size)
		}
	}
}

// untypeKernelSymbols declares each variable of the kernel as void. Extern keeps its type.
func (t *translation) untypeKernelSymbols() error {
	const typeField = 8
	for _, declared := range t.types.declared(ksymsSection) {
		if _, isVariable := declared.(*btf.Var); !isVariable {
			continue
		}
		record, err := t.types.record(declared)
		if err != nil {
			return err
		}
		le.PutUint32(t.data[record+typeField:], 0)
	}
	return nil
}

func (t *translation) simplifyMaps() error {
	for _, declared := range t.types.declared(mapsSection) {
		variable, isVariable := declared.(*btf.Var)
		if !isVariable {
			continue
		}
		definition, _ := btf.As[*btf.Struct](variable.Type)
		for _, level := range []*btf.Struct{definition, innerDefinition(definition)} {
			if err := t.simplifyMap(level); err != nil {
				return fmt.Errorf("map %s: %w", variable.Name, err)
			}
		}
		if node, found := attribute(definition, "numa_node"); found {
			t.numaNodes[variable.Name] = node
		}
	}
	return nil
}

// simplifyMap takes numa_node out of a definition, and a size that repeats what a type says. Each
// becomes a second copy of the member "type", which changes nothing.
func (t *translation) simplifyMap(definition *btf.Struct) error {
	// The name and the type of a member, without its offset.
	const copied = 8
	kind := memberIndex(definition, "type")
	if kind < 0 {
		return nil
	}
	record, err := t.types.record(definition)
	if err != nil {
		return err
	}
	member := func(index int) []byte { return t.data[record+typeRecordSize+index*memberRecordSize:][:copied] }
	for i, candidate := range definition.Members {
		part, isSize := strings.CutSuffix(candidate.Name, "_size")
		typed := memberIndex(definition, part)
		switch {
		case candidate.Name == "numa_node":
		case isSize && typed >= 0:
			size, _ := attribute(definition, candidate.Name)
			if !pointsToSize(definition.Members[typed].Type, size) {
				return fmt.Errorf("%s is not the size of its %s", candidate.Name, part)
			}
		default:
			continue
		}
		copy(member(i), member(kind))
	}
	return nil
}

func memberIndex(definition *btf.Struct, name string) int {
	if definition == nil {
		return -1
	}
	return slices.IndexFunc(definition.Members, func(m btf.Member) bool { return m.Name == name })
}

// attribute reads a member that libbpf's macro __uint made: a pointer to an array of that length.
func attribute(definition *btf.Struct, name string) (value uint32, found bool) {
	index := memberIndex(definition, name)
	if index < 0 {
		return 0, false
	}
	pointer, isPointer := btf.As[*btf.Pointer](definition.Members[index].Type)
	if !isPointer {
		return 0, false
	}
	array, isArray := btf.As[*btf.Array](pointer.Target)
	if !isArray {
		return 0, false
	}
	return array.Nelems, true
}

// innerDefinition is the struct that a map of maps names with the macro __array, or nil.
func innerDefinition(definition *btf.Struct) *btf.Struct {
	index := memberIndex(definition, "values")
	if index < 0 {
		return nil
	}
	array, isArray := btf.As[*btf.Array](definition.Members[index].Type)
	if !isArray {
		return nil
	}
	pointer, isPointer := btf.As[*btf.Pointer](array.Type)
	if !isPointer {
		return nil
	}
	inner, _ := btf.As[*btf.Struct](pointer.Target)
	return inner
}

func pointsToSize(typ btf.Type, want uint32) bool {
	pointer, isPointer := btf.As[*btf.Pointer](typ)
	if !isPointer {
		return false
	}
	size, err := btf.Sizeof(pointer.Target)
	return err == nil && size == int(want)
}

// renameZeroedSections calls ".bss.x" ".datax". The names are of one length, so BTF's changes in place.
func (t *translation) renameZeroedSections() error {
	for index, section := range t.file.Sections {
		suffix, named := strings.CutPrefix(section.Name, ".bss.")
		if !named {
			continue
		}
		alias := ".data" + suffix
		if t.file.Section(alias) != nil {
			return fmt.Errorf("sections %s and %s cannot be told apart; rename one", section.Name, alias)
		}
		t.sections[alias] = section.Name
		if datasec := t.types.datasec(section.Name); datasec != nil {
			record, err := t.types.record(datasec)
			if err != nil {
				return err
			}
			name := t.types.start + t.types.names + int(le.Uint32(t.data[record:]))
			copy(t.data[name:], alias)
		}
		t.renameSection(index, alias)
	}
	return nil
}

// renameSection puts the alias at the end of the table of names, since ELF lets one be the tail of another.
func (t *translation) renameSection(index int, alias string) {
	const nameTableField = 62
	table := int(le.Uint16(t.data[nameTableField:]))
	names := t.contents(table)
	t.replace(table, append(names, alias+"\x00"...))
	le.PutUint32(t.header(index), uint32(len(names)))
}

// writeSymbols gives the copy a new symbol table. Every old symbol keeps its number.
func (t *translation) writeSymbols() error {
	table := slices.IndexFunc(t.file.Sections, func(s *elf.Section) bool { return s.Type == elf.SHT_SYMTAB })
	nameTable := int(t.file.Sections[table].Link)
	names := t.contents(nameTable)
	records := make([]elf.Sym64, 1, 1+len(t.symbols))
	for _, symbol := range t.symbols {
		records = append(records, elf.Sym64{
			Name: uint32(len(names)), Info: symbol.Info, Other: symbol.Other,
			Shndx: uint16(symbol.Section), Value: symbol.Value, Size: symbol.Size,
		})
		names = append(names, symbol.Name+"\x00"...)
	}
	encoded, err := binary.Append(nil, le, records)
	if err != nil {
		return err
	}
	t.replace(nameTable, names)
	t.replace(table, encoded)
	return nil
}

// The places of sh_offset and sh_size in a section's header.
const (
	offsetField = 24
	sizeField   = 32
)

// header gives a section's header in the copy. It is valid until the copy grows.
func (t *translation) header(index int) []byte {
	const tableField, entrySizeField = 40, 58
	table, entrySize := le.Uint64(t.data[tableField:]), le.Uint16(t.data[entrySizeField:])
	return t.data[table+uint64(index)*uint64(entrySize):]
}

func (t *translation) contents(index int) []byte {
	header := t.header(index)
	return bytes.Clone(t.data[le.Uint64(header[offsetField:]):][:le.Uint64(header[sizeField:])])
}

// replace puts a section's new contents at the end of the copy.
func (t *translation) replace(index int, contents []byte) {
	header := t.header(index)
	le.PutUint64(header[offsetField:], uint64(len(t.data)))
	le.PutUint64(header[sizeField:], uint64(len(contents)))
	t.data = append(t.data, contents...)
}

// restore puts back what the translation hid from cilium/ebpf.
func (t *translation) restore(collection *ebpf.CollectionSpec) {
	maps.DeleteFunc(collection.Programs, func(name string, _ *ebpf.ProgramSpec) bool {
		return strings.HasPrefix(name, gapPrefix)
	})
	for name, node := range t.numaNodes {
		if spec := collection.Maps[name]; spec != nil {
			spec.NumaNode = node
		}
	}
	for alias, name := range t.sections {
		if spec := collection.Maps[alias]; spec != nil {
			collection.Maps[name] = spec
			delete(collection.Maps, alias)
		}
	}
	for _, variable := range collection.Variables {
		variable.SectionName = cmp.Or(t.sections[variable.SectionName], variable.SectionName)
	}
	for _, program := range collection.Programs {
		for i, ins := range program.Instructions {
			if name, renamed := t.sections[ins.Reference()]; renamed {
				program.Instructions[i] = ins.WithReference(name)
			}
		}
	}
}
