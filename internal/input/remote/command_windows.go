package remote

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach takes the console away, so that ssh cannot ask a question.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
}
