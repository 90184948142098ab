// Package capture streams the packets of pcap and pcapng files as Ethernet frames, and writes pcap.
//
// It reads the containers itself. gopacket's readers cut link types to 8 bits, drop packets when
// link types are mixed, and believe any length that a damaged file states, and a guard against
// those would have to decode every block anyway.
package capture

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
)

// MaxPacket bounds a captured packet, and so the reader's memory. It is twice the largest packet
// that Linux builds (BIG TCP) and four times tcpdump's snap length.
const MaxPacket = 1 << 20

// SkippedSection is why the packets of a pcapng section are skipped, if they are. Unlike with other
// reasons, they may well be Ethernet frames.
const SkippedSection = "in a pcapng section of an unknown version"

// Packet is one captured packet.
type Packet struct {
	// Number counts from 1 as Wireshark does, so skipped packets and Stats.Others take numbers too.
	Number int
	// Time is zero if the file gives none.
	Time time.Time
	// Data is an Ethernet frame without its checksum. The next call to Next overwrites it.
	Data []byte
	// WireLength is the length that Data would have if the capture had kept all of it.
	WireLength int
	// Truncated says that the snap length cut the packet short.
	Truncated bool
	// Synthetic says that the Ethernet header was made up; see SyntheticHeader.
	Synthetic bool
}

// Stats counts what a Reader has met so far.
type Stats struct {
	// Packets were delivered; Truncated and Synthetic count those among them that were so flagged.
	Packets, Truncated, Synthetic int
	// Skipped counts the other packets by reason.
	Skipped map[string]int
	// Others counts the journal entries and custom blocks of a pcapng file, which are not packets.
	Others int
}

// Options say where Open finds standard input and shows progress.
type Options struct {
	// Stdin is read when the path is "-". Nil means os.Stdin.
	Stdin io.Reader
	// Progress gets a progress bar if it is a terminal.
	Progress io.Writer
}

// record is a packet as its container holds it.
type record struct {
	link       linkType
	time       time.Time
	data       []byte
	wireLength int
	// checksum is how many bytes of frame check sequence end the packet on the wire.
	checksum int
	// order is that of the machine that captured, which some link layers use.
	order binary.ByteOrder
	// skipped, if set, is why the container cannot read the packet.
	skipped string
}

// container is one file format. Its next method returns io.EOF only at a clean end.
type container interface {
	next(*record) error
	// plain looks at the first of some records. If it is all there, and a whole Ethernet frame that next
	// would give unchanged, it has size bytes, of which length from start on are the frame. Else size is zero.
	plain(records []byte) (start, length, size int)
}

// Reader streams a capture in constant memory.
type Reader struct {
	in        *source
	container container
	record    record
	frame     []byte
	met       int
	stats     Stats
	err       error

	file *os.File
	bar  *progressBar
}

// Open reads the capture at path, or standard input if path is "-". The format is told by content.
func Open(path string, options Options) (*Reader, error) {
	var file *os.File
	name, input, size := "standard input", options.Stdin, int64(0)
	if input == nil {
		input = os.Stdin
	}
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return nil, diag.Errorf(diag.Pos{File: path}, "%v", diag.WithoutPath(err))
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		name, input = path, file
	}
	bar := newProgressBar(input, size, options.Progress)
	reader, err := NewReader(name, bar)
	if err != nil {
		if file != nil {
			_ = file.Close()
		}
		return nil, err
	}
	reader.file, reader.bar = file, bar
	return reader, nil
}

// otherFormats are named in the refusal, so that the user knows what to do.
var otherFormats = map[string]string{
	"\x28\xb5\x2f\xfd": "zstd", "\x04\x22\x4d\x18": "lz4", "\xfd7zX": "xz", "BZh9": "bzip2", "PK\x03\x04": "zip",
}

const gzipMagic = "\x1f\x8b"

// Recognises reports whether a file that starts with these four bytes is a capture, or gzipped.
func Recognises(start []byte) bool {
	if len(start) >= 4 && isPcap(start) {
		return true
	}
	return bytes.HasPrefix(start, []byte(gzipMagic)) || bytes.HasPrefix(start, []byte(sectionMagic))
}

// NewReader reads a pcap or pcapng capture, plain or gzipped. Errors carry the given name.
func NewReader(name string, input io.Reader) (*Reader, error) {
	in := newSource(name, input)
	if magic, _ := in.buffer.Peek(2); string(magic) == gzipMagic {
		unzipped, err := gzip.NewReader(in.buffer)
		if err != nil {
			return nil, in.failure("its gzip header", err)
		}
		in = newSource(name, unzipped)
		in.unzipped = true
	}
	if in.atEnd() {
		return nil, diag.Errorf(diag.Pos{File: name}, "empty, so not a pcap or pcapng capture")
	}
	magic, err := in.peek(4, "the file header")
	if err != nil {
		return nil, err
	}
	reader := &Reader{in: in, stats: Stats{Skipped: map[string]int{}}}
	switch {
	case string(magic) == sectionMagic:
		reader.container = &pcapng{in: in, others: &reader.stats.Others}
	case isPcap(magic):
		reader.container, err = newPcap(in)
		if err != nil {
			return nil, err
		}
	case otherFormats[string(magic)] != "":
		return nil, diag.Errorf(diag.Pos{File: name},
			"compressed with %s; unpack it first, or pipe it in and name - as the capture",
			otherFormats[string(magic)])
	default:
		return nil, diag.Errorf(diag.Pos{File: name}, "not a pcap or pcapng capture: it starts with %q", magic)
	}
	return reader, nil
}

// Next returns the next packet that can be shown as an Ethernet frame, and counts those that
// cannot. The error is io.EOF at a clean end, and a *Fault if the file is cut off or damaged.
func (r *Reader) Next() (Packet, error) {
	for r.err == nil {
		r.err = r.container.next(&r.record)
		if r.err != nil {
			r.bar.clear()
			break
		}
		r.met++
		packet, skipped := r.ethernet(&r.record)
		if skipped != "" {
			r.stats.Skipped[skipped]++
			continue
		}
		r.stats.Packets++
		if packet.Truncated {
			r.stats.Truncated++
		}
		if packet.Synthetic {
			r.stats.Synthetic++
		}
		return packet, nil
	}
	return Packet{}, r.err
}

// All yields what Next gives, up to the end of the file or the first error.
func (r *Reader) All() iter.Seq2[Packet, error] {
	return func(yield func(Packet, error) bool) {
		for {
			packet, err := r.Next()
			if errors.Is(err, io.EOF) || !yield(packet, err) || err != nil {
				return
			}
		}
	}
}

// Stats returns the counts so far.
func (r *Reader) Stats() Stats {
	stats := r.stats
	stats.Skipped = maps.Clone(stats.Skipped)
	return stats
}

// SkippedLines gives a line for each reason, such as "skipped 2: netlink message".
func SkippedLines(skipped map[string]int) (lines []string) {
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		lines = append(lines, fmt.Sprintf("skipped %d: %s", skipped[reason], reason))
	}
	return lines
}

// Close removes the progress bar and closes the file that Open opened.
func (r *Reader) Close() error {
	r.bar.clear()
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
