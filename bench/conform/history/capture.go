package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"sort"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/conform/wire"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// maxCaptureData bounds the TCP data of a capture, which is held in memory whole.
const maxCaptureData = 1 << 30

// CaptureOptions say how to find messages in a capture of TCP connections.
type CaptureOptions struct {
	// Server is needed if the capture opens connections to several.
	Server netip.AddrPort
	// MessageSize is the size of every request and reply. If it is zero, each segment of a client is a
	// request, and its reply is as long. Those must all be of one size unless AnySize is set.
	MessageSize int
	AnySize     bool
}

// piece is the data of one segment.
type piece struct {
	offset int64
	data   []byte
	packet int
}

// stream is one direction of a connection.
type stream struct {
	started bool
	first   uint32
	latest  int64
	pieces  []piece
	// fault is why the stream cannot be rebuilt.
	fault string
}

type connection struct {
	client, server    netip.AddrPort
	name              string
	requests, replies stream
}

// ReadCapture finds the history of one server's clients in a capture. A request happens when all of its
// bytes have been seen, and a reply when the first of them, or a later one, is.
//
// With a *capture.Fault it also gives the history up to that point, if there is one.
func ReadCapture(path string, input io.Reader, options CaptureOptions) ([]Event, error) {
	connections, fault := readConnections(path, input, options)
	if fault != nil && !capture.IsFault(fault) {
		return nil, fault
	}
	events, err := findEvents(path, connections, options)
	return events, errors.Join(fault, err)
}

func findEvents(path string, connections []*connection, options CaptureOptions) ([]Event, error) {
	var events []Event
	size := options.MessageSize
	for _, c := range connections {
		found, err := c.events(options.MessageSize)
		if err != nil {
			return nil, diag.Limitf(diag.Pos{File: path}, "connection %s: %v", c.name, err)
		}
		for _, event := range found {
			size = cmp.Or(size, len(event.Data))
			if !event.Reply && !options.AnySize && len(event.Data) != size {
				const unequal = "clients send segments of %d and of %d bytes; say how long a message is with %s"
				return nil, diag.Errorf(diag.Pos{File: path}, unequal, size, len(event.Data), option.MessageSize)
			}
		}
		events = append(events, found...)
		if len(events) > MaxEvents {
			return nil, diag.Limitf(diag.Pos{File: path}, "a history holds up to %d events", MaxEvents)
		}
	}
	if len(events) == 0 {
		return nil, diag.Errorf(diag.Pos{File: path}, "the capture has no whole request to a TCP server")
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.At - b.At })
	return events, nil
}

func eachPacket(path string, input io.Reader, visit func(capture.Packet) error) error {
	reader, err := capture.NewReader(path, input)
	if err != nil {
		return err
	}
	var fault error
	for packet, err := range reader.All() {
		if err != nil {
			fault = err
			break
		}
		if err := visit(packet); err != nil {
			return err
		}
	}
	// What such a section holds could explain anything, or be what cannot be explained.
	if reader.Stats().Skipped[capture.SkippedSection] > 0 {
		return diag.Limitf(diag.Pos{File: path}, "some packets are %s", capture.SkippedSection)
	}
	return fault
}

func readConnections(path string, input io.Reader, options CaptureOptions) ([]*connection, error) {
	var all []*connection
	current := map[[2]netip.AddrPort]*connection{}
	uses := map[netip.AddrPort]int{}
	servers := map[netip.AddrPort]bool{}
	total := 0
	err := eachPacket(path, input, func(packet capture.Packet) error {
		var p wire.Packet
		var s wire.Segment
		if !p.Read(packet.Data, packet.WireLength) || p.Protocol != wire.TCP {
			return nil
		}
		from, to := p.Ends()
		damage := s.Read(&p)
		otherServer := options.Server.IsValid() && from != options.Server && to != options.Server
		if damage == wire.Malformed || s.Flags.Has(wire.RST) || otherServer {
			return nil
		}
		c := cmp.Or(current[[2]netip.AddrPort{from, to}], current[[2]netip.AddrPort{to, from}])
		opening := s.Flags&(wire.SYN|wire.ACK) == wire.SYN
		if c == nil || opening && (!c.requests.started || c.requests.first != s.Seq+1) {
			c = &connection{client: from, server: to}
			if s.Flags.Has(wire.SYN) && !opening { // the capture began just after the client's SYN
				c = &connection{client: to, server: from, requests: stream{started: true, first: s.Ack}}
			}
			c.name = c.client.String()
			uses[c.client]++
			if uses[c.client] > 1 {
				c.name += fmt.Sprintf("#%d", uses[c.client])
			}
			delete(current, [2]netip.AddrPort{to, from})
			current[[2]netip.AddrPort{from, to}], all = c, append(all, c)
		}
		if s.Flags.Has(wire.SYN) {
			servers[c.server] = true
		}
		total += len(s.Data)
		if total > maxCaptureData {
			return diag.Limitf(diag.Pos{File: path}, "a history holds up to %d bytes", maxCaptureData)
		}
		side := &c.replies
		if from == c.client {
			side = &c.requests
		}
		side.add(&s, damage, packet.Number)
		return nil
	})
	if err != nil && !capture.IsFault(err) {
		return nil, err
	}
	server := options.Server
	if list := slices.SortedFunc(maps.Keys(servers), netip.AddrPort.Compare); !server.IsValid() && len(list) > 1 {
		const several = "clients connect to %s and to %s; choose one with %s"
		return nil, diag.Errorf(diag.Pos{File: path}, several, list[0], list[1], option.Server)
	} else if !server.IsValid() && len(list) == 1 {
		server = list[0]
	}
	return slices.DeleteFunc(all, func(c *connection) bool {
		// Without its SYN, a connection's first packet may have come from either end.
		return server.IsValid() && c.server != server && (c.client != server || servers[c.server])
	}), err
}

