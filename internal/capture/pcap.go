package capture

import (
	"encoding/binary"
	"io"
	"time"
)

const (
	pcapMicroseconds = 0xa1b2c3d4
	pcapNanoseconds  = 0xa1b23c4d
	// pcapModified, still written by some routers, has eight more bytes in each record header.
	pcapModified = 0xa1b2cd34

	pcapFileHeader   = 24
	pcapRecordHeader = 16

	// With this bit set in the link field, its top four bits count 16-bit words of checksum.
	pcapHasChecksum = 1 << 26
)

// pcap reads the classic format: a file header, then a header and bytes for each packet.
type pcap struct {
	in         *source
	order      binary.ByteOrder
	tick       time.Duration
	headerSize int
	link       linkType
	checksum   int
	// mayBePlain says that the file's header rules out no plain packet.
	mayBePlain bool
}

func isPcapMagic(magic uint32) bool {
	return magic == pcapMicroseconds || magic == pcapNanoseconds || magic == pcapModified
}

func isPcap(start []byte) bool {
	return isPcapMagic(binary.LittleEndian.Uint32(start)) || isPcapMagic(binary.BigEndian.Uint32(start))
}

func newPcap(in *source) (*pcap, error) {
	header, err := in.take(pcapFileHeader, "the file header")
	if err != nil {
		return nil, err
	}
	p := &pcap{in: in, order: binary.LittleEndian, tick: time.Microsecond, headerSize: pcapRecordHeader}
	if !isPcapMagic(p.order.Uint32(header)) {
		p.order = binary.BigEndian
	}
	switch p.order.Uint32(header) {
	case pcapNanoseconds:
		p.tick = time.Nanosecond
	case pcapModified:
		p.headerSize += 8
	}
	major, minor := p.order.Uint16(header[4:]), p.order.Uint16(header[6:])
	if major != 2 || minor != 4 {
		return nil, in.errorf("pcap version %d.%d is not supported, only 2.4", major, minor)
	}
	link := p.order.Uint32(header[20:])
	p.link = linkType(link)
	if link&pcapHasChecksum != 0 {
		p.checksum = 2 * int(link>>28)
	}
	isUsualLayout := p.order == binary.ByteOrder(usualOrder) && p.headerSize == pcapRecordHeader
	p.mayBePlain = isUsualLayout && p.link == linkEthernet && p.checksum == 0
	return p, nil
}

func (p *pcap) next(r *record) error {
	if p.in.atEnd() {
		return io.EOF
	}
	header, err := p.in.take(p.headerSize, "a packet's header")
	if err != nil {
		return err
	}
	seconds, ticks := p.order.Uint32(header), p.order.Uint32(header[4:])
	captured, wire := p.order.Uint32(header[8:]), p.order.Uint32(header[12:])
	// A file header starts with the magic and the version, where a record has its time.
	if isPcapMagic(seconds) && (ticks == 2<<16|4 || ticks == 4<<16|2) {
		return p.in.errorf("a second pcap file starts here; join captures with mergecap, not cat")
	}
	if captured > MaxPacket {
		return p.in.errorf("damaged: a packet claims %d bytes, and the limit is %d", captured, MaxPacket)
	}
	*r = record{
		link:       p.link,
		time:       time.Unix(int64(seconds), int64(ticks)*int64(p.tick)),
		wireLength: int(wire),
		checksum:   p.checksum,
		order:      p.order,
	}
	r.data, err = p.in.take(int(captured), "a packet")
	return err
}
