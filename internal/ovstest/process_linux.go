package ovstest

import "syscall"

// dieWithParent keeps daemons from outliving a test binary that panics or is killed.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
