package traffic_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// A site is a controller and one switch, which caches flows as it does for users.
type site struct {
	*netlab.Lab
	sw         *netlab.Switch
	controller *e2e.Controller
	applied    []string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{Lab: netlab.Start(t), controller: e2e.Start(t)}
	s.sw = s.Switch("sw")
	s.sw.CacheFlows()
	s.Attach(s.controller)
	return s
}

// host plugs in the hosts numbered so of 10.0.N.0/24 and fd0N::/64, as one namespace.
func (s *site) host(name string, subnet int, numbers ...int) *netlab.Host {
	options := netlab.HostOptions{Gateways: []string{fmt.Sprintf("10.0.%d.254", subnet), fmt.Sprintf("fd0%d::fe", subnet)}}
	for _, n := range numbers {
		options.Addresses = append(options.Addresses, fmt.Sprintf("10.0.%d.%d/24", subnet, n), fmt.Sprintf("fd0%d::%d/64", subnet, n))
	}
	return s.sw.Host(name, name, options)
}

// run makes these documents the whole chain.
func (s *site) run(documents ...document) {
	var texts, names []string
	for _, d := range documents {
		texts, names = append(texts, d.text), append(names, d.name)
	}
	for _, name := range s.applied {
		if !slices.Contains(names, name) {
			s.controller.Delete(name)
		}
	}
	s.controller.Apply(texts...)
	s.applied = names
	s.sw.Appctl("revalidator/purge")
}

type document struct{ name, text string }

func doc(module string, priority int, spec string) document {
	return document{module, fmt.Sprintf("{name: %s, module: %[1]s, priority: %d, spec: {%s}}", module, priority, spec)}
}

// router joins the port c of subnet 0 and the ports of subnet 1, and subnet 2 beyond the port wan.
func router(ports, outside string) document {
	return doc("router", 100, `interfaces: [
  {name: clients, address: [10.0.0.254/24, "fd00::fe/64"], ports: c},
  {name: servers, address: [10.0.1.254/24, "fd01::fe/64"], ports: [`+ports+`]}`+outside)
}

// The ways in which a [router] reaches subnet 2.
const (
	isolated   = `]`
	onward     = `, routes: [{to: 0.0.0.0/0, via: 10.0.2.1}, {to: 10.1.2.0/24, via: 10.0.0.1}]`
	routed     = `, {name: outside, address: 10.0.2.254/24, ports: wan}]` + onward
	masquerade = `], gateway: {uplink: wan, address: 10.0.2.254/24}` + onward
	floating   = masquerade + `, floating_ips: [{address: 10.0.2.10, to: 10.0.1.1}]`
	forwarded  = masquerade + `, floating_ips: [{address: 10.0.2.20, forwardings: [{protocol: tcp, ports: 80, to: 10.0.1.2}]}]`
)

// balancer serves TCP port 80 and UDP port 514 of 10.0.9.9.
func balancer(settings, backends string) document {
	return doc("lb", 200, fmt.Sprintf(`%s, services: [{vip: 10.0.9.9, port: 80, backends: [%s]},
  {vip: 10.0.9.9, protocol: udp, port: 514, backends: [%[2]s]}]`, settings, backends))
}

// pageSize takes many windows of TCP.
const pageSize = 300_000

// serveWeb reads each request's body, and answers with the host's name and a page.
func serveWeb(t *testing.T, h *netlab.Host) {
	server := &http.Server{ReadHeaderTimeout: netlab.Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			w.Header().Set("Server", h.Name)
			_, _ = w.Write(make([]byte, pageSize)) // the client notices
		}
	})}
	listener := h.Listen(":80")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// A browser sends all of its requests over one connection.
type browser struct {
	conn net.Conn
	*bufio.Reader
}

func browse(t *testing.T, from *netlab.Namespace, address string) browser {
	t.Helper()
	conn, err := from.Dial("tcp", net.JoinHostPort(address, "80"), netlab.Patience)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return browser{conn, bufio.NewReader(conn)}
}

// post uploads some bytes, downloads the page, and returns the server's name.
func (b browser) post(t *testing.T, size int) string {
	t.Helper()
	require.NoError(t, b.conn.SetDeadline(time.Now().Add(netlab.Patience)))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://web/", bytes.NewReader(make([]byte, size)))
	require.NoError(t, err)
	require.NoError(t, request.Write(b.conn))
	response, err := http.ReadResponse(b.Reader, request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Len(t, page, pageSize)
	return response.Header.Get("Server")
}

func dialUDP(t *testing.T, from *netlab.Host, address string) net.Conn {
	t.Helper()
	conn, err := from.Dial("udp", address, netlab.Patience)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// deliver sends a datagram, checks that it is the next to arrive, and returns its source there.
func deliver(t *testing.T, from net.Conn, to net.PacketConn, datagram []byte) netip.Addr {
	t.Helper()
	_, err := from.Write(datagram)
	require.NoError(t, err)
	require.NoError(t, to.SetDeadline(time.Now().Add(netlab.Patience)))
	got := make([]byte, 1<<16)
	size, source, err := to.ReadFrom(got)
	require.NoError(t, err)
	require.True(t, bytes.Equal(datagram, got[:size]), "another datagram came, of %d bytes", size)
	return netip.MustParseAddrPort(source.String()).Addr().Unmap()
}
