package watchdog

import (
	"context"
	"syscall"
	"time"
)

// WithPatience ends ctx once some time has passed, and the process has also computed for that long. So on a busy
// machine the work takes longer, but gets as far as on one idle CPU.
func WithPatience(ctx context.Context, patience time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	end := CPUTime() + patience
	go func() {
		for wait := patience; wait > 0; wait = end - CPUTime() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
		stop(cause)
	}()
	return ctx, func() { stop(nil) }
}

// CPUTime is the user and system time that this process has taken. The call fails only for a wrong argument.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
