package deploy

import (
	"errors"
	"math/big"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/xdp"
)

// Class counts the accepted packets that have one value of the output in PrepareOptions.CountBy.
type Class struct {
	// Value is the name of an enum's member, a decimal number, or InvalidClass.
	Value string `json:"value"`
	object.Tally
}

// InvalidClass is the class of the packets in which the output's header is invalid.
const InvalidClass = "(invalid)"

// classes lists, in the order of their slots, the classes that have a name or a packet.
func (s *session) classes(by *object.Classes) ([]Class, error) {
	m, err := s.variantMap(object.ClassesMap)
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }()
	tallies, err := readTallies(m)
	if err != nil {
		return nil, xdp.KernelError("read the classes", err)
	}
	isNamed := map[uint64]bool{}
	for _, number := range by.Names {
		isNamed[number] = true
	}
	classes := []Class{}
	for slot, tally := range tallies {
		switch {
		case slot == by.InvalidSlot():
			classes = append(classes, Class{InvalidClass, tally})
		case isNamed[uint64(slot)]:
			classes = append(classes, Class{by.NameOf(by.Bits(big.NewInt(int64(slot)))), tally})
		case tally.Packets > 0:
			classes = append(classes, Class{by.Number(by.Bits(big.NewInt(int64(slot)))).String(), tally})
		}
	}
	return classes, nil
}

// readTallies gives each slot, summed over the CPUs.
func readTallies(m *ebpf.Map) ([]object.Tally, error) {
	// With 256 CPUs, a batch of this many slots takes 4 MiB.
	const batch = 1024
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	totals := make([]object.Tally, m.MaxEntries())
	slots, perCPU := make([]uint32, batch), make([]object.Tally, batch*cpus)
	for cursor := new(ebpf.MapBatchCursor); err == nil; {
		var count int
		count, err = m.BatchLookup(cursor, slots, perCPU, nil)
		for i, tally := range perCPU[:count*cpus] {
			totals[slots[i/cpus]].Packets += tally.Packets
			totals[slots[i/cpus]].Bytes += tally.Bytes
		}
	}
	if !errors.Is(err, ebpf.ErrKeyNotExist) {
		return nil, err
	}
	return totals, nil
}
