package ofconn_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

func background(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func TestMalformedOpenFlowClosesOnlyThatConnection(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	good := c.connect(1)
	c.next("connected")

	for _, garbage := range []string{"04 02 0004 00000001", "05 02 0008 00000001", "04 0c 000c 00000000 00000000"} {
		bad := c.connect(2)
		sw := c.next("connected").sw
		bad.write(bad.unhex(garbage))
		bad.awaitHangUp()
		assert.Same(t, sw, c.next("disconnected").sw)
		assert.ErrorIs(t, sw.Err(), wire.ErrMalformed)
	}

	browser := c.dial()
	browser.write([]byte("GET / HTTP/1.1\r\n\r\n"))
	browser.awaitHangUp()

	good.send(99, 0, []byte("a well-framed message of an unknown type"))
	good.echo()
}

func TestAReplyOfTheWrongKindIsMalformed(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	p := c.dial()
	p.send(typeHello, 0, nil)
	p.send(typeBarrierReply, p.await(typeFeaturesQuery).xid, nil)
	p.awaitHangUp()
	c.waitForLog("a request was answered with wire.BarrierReply")
}

func TestAPeerWithoutOpenFlow13IsToldSo(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	p := c.dial()
	p.write(p.unhex("01 00 0008 00000001"))
	assert.Contains(t, string(p.await(typeError).body), "only OpenFlow 1.3")
	p.awaitHangUp()
	c.waitForLog("add OpenFlow13 to the bridge's protocols")
}

func TestASilentPeerFailsTheHandshake(t *testing.T) {
	c := serve(t, &ofconn.Server{HandshakeTimeout: 100 * time.Millisecond}, loopback)
	c.dial().awaitHangUp()
	c.waitForLog("timed out in the handshake")
}

func TestASwitchLivesWhileItAnswersEchoes(t *testing.T) {
	c := serve(t, &ofconn.Server{EchoInterval: 50 * time.Millisecond, Timeout: 500 * time.Millisecond}, loopback)
	p := c.connect(1)
	sw := c.next("connected").sw
	for range 12 {
		p.send(typeEchoReply, p.await(typeEchoRequest).xid, nil)
	}
	require.NoError(t, sw.Err())
	c.next("disconnected")
	assert.ErrorIs(t, sw.Err(), ofconn.ErrTimeout)
}

func TestASecondConnectionReplacesTheFirst(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	first := c.connect(1)
	old := c.next("connected").sw
	second := c.connect(1)
	first.awaitHangUp()

	assert.Same(t, old, c.next("disconnected").sw)
	current := c.next("connected").sw
	assert.NotSame(t, old, current)
	second.echo()
	assert.NoError(t, current.Err())
}

func TestOnlyPacketInsAreDroppedBehindASlowHandler(t *testing.T) {
	c := serve(t, &ofconn.Server{PacketInQueue: 3}, loopback)
	p := c.connect(1) // the handler is now stuck in Connected
	packetIn := p.unhex("00002320 0000001e 0000 0008 01020304")
	flowRemoved := append(make([]byte, 40), p.unhex("0001 0004 00000000")...)
	for range 10 {
		p.send(typeExperimenter, 0, packetIn)
	}
	for range 100 {
		p.send(typeFlowRemoved, 0, flowRemoved)
	}
	p.echo()

	sw := c.next("connected").sw
	assert.EqualValues(t, 7, sw.Counters().DroppedPacketIns)
	for range 3 {
		c.next("packet")
	}
	sw.Close()
	for range 100 {
		c.next("removed")
	}
	c.next("disconnected")
}

func TestAStalledSwitchDelaysNoOther(t *testing.T) {
	b := newBench(t)
	stalled := b.connect(2)
	sw := b.next("connected").sw
	install := background(func() error { return sw.Apply(t.Context(), put(manyFlows(150_000)...)) })
	stalled.await(typeExperimenter)

	require.NoError(t, b.sw.Apply(t.Context(), put(wire.Flow{})))
	stalled.echo() // answered in the middle of the install
	assert.Empty(t, install)

	require.NoError(t, stalled.conn.Close())
	assert.ErrorIs(t, receive(t, install), ofconn.ErrDisconnected)
}

func TestASwitchThatStopsReadingTimesOut(t *testing.T) {
	c := serve(t, &ofconn.Server{Timeout: time.Second, EchoInterval: time.Hour}, loopback)
	c.connect(1)
	sw := c.next("connected").sw
	var err error
	for err == nil {
		err = sw.PacketOut(t.Context(), wire.PacketOut{Packet: make([]byte, 60_000)})
	}
	assert.ErrorIs(t, err, ofconn.ErrTimeout)
}

func TestASlowReplyIsNoTimeoutWhileItKeepsComing(t *testing.T) {
	const timeout = time.Second
	c := serve(t, &ofconn.Server{Timeout: timeout, EchoInterval: 50 * time.Millisecond}, loopback)
	p := c.connect(1)
	sw := c.next("connected").sw
	dump := background(func() error {
		_, err := sw.FlowStats(t.Context())
		return err
	})
	xid := p.await(typeMultipartQuery).xid
	for start := time.Now(); time.Since(start) < timeout*3/2; {
		p.await(typeEchoRequest) // sets the pace
		p.send(typeMultipartReply, xid, p.unhex("0001 0001 00000000"))
	}
	p.send(typeMultipartReply, xid, p.unhex("0001 0000 00000000"))
	assert.NoError(t, receive(t, dump))
}

func TestACommitWithNoAnswerClosesTheConnection(t *testing.T) {
	for name, cause := range map[string]error{"timeout": ofconn.ErrTimeout, "cancel": context.Canceled} {
		t.Run(name, func(t *testing.T) {
			c := serve(t, &ofconn.Server{Timeout: time.Second}, loopback)
			p := c.connect(1)
			sw := c.next("connected").sw
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := background(func() error { return sw.Apply(ctx, put(wire.Flow{})) })
			p.answerBarrier()
			p.await(typeExperimenter)
			if name == "cancel" {
				cancel()
			}

			err := receive(t, result)
			assert.ErrorIs(t, err, cause)
			assert.ErrorIs(t, err, ofconn.ErrDisconnected)
			p.awaitHangUp()
			c.next("disconnected")
		})
	}
}

func TestACancelledStageIsDiscarded(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	p := c.connect(1)
	sw := c.next("connected").sw
	ctx, cancel := context.WithCancel(t.Context())
	result := background(func() error { return sw.Apply(ctx, put(wire.Flow{})) })
	p.await(typeBarrierRequest)
	cancel()

	assert.ErrorIs(t, receive(t, result), context.Canceled)
	assert.Equal(t, wire.Append(nil, 0, wire.BundleControl{ID: 1, Op: wire.BundleDiscard})[8:], p.await(typeExperimenter).body)
	assert.NoError(t, sw.Err())
}

func TestShutdownClosesEveryConnection(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	connected, greeting := c.connect(1), c.dial()
	greeting.await(typeHello)
	sw := c.next("connected").sw
	c.stop()
	connected.awaitHangUp()
	greeting.awaitHangUp()
	assert.ErrorContains(t, sw.Err(), "shutting down")
}

func TestListen(t *testing.T) {
	for _, address := range []string{"", "6653", "tcp:", "127.0.0.1:6653", "ssl:127.0.0.1:6653"} {
		_, err := ofconn.Listen(address)
		assert.ErrorContains(t, err, "neither tcp:HOST:PORT nor unix:PATH", address)
	}

	path := filepath.Join(t.TempDir(), "s")
	live, err := ofconn.Listen("unix:" + path)
	require.NoError(t, err)
	_, err = ofconn.Listen("unix:" + path)
	require.Error(t, err, "a socket in use is left alone")

	live.(*net.UnixListener).SetUnlinkOnClose(false)
	require.NoError(t, live.Close())
	again, err := ofconn.Listen("unix:" + path)
	require.NoError(t, err, "an abandoned socket is replaced")
	require.NoError(t, again.Close())

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = ofconn.Listen("unix:" + path)
	require.Error(t, err)
	assert.FileExists(t, path)
}
