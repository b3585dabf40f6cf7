package metadata

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

const (
	maxConnections, maxConnectionsOfClient = 1024, 32

	// A connection carries one request, and lasts no longer than this.
	lifetime = time.Minute
	// handshakeTime is also how long a client may take over its headers.
	handshakeTime = 10 * time.Second
	maxHeaders    = 16 << 10
)

type connectionKey struct {
	client Client
	from   netip.AddrPort
}

// A connection has a TCP stack to itself, so no two clients can meet in one.
type connection struct {
	*tcpServer
	// reply sends a frame back by the port that the latest one came in by.
	reply atomic.Pointer[func([]byte) error]
}

// Receive takes an Ethernet frame from a client, and does not wait for anything.
// Reply is called with the frames that go back, from any goroutine.
func (p *Proxy) Receive(client Client, frame []byte, reply func([]byte) error, log *slog.Logger) {
	var (
		eth layers.Ethernet
		ip  layers.IPv4
		tcp layers.TCP
	)
	quietly := gopacket.NilDecodeFeedback
	if eth.DecodeFromBytes(frame, quietly) != nil || eth.EthernetType != layers.EthernetTypeIPv4 ||
		ip.DecodeFromBytes(eth.Payload, quietly) != nil || ip.NextLayerType() != layers.LayerTypeTCP ||
		tcp.DecodeFromBytes(ip.Payload, quietly) != nil {
		return
	}
	key := connectionKey{client, netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip.SrcIP)), uint16(tcp.SrcPort))}

	p.mu.Lock()
	c := p.connections[key]
	if c == nil && tcp.SYN && !tcp.ACK && p.hasRoom(client) {
		c = p.start(key, slices.Concat(eth.SrcMAC, eth.DstMAC, []byte{0x08, 0x00}), log)
	}
	p.mu.Unlock()
	if c != nil {
		c.reply.Store(&reply)
		c.receive(eth.Payload)
	}
}

// hasRoom reports whether a client may open a connection. If not, its SYN is ignored, so that its TCP tries again.
func (p *Proxy) hasRoom(client Client) bool {
	return p.life.Err() == nil && len(p.connections) < maxConnections && p.open[client] < maxConnectionsOfClient
}

func (p *Proxy) start(key connectionKey, ethernet []byte, log *slog.Logger) *connection {
	c := &connection{}
	var err error
	c.tcpServer, err = newTCPServer(p.settings.Address.Addr(), func(packet []byte) {
		if err := (*c.reply.Load())(slices.Concat(ethernet, packet)); err != nil {
			log.Debug("a metadata reply was lost", "error", err) // TCP sends it again
		}
	})
	if err != nil {
		log.Error("cannot serve metadata", "error", err)
		return nil
	}
	p.connections[key] = c
	p.open[key.client]++
	go func() {
		p.serve(c, key, log)
		p.mu.Lock()
		delete(p.connections, key)
		if p.open[key.client]--; p.open[key.client] == 0 {
			delete(p.open, key.client)
		}
		p.mu.Unlock()
		c.close()
	}()
	return c
}

func (p *Proxy) serve(c *connection, key connectionKey, log *slog.Logger) {
	life, end := context.WithTimeout(p.life, lifetime)
	defer end()
	var conn net.Conn
	select {
	case conn = <-c.accepted:
	case <-c.ended:
		return
	case <-time.After(handshakeTime):
		return
	case <-life.Done():
		return
	}
	server := &http.Server{
		Handler:           p.handler(life, key.client, key.from.Addr(), log),
		ReadHeaderTimeout: handshakeTime, MaxHeaderBytes: maxHeaders,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(&once{conn: conn}) // it returns at the second Accept, and goes on serving the first
	select {
	case <-c.ended:
	case <-life.Done():
	}
	_ = server.Close()
}

// once is a listener that has one connection.
type once struct {
	conn  net.Conn
	taken bool
}

func (l *once) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *once) Close() error   { return nil }
func (l *once) Addr() net.Addr { return l.conn.LocalAddr() }
