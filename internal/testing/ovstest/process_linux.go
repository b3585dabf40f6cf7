package ovstest

import "syscall"

// DieWithParent keeps daemons from outliving a test binary that panics or is killed.
func DieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
