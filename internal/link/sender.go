package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/parsegate/parsegate/internal/traffic"
)

// Method is a way of putting frames on a device.
type Method string

const (
	// LiveFrames makes the frames in the kernel, in a test run whose redirects take effect.
	LiveFrames Method = "live-frames"
	// AFXDP hands the driver frames in shared memory.
	AFXDP Method = "af-xdp"
	// Sendmmsg writes to a packet socket, past the queueing discipline.
	Sendmmsg Method = "sendmmsg"
)

// Methods lists them all, fastest first.
func Methods() []Method { return []Method{LiveFrames, AFXDP, Sendmmsg} }

// ParseMethod reads a method's name.
func ParseMethod(name string) (Method, error) {
	if !slices.Contains(Methods(), Method(name)) {
		return "", fmt.Errorf("%q is not one of %s, %s and %s", name, LiveFrames, AFXDP, Sendmmsg)
	}
	return Method(name), nil
}

const (
	// MaxRate, in frames a second, and MaxDuration keep the arithmetic of a pace within 64 bits.
	MaxRate     = 1_000_000_000
	MaxDuration = time.Hour
	// burst is the most frames that go out between two looks at the clock.
	burst = 32
)

// pace is one sender's part in a trial. Both its count and its time bound what is sent.
type pace struct {
	rate     uint64
	duration time.Duration
}

func (p pace) total() uint64 { return p.rate * uint64(p.duration.Microseconds()) / 1e6 }

// due is how many frames should have gone out by now.
func (p pace) due(elapsed time.Duration) uint64 {
	return min(p.rate*uint64(elapsed.Microseconds())/1e6+1, p.total())
}

// sender feeds one queue.
type sender interface {
	// send goes round the cycle from the frame first, and returns how many it gave to the device.
	// It calls ready once it could start; that returns when all senders could.
	send(ctx context.Context, first int, p pace, ready func()) (uint64, error)
	io.Closer
}

// senders are those of all queues, with the same frames.
type senders struct {
	port   Port
	queues []sender
	frames traffic.Frames
}

func openSenders(method Method, port Port, station Station, queues int, frames traffic.Frames) (*senders, error) {
	s := &senders{port: port, frames: frames}
	err := port.do(func() error {
		for queue := range queues {
			sender, err := openSender(method, station, queue, frames)
			if err != nil {
				return err
			}
			s.queues = append(s.queues, sender)
		}
		return nil
	})
	if err != nil {
		s.close()
		return nil, err
	}
	opened(method)
	return s, nil
}

// opened is where a test does what a driver might.
var opened = func(Method) {}

func (s *senders) close() {
	for _, queue := range s.queues {
		_ = queue.Close()
	}
}

// first spreads the senders over the cycle.
func (s *senders) first(queue int) int { return queue * len(s.frames) / len(s.queues) }

// send shares a rate among the queues, each on a CPU of its own, and returns what each sent.
func (s *senders) send(ctx context.Context, rate uint64, duration time.Duration) ([]uint64, error) {
	count := len(s.queues)
	sent, errs := make([]uint64, count), make([]error, count)
	var preparing, running sync.WaitGroup
	preparing.Add(count)
	for queue, sender := range s.queues {
		share := pace{(rate + uint64(queue)) / uint64(count), duration}
		running.Go(func() {
			prepared := sync.OnceFunc(preparing.Done)
			defer prepared()
			errs[queue] = s.port.do(func() error {
				return onCPU(queue, func() (err error) {
					sent[queue], err = sender.send(ctx, s.first(queue), share, func() { prepared(); preparing.Wait() })
					return err
				})
			})
		})
	}
	running.Wait()
	// The queues mostly fail alike.
	if failed := slices.IndexFunc(errs, func(err error) bool { return err != nil }); failed >= 0 {
		return nil, errs[failed]
	}
	return sent, context.Cause(ctx)
}

// errNeedsProgram is how drivers fail AF_XDP without copies while they have no queues for XDP.
var errNeedsProgram = errors.New("the driver does not take the frames")

// transmitter offers frames that follow each other in the cycle, and returns how many the device took.
type transmitter func(next, count int) (int, error)

// drive keeps a pace from user space.
func (p pace) drive(ctx context.Context, first, cycle int, transmit transmitter) (uint64, error) {
	// Sleeping is too coarse for shorter pauses than this.
	const shortestSleep = 200 * time.Microsecond
	next, start := first, time.Now()
	var sent uint64
	for elapsed := time.Duration(0); elapsed < p.duration; elapsed = time.Since(start) {
		if sent >= p.total() || ctx.Err() != nil {
			break
		}
		count := int(min(p.due(elapsed)-sent, burst, uint64(cycle-next)))
		if count == 0 {
			if pause := time.Second / time.Duration(p.rate); pause >= shortestSleep {
				time.Sleep(min(pause/2, 10*time.Millisecond))
			}
			continue
		}
		count, err := transmit(next, count)
		if err != nil {
			return sent, err
		}
		sent, next = sent+uint64(count), (next+count)%cycle
	}
	return sent, nil
}
