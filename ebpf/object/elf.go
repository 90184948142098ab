package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
)

// maxZeroFill bounds the sections that take no room in the file but must be held in memory.
const maxZeroFill = 1 << 28

const bitcodeMagic = "BC\xc0\xde"

var errCutOff = errors.New("the ELF file is cut off")

// IsELF reports whether data begins as an ELF file does.
func IsELF(data []byte) bool { return bytes.HasPrefix(data, []byte(elf.ELFMAG)) }

// openELF names the common ways in which a file is not a usable object.
func openELF(data []byte) (*elf.File, []elf.Symbol, error) {
	if bytes.HasPrefix(data, []byte(bitcodeMagic)) {
		return nil, nil, errors.New("the file is LLVM bitcode; compile without -emit-llvm, or pass it through llc")
	}
	if !IsELF(data) {
		return nil, nil, errors.New("not an ELF file")
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, nil, errCutOff
	case err != nil:
		return nil, nil, fmt.Errorf("the ELF file is damaged: %w", err)
	case file.Machine != elf.EM_BPF:
		machine := strings.TrimPrefix(file.Machine.String(), "EM_")
		return nil, nil, fmt.Errorf("the ELF file is for %s, not BPF; compile with -target bpf", machine)
	case file.Data != elf.ELFDATA2LSB:
		return nil, nil, errors.New("the object is big-endian, which is not supported; compile with -target bpfel")
	case file.Class != elf.ELFCLASS64:
		return nil, nil, errors.New("the ELF file is damaged: BPF objects are 64-bit")
	}
	if err := checkSections(file, uint64(len(data))); err != nil {
		return nil, nil, err
	}
	symbols, err := file.Symbols()
	switch {
	case errors.Is(err, elf.ErrNoSymbols), err == nil && len(symbols) == 0:
		return nil, nil, errors.New("the object is stripped: it has no symbol table; strip it with llvm-strip -g at most")
	case err != nil:
		return nil, nil, fmt.Errorf("the ELF file is damaged: %w", err)
	case file.Section(mapsSection) != nil && file.Section(".BTF") == nil:
		return nil, nil, errors.New("the object has maps but no BTF: it was stripped, or compiled without -g")
	}
	return file, symbols, nil
}

func checkSections(file *elf.File, size uint64) error {
	var zeroFill uint64
	for _, section := range file.Sections {
		compressed := section.Flags&elf.SHF_COMPRESSED != 0
		switch {
		case compressed && (!strings.HasPrefix(section.Name, ".debug") || section.Type != elf.SHT_PROGBITS):
			return fmt.Errorf("section %s is compressed, which loaders do not accept", section.Name)
		case section.Type == elf.SHT_NOBITS:
			if section.Size > maxZeroFill-zeroFill {
				return fmt.Errorf("section %s passes the limit of %d MiB of zeroed data", section.Name, maxZeroFill>>20)
			}
			zeroFill += section.Size
		case section.Offset > size || section.FileSize > size-section.Offset:
			return errCutOff
		}
	}
	return nil
}

// isFunction also takes the untyped global symbols that compilers before clang 8 gave functions.
func isFunction(symbol elf.Symbol) bool {
	kind := elf.ST_TYPE(symbol.Info)
	untyped := kind == elf.STT_NOTYPE && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL
	return symbol.Name != "" && symbol.Section != elf.SHN_UNDEF && (kind == elf.STT_FUNC || untyped)
}

// functionsBySection gives each section's functions in the order of their addresses.
func functionsBySection(symbols []elf.Symbol) map[elf.SectionIndex][]elf.Symbol {
	functions := map[elf.SectionIndex][]elf.Symbol{}
	for _, symbol := range symbols {
		if isFunction(symbol) {
			functions[symbol.Section] = append(functions[symbol.Section], symbol)
		}
	}
	for _, list := range functions {
		slices.SortStableFunc(list, func(x, y elf.Symbol) int { return cmp.Compare(x.Value, y.Value) })
	}
	return functions
}

// programOrder is Definitions.Order.
func programOrder(symbols []elf.Symbol, programs map[string]*ebpf.ProgramSpec) (names []string) {
	functions := functionsBySection(symbols)
	for _, section := range slices.Sorted(maps.Keys(functions)) {
		for _, function := range functions[section] {
			if programs[function.Name] != nil {
				names = append(names, function.Name)
			}
		}
	}
	return names
}

// locateFunctions says where each function starts.
func locateFunctions(file *elf.File, symbols []elf.Symbol) map[string]place {
	places := map[string]place{}
	for _, symbol := range symbols {
		if isFunction(symbol) && int(symbol.Section) < len(file.Sections) && isCode(file.Sections[symbol.Section]) {
			places[symbol.Name] = place{file.Sections[symbol.Section].Name, symbol.Value}
		}
	}
	return places
}
