package lift

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Linux's error numbers.
const (
	errnoNoEntry  = 2
	errnoTooBig   = 7
	errnoAgain    = 11
	errnoNoMemory = 12
	errnoAccess   = 13
	errnoFault    = 14
	errnoExists   = 17
	errnoInvalid  = 22

	// errnoBits holds MAX_ERRNO.
	errnoBits = 12
)

// model gives the meaning of one helper or kfunc, and its result. It must ask before it changes anything.
type model func(*machine) value

// modelOf gives the model of a function by its name in C, or nil if it is to be an unknown function.
func modelOf(name string) model {
	families := []func(string) model{
		mapModel, targetModel, eventModel, xdpModel, skbModel, checksumModel, loopModel, kernelModel, dynptrModel,
		storageModel, cloneModel, hintModel,
	}
	for _, family := range families {
		if found := family(name); found != nil {
			return found
		}
	}
	return nil
}

// callee gives the function that the current instruction calls, or nil if programs of this kind have none such.
func (m *machine) callee() *helper.Function {
	caller := helper.XDP
	if m.isTC() {
		caller = helper.TC
	}
	switch ins := m.code[m.pc]; {
	case ins.Extern != nil && ins.Extern.Kind == object.Kfunc:
		return helper.Kfunc(ins.Extern.Name, caller)
	case ins.Extern == nil && ins.IsBuiltinCall() && ins.Reference() == "":
		return helper.ByNumber(asm.BuiltinFunc(ins.Constant), caller)
	default:
		return nil
	}
}

// callKernel calls a helper or a kfunc.
func (m *machine) callKernel(ins object.Instruction) {
	function := m.callee()
	switch {
	case function != nil:
	case ins.Extern == nil && ins.Reference() == "":
		m.refuse("the call of helper %d in a program of this type", ins.Constant)
		return
	default:
		m.refuse("the call of %s, which is outside the object,", ins.Reference())
		return
	}
	if !function.IsKfunc() && helper.ByNumber(function.Number, helper.TC) == nil {
		m.onlyXDP = true
	}
	if m.mayHoldTag() && !slices.Contains(wireHelpers, function.Number) {
		m.refuse("the call of %s in a compiled TC program", function.Name)
		return
	}
	call := modelOf(function.Name)
	loadsBytes := function.Number == asm.FnXdpLoadBytes || function.Number == asm.FnSkbLoadBytes
	if loadsBytes && m.wire && m.object.Build != nil {
		call = (*machine).loadFromWire
	}
	if call == nil {
		call = (*machine).unknownCall
	}
	result := call(m)
	m.clobber(asm.R1, asm.R5)
	m.setRegister(asm.R0, result)
}

// nextCall counts the calls of a function, so that the nth calls of two objects agree.
func (m *machine) nextCall(name string) *term.Term {
	counter := m.location("calls of %s", name)
	calls := m.now(counter)
	m.set(counter, number(m.b.AddConst(calls, 1)))
	return calls
}

func (m *machine) needContext(r asm.Register) {
	if v := m.need(m.register(r)); v.region == nil || v.region.kind != contextRegion || !v.bits.IsZero() {
		m.refuse("a helper call without the context")
	}
}

// argument32 gives a u32 argument, zero-extended.
func (m *machine) argument32(r asm.Register) *term.Term {
	return m.b.ZeroExtend(m.needNumber(m.register(r), 4), wordBits)
}

func (m *machine) failure(errno int) value { return number(m.number(-errno)) }

// errorNumber is failure for an unknown number, which is zero for success.
func (m *machine) errorNumber(errno *term.Term) value {
	return number(m.b.Neg(m.b.ZeroExtend(errno, wordBits)))
}

// siteName tells the current instruction, under the current chain of calls, from every other.
func (m *machine) siteName() string {
	name := fmt.Sprint(m.code[m.pc].Number)
	for f := m.block.frame; f.parent != nil; f = f.parent {
		name = fmt.Sprintf("%d>%s", m.code[f.call].Number, name)
	}
	return name
}
