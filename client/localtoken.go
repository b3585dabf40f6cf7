package client

import (
	"io"
	"net/netip"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// serviceUser runs the packaged service, whose state directory is its home.
const serviceUser = "flowpact"

// LocalToken returns the token that a controller on this machine has left for an
// address, or "". It looks in this user's [TokenFile]. For root it also looks in
// those of the user who ran sudo and of the packaged service.
func LocalToken(address netip.AddrPort) string {
	var files []tokenFile
	if path, err := TokenFile(address); err == nil {
		files = append(files, tokenFile{path: path})
	}
	if os.Geteuid() == 0 {
		files = append(files, othersTokenFiles(address)...)
	}
	// A controller that was killed leaves its file behind, so the newest counts.
	var token string
	var newest time.Time
	for _, file := range files {
		if content, written := file.read(); content != "" && (token == "" || written.After(newest)) {
			token, newest = content, written
		}
	}
	return token
}

// A tokenFile has the user id of its owner, if that is another user.
type tokenFile struct{ path, owner string }

func othersTokenFiles(address netip.AddrPort) (files []tokenFile) {
	if uid := os.Getenv("SUDO_UID"); uid != "" {
		home := os.Getenv("SUDO_HOME")
		if caller, err := user.LookupId(uid); err == nil && home == "" {
			home = caller.HomeDir
		}
		if home != "" {
			files = append(files, tokenFile{tokenFileIn(stateDirIn(home), address), uid})
		}
	}
	if service, err := user.Lookup(serviceUser); err == nil {
		files = append(files, tokenFile{tokenFileIn(service.HomeDir, address), service.Uid})
	}
	return files
}

// read takes from another user only a file of theirs, so that a link cannot make
// root send them one of its own.
func (f tokenFile) read() (token string, written time.Time) {
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", written
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || f.owner != "" && f.owner != strconv.Itoa(ownerOf(info)) {
		return "", written
	}
	const maxToken = 4096
	content, err := io.ReadAll(io.LimitReader(file, maxToken))
	if err != nil {
		return "", written
	}
	return strings.TrimSpace(string(content)), info.ModTime()
}