func (s *stream) add(segment *wire.Segment, damage wire.Damage, packet int) {
	seq := segment.Seq
	if segment.Flags.Has(wire.SYN) {
		seq++
		if len(s.pieces) == 0 {
			s.started, s.first = true, seq
		}
	}
	switch {
	case damage == wire.Cut || len(segment.Data) < segment.Length:
		s.fault = cmp.Or(s.fault, fmt.Sprintf("packet %d is cut short or a fragment", packet))
	case segment.Length > 0 && !s.started:
		s.fault = cmp.Or(s.fault, "it began before the capture, so its earlier messages are unknown")
	case segment.Length > 0:
		s.latest += int64(int32(seq - s.first - uint32(s.latest)))
		s.pieces = append(s.pieces, piece{s.latest, bytes.Clone(segment.Data), packet})
	}
}

// mark says that a packet brought a stream up to end.
type mark struct {
	end    int64
	packet int
}

// rebuild gives a stream's bytes, when they were all there up to each point, and when any had reached it.
func (s *stream) rebuild() (data []byte, complete, begun []mark, err error) {
	if s.fault != "" {
		return nil, nil, nil, errors.New(s.fault)
	}
	var held []piece
	for _, next := range s.pieces {
		end := next.offset + int64(len(next.data))
		if end <= int64(len(data)) {
			continue
		}
		if len(begun) == 0 || end > begun[len(begun)-1].end {
			begun = append(begun, mark{end, next.packet})
		}
		held = slices.Insert(held, sort.Search(len(held), func(i int) bool { return held[i].offset > next.offset }), next)
		for ; len(held) > 0 && held[0].offset <= int64(len(data)); held = held[1:] {
			if known := int64(len(data)) - held[0].offset; known < int64(len(held[0].data)) {
				data = append(data, held[0].data[known:]...)
				complete = append(complete, mark{int64(len(data)), next.packet})
			}
		}
	}
	if len(held) > 0 {
		return nil, nil, nil, fmt.Errorf("the capture lacks the bytes from %d to %d", len(data), held[0].offset)
	}
	return data, complete, begun, nil
}

// reaching gives the packet with which a stream reached an offset.
func reaching(marks []mark, offset int) int {
	return marks[sort.Search(len(marks), func(i int) bool { return marks[i].end >= int64(offset) })].packet
}

func (c *connection) events(size int) ([]Event, error) {
	requests, complete, _, err := c.requests.rebuild()
	if err != nil {
		return nil, err
	}
	replies, _, begun, err := c.replies.rebuild()
	if err != nil {
		return nil, err
	}
	var events []Event
	for from, n := 0, 0; from < max(len(requests), len(replies)) && len(events) <= MaxEvents; n++ {
		to := from + size
		if size == 0 {
			to = len(replies)
			if n < len(complete) {
				to = int(complete[n].end)
			}
		}
		if to <= len(requests) {
			events = append(events, Event{Connection: c.name, Data: string(requests[from:to]), At: reaching(complete, to)})
		}
		if from < len(replies) {
			reply := string(replies[from:min(to, len(replies))])
			events = append(events, Event{
				Connection: c.name,
				Reply:      true,
				Data:       reply,
				Partial:    to > len(replies),
				At:         reaching(begun, from+1),
			})
		}
		from = to
	}
	return events, nil
}
