// Package elffile writes a program or a function as the relocatable ELF file that clang would.
package elffile

import (
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
)

const (
	mapsSection = ".maps"
	// relocateConstant is R_BPF_64_64, the relocation of a 64-bit constant.
	relocateConstant = 1
)

var order = binary.LittleEndian

// File is all that goes into an object.
type File struct {
	// Name is the program's: a C identifier.
	Name string
	Code *machine.Code
	Maps []Map
	// Record is what a function's second argument points to, or nil.
	Record *btf.Struct
	// Sources supply the text for the line information.
	Sources []ir.Source
	Build   object.Build
}

type section struct {
	name   string
	header elf.Section64
	data   []byte
}

// The indices of the sections that others refer to. Those of the maps and the callbacks come last.
const (
	stringsIndex = 1 + iota
	symbolsIndex
	programIndex
	mapsIndex = programIndex + 4
)

func (f *File) symbols(names *stringTable, textIndex int) []elf.Sym64 {
	symbols := f.functionSymbols(names, textIndex)
	for i, m := range f.Maps {
		symbols = append(symbols, elf.Sym64{
			Name:  names.add(m.Name),
			Info:  elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT),
			Shndx: mapsIndex,
			Value: uint64(f.mapOffset(i)),
			Size:  uint64(m.size()),
		})
	}
	return symbols
}

// Bytes gives the file.
func (f *File) Bytes() ([]byte, error) {
	code, relocations, err := f.encodeCode(f.programSection())
	if err != nil {
		return nil, err
	}
	types, ext, err := f.describe()
	if err != nil {
		return nil, fmt.Errorf("encoding BTF: %w", err)
	}
	build, err := json.Marshal(f.Build)
	if err != nil {
		return nil, err
	}

	names := &stringTable{data: []byte{0}}
	// Info is the index of the first symbol that is not local.
	symbolTable := elf.Section64{Type: uint32(elf.SHT_SYMTAB), Link: stringsIndex, Entsize: elf.Sym64Size}
	symbolTable.Info = uint32(f.localSymbols())
	bits := func(flags elf.SectionFlag) elf.Section64 {
		return elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(flags)}
	}
	sections := []section{
		stringsIndex: {".strtab", elf.Section64{Type: uint32(elf.SHT_STRTAB)}, nil},
		symbolsIndex: {".symtab", symbolTable, nil},
		programIndex: {f.programSection(), bits(elf.SHF_ALLOC | elf.SHF_EXECINSTR), code},
		{".BTF", bits(0), types},
		{".BTF.ext", bits(0), ext},
		{object.BuildSection, bits(0), build},
	}
	addRelocations := func(index int, relocations []elf.Rel64) {
		header := elf.Section64{
			Type:    uint32(elf.SHT_REL),
			Flags:   uint64(elf.SHF_INFO_LINK),
			Link:    symbolsIndex,
			Info:    uint32(index),
			Entsize: uint64(binary.Size(elf.Rel64{})),
		}
		if len(relocations) > 0 {
			sections = append(sections, section{".rel" + sections[index].name, header, encode(relocations)})
		}
	}
	if len(f.Maps) > 0 {
		// A map's definition is all in its type, so its bytes are zero.
		definitions := make([]byte, f.mapOffset(len(f.Maps)))
		sections = append(sections, section{mapsSection, bits(elf.SHF_ALLOC | elf.SHF_WRITE), definitions})
	}
	addRelocations(programIndex, relocations)
	addRelocations(mapsIndex, f.slotRelocations())
	textIndex := programIndex
	if len(f.codeSections()) > 1 {
		// A callback mentions no map: it is handed what it needs.
		callbacks, _, err := f.encodeCode(textSection)
		if err != nil {
			return nil, err
		}
		textIndex = len(sections)
		sections = append(sections, section{textSection, bits(elf.SHF_ALLOC | elf.SHF_EXECINSTR), callbacks})
	}
	sections[symbolsIndex].data = encode(f.symbols(names, textIndex))
	return assemble(sections, names), nil
}

// assemble writes the file header, the sections after the null one, and the table of all.
func assemble(sections []section, names *stringTable) []byte {
	const alignment = 8
	for i := 1; i < len(sections); i++ {
		sections[i].header.Name = names.add(sections[i].name)
	}
	sections[stringsIndex].data = names.data
	file := make([]byte, binary.Size(elf.Header64{}))
	table := make([]elf.Section64, 1)
	for _, s := range sections[1:] {
		s.header.Off, s.header.Size, s.header.Addralign = uint64(len(file)), uint64(len(s.data)), alignment
		table = append(table, s.header)
		file = append(file, s.data...)
		padding := -len(file) & (alignment - 1)
		file = append(file, make([]byte, padding)...)
	}
	header := elf.Header64{Type: uint16(elf.ET_REL), Machine: uint16(elf.EM_BPF), Version: uint32(elf.EV_CURRENT),
		Shoff: uint64(len(file)), Ehsize: uint16(binary.Size(elf.Header64{})),
		Shentsize: uint16(binary.Size(elf.Section64{})), Shnum: uint16(len(table)), Shstrndx: stringsIndex}
	copy(header.Ident[:], elf.ELFMAG)
	header.Ident[elf.EI_CLASS] = byte(elf.ELFCLASS64)
	header.Ident[elf.EI_DATA] = byte(elf.ELFDATA2LSB)
	header.Ident[elf.EI_VERSION] = byte(elf.EV_CURRENT)
	copy(file, encode(header))
	return append(file, encode(table)...)
}

// fixedSize lists what encode takes: types of which binary.Append knows the size.
type fixedSize interface {
	elf.Header64 | []elf.Section64 | []elf.Sym64 | []elf.Rel64 | btfHeader | extHeader | []uint32
}

func encode[T fixedSize](value T) []byte {
	data, _ := binary.Append(nil, order, value) // fails only for other types
	return data
}

// stringTable holds strings that end in a zero byte.
type stringTable struct {
	data    []byte
	offsets map[string]uint32
}

func (t *stringTable) add(text string) uint32 {
	if t.offsets == nil {
		t.offsets = map[string]uint32{}
	}
	if _, found := t.offsets[text]; !found {
		t.offsets[text] = uint32(len(t.data))
		t.data = append(t.data, strings.ReplaceAll(text, "\x00", " ")...)
		t.data = append(t.data, 0)
	}
	return t.offsets[text]
}
