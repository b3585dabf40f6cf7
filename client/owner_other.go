//go:build !unix

package client

import "io/fs"

func ownerOf(fs.FileInfo) int { return -1 }
