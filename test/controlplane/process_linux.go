package controlplane

import "syscall"

// dieWithParent leaves nothing behind even when a test panics or times out.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
