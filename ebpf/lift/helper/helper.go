// Package helper describes the helpers and kfuncs that XDP and TC programs may call: what each reads,
// what it may change, and whether two calls alike give the same result.
//
// It follows the prototypes and the code of Linux 6.12. Functions that came later go by their BTF.
// Where kernels differ, an entry covers them all: it gives the widest argument and the most reads and
// writes. So two calls that agree in all that an entry lists do the same on every kernel. A function
// that is not here is unknown, and nothing may be assumed of it.
package helper

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// Function is a helper or a kfunc, as programs of some kinds see it.
type Function struct {
	// Name is the one that C calls, such as bpf_fib_lookup.
	Name string
	// Number is asm.FnUnspec for a kfunc.
	Number  asm.BuiltinFunc
	Callers Callers
	// Args are in r1 and up. The function reads no other register.
	Args   []Arg
	Result Result
	Nature Nature
	// Reads is the state that it depends on besides its arguments, and Writes the state that it may
	// change. A change may be partial, so what is written afterwards also depends on what was there.
	Reads, Writes State
	// ReadsFields and WritesFields are the same for the members of struct __sk_buff, by name. The
	// length and the pointers count as PacketLength. What no program can change, such as the device, is
	// left out.
	ReadsFields, WritesFields []string
	// MovesPacket says that pointers into the packet are void after the call, even if it fails.
	MovesPacket bool
}

// IsKfunc tells a function that is called by name from one that is called by number.
func (f *Function) IsKfunc() bool { return f.Number == asm.FnUnspec }

// Callers is a set of kinds of program.
type Callers uint8

const (
	XDP Callers = 1 << iota
	TC
)

// Nature says how far a call can be taken for a function of what it reads.
type Nature int

const (
	// Special is no such function. It calls back at once, leaves the program, or hands out memory that later
	// instructions change. It must be modelled for itself, or refused.
	Special Nature = iota
	// Pure gives the same result and makes the same changes whenever its arguments and Reads are the
	// same, during one packet. That takes the kernel's tables to stand still, and memory not to run out.
	Pure
	// Fresh may give another answer at each call, and changes nothing but its arguments.
	Fresh
	// Clock is Fresh, and never less than at its last call.
	Clock
	// Effect does something that is seen outside the program, so the number and order of such calls
	// matter. Its result may differ at each call.
	Effect
	// Log writes only to the kernel's trace.
	Log
	// Bracket takes or gives up a lock or a reference. One run alone sees nothing of it.
	Bracket
)

// State is a set of things that a function can reach without being handed their bytes.
type State uint16

const (
	PacketBytes State = 1 << iota
	// PacketLength is the whole length, and how much of it lies before data_end.
	PacketLength
	// Metadata is the area from data_meta to data.
	Metadata
	// Geometry is the room around the packet. For TC it is also where the headers begin, and how the
	// packet is to be segmented.
	Geometry
	// Checksum is what an sk_buff knows of its checksum: the sum, how far it is verified, and what is
	// left to the device.
	Checksum
	// HashKind is whether an sk_buff's hash is valid, and covers the ports.
	HashKind
	// Route is an sk_buff's destination entry, with the key and options of its tunnel.
	Route
	// Owner is the socket that an sk_buff belongs to.
	Owner
	// Target is where the packet goes if the program returns a redirect.
	Target
	// MapContents is what the map among the arguments holds.
	MapContents
	// Referent is the memory behind the dynptrs among the arguments. If that is the packet, a write
	// may move it and change its Checksum and hash.
	Referent
	// Kernel is the kernel's own memory: routes, sockets, connections, tasks, allocated objects.
	Kernel
	// AnyMemory is whatever an address given as a number points to, the program's own memory included.
	AnyMemory
)

// ArgKind says what a register must hold.
type ArgKind int

const (
	// Unused is a register that the function ignores, or that the verifier fills in.
	Unused ArgKind = iota
	// Scalar is a number, of which the function reads the low Bits.
	Scalar
	Context
	Map
	// MapKey and MapValue point to memory of the size that the Map argument gives.
	MapKey
	MapValue
	// Memory points to Size bytes or, if that is zero, to as many as the next argument says.
	Memory
	// String points to constant text that ends in a zero byte.
	String
	// Address is a pointer or a number, which the function follows as it sees fit.
	Address
	// Object points to something that the kernel owns, of the named Type.
	Object
	// Field points to a special member of a map's value or of an allocated object, of the named Type.
	Field
	// Record points to what bpf_ringbuf_reserve gave.
	Record
	// Dynptr and Iterator point to the Size bytes on the stack in which the kernel keeps one.
	Dynptr
	Iterator
	Callback
	// CallbackContext is handed to the callback unread.
	CallbackContext
	// LocalType is the number of a type in the object's own BTF.
	LocalType
)

// Access says what a function does with the memory that an argument points to.
type Access int

const (
	// Updated memory is read, and may be written.
	Updated Access = iota
	Read
	// Written memory is not read, but some or all of it may stay as it was, as after an error.
	Written
	// Filled memory is not read, and every byte is written whatever the result.
	Filled
)

// Arg is one argument.
type Arg struct {
	Kind ArgKind
	// Bits and Signed are the C type of a Scalar.
	Bits   int
	Signed bool
	// Access is for MapKey, MapValue, Memory, String, Record, Dynptr and Iterator.
	Access Access
	Size   int
	// Type names the struct of an Object or a Field. It is empty if several will do.
	Type      string
	MayBeNull bool
}

// ResultKind says what r0 holds after a call.
type ResultKind int

const (
	// Void leaves r0 unreadable.
	Void ResultKind = iota
	Integer
	// Status is an Integer that is 0 or a negative error number.
	Status
	// ValuePointer points to a value of the Map argument.
	ValuePointer
	// MemoryPointer points to Size bytes, or to as many as the argument SizeArg says.
	MemoryPointer
	// ObjectPointer points to something that the kernel owns, of the named Type.
	ObjectPointer
	// SameObject is the first argument, seen as another Type.
	SameObject
)

// Result describes r0.
type Result struct {
	Kind ResultKind
	// Bits and Signed bound an Integer or a Status. A helper extends it to 64 bits. A kfunc leaves the
	// bits above its C type undefined.
	Bits   int
	Signed bool
	// MayBeNarrow says that a kernel before 6.4 may leave the upper 32 bits of an error zero.
	MayBeNarrow bool
	// SizeArg is an index into Args. It counts only if Size is zero.
	Size, SizeArg int
	// Type is empty if the call decides it.
	Type      string
	MayBeNull bool
}

// All lists every function. A name appears twice if XDP and TC programs get different functions.
// Callers must not change the entries.
func All() []Function { return all }

var all = slices.Concat(packetHelpers, networkHelpers, mapHelpers, generalHelpers, networkKfuncs, generalKfuncs)

// ByNumber gives the helper that a kind of program calls by a number, or nil.
func ByNumber(number asm.BuiltinFunc, caller Callers) *Function {
	return find(caller, func(f *Function) bool { return !f.IsKfunc() && f.Number == number })
}

// Kfunc gives the kfunc that a kind of program calls by a name, or nil.
func Kfunc(name string, caller Callers) *Function {
	return find(caller, func(f *Function) bool { return f.IsKfunc() && f.Name == name })
}

func find(caller Callers, matches func(*Function) bool) *Function {
	for i := range all {
		if all[i].Callers&caller != 0 && matches(&all[i]) {
			return &all[i]
		}
	}
	return nil
}
