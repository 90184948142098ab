package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/object"
)

// textSection holds the functions that are not programs.
const textSection = ".text"

// programSection tells a loader what the code is. Every loader knows "tc", and it serves both directions.
func (f *File) programSection() string {
	switch {
	case f.Build.Function:
		return textSection
	case f.Build.Hook.Kind() == object.TC:
		return "tc"
	case f.Build.Frags:
		return "xdp.frags"
	default:
		return "xdp"
	}
}

// function is the parser or one of its callbacks, at an offset in bytes in its section.
type function struct {
	*machine.Code
	name, section string
	offset        int
}

func (fn function) size() int { return fn.Slots * asm.InstructionSize }

// functions gives the parser and then its callbacks.
func (f *File) functions() []function {
	all := []function{{f.Code, f.Name, f.programSection(), 0}}
	for _, callback := range f.Code.Callbacks {
		next := function{callback, f.Name + "_" + callback.Name, textSection, 0}
		if last := all[len(all)-1]; last.section == textSection {
			next.offset = last.offset + last.size()
		}
		all = append(all, next)
	}
	return all
}

func (f *File) functionsIn(section string) []function {
	return slices.DeleteFunc(f.functions(), func(fn function) bool { return fn.section != section })
}

// codeSections names the sections that hold code, the parser's first.
func (f *File) codeSections() []string {
	functions := f.functions()
	return slices.Compact([]string{f.programSection(), functions[len(functions)-1].section})
}

// textSymbol is that of textSection, if there are callbacks. It is the first of their local symbols.
const textSymbol = 1

// localSymbols counts those that come before the parser's, with the null symbol.
func (f *File) localSymbols() int {
	if len(f.Code.Callbacks) == 0 {
		return 1
	}
	return textSymbol + 1 + len(f.Code.Callbacks)
}

// encodeCode gives a section, and a relocation for each mention of a map or a callback.
func (f *File) encodeCode(section string) ([]byte, []elf.Rel64, error) {
	var code bytes.Buffer
	var relocations []elf.Rel64
	relocate := func(ins *machine.Instruction, symbol uint32) {
		relocations = append(relocations, elf.Rel64{Off: uint64(code.Len()), Info: elf.R_INFO(symbol, relocateConstant)})
		// The loader marks the instruction when it relocates it.
		ins.Src = 0
	}
	for _, fn := range f.functionsIn(section) {
		for _, ins := range fn.Instructions {
			if ins.IsLoadFromMap() {
				relocate(&ins, f.mapSymbol(ins.Reference()))
			} else if ins.IsLoadOfFunctionPointer() {
				index := slices.IndexFunc(f.functions(), func(other function) bool { return other.Name == ins.Reference() })
				ins.Constant = int64(f.functions()[index].offset)
				relocate(&ins, textSymbol)
			}
			if _, err := ins.Marshal(&code, order); err != nil {
				return nil, nil, fmt.Errorf("encoding %v: %w", ins.Instruction, err)
			}
		}
	}
	return code.Bytes(), relocations, nil
}

// functionSymbols gives the null symbol, the local ones and the parser's. textIndex is textSection's.
func (f *File) functionSymbols(names *stringTable, textIndex int) []elf.Sym64 {
	symbolOf := func(fn function, binding elf.SymBind, index int) elf.Sym64 {
		return elf.Sym64{
			Name:  names.add(fn.name),
			Info:  elf.ST_INFO(binding, elf.STT_FUNC),
			Shndx: uint16(index),
			Value: uint64(fn.offset),
			Size:  uint64(fn.size()),
		}
	}
	symbols, functions := []elf.Sym64{{}}, f.functions()
	if len(functions) > 1 {
		symbols = append(symbols, elf.Sym64{Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_SECTION), Shndx: uint16(textIndex)})
	}
	for _, callback := range functions[1:] {
		symbols = append(symbols, symbolOf(callback, elf.STB_LOCAL, textIndex))
	}
	return append(symbols, symbolOf(functions[0], elf.STB_GLOBAL, programIndex))
}
