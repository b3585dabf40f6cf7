package ofconn

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// Listen listens on an address written as Open vSwitch writes a controller's:
// "tcp:HOST:PORT" or "unix:PATH".
func Listen(address string) (net.Listener, error) {
	network, rest, _ := strings.Cut(address, ":")
	if rest == "" || network != "tcp" && network != "unix" {
		return nil, fmt.Errorf("OpenFlow address %q is neither tcp:HOST:PORT nor unix:PATH", address)
	}
	if network == "unix" && isAbandonedSocket(rest) {
		if err := os.Remove(rest); err != nil {
			return nil, err
		}
	}
	return net.Listen(network, rest)
}

// Target returns the address of l in the form that Listen and
// "ovs-vsctl set-controller" take.
func Target(l net.Listener) string { return l.Addr().Network() + ":" + l.Addr().String() }

// isAbandonedSocket reports whether path is a socket left by a killed process.
func isAbandonedSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	probe, err := net.Dial("unix", path)
	if err == nil {
		_ = probe.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
