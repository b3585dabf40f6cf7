package etcdtest

import "syscall"

// DieWithParent keeps a process from outliving a test binary that panics or is killed.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
