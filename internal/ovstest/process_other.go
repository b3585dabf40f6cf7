//go:build !linux

package ovstest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
