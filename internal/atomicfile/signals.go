package atomicfile

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// deliveryTime is ample for a signal to end the process. Only a program that catches it waits this long.
const deliveryTime = 500 * time.Millisecond

// committing is read-locked by each Commit that is under way.
var committing sync.RWMutex

// Finish waits for every Commit that is under way, and lets no other begin. A process calls it
// before it exits, if it may have abandoned a goroutine that writes.
func Finish() { committing.Lock() }

// heldSignals has the first signal that came while temporary files might exist.
type heldSignals chan os.Signal

func holdSignals() heldSignals {
	committing.RLock()
	held := make(heldSignals, 1)
	for _, ending := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		// Asking for a signal would undo the work of nohup.
		if !signal.Ignored(ending) {
			signal.Notify(held, ending)
		}
	}
	return held
}

// HoldSignals is for work that has temporary files or processes of its own. A signal ends the context, and takes its
// course at release.
func HoldSignals(parent context.Context) (ctx context.Context, release func()) {
	held := holdSignals()
	ctx, stop := context.WithCancelCause(parent)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		stop(held.interruptible(func() error {
			<-ctx.Done()
			return nil
		}))
	})
	return ctx, func() {
		stop(nil)
		watcher.Wait()
		held.release()
	}
}

// interruptible abandons work when a signal comes. The signal stays held.
func (h heldSignals) interruptible(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case caught := <-h:
		select {
		case h <- caught:
		default: // a second signal has taken its place
		}
		return errors.New("interrupted")
	}
}

// release lets a held signal take its course, so that the parent sees the process die of it.
func (h heldSignals) release() {
	defer committing.RUnlock()
	signal.Stop(h)
	select {
	case caught := <-h:
		_ = syscall.Kill(os.Getpid(), caught.(syscall.Signal))
		time.Sleep(deliveryTime)
	default:
	}
}
