package lift

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Most drivers take a receive hint from the frame's descriptor, which no program can change. But virtio_net reads
// the hash from in front of ctx->data, wherever that is by now, and igc the time from in front of the first byte
// that arrived. veth hashes the packet as it is at the first call, and remembers the result.

const (
	hashHint = "bpf_xdp_metadata_rx_hash"
	timeHint = "bpf_xdp_metadata_rx_timestamp"

	// firstHashedName stands for the buffer at the first call for the hash, and hashedName is 1 from then on.
	firstHashedName = "hint.first-hashed"
	hashedName      = "hint.hashed"
)

func callsForHint(ins object.Instruction) bool {
	return ins.Extern != nil && slices.Contains([]string{hashHint, timeHint}, ins.Extern.Name)
}

func hintModel(name string) model {
	if name != hashHint && name != timeHint {
		return nil
	}
	return func(m *machine) value {
		if !m.readsHints {
			return m.unknownCall()
		}
		b, buffer := m.b, m.bufferForHint(name)
		if name == hashHint {
			first, hashed := m.location(firstHashedName), m.location(hashedName)
			m.setIf(m.is(m.now(hashed), 0), first, number(buffer))
			m.set(hashed, number(m.number(1)))
			buffer = m.digest(buffer, m.now(first))
		}
		return m.callWith(b.Ite(m.doubt(Hints), buffer, m.number(0)))
	}
}

// bufferForHint stands for all in the frame's buffer on which a hint may depend.
func (m *machine) bufferForHint(name string) *term.Term {
	moves := m.now(m.location(movesName))
	metadata := m.needNumber(m.get(m.location(metaFingerprintName)), wordSize)
	packet := m.needNumber(m.get(m.location(fingerprintName)), wordSize)
	if name == timeHint {
		// No store into the packet reaches the headroom until something has moved.
		return m.digest(moves, metadata, m.onlyIf(m.is(m.now(m.location(headMovedName)), 1), packet))
	}
	return m.digest(moves, metadata, packet, m.totalLength())
}

// handOnHash comes before a tail call that finds a program, to which veth gives the hash that it has remembered.
func (m *machine) handOnHash() {
	if m.readsHints && m.rival != nil {
		m.changes(ir.Subject{Kind: ir.Packet, Name: "remembered hash"}, m.viewHash)
	}
}

func (l *lifter) viewHash(read reader) []shown {
	get := func(name string) *term.Term { return read(l.location("%s", name)) }
	isSeen := l.b.And(l.doubt(Hints), l.b.Not(l.is(get(nextWayName), 0)), l.is(get(hashedName), 1))
	return []shown{show(ir.Present, isSeen), show(ir.Value, l.onlyIf(isSeen, get(firstHashedName)))}
}
