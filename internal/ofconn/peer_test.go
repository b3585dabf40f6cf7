package ofconn_test

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The OpenFlow message types that a peer deals in.
const (
	typeHello          = 0
	typeError          = 1
	typeEchoRequest    = 2
	typeEchoReply      = 3
	typeExperimenter   = 4
	typeFeaturesQuery  = 5
	typeFeaturesReply  = 6
	typeFlowRemoved    = 11
	typeMultipartQuery = 18
	typeMultipartReply = 19
	typeBarrierRequest = 20
	typeBarrierReply   = 21
)

// peer is a pretend switch that does only what a test tells it to.
type peer struct {
	t    testing.TB
	conn net.Conn
}

type message struct {
	kind uint8
	xid  uint32
	body []byte
}

func (c *controller) dial() *peer {
	c.t.Helper()
	conn, err := net.Dial(c.listener.Addr().Network(), c.listener.Addr().String())
	require.NoError(c.t, err)
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	c.t.Cleanup(func() { _ = conn.Close() })
	return &peer{t: c.t, conn: conn}
}

// connect dials and plays a switch's part in the handshake.
func (c *controller) connect(id uint64) *peer {
	c.t.Helper()
	p := c.dial()
	p.send(typeHello, 0, nil)
	p.send(typeFeaturesReply, p.await(typeFeaturesQuery).xid, append(binary.BigEndian.AppendUint64(nil, id), make([]byte, 16)...))
	p.answerQuery(make([]byte, 1056)) // description
	p.answerBarrier()
	p.answerQuery(nil) // ports
	p.answerQuery(nil) // groups
	return p
}

func (p *peer) answerQuery(body []byte) {
	p.t.Helper()
	query := p.await(typeMultipartQuery)
	p.send(typeMultipartReply, query.xid, append(query.body[:8], body...))
}

func (p *peer) answerBarrier() {
	p.t.Helper()
	p.send(typeBarrierReply, p.await(typeBarrierRequest).xid, nil)
}

func (p *peer) unhex(text string) []byte {
	p.t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(p.t, err)
	return b
}

func (p *peer) write(b []byte) {
	p.t.Helper()
	_, err := p.conn.Write(b)
	require.NoError(p.t, err)
}

func (p *peer) send(kind uint8, xid uint32, body []byte) {
	p.t.Helper()
	b := binary.BigEndian.AppendUint16([]byte{4, kind}, uint16(8+len(body)))
	p.write(append(binary.BigEndian.AppendUint32(b, xid), body...))
}

// await reads up to the next message of the given kind.
func (p *peer) await(kind uint8) message {
	p.t.Helper()
	for {
		if m := p.awaitAny(); m.kind == kind {
			return m
		}
	}
}

func (p *peer) awaitAny() message {
	p.t.Helper()
	var header [8]byte
	_, err := io.ReadFull(p.conn, header[:])
	require.NoError(p.t, err)
	m := message{header[1], binary.BigEndian.Uint32(header[4:]), make([]byte, binary.BigEndian.Uint16(header[2:])-8)}
	_, err = io.ReadFull(p.conn, m.body)
	require.NoError(p.t, err)
	return m
}

// echo returns once the controller has read all that was sent before.
func (p *peer) echo() {
	p.t.Helper()
	p.send(typeEchoRequest, 77, []byte("ping"))
	require.Equal(p.t, message{typeEchoReply, 77, []byte("ping")}, p.await(typeEchoReply))
}

func (p *peer) awaitHangUp() {
	p.t.Helper()
	_, err := io.Copy(io.Discard, p.conn)
	require.NotErrorIs(p.t, err, os.ErrDeadlineExceeded)
}
