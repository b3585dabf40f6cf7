//go:build !linux

package etcdtest

import "syscall"

// DieWithParent can do nothing here.
func DieWithParent() *syscall.SysProcAttr { return nil }
