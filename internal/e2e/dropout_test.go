package e2e_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/e2e"
	"github.com/flowpact/flowpact/internal/ovstest"
)

// A cable carries a switch's connections to a controller, and can be made to break.
type cable struct {
	// cutAt ends the connection, once, instead of passing on what holds these bytes.
	cutAt atomic.Pointer[[]byte]
	// stallAt holds back, once, what has these bytes and all after it, until resume is closed.
	stallAt atomic.Pointer[[]byte]
	resume  chan struct{}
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
					_, _ = io.Copy(far, sw)
					_ = far.Close()
				})
				c.carry(t, sw, far)
			}
			_ = sw.Close()
		}
	})
	return "tcp:" + listener.Addr().String()
}

func (c *cable) carry(t *testing.T, to io.Writer, from net.Conn) {
	defer context.AfterFunc(t.Context(), func() { _ = from.Close() })()
	buffer := make([]byte, 1<<16)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if mark := c.cutAt.Load(); mark != nil && bytes.Contains(buffer[:n], *mark) {
			c.cutAt.Store(nil)
			return
		}
		if mark := c.stallAt.Load(); mark != nil && bytes.Contains(buffer[:n], *mark) {
			c.stallAt.Store(nil)
			select {
			case <-c.resume:
			case <-t.Context().Done():
			}
		}
		_, _ = to.Write(buffer[:n])
	}
}

func TestSwitchThatDropsOutOfAChangeCatchesUp(t *testing.T) {
	for moment, mark := range map[string][]byte{
		"staging":    h1.IP.AsSlice(),
		"committing": {0, 4, 0, 3}, // The end of a bundle's commit request: type 4, atomic and ordered.
	} {
		t.Run(moment, func(t *testing.T) {
			_, edge, core := twoSwitches(t)
			c := e2e.Start(t)
			c.Apply(bothRoutes)
			c.Attach(edge)
			var weak cable
			core.Connect(weak.lay(t, c.Server.OpenFlowAddr()))
			c.WaitForSwitch(core, "be in sync", func(sw client.Switch) bool { return sw.InSync })

			weak.cutAt.Store(&mark)
			installs := c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches
			require.True(t, installs[0].Committed)
			require.False(t, installs[1].Committed)
			require.Contains(t, installs[1].Reason, "disconnected")
			require.Empty(t, send(edge, "e1", h1, h2))

			ovstest.WaitFor(t, "core to block h1", func() bool { return send(core, "c1", h1, h2) == nil })
			require.Equal(t, []string{"c2"}, send(core, "c1", h3, h2))
		})
	}
}
