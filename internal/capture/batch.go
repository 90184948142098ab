package capture

import (
	"encoding/binary"
	"slices"
)

// Batch holds copies of frames, so that they outlast the next read.
type Batch struct {
	Frames [][]byte
	// Numbers has the Packet.Number of each frame.
	Numbers []int
	storage []byte
}

// NewBatch makes a batch with room for size bytes. Add may go beyond that, at the cost of allocating.
func NewBatch(size int) *Batch { return &Batch{storage: make([]byte, 0, size)} }

// Room is how many more bytes the batch takes without allocating.
func (b *Batch) Room() int { return cap(b.storage) - len(b.storage) }

// Clear empties the batch. Its frames will be overwritten.
func (b *Batch) Clear() { b.Frames, b.Numbers, b.storage = b.Frames[:0], b.Numbers[:0], b.storage[:0] }

// Add copies a packet into the batch.
func (b *Batch) Add(packet Packet) {
	start := len(b.storage)
	b.storage = append(b.storage, packet.Data...)
	b.Frames = append(b.Frames, slices.Clip(b.storage[start:]))
	b.Numbers = append(b.Numbers, packet.Number)
}

// AddPlain does what calls of Next and Add would, many times faster, for as long as packets are plain:
// whole Ethernet frames of shortest to longest bytes, that have already been read from the file. It stops
// before the batch passes its room or has more than most frames. All else, every fault included, is left to Next.
func (r *Reader) AddPlain(b *Batch, most, shortest, longest int) {
	if r.err != nil {
		return
	}
	records := r.in.buffered()
	records = records[:min(len(records), b.Room())]
	// The frames point into copies, which is filled at the end, in one go.
	copies := b.storage[len(b.storage):cap(b.storage)]
	frames, numbers := b.Frames, b.Numbers
	number, taken := r.met+r.stats.Others, 0
	for len(frames) < most {
		start, length, size := r.container.plain(records[taken:])
		if size == 0 || length < shortest || length > longest {
			break
		}
		number++
		frames = append(frames, slices.Clip(copies[taken+start:][:length]))
		numbers = append(numbers, number)
		taken += size
	}
	added := len(frames) - len(b.Frames)
	r.met += added
	r.stats.Packets += added
	b.Frames, b.Numbers, b.storage = frames, numbers, append(b.storage, records[:taken]...)
	// These bytes are in the buffer, so nothing can fail.
	_ = r.in.skip(taken, "packets")
}

// Files are nearly all little-endian, and only those are read as plain.
var usualOrder = binary.LittleEndian

func (p *pcap) plain(records []byte) (start, length, size int) {
	if !p.mayBePlain || len(records) < pcapRecordHeader {
		return 0, 0, 0
	}
	seconds, captured, wire := usualOrder.Uint32(records), usualOrder.Uint32(records[8:]), usualOrder.Uint32(records[12:])
	if captured != wire || isPcapMagic(seconds) || uint64(captured) > uint64(len(records)-pcapRecordHeader) {
		return 0, 0, 0
	}
	return pcapRecordHeader, int(captured), pcapRecordHeader + int(captured)
}

// plain takes an enhanced packet block without options.
func (p *pcapng) plain(records []byte) (start, length, size int) {
	const dataStart = 28
	if p.foreign || p.order != binary.ByteOrder(usualOrder) || len(records) < dataStart {
		return 0, 0, 0
	}
	kind, stated, index := usualOrder.Uint32(records), usualOrder.Uint32(records[4:]), usualOrder.Uint32(records[8:])
	captured, wire := usualOrder.Uint32(records[20:]), usualOrder.Uint32(records[24:])
	if kind != blockEnhancedPacket || captured != wire || captured > MaxPacket || index >= uint32(len(p.interfaces)) {
		return 0, 0, 0
	}
	size = dataStart + padded(int(captured)) + 4
	isFramed := stated == uint32(size) && size <= len(records) && usualOrder.Uint32(records[size-4:]) == stated
	if device := &p.interfaces[index]; !isFramed || device.link != linkEthernet || device.checksum != 0 {
		return 0, 0, 0
	}
	return dataStart, int(captured), size
}
