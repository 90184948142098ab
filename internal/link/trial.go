package link

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
)

// keptUp is the share of the rate asked for that a sender must reach.
const keptUp = 0.99

// Loss says where frames were lost, as far as the drivers' counters tell.
type Loss struct {
	// Sender is the sending port, and Receiver the receiving port and its queues, before the parser.
	Sender   uint64 `json:"sender"`
	Receiver uint64 `json:"receiver"`
	// Unaccounted frames were lost on the way, or by a driver that does not count them.
	Unaccounted uint64 `json:"unaccounted"`
}

// Total adds up the places.
func (l Loss) Total() uint64 { return l.Sender + l.Receiver + l.Unaccounted }

// Agreement says how the parser's counters compare with the interpreter's verdicts.
type Agreement string

const (
	// Equal is every count exactly as the interpreter has it.
	Equal Agreement = "equal"
	// Consistent is no count further off than the lost frames and the port's other traffic explain.
	Consistent Agreement = "consistent"
	Differ     Agreement = "differ"
)

// Trial is one period of sending at one rate.
type Trial struct {
	// Rate is the frames a second asked for, or zero for as many as possible.
	Rate    uint64  `json:"rate_pps"`
	Seconds float64 `json:"seconds"`
	Sent    uint64  `json:"sent"`
	// Received frames came through the parser. Other frames did too, but were not sent by the harness.
	Received uint64 `json:"received"`
	Other    uint64 `json:"other"`
	Lost     Loss   `json:"lost"`
	// Counted are the parser's verdicts, and Expected the interpreter's on all that was sent.
	Counted  map[string]uint64 `json:"counted"`
	Expected map[string]uint64 `json:"expected"`
	Verdicts Agreement         `json:"verdicts"`
}

// SentRate and ReceivedRate are in frames a second.
func (t *Trial) SentRate() float64     { return float64(t.Sent) / t.Seconds }
func (t *Trial) ReceivedRate() float64 { return float64(t.Received) / t.Seconds }

// Limit is what kept a rate from being higher.
type Limit string

const (
	// LimitRate is the rate asked for, or the line's: it was reached without loss.
	LimitRate Limit = "rate"
	// LimitSender means that the parser might take more: the sender or its port could offer no more.
	LimitSender   Limit = "sender"
	LimitReceiver Limit = "receiver"
	// LimitUnknown is loss that no driver admits to.
	LimitUnknown Limit = "unknown"
)

// Limit blames the place that lost most, or else the sender if it fell behind.
func (t *Trial) Limit() Limit {
	switch most := max(t.Lost.Sender, t.Lost.Receiver, t.Lost.Unaccounted); {
	case most == 0 && t.Rate != 0 && float64(t.Sent+1) >= keptUp*float64(t.Rate)*t.Seconds:
		return LimitRate
	case most == t.Lost.Sender:
		return LimitSender
	case most == t.Lost.Receiver:
		return LimitReceiver
	}
	return LimitUnknown
}

// Run sends at a rate in frames a second, or as fast as it can if that is zero.
func (l *Load) Run(ctx context.Context, rate uint64, duration time.Duration) (*Trial, error) {
	if rate > MaxRate || duration <= 0 || duration > MaxDuration {
		return nil, fmt.Errorf("a trial has up to %d frames a second, and lasts more than no time and up to %v",
			MaxRate, MaxDuration)
	}
	trial, sent, err := l.link.steadyExchange(ctx, l.senders, rate, duration)
	if err != nil {
		return nil, err
	}
	if trial.Sent == 0 {
		return nil, fmt.Errorf("no frame was sent in %v; raise the rate or the duration", duration)
	}
	trial.Expected = map[string]uint64{}
	cycle := uint64(len(l.verdicts))
	for queue, count := range sent {
		for i := range min(count, cycle) {
			trial.Expected[l.verdicts[(uint64(l.senders.first(queue))+i)%cycle]] += (count - i + cycle - 1) / cycle
		}
	}
	trial.Verdicts = trial.agreement()
	return trial, nil
}

func (t *Trial) agreement() Agreement {
	var surplus, shortfall uint64
	for verdict, counted := range t.Counted {
		surplus += counted - min(counted, t.Expected[verdict])
	}
	for verdict, expected := range t.Expected {
		shortfall += expected - min(expected, t.Counted[verdict])
	}
	switch {
	case surplus > t.Other || shortfall > t.Lost.Total():
		return Differ
	case t.Other > 0 || t.Lost.Total() > 0:
		return Consistent
	}
	return Equal
}

// reading is every counter at one time.
type reading struct {
	Counts
	sender statistics
}

func (l *Link) read() (r reading, err error) {
	r.Counts, err = l.receiver.Count()
	if err == nil {
		r.sender, err = l.port.statistics()
	}
	return r, err
}

// exchange sends, waits for the frames to arrive and accounts for them. It also returns what each
// queue sent.
func (l *Link) exchange(
	ctx context.Context, s *senders, rate uint64, duration time.Duration,
) (*Trial, []uint64, error) {
	before, err := l.read()
	if err != nil {
		return nil, nil, err
	}
	sent, err := s.send(ctx, cmp.Or(rate, MaxRate), duration)
	if err != nil {
		return nil, nil, cmp.Or[error](context.Cause(ctx), diag.Machinef("%w", err))
	}
	trial := &Trial{Rate: rate, Seconds: duration.Seconds()}
	for _, count := range sent {
		trial.Sent += count
	}
	// RFC 2544, section 23, waits two seconds for the last frames. Some drivers take as long to
	// update their counters. Only a veth's are exact enough to end the wait early.
	const residual = 2 * time.Second
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		after, err := l.read()
		if err != nil {
			return nil, nil, err
		}
		if after.Arrived-before.Arrived > trial.Sent {
			return nil, nil, diag.Machinef("%s got more test frames than were sent: "+
				"another sender is running, or the link duplicates frames", l.Receiver.Device)
		}
		l.account(trial, before, after)
		if trial.Received == trial.Sent || l.Sender.isVeth() && trial.Lost.Unaccounted == 0 || time.Since(start) > residual {
			return trial, sent, nil
		}
	}
}

func (l *Link) account(t *Trial, before, after reading) {
	t.Received, t.Counted = after.Arrived-before.Arrived, map[string]uint64{}
	var parsed uint64
	for verdict, count := range after.Verdicts {
		count -= before.Verdicts[verdict]
		if count > 0 {
			t.Counted[verdict] = count
			parsed += count
		}
	}
	t.Other = parsed - min(parsed, t.Received)

	// A driver may reset its counters.
	rise := func(from, to uint64) uint64 { return to - min(from, to) }
	missing := t.Sent - t.Received
	sender, receiver := rise(before.sender.lostOut, after.sender.lostOut), rise(before.Dropped, after.Dropped)
	if t.Received > missing && receiver >= t.Received {
		l.countsSink = true
	}
	if l.countsSink {
		receiver = rise(t.Received, receiver)
	}
	switch left := rise(before.sender.sent, after.sender.sent); {
	case l.Sender.isVeth():
		// A veth counts a frame that finds its peer's queue full as its own drop, and the peer may too.
		sender, receiver = 0, max(sender, receiver)
	case left >= t.Received && left > 0:
		// Few drivers count a redirected frame that finds their queue full, but it did not leave.
		sender = max(sender, rise(left, t.Sent))
	}
	// The counters take in other traffic, so no place gets more than is missing.
	t.Lost.Sender = min(sender, missing)
	t.Lost.Receiver = min(receiver, missing-t.Lost.Sender)
	t.Lost.Unaccounted = missing - t.Lost.Sender - t.Lost.Receiver
}
