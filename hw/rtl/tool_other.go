//go:build !linux

package rtl

import "os/exec"

// runTool gives what a tool printed. The tool stays in our process group, so that Ctrl-C reaches it.
func runTool(command *exec.Cmd) ([]byte, error) { return command.CombinedOutput() }
