package ofconn_test

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A candidate is a server that has no handler until it leads.
type candidate struct {
	*controller
	server *ofconn.Server
}

func stand(t *testing.T) candidate {
	listener, err := ofconn.Listen(loopback)
	require.NoError(t, err)
	c := candidate{controller: &controller{t: t, listener: listener, events: make(chan event, 10), ctx: t.Context()}}
	c.server = &ofconn.Server{Logger: slog.New(slog.NewTextHandler(c, nil))}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, c.server.Serve(t.Context(), listener)) })
	t.Cleanup(serving.Wait)
	return c
}

func (c candidate) lead(term ofconn.Term) (resign func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	var leading sync.WaitGroup
	term.Handler = c.controller
	leading.Go(func() { c.server.Lead(ctx, term) })
	c.t.Cleanup(leading.Wait)
	return func() {
		cancel()
		leading.Wait()
	}
}

func twoCandidates(t *testing.T) (br *ovstest.Bridge, a, b candidate) {
	t.Parallel()
	a, b = stand(t), stand(t)
	br = ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	br.Connect(ofconn.Target(a.listener), ofconn.Target(b.listener))
	return br, a, b
}

func TestOnlyTheLatestTermHasTheSwitch(t *testing.T) {
	br, a, b := twoCandidates(t)
	a.lead(ofconn.Term{Generation: 5})
	old := a.next("connected").sw
	toController := wire.Flow{Actions: wire.Controller(nil)}
	require.NoError(t, old.Apply(t.Context(), put(toController)))
	br.Send("p1", ping)
	a.next("packet")
	require.Empty(t, b.events)
	staged, err := old.Stage(t.Context(), put(manyFlows(1)...))
	require.NoError(t, err)

	resign := b.lead(ofconn.Term{Generation: 6})
	sw := b.next("connected").sw
	require.Error(t, staged.Commit(t.Context()))
	a.next("disconnected")
	require.ErrorContains(t, old.Err(), "another controller")
	a.waitForLog("OFPRRFC_STALE") // It comes back, still thinking that it leads.
	require.Empty(t, a.events)

	counts, err := sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values([]wire.Flow{toController})})
	require.NoError(t, err)
	require.Zero(t, counts)
	br.Send("p1", ping)
	b.next("packet")
	resign()
	b.next("disconnected")
}

func TestNoClaimWithoutConfirmation(t *testing.T) {
	_, a, b := twoCandidates(t)
	a.lead(ofconn.Term{Generation: 5})
	sw := a.next("connected").sw
	b.lead(ofconn.Term{Generation: 6, Confirm: func(context.Context) error { return errors.New("the lease has run out") }})
	b.waitForLog("the lease has run out")
	require.Empty(t, b.events)
	require.NoError(t, sw.Apply(t.Context(), put(manyFlows(1)...)))
}

// The switch flushes connections even for a slave, which may not have read yet that it is one.
func TestDeposedMasterFlushesNothing(t *testing.T) {
	const typeRoleRequest, typeRoleReply = 24, 25
	c := stand(t)
	c.lead(ofconn.Term{Generation: 5})
	p := c.dial()
	p.send(typeHello, 0, nil)
	p.send(typeFeaturesReply, p.await(typeFeaturesQuery).xid, make([]byte, 24))
	// It may stand by first.
	for next := p.awaitAny(); ; next = p.awaitAny() {
		if next.kind == typeMultipartQuery {
			p.send(typeMultipartReply, next.xid, make([]byte, 8+1056))
			break
		}
		p.send(typeRoleReply, next.xid, make([]byte, 16))
	}
	claim := p.await(typeRoleRequest)
	p.send(typeRoleReply, claim.xid, claim.body)
	p.answerBarrier()
	p.answerQuery(nil)
	p.answerQuery(nil)
	sw := c.next("connected").sw

	flushed := make(chan error)
	go func() { flushed <- sw.FlushAddress(t.Context(), netip.MustParseAddr("10.0.0.1"), 1) }()
	question := p.awaitAny()
	require.EqualValues(t, typeRoleRequest, question.kind)
	p.send(typeRoleReply, question.xid, p.unhex("00000003 00000000 0000000000000006"))
	require.ErrorIs(t, receive(t, flushed), ofconn.ErrDisconnected)
	n, _ := p.conn.Read(make([]byte, 1))
	require.Zero(t, n, "nothing more was sent")
}
