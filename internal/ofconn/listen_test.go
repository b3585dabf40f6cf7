package ofconn_test

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestTLSTakesOnlySwitchesOfItsAuthority(t *testing.T) {
	t.Parallel()
	ours := certtest.New(t)
	trusted := ours.Client()
	_, err := ofconn.ListenTLS("ssl:127.0.0.1:0", &tls.Config{Certificates: trusted.Certificates})
	require.ErrorContains(t, err, "needs the authority")
	listener, err := ofconn.ListenTLS("ssl:127.0.0.1:0", &tls.Config{Certificates: trusted.Certificates, ClientCAs: trusted.RootCAs})
	require.NoError(t, err)
	c := &controller{t: t, listener: listener, events: make(chan event), ctx: t.Context()}
	server := &ofconn.Server{Handler: c, Logger: slog.New(slog.NewTextHandler(c, nil))}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(t.Context(), listener)) })
	t.Cleanup(serving.Wait)

	connect := func(files certtest.Files) *ovstest.Bridge {
		lab := ovstest.Start(t)
		lab.Vsctl("set-ssl", files.Key, files.Cert, ours.File)
		br := lab.Bridge("br0", ovstest.BridgeOptions{})
		br.Connect(ofconn.Target(listener))
		return br
	}
	connect(certtest.New(t).Issue("other"))
	c.waitForLog("certificate")

	br := connect(ours.Issue("switch"))
	require.NoError(t, c.next("connected").sw.Apply(t.Context(), put(manyFlows(2000)...)))
	require.Len(t, br.Flows(), 2000)
}

func TestPeersBeyondTheLimitsAreHungUpOn(t *testing.T) {
	t.Parallel()
	c := serve(t, &ofconn.Server{MaxConnections: 2, MaxHandshakes: 1}, loopback)
	requireTurnedAway := func() {
		n, _ := c.dial().conn.Read(make([]byte, 1))
		require.Zero(t, n)
	}
	first := c.connect(1)
	c.next("connected")
	silent := c.dial()
	silent.await(typeHello)
	require.NoError(t, first.conn.Close())
	c.next("disconnected")
	requireTurnedAway()
	require.True(t, c.logged("handshakes=1"))

	c = serve(t, &ofconn.Server{MaxConnections: 1}, loopback)
	first = c.connect(1)
	c.next("connected")
	requireTurnedAway()
	require.NoError(t, first.conn.Close())
	c.next("disconnected")
	ovstest.WaitFor(t, "room", func() bool {
		n, _ := c.dial().conn.Read(make([]byte, 1))
		return n == 1
	})
}
