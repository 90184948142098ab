package xdp

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
)

// withCaller gives a program, under a compiled function's name, that returns what the function does.
// The record is slot 0 of a per-CPU array.
func withCaller(file *object.Object, function *object.Program) (*ebpf.CollectionSpec, error) {
	record, err := file.Record("")
	if err != nil {
		return nil, err
	}
	collection := &ebpf.CollectionSpec{Maps: map[string]*ebpf.MapSpec{}}
	for name, ofLiveSet := range file.Maps {
		collection.Maps[name] = ofLiveSet.Copy()
	}
	code := asm.Instructions{asm.Mov.Reg(asm.R6, asm.R1)}
	if record != nil {
		const key = -4
		collection.Maps[record.Map] = &ebpf.MapSpec{
			Name: RecordMap, Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: uint32(record.Size), MaxEntries: 1,
		}
		code = append(code,
			asm.StoreImm(asm.RFP, key, 0, asm.Word),
			asm.Mov.Reg(asm.R2, asm.RFP),
			asm.Add.Imm(asm.R2, key),
			asm.LoadMapPtr(asm.R1, 0).WithReference(record.Map),
			asm.FnMapLookupElem.Call(),
			asm.Mov.Reg(asm.R2, asm.R0))
	}
	code = append(code, asm.Mov.Reg(asm.R1, asm.R6), asm.Call.Label(function.Name), asm.Return())

	// The kernel wants a type and a source line for each function, if it gets them for one.
	callee := btf.FuncMetadata(&function.Instructions[0].Instruction).Type.(*btf.FuncProto)
	caller := &btf.Func{Name: "caller", Type: &btf.FuncProto{Return: callee.Return, Params: callee.Params[:1]}}
	code[0] = btf.WithFuncMetadata(code[0], caller).WithSource(asm.Comment("the caller of " + function.Name))
	for _, ins := range function.Instructions {
		code = append(code, ins.Instruction)
	}
	spec := &ebpf.ProgramSpec{Name: function.Name, Type: function.Type, Flags: function.Flags, Instructions: code}
	collection.Programs = map[string]*ebpf.ProgramSpec{function.Name: spec}
	return collection, nil
}

// StartFunction makes an instruction the first of `int name(struct xdp_md *ctx)`. The verifier assumes
// nothing of a global function's result, and lets the function be replaced.
func StartFunction(name string, linkage btf.FuncLinkage, first asm.Instruction) asm.Instruction {
	// The kernel knows the context by its name alone.
	context := &btf.Pointer{Target: &btf.Struct{Name: "xdp_md"}}
	prototype := &btf.FuncProto{
		Return: &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed},
		Params: []btf.FuncParam{{Name: "ctx", Type: context}},
	}
	return btf.WithFuncMetadata(first.WithSymbol(name), &btf.Func{Name: name, Type: prototype, Linkage: linkage})
}
