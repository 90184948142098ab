// Package elffile writes an XDP program as the relocatable ELF file that clang would.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
)

const (
	programSection = "xdp"
	mapsSection    = ".maps"
	// relocateMap is R_BPF_64_64, the relocation of a 64-bit constant.
	relocateMap = 1
)

var order = binary.LittleEndian

// File is all that goes into an object.
type File struct {
	// Name is the program's: a C identifier.
	Name string
	Code *machine.Code
	Maps []Map
	// Sources supply the text for the line information.
	Sources []ir.Source
	Build   object.Build
}

type section struct {
	name   string
	header elf.Section64
	data   []byte
}

// The indices of the sections that others refer to. Those of the maps come last.
const (
	stringsIndex = 1 + iota
	symbolsIndex
	programIndex
	mapsIndex = programIndex + 4
)

// firstMapSymbol follows the null symbol and the program's.
const firstMapSymbol = 2

// encodeCode gives the program's section, and a relocation for each mention of a map.
func (f *File) encodeCode() ([]byte, []elf.Rel64, error) {
	var code bytes.Buffer
	var relocations []elf.Rel64
	for _, ins := range f.Code.Instructions {
		if ins.IsLoadFromMap() {
			info := elf.R_INFO(f.mapSymbol(ins.Reference()), relocateMap)
			relocations = append(relocations, elf.Rel64{Off: uint64(code.Len()), Info: info})
			// The loader marks the instruction when it relocates it.
			ins.Src = 0
		}
		if _, err := ins.Marshal(&code, order); err != nil {
			return nil, nil, fmt.Errorf("encoding %v: %w", ins.Instruction, err)
		}
	}
	return code.Bytes(), relocations, nil
}

func (f *File) symbols(names *stringTable, codeSize int) []elf.Sym64 {
	symbols := []elf.Sym64{{}, {
		Name:  names.add(f.Name),
		Info:  elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC),
		Shndx: programIndex,
		Size:  uint64(codeSize),
	}}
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
	code, relocations, err := f.encodeCode()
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
	symbolTable := elf.Section64{Type: uint32(elf.SHT_SYMTAB), Link: stringsIndex, Info: 1, Entsize: elf.Sym64Size}
	bits := func(flags elf.SectionFlag) elf.Section64 {
		return elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(flags)}
	}
	sections := []section{
		stringsIndex: {".strtab", elf.Section64{Type: uint32(elf.SHT_STRTAB)}, nil},
		symbolsIndex: {".symtab", symbolTable, encode(f.symbols(names, len(code)))},
		programIndex: {programSection, bits(elf.SHF_ALLOC | elf.SHF_EXECINSTR), code},
		{".BTF", bits(0), types},
		{".BTF.ext", bits(0), ext},
		{object.BuildSection, bits(0), build},
	}
	if len(f.Maps) > 0 {
		relocation := elf.Section64{
			Type:    uint32(elf.SHT_REL),
			Flags:   uint64(elf.SHF_INFO_LINK),
			Link:    symbolsIndex,
			Info:    programIndex,
			Entsize: uint64(binary.Size(elf.Rel64{})),
		}
		// A map's definition is all in its type, so its bytes are zero.
		sections = append(sections,
			section{mapsSection, bits(elf.SHF_ALLOC | elf.SHF_WRITE), make([]byte, f.mapOffset(len(f.Maps)))},
			section{".rel" + programSection, relocation, encode(relocations)})
		if slots := f.slotRelocations(); slots != nil {
			relocation.Info = mapsIndex
			sections = append(sections, section{".rel" + mapsSection, relocation, encode(slots)})
		}
	}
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
