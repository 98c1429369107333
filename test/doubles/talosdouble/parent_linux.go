package talosdouble

import (
	"os/exec"
	"syscall"
)

// endWithParent leaves no etcd behind when a test binary panics or times out.
func endWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
