package helper

import "github.com/cilium/ebpf/asm"

// The words in which the table is written.

const both = XDP | TC

func helper(number asm.BuiltinFunc, name string, callers Callers, nature Nature, result Result, args ...Arg) Function {
	return Function{Name: "bpf_" + name, Number: number, Callers: callers, Nature: nature, Result: result, Args: args}
}

func kfunc(name string, callers Callers, nature Nature, result Result, args ...Arg) Function {
	return helper(asm.FnUnspec, name, callers, nature, result, args...)
}

func (f Function) reading(state State, fields ...string) Function {
	f.Reads, f.ReadsFields = state, fields
	return f
}

func (f Function) writing(state State, fields ...string) Function {
	f.Writes, f.WritesFields = state, fields
	return f
}

// changing is for state that a function both looks at and writes.
func (f Function) changing(state State) Function { return f.reading(state).writing(state) }

func (f Function) moving() Function {
	f.MovesPacket = true
	return f
}

var (
	unused = Arg{}
	u8     = Arg{Kind: Scalar, Bits: 8}
	u16    = Arg{Kind: Scalar, Bits: 16}
	u32    = Arg{Kind: Scalar, Bits: 32}
	u64    = Arg{Kind: Scalar, Bits: 64}
	s32    = Arg{Kind: Scalar, Bits: 32, Signed: true}

	ctx      = Arg{Kind: Context}
	aMap     = Arg{Kind: Map}
	key      = Arg{Kind: MapKey, Access: Read}
	valueIn  = Arg{Kind: MapValue, Access: Read}
	valueOut = Arg{Kind: MapValue, Access: Written}

	// These take their size from the next argument.
	in      = Arg{Kind: Memory, Access: Read}
	out     = Arg{Kind: Memory, Access: Written}
	filled  = Arg{Kind: Memory, Access: Filled}
	updated = Arg{Kind: Memory, Access: Updated}

	text    = Arg{Kind: String, Access: Read}
	address = Arg{Kind: Address}
	record  = Arg{Kind: Record, Access: Read}

	dynptr        = Arg{Kind: Dynptr, Access: Read, Size: 16}
	newDynptr     = Arg{Kind: Dynptr, Access: Filled, Size: 16}
	changedDynptr = Arg{Kind: Dynptr, Access: Updated, Size: 16}

	callback        = Arg{Kind: Callback}
	callbackContext = Arg{Kind: CallbackContext, MayBeNull: true}

	socket     = object("sock_common")
	task       = object("task_struct")
	cgroup     = object("cgroup")
	connection = object("nf_conn")
	// newConnection is one that is not yet in the table.
	newConnection = object("nf_conn___init")
)

func object(name string) Arg { return Arg{Kind: Object, Type: name} }
func field(name string) Arg  { return Arg{Kind: Field, Type: name} }

func (a Arg) of(size int) Arg {
	a.Size = size
	return a
}

func (a Arg) orNull() Arg {
	a.MayBeNull = true
	return a
}

var (
	void = Result{}
	// status and long are a helper's, and intStatus and integer a kfunc's.
	status    = Result{Kind: Status, Bits: 64, Signed: true}
	long      = Result{Kind: Integer, Bits: 64, Signed: true}
	intStatus = Result{Kind: Status, Bits: 32, Signed: true}
	integer   = Result{Kind: Integer, Bits: 32, Signed: true}
	// The verifier calls a map's own function directly, and that returned an int.
	mapStatus = Result{Kind: Status, Bits: 64, Signed: true, MayBeNarrow: true}

	boolean    = Result{Kind: Integer, Bits: 8}
	unsigned32 = Result{Kind: Integer, Bits: 32}
	unsigned64 = Result{Kind: Integer, Bits: 64}

	valueOrNull = Result{Kind: ValuePointer, MayBeNull: true}
)

func memoryOrNull(sizeArg int) Result {
	return Result{Kind: MemoryPointer, SizeArg: sizeArg, MayBeNull: true}
}

func pointer(name string) Result { return Result{Kind: ObjectPointer, Type: name} }
func found(name string) Result   { return Result{Kind: ObjectPointer, Type: name, MayBeNull: true} }
func cast(name string) Result    { return Result{Kind: SameObject, Type: name, MayBeNull: true} }
