package link

import (
	"context"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
)

// Many drivers restart the device when an AF_XDP socket takes one of its queues, and again some time after
// the socket is closed. The kernel counts each change of carrier, so none goes unnoticed, however short.

// carrierChanged reports whether the sending port's carrier has changed since the last call.
func (l *Link) carrierChanged() (bool, error) {
	before := l.carrierChanges
	now, err := l.port.carrierChanges()
	if err != nil {
		return false, err
	}
	l.carrierChanges = now
	return now != before, nil
}

// outlastRestart waits, if the sending port has been restarted, until its frames arrive again. Its own
// carrier does not show that: the far end, or a switch, may take longer.
func (l *Link) outlastRestart(ctx context.Context, s *senders) error {
	const slowRate, moment = 200, 50 * time.Millisecond
	changed, err := l.carrierChanged()
	if err != nil || !changed {
		return err
	}
	for start := time.Now(); time.Since(start) < carrierPatience; {
		if err := l.port.awaitCarrier(); err != nil {
			return err
		}
		if _, err := l.carrierChanged(); err != nil {
			return err
		}
		trial, _, sendErr := l.exchange(ctx, s, uint64(slowRate*len(s.queues)), moment)
		changed, err := l.carrierChanged()
		switch {
		case err != nil:
			return err
		case changed && ctx.Err() == nil:
		case sendErr != nil:
			return sendErr
		case trial.Received > 0 && trial.Received == trial.Sent:
			return nil
		}
	}
	return errSilent
}

// steadyExchange is exchange on a link whose carrier holds throughout. A restart is no loss of the parser's.
func (l *Link) steadyExchange(
	ctx context.Context, s *senders, rate uint64, duration time.Duration,
) (*Trial, []uint64, error) {
	// The second try is for a restart that comes late, as when an earlier socket is released.
	for range 2 {
		if err := l.outlastRestart(ctx, s); err != nil {
			return nil, nil, err
		}
		trial, sent, sendErr := l.exchange(ctx, s, rate, duration)
		changes, err := l.port.carrierChanges()
		if err != nil {
			return nil, nil, err
		}
		if changes == l.carrierChanges || ctx.Err() != nil {
			return trial, sent, sendErr
		}
	}
	return nil, nil, diag.Machinef("%s keeps losing its carrier while it sends", l.Sender.Device)
}
