package elffile

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/internal/diag"
)

const (
	btfMagic = 0xeb9f
	// A line and a column share 32 bits.
	columnBits = 10
	maxLine    = 1<<(32-columnBits) - 1
	// maxLineText keeps a generated spec that is all on one line from filling the verifier's log.
	maxLineText = 200
)

// btfHeader is struct btf_header of linux/btf.h.
type btfHeader struct {
	Magic                                    uint16
	Version, Flags                           uint8
	Length, TypeOff, TypeLen, StrOff, StrLen uint32
}

// extHeader begins .BTF.ext. libbpf takes it without the last two fields too; cilium/ebpf does not.
type extHeader struct {
	Magic                                                        uint16
	Version, Flags                                               uint8
	Length, FuncOff, FuncLen, LineOff, LineLen, CoreOff, CoreLen uint32
}

// describe gives the sections .BTF and .BTF.ext.
func (f *File) describe() (types, ext []byte, err error) {
	var builder btf.Builder
	function, err := builder.Add(f.functionType())
	if err == nil && len(f.Maps) > 0 {
		_, err = builder.Add(f.mapsType())
	}
	if err == nil {
		types, err = builder.Marshal(nil, &btf.MarshalOptions{Order: order})
	}
	var header btfHeader
	if err == nil {
		_, err = binary.Decode(types, order, &header)
	}
	if err != nil {
		return nil, nil, err
	}

	// The strings end the section, so those of the line information can follow them.
	names := &stringTable{data: bytes.Clone(types[header.Length+header.StrOff:])}
	const funcSize, lineSize = 2, 4 // in 32-bit words
	lines := f.lineInfo(names)
	// Each table is the size of a record, the program's section, the count of records, and those.
	funcInfo := encode([]uint32{4 * funcSize, names.add(programSection), 1, 0, uint32(function)})
	lineHeader := []uint32{4 * lineSize, names.add(programSection), uint32(len(lines) / lineSize)}
	lineInfo := encode(append(lineHeader, lines...))
	header.StrLen = uint32(len(names.data))
	types = bytes.Join([][]byte{encode(header), types[header.Length : header.Length+header.StrOff], names.data}, nil)

	extended := extHeader{Magic: btfMagic, Version: 1, Length: uint32(binary.Size(extHeader{})),
		FuncLen: uint32(len(funcInfo)), LineOff: uint32(len(funcInfo)), LineLen: uint32(len(lineInfo)),
		CoreOff: uint32(len(funcInfo) + len(lineInfo))}
	return types, bytes.Join([][]byte{encode(extended), funcInfo, lineInfo}, nil), nil
}

var (
	intType = &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	u32Type = &btf.Int{Name: "unsigned int", Size: 4}
)

func (f *File) functionType() btf.Type {
	context := &btf.Struct{Name: "xdp_md"}
	names := []string{"data", "data_end", "data_meta", "ingress_ifindex", "rx_queue_index", "egress_ifindex"}
	for _, name := range names {
		member := btf.Member{Name: name, Type: u32Type, Offset: btf.Bits(8 * context.Size)}
		context.Members = append(context.Members, member)
		context.Size += u32Type.Size
	}
	argument := btf.FuncParam{Name: "ctx", Type: &btf.Pointer{Target: context}}
	prototype := &btf.FuncProto{Return: intType, Params: []btf.FuncParam{argument}}
	return &btf.Func{Name: f.Name, Type: prototype, Linkage: btf.GlobalFunc}
}

// lineInfo gives a struct bpf_line_info for each change of source position.
func (f *File) lineInfo(names *stringTable) []uint32 {
	texts := map[string][]string{}
	for _, source := range f.Sources {
		texts[source.Name] = strings.Split(strings.TrimPrefix(string(source.Data), "\ufeff"), "\n")
	}
	var words []uint32
	var last diag.Pos
	offset := 0
	for i, ins := range f.Code.Instructions {
		if pos := ins.Pos; i == 0 || pos != last && pos.Line > 0 {
			text := ""
			if lines := texts[pos.File]; pos.Line > 0 && pos.Line <= len(lines) {
				text = strings.TrimSpace(lines[pos.Line-1])
				text = strings.ToValidUTF8(text[:min(len(text), maxLineText)], "")
			}
			place := min(pos.Line, maxLine)<<columnBits | min(pos.Column, 1<<columnBits-1)
			words = append(words, uint32(offset), names.add(pos.File), names.add(text), uint32(place))
			last = pos
		}
		offset += int(ins.Size())
	}
	return words
}
