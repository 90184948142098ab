package elffile

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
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
	ids := map[string]btf.TypeID{}
	for i, fn := range f.functions() {
		declaration := f.functionType()
		if i > 0 {
			declaration = callbackType(fn.name)
		}
		if err == nil {
			ids[fn.name], err = builder.Add(declaration)
		}
	}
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
	// Each table is the size of a record and, for each section, its name, the count of records, and those.
	funcTable, lineTable := []uint32{4 * funcSize}, []uint32{4 * lineSize}
	for _, section := range f.codeSections() {
		var functions, lines []uint32
		for _, fn := range f.functionsIn(section) {
			functions = append(functions, uint32(fn.offset), uint32(ids[fn.name]))
			lines = append(lines, f.lineInfo(fn, names)...)
		}
		funcTable = append(append(funcTable, names.add(section), uint32(len(functions)/funcSize)), functions...)
		lineTable = append(append(lineTable, names.add(section), uint32(len(lines)/lineSize)), lines...)
	}
	funcInfo, lineInfo := encode(funcTable), encode(lineTable)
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
	if f.Build.Hook.Kind() == object.TC {
		// The kernel knows a context by its name, so the first members are enough.
		context.Name = "__sk_buff"
		names = []string{"len", "pkt_type", "mark", "queue_mapping", "protocol", "vlan_present", "vlan_tci", "vlan_proto"}
	}
	for _, name := range names {
		member := btf.Member{Name: name, Type: u32Type, Offset: btf.Bits(8 * context.Size)}
		context.Members = append(context.Members, member)
		context.Size += u32Type.Size
	}
	argument := btf.FuncParam{Name: "ctx", Type: &btf.Pointer{Target: context}}
	prototype := &btf.FuncProto{Return: intType, Params: []btf.FuncParam{argument}}
	if f.Record != nil {
		prototype.Params = append(prototype.Params, btf.FuncParam{Name: "out", Type: &btf.Pointer{Target: f.Record}})
	}
	return &btf.Func{Name: f.Name, Type: prototype, Linkage: btf.GlobalFunc}
}

// callbackType declares a callback of bpf_loop.
func callbackType(name string) btf.Type {
	state := &btf.Pointer{Target: new(btf.Void)}
	parameters := []btf.FuncParam{{Name: "turn", Type: u32Type}, {Name: "state", Type: state}}
	return &btf.Func{Name: name, Type: &btf.FuncProto{Return: intType, Params: parameters}, Linkage: btf.StaticFunc}
}

// lineInfo gives a struct bpf_line_info for each change of source position.
func (f *File) lineInfo(fn function, names *stringTable) []uint32 {
	texts := map[string][]string{}
	for _, source := range f.Sources {
		texts[source.Name] = strings.Split(strings.TrimPrefix(string(source.Data), "\ufeff"), "\n")
	}
	var words []uint32
	var last diag.Pos
	offset := fn.offset
	for i, ins := range fn.Instructions {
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
