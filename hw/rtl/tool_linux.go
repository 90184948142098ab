package rtl

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runTool gives what a tool printed. The end of its context kills all that it has started, since iverilog only
// drives other programs. The tool also dies with this process.
func runTool(command *exec.Cmd) ([]byte, error) {
	// The kernel sends Pdeathsig when the thread that made the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command.CombinedOutput()
}
