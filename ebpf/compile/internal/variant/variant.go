// Package variant wraps a compiled parser in what a deployment needs: counters, samples, metadata
// and the call of the next program.
//
// The parser returns a code: 1 if the packet is too short, 2 if it is accepted, and from 3 up the
// other reasons in their order. Each of its exits becomes a jump to the code made here.
package variant

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/compile/internal/elffile"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// TooShort is the one reason that stays a plain reject, so that length checks can still be merged.
const TooShort = "PacketTooShort"

// Reasons lists the ways in which a spec can reject, PacketTooShort first.
func Reasons(a *ir.Automaton) []string {
	var others []string
	for _, node := range a.Nodes {
		if node.Exit != nil && node.Exit.Verdict == ir.Reject && node.Exit.Reason != TooShort {
			others = append(others, node.Exit.Reason)
		}
	}
	slices.Sort(others)
	return append([]string{TooShort}, slices.Compact(others)...)
}

var (
	u8  = &btf.Typedef{Name: "__u8", Type: &btf.Int{Name: "unsigned char", Size: 1}}
	u32 = &btf.Int{Name: "unsigned int", Size: 4}
	u64 = &btf.Typedef{Name: "__u64", Type: &btf.Int{Name: "unsigned long long", Size: 8}}
)

// AddFlag ends the record with the member that says whether the packet was accepted. A variant
// that exports nothing and hands nothing on gets no record.
func AddFlag(a *ir.Automaton, r *record.Record, v object.Variant) error {
	if r.Type == nil {
		if !v.Next && !v.Metadata {
			return nil
		}
		r.Type = &btf.Struct{Name: object.RecordMap}
	}
	if slices.ContainsFunc(r.Type.Members, func(m btf.Member) bool { return m.Name == object.AcceptedMember }) {
		return fmt.Errorf("%s: a deployed record has a flag called %s, and so has an export; rename it or leave it out",
			a.Name, object.AcceptedMember)
	}
	flag := btf.Member{Name: object.AcceptedMember, Type: u8, Offset: btf.Bits(8 * r.Size)}
	r.Type.Members = append(r.Type.Members, flag)
	r.Cells = append(r.Cells, record.Cell{Offset: r.Size, Value: a.Terms.Const(1, 8)})
	r.Size = object.DeployedSize(r.Size)
	r.Type.Size = uint32(r.Size)
	if r.Size > object.MaxLayoutSize {
		return diag.Limitf(diag.Pos{File: a.Name},
			"with its flag the record takes %d bytes, over the kernel's limit of %d", r.Size, object.MaxLayoutSize)
	}
	return nil
}

// Maps gives the variant's maps other than the record's.
func Maps(v object.Variant) []elffile.Map {
	slots := 1 + len(v.Reasons)
	maps := []elffile.Map{{Name: object.CountersMap, Type: ebpf.PerCPUArray, Entries: slots, Value: u64}}
	if v.Offload {
		maps[0].Type = ebpf.Array
	}
	if v.SampleEvery > 0 {
		sample := &btf.Struct{Name: "sample", Size: uint32(binary.Size(object.Sample{})), Members: []btf.Member{
			{Name: "boot_time", Type: u64, Offset: 8 * sampleTime},
			{Name: "length", Type: u64, Offset: 8 * sampleLength},
			{Name: "data", Type: &btf.Array{Index: u32, Type: u8, Nelems: object.SampleBytes}, Offset: 8 * sampleData}}}
		maps = append(maps, elffile.Map{
			Name:    object.SamplesMap,
			Type:    ebpf.PerCPUArray,
			Entries: slots * object.SamplesKept,
			Value:   sample,
		})
	}
	if v.CountBy != nil {
		maps = append(maps, classesMap(v.CountBy))
	}
	if v.Next {
		maps = append(maps, elffile.Map{Name: object.NextMap, Type: ebpf.ProgramArray, Entries: 1, Value: u32})
	}
	return maps
}

// maxSampleEvery is the greatest power of two that an instruction's signed constant holds.
const maxSampleEvery = 1 << 30

// Check refuses what no variant can be.
func Check(v object.Variant, recordSize int) error {
	switch {
	case v.SampleEvery < 0 || v.SampleEvery > maxSampleEvery || v.SampleEvery&(v.SampleEvery-1) != 0:
		return fmt.Errorf("%s: want a power of two, or 0 for no samples",
			option.SampleEvery.With(strconv.Itoa(v.SampleEvery)))
	case v.Offload && (v.Next || v.Metadata || v.SampleEvery > 0 || recordSize > 0):
		return errors.New("an offloaded parser has no record, samples, metadata or next program: " +
			"the kernel offloads only plain array and hash maps")
	}
	return nil
}

// maxStack is MAX_BPF_STACK.
const maxStack = 512

// Wrap turns a parser's code into the variant's.
func Wrap(code *machine.Code, v object.Variant, shape object.Shape, recordSize int) error {
	pos := code.Instructions[0].Pos
	e := &epilogue{Variant: v, shape: shape, context: code.Context, recordSize: recordSize, labels: map[string]int{}}
	code.StackSize = max(code.StackSize, scratchSize)
	var wrapped []machine.Instruction
	if e.context == 0 && (v.Next || v.Metadata || v.SampleEvery > 0) {
		// The epilogue needs the context, which waits below the parser's own stack.
		code.StackSize += 8
		if code.StackSize > maxStack {
			return diag.Limitf(pos, "the parser leaves none of eBPF's %d bytes of stack for deployment", maxStack)
		}
		e.context = int16(-code.StackSize)
		save := asm.StoreMem(asm.RFP, e.context, asm.R1, asm.DWord)
		wrapped = append(wrapped, machine.Instruction{Instruction: save, Pos: pos})
	}
	if err := redirectExits(code); err != nil {
		return err
	}
	wrapped = append(wrapped, code.Instructions...)
	for _, ins := range e.generate() {
		wrapped = append(wrapped, machine.Instruction{Instruction: ins, Pos: pos})
	}
	code.Instructions, code.Slots = wrapped, 0
	for _, ins := range wrapped {
		code.Slots += slots(ins.Instruction)
	}
	return nil
}

func slots(ins asm.Instruction) int { return int(ins.Size() / asm.InstructionSize) }

// redirectExits makes each exit a jump to the end of the code. One that is too far away goes by
// way of a later exit.
func redirectExits(code *machine.Code) error {
	// The kernel expands some instructions, so the whole range of an offset cannot be used.
	const reach = math.MaxInt16 * 3 / 4
	// stones are the addresses that lead to the end, the furthest first.
	stones := []int{code.Slots}
	address := code.Slots
	for i := len(code.Instructions) - 1; i >= 0; i-- {
		ins := &code.Instructions[i]
		address -= slots(ins.Instruction)
		if ins.OpCode.JumpOp() != asm.Exit {
			continue
		}
		target := slices.IndexFunc(stones, func(stone int) bool { return stone-address <= reach })
		if target < 0 {
			return diag.Limitf(ins.Pos, "the parser runs for over %d instructions without an exit, "+
				"which is too far for a deployed variant", reach)
		}
		offset := int16(stones[target] - address - 1)
		ins.Instruction = asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource), Offset: offset}
		stones = append(stones, address)
	}
	return nil
}
