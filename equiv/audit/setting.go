package audit

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/frame"
)

// Whether a finding matters can depend on where the program is attached, and on what calls it.

// headerAtTag sets a finding apart that a program at a router's egress does not have.
const headerAtTag = "the kernel takes the inner tag for the network header, as it does at ingress and on a bridge"

func isTagged(data []byte) bool {
	etherType := layers.EthernetType(binary.BigEndian.Uint16(data[frame.EthernetSize-2:]))
	return etherType == layers.EthernetTypeDot1Q || etherType == layers.EthernetTypeQinQ
}

// usesNetworkHeader reports whether the program calls a helper that goes by the kernel's note of where that is.
func (a *auditor) usesNetworkHeader() bool {
	users := []asm.BuiltinFunc{asm.FnSkbEcnSetCe, asm.FnSkbAdjustRoom, asm.FnSkbChangeProto, asm.FnSkbLoadBytesRelative}
	calls := func(ins object.Instruction) bool {
		return ins.IsBuiltinCall() && slices.Contains(users, asm.BuiltinFunc(ins.Constant))
	}
	return a.subject.Strips() && slices.ContainsFunc(a.plain.Code.Program.Instructions, calls)
}

// slots gives those into which the object puts the program.
func (a *auditor) slots() []object.Link {
	if a.plain.Code == nil {
		return nil
	}
	isOther := func(link object.Link) bool { return link.Name != a.plain.Code.Program.Name }
	return slices.DeleteFunc(a.plain.Object.Links(), isOther)
}
