package netlab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is a timeout for what should succeed: only a failure reaches it.
const Patience = 30 * time.Second

// Listen opens a TCP socket, such as ":80", until the test ends.
func (n *Namespace) Listen(address string) net.Listener {
	n.lab.t.Helper()
	var listener net.Listener
	require.NoError(n.lab.t, n.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	n.lab.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// ListenUDP opens a UDP socket until the test ends.
func (n *Namespace) ListenUDP(address string) net.PacketConn {
	n.lab.t.Helper()
	var conn net.PacketConn
	require.NoError(n.lab.t, n.Do(func() (err error) {
		conn, err = net.ListenPacket("udp", address)
		return err
	}))
	n.lab.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// DialContext connects from the namespace. It takes no host name, which would be
// looked up outside.
func (n *Namespace) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, err
	}
	err = n.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Dial is DialContext with a timeout, which also becomes the connection's deadline.
func (n *Namespace) Dial(network, address string, timeout time.Duration) (net.Conn, error) {
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	conn, err := n.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(deadline)
}

// HTTP returns a client that makes a new connection from the namespace for each request.
func (n *Namespace) HTTP(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{DialContext: n.DialContext, DisableKeepAlives: true}}
}

// A Greeting is what [Namespace.Serve] answers.
type Greeting struct {
	// Server is the name of the namespace that answered.
	Server string
	// Client is the address that the request seemed to come from.
	Client netip.Addr
}

// Serve greets whoever calls [Namespace.Ask] on a port, over "tcp" or "udp".
func (n *Namespace) Serve(network string, port uint16) {
	n.lab.t.Helper()
	greeting := func(client net.Addr) []byte { return fmt.Appendf(nil, "%s %s", client, n.Name) }
	address := fmt.Sprint(":", port)
	if network == "udp" {
		conn := n.ListenUDP(address)
		go func() {
			for {
				_, client, err := conn.ReadFrom(make([]byte, 1))
				if err != nil {
					return
				}
				_, _ = conn.WriteTo(greeting(client), client) // the client notices
			}
		}()
		return
	}
	listener := n.Listen(address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write(greeting(conn.RemoteAddr())) // the client notices
			_ = conn.Close()
		}
	}()
}

// Ask makes a new connection to a [Namespace.Serve]. Over UDP it sends one datagram.
func (n *Namespace) Ask(network, address string, timeout time.Duration) (Greeting, error) {
	conn, err := n.Dial(network, address, timeout)
	if err != nil {
		return Greeting{}, err
	}
	defer func() { _ = conn.Close() }()
	if network == "udp" {
		if _, err := conn.Write([]byte{'?'}); err != nil {
			return Greeting{}, err
		}
	}
	answer := make([]byte, 512)
	size, err := io.ReadAtLeast(conn, answer, 1)
	if err != nil {
		return Greeting{}, err
	}
	from, server, _ := strings.Cut(string(answer[:size]), " ")
	client, err := netip.ParseAddrPort(from)
	return Greeting{Server: server, Client: client.Addr()}, err
}
