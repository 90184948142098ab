package audit

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/frame"
)

// Whether a finding matters can depend on where the program is attached, and on what calls it.

// headerAtTag sets a finding apart that a program at a router's egress does not have.
const headerAtTag = "the kernel takes the inner tag for the network header, as it does at ingress and on a bridge"

func isTagged(data []byte) bool {
	etherType := layers.EthernetType(binary.BigEndian.Uint16(data[frame.EthernetSize-2:]))
	return etherType == layers.EthernetTypeDot1Q || etherType == layers.EthernetTypeQinQ
}

// headerUsers gives the calls of helpers that go by the kernel's note of where the network header is.
func (a *auditor) headerUsers() (calls []object.Instruction) {
	if !a.subject.Strips() {
		return nil
	}
	users := []asm.BuiltinFunc{asm.FnSkbEcnSetCe, asm.FnSkbAdjustRoom, asm.FnSkbChangeProto, asm.FnSkbLoadBytesRelative}
	for _, ins := range a.plain.Code.Program.Instructions {
		if ins.IsBuiltinCall() && slices.Contains(users, asm.BuiltinFunc(ins.Constant)) {
			calls = append(calls, ins)
		}
	}
	return calls
}

// needsHeaderAtTag reports whether such a helper meets a second tag in a run. One that only reads leaves no trace, and
// is taken to do so.
func (a *auditor) needsHeaderAtTag(r *Run) bool {
	isMade := func(call object.Instruction) bool {
		isItsWrite := func(write ir.Written) bool { return write.Pos == call.Pos }
		return asm.BuiltinFunc(call.Constant) == asm.FnSkbLoadBytesRelative || slices.ContainsFunc(r.Run.Writes, isItsWrite)
	}
	return isTagged(r.Frame) && slices.ContainsFunc(a.headerUsers(), isMade)
}

// slots gives those into which the object puts the program.
func (a *auditor) slots() []object.Link {
	if a.plain.Code == nil {
		return nil
	}
	isOther := func(link object.Link) bool { return link.Name != a.plain.Code.Program.Name }
	return slices.DeleteFunc(a.plain.Object.Links(), isOther)
}
