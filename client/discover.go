package client

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/flowpact/flowpact/internal/support/pemfile"
)

// DefaultServer is where a controller serves its API unless told otherwise.
const DefaultServer = "127.0.0.1:9696"

const connectTimeout = 10 * time.Second

// FromEnvironment returns a client of FLOWPACT_SERVER, or else of
// [DefaultServer]. Its token is FLOWPACT_TOKEN, or else the [LocalToken] that a
// controller left for that very address, so that no other host is sent it.
//
// FLOWPACT_CA names a PEM file of the only authorities to trust, and makes TLS
// the default for a server that is given without a scheme.
func FromEnvironment() (*Client, error) {
	server, authorities := cmp.Or(os.Getenv("FLOWPACT_SERVER"), DefaultServer), os.Getenv("FLOWPACT_CA")
	if authorities != "" && !strings.Contains(server, "://") {
		server = "https://" + server
	}
	c, err := New(server, os.Getenv("FLOWPACT_TOKEN"))
	if err != nil {
		return nil, fmt.Errorf("FLOWPACT_SERVER: %w", err)
	}
	if authorities != "" {
		roots, err := pemfile.Authorities(authorities)
		if err != nil {
			return nil, fmt.Errorf("FLOWPACT_CA: %w", err)
		}
		c.HTTP = &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots},
			DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
		}}
	}
	if c.token == "" {
		c.token = localToken(c.server.Hostname(), c.server.Port())
	}
	return c, nil
}

// localToken returns "" if there is none: the server then says what is missing.
func localToken(host, port string) string {
	if host == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil {
		return ""
	}
	return LocalToken(address)
}

// DefaultStateDir returns where this user's controller keeps its state unless
// told otherwise: $XDG_STATE_HOME/flowpact, or ~/.local/state/flowpact.
func DefaultStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "flowpact"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return stateDirIn(home), nil
}

func stateDirIn(home string) string { return filepath.Join(home, ".local", "state", "flowpact") }

// TokenFile returns where a controller that this user runs on an address keeps
// a copy of its admin token while it runs, whatever its state directory.
func TokenFile(address netip.AddrPort) (string, error) {
	dir, err := DefaultStateDir()
	if err != nil {
		return "", err
	}
	return tokenFileIn(dir, address), nil
}

func tokenFileIn(dir string, address netip.AddrPort) string {
	host := address.Addr().Unmap().WithZone("")
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return filepath.Join(dir, "servers", fmt.Sprintf("%s-%d.token", host, address.Port()))
}
