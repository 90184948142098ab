package history

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/conform/wire"
	"github.com/parsegate/parsegate/internal/diag"
)

// ReadFrames makes a history for Parsers from two captures with one clock: the frames that were sent
// to a device, and those that got past its parser. Each direction of a conversation is a flow.
//
// With a *capture.Fault it also gives the part of the history that both captures vouch for.
func ReadFrames(sentPath string, sent io.Reader, arrivedPath string, arrived io.Reader) ([]Event, error) {
	type timed struct {
		Event
		nanoseconds int64
	}
	var list []timed
	var fault error
	// A frame that arrives from this time on may have been sent after the first capture broke off.
	horizon := int64(math.MaxInt64)
	for i, path := range []string{sentPath, arrivedPath} {
		err := eachPacket(path, []io.Reader{sent, arrived}[i], func(packet capture.Packet) error {
			switch pos := (diag.Pos{File: path}); {
			case packet.Truncated || packet.Synthetic || packet.Time.IsZero():
				return diag.Errorf(pos, "packet %d is not a whole Ethernet frame with a time", packet.Number)
			case len(list) == MaxEvents:
				return diag.Limitf(pos, "a history holds up to %d events", MaxEvents)
			}
			var p wire.Packet
			flow := fmt.Sprintf("%x", packet.Data[:min(wire.EthernetSize, len(packet.Data))])
			if p.Read(packet.Data, 0) {
				from, to := p.Ends()
				flow = fmt.Sprintf("%s>%s/%d", from, to, p.Protocol)
			}
			if packet.Time.UnixNano() >= horizon {
				return nil
			}
			event := Event{Connection: flow, Reply: i == 1, Data: string(packet.Data), At: packet.Number}
			list = append(list, timed{event, packet.Time.UnixNano()})
			return nil
		})
		if err != nil && (!capture.IsFault(err) || len(list) == 0) {
			return nil, err
		}
		if err != nil && i == 0 {
			horizon = list[len(list)-1].nanoseconds
		}
		fault = cmp.Or(fault, err)
	}
	slices.SortStableFunc(list, func(a, b timed) int { return cmp.Compare(a.nanoseconds, b.nanoseconds) })
	events := make([]Event, len(list))
	for i := range list {
		events[i] = list[i].Event
	}
	if fault != nil {
		events = withoutFramesInFlight(events)
	}
	return events, fault
}

// withoutFramesInFlight leaves out what each flow sent after its last frame that arrived. Where a
// capture breaks off, nobody knows whether those frames were dropped.
func withoutFramesInFlight(events []Event) (known []Event) {
	type frame struct{ flow, data string }
	waiting := map[frame][]int{}
	// settled has for each flow the index behind the sending of that last frame.
	settled := map[string]int{}
	for i, event := range events {
		key := frame{event.Connection, event.Data}
		switch queue := waiting[key]; {
		case !event.Reply:
			waiting[key] = append(queue, i)
		case len(queue) > 0:
			settled[event.Connection] = max(settled[event.Connection], queue[0]+1)
			waiting[key] = queue[1:]
		}
	}
	for i, event := range events {
		if event.Reply || i < settled[event.Connection] {
			known = append(known, event)
		}
	}
	return known
}
