package e2e_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// commitRequest is how a bundle's commit request ends: type 4, atomic and ordered.
var commitRequest = []byte{0, 4, 0, 3}

// A cable carries a switch's connections to a controller, and can be made to break.
type cable struct {
	// cutAt ends the connection, once, instead of passing on what holds these bytes.
	cutAt atomic.Pointer[[]byte]
	// stallAt holds back, once, what has these bytes and all after it, until resume is closed.
	stallAt atomic.Pointer[[]byte]
	resume  chan struct{}
	// deaf loses what the switch says, until the connection ends.
	deaf atomic.Bool
	// beforeCommit is called as each commit request is about to be passed on.
	beforeCommit atomic.Pointer[func()]
	commits      atomic.Int64
	// loses, if set, picks messages that the switch never gets.
	loses func(message []byte) bool
}

// attach connects a bridge by the cable, and waits until it holds its chain.
func (c *cable) attach(t *testing.T, controller *e2e.Controller, bridge *ovstest.Bridge) *cable {
	t.Helper()
	c.resume = make(chan struct{})
	bridge.Connect(c.lay(t, controller.Server.OpenFlowAddr()))
	controller.WaitForSwitch(bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	return c
}

// lay returns the address for the switch.
func (c *cable) lay(t *testing.T, controller string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		running.Wait()
	})
	running.Go(func() {
		for sw, err := listener.Accept(); err == nil; sw, err = listener.Accept() {
			if far, err := net.Dial("tcp", strings.TrimPrefix(controller, "tcp:")); err == nil {
				running.Go(func() {
					_, _ = io.Copy(earpiece{c, far}, sw)
					_ = far.Close()
				})
				c.carry(t, sw, far)
			}
			_ = sw.Close()
			c.deaf.Store(false)
		}
	})
	return "tcp:" + listener.Addr().String()
}

type earpiece struct {
	*cable
	to io.Writer
}

func (e earpiece) Write(p []byte) (int, error) {
	if e.deaf.Load() {
		return len(p), nil
	}
	return e.to.Write(p)
}

func (c *cable) carry(t *testing.T, to io.Writer, from net.Conn) {
	defer context.AfterFunc(t.Context(), func() { _ = from.Close() })()
	for message := readMessage(from); message != nil; message = readMessage(from) {
		if mark := c.cutAt.Load(); mark != nil && bytes.Contains(message, *mark) {
			c.cutAt.Store(nil)
			return
		}
		if mark := c.stallAt.Load(); mark != nil && bytes.Contains(message, *mark) {
			c.stallAt.Store(nil)
			select {
			case <-c.resume:
			case <-t.Context().Done():
			}
		}
		if len(message) == 24 && bytes.HasSuffix(message, commitRequest) {
			if call := c.beforeCommit.Load(); call != nil {
				(*call)()
			}
			c.commits.Add(1)
		}
		if c.loses == nil || !c.loses(message) {
			_, _ = to.Write(message)
		}
	}
}

// readMessage returns nil at the end of the connection.
func readMessage(from io.Reader) []byte {
	message := make([]byte, 8)
	if _, err := io.ReadFull(from, message); err != nil {
		return nil
	}
	message = append(message, make([]byte, binary.BigEndian.Uint16(message[2:])-8)...)
	if _, err := io.ReadFull(from, message[8:]); err != nil {
		return nil
	}
	return message
}
