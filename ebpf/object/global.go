package object

import (
	"cmp"
	"debug/elf"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// Global is a variable in a data section.
type Global struct {
	// Name is unique in the object. Where linked files each have a static variable called count, the
	// later ones are count#2 and so on.
	Name, Section string
	Offset, Size  int
	// Type is nil if BTF does not describe the variable.
	Type btf.Type
	// Settable says that a loader may give it another value than the file's: it is writable or
	// volatile, or nothing says that it is not.
	Settable bool
	// Exported says that it is neither static nor hidden, so that libbpf offers it by name.
	Exported bool
}

// SectionKind says how a loader treats a data section, whatever follows the first word of its name.
type SectionKind int

const (
	NotData  SectionKind = iota
	Zeroed               // .bss
	Writable             // .data
	ReadOnly             // .rodata, which is frozen before the program is loaded
)

func (k SectionKind) String() string {
	return [...]string{"no data section", ".bss", ".data", ".rodata"}[k]
}

// KindOfSection goes by a section's name, as loaders do.
func KindOfSection(name string) SectionKind {
	switch {
	case name == ".bss", strings.HasPrefix(name, ".bss."):
		return Zeroed
	case strings.HasPrefix(name, ".data"):
		return Writable
	case strings.HasPrefix(name, ".rodata"):
		return ReadOnly
	default:
		return NotData
	}
}

// IsReadOnly reports whether a data section is frozen before the program is loaded.
func IsReadOnly(section string) bool { return KindOfSection(section) == ReadOnly }

// literal matches the names of a compiler's own constants, and of the format that bpf_printk declares.
var literal = regexp.MustCompile(`^\.L|\.____fmt(\.\d+)?$`)

func readGlobals(file *elf.File, symbols []elf.Symbol, maps map[string]*ebpf.MapSpec) ([]Global, error) {
	hasBTF := file.Section(".BTF") != nil
	var globals []Global
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) != elf.STT_OBJECT || int(symbol.Section) >= len(file.Sections) || symbol.Size == 0 {
			continue
		}
		section := file.Sections[symbol.Section].Name
		spec := maps[section]
		if spec == nil || KindOfSection(section) == NotData {
			continue
		}
		if size := uint64(spec.ValueSize); symbol.Value > size || symbol.Size > size-symbol.Value {
			return nil, fmt.Errorf("the ELF file is damaged: %s lies outside section %s", symbol.Name, section)
		}
		isStatic, visibility := elf.ST_BIND(symbol.Info) == elf.STB_LOCAL, elf.ST_VISIBILITY(symbol.Other)
		isHidden := visibility == elf.STV_HIDDEN || visibility == elf.STV_INTERNAL
		global := Global{
			Name: symbol.Name, Section: section, Offset: int(symbol.Value), Size: int(symbol.Size),
			Type: typeOfVariable(spec, symbol), Exported: !isStatic && !isHidden,
		}
		// Skeletons and cilium/ebpf offer every exported variable for setting.
		mayBeVolatile := isVolatile(global.Type, 0) || !hasBTF && !literal.MatchString(symbol.Name)
		global.Settable = !IsReadOnly(section) || !isStatic || mayBeVolatile
		globals = append(globals, global)
	}
	slices.SortStableFunc(globals, func(x, y Global) int {
		return cmp.Or(cmp.Compare(x.Section, y.Section), x.Offset-y.Offset)
	})
	numberNamesakes(globals)
	return globals, nil
}

// numberNamesakes leaves the plain name to the exported variable, or else to the first.
func numberNamesakes(globals []Global) {
	uses := map[string]int{}
	for _, exported := range []bool{true, false} {
		for i, global := range globals {
			if global.Exported == exported {
				uses[global.Name]++
				globals[i].Name = numbered(global.Name, uses[global.Name])
			}
		}
	}
}

// typeOfVariable goes by name, and among the namesakes of a linked object by offset.
func typeOfVariable(section *ebpf.MapSpec, symbol elf.Symbol) btf.Type {
	datasec, described := section.Value.(*btf.Datasec)
	if !described {
		return nil
	}
	var typ btf.Type
	for _, entry := range datasec.Vars {
		variable, isVariable := entry.Type.(*btf.Var)
		if isVariable && variable.Name == symbol.Name && (typ == nil || uint64(entry.Offset) == symbol.Value) {
			typ = variable.Type
		}
	}
	return typ
}

// isVolatile reports whether any part of a type is volatile.
func isVolatile(typ btf.Type, depth int) bool {
	if depth > maxDepth {
		return true
	}
	anyVolatile := func(members []btf.Member) bool {
		return slices.ContainsFunc(members, func(m btf.Member) bool { return isVolatile(m.Type, depth+1) })
	}
	switch typ := typ.(type) {
	case *btf.Volatile:
		return true
	case *btf.Const:
		return isVolatile(typ.Type, depth+1)
	case *btf.Typedef:
		return isVolatile(typ.Type, depth+1)
	case *btf.Array:
		return isVolatile(typ.Type, depth+1)
	case *btf.Struct:
		return anyVolatile(typ.Members)
	case *btf.Union:
		return anyVolatile(typ.Members)
	default:
		return false
	}
}
