//go:build !linux

package ovstest

import "syscall"

// DieWithParent can do nothing here.
func DieWithParent() *syscall.SysProcAttr { return nil }
