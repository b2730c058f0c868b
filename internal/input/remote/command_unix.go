//go:build unix

package remote

import (
	"os/exec"
	"syscall"
)

// detach takes the terminal away, so that ssh cannot ask a question. It also makes git's helpers end with it.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
