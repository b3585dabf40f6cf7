//go:build unix

package client

import (
	"io/fs"
	"syscall"
)

func ownerOf(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }
