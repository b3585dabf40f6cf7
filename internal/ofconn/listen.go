package ofconn

import (
	"crypto/tls"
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

// ListenTLS listens on "ssl:HOST:PORT" for switches that show a certificate which
// one of config.ClientCAs has signed.
func ListenTLS(address string, config *tls.Config) (net.Listener, error) {
	rest, ok := strings.CutPrefix(address, "ssl:")
	if !ok || rest == "" {
		return nil, fmt.Errorf("OpenFlow address %q is not ssl:HOST:PORT", address)
	}
	if config == nil || config.ClientCAs == nil { // Any public authority would do otherwise.
		return nil, errors.New("TLS for OpenFlow needs the authority that signs the switches' certificates")
	}
	config = config.Clone()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	l, err := tls.Listen("tcp", rest, config)
	if err != nil {
		return nil, err
	}
	return secureListener{l}, nil
}

type secureListener struct{ net.Listener }

// Target returns the address of l in the form that Listen and
// "ovs-vsctl set-controller" take.
func Target(l net.Listener) string {
	if _, secure := l.(secureListener); secure {
		return "ssl:" + l.Addr().String()
	}
	return l.Addr().Network() + ":" + l.Addr().String()
}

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
