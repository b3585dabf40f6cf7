package attach_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// BenchmarkLoss sends a datagram across a bridge each millisecond, and counts those that are lost.
func BenchmarkLoss(b *testing.B) {
	o := newOperator(b, netlab.Start(b))
	from := o.sw.Host("a", "a", netlab.HostOptions{Addresses: []string{"10.0.0.1/24"}})
	to := o.sw.Host("b", "b", netlab.HostOptions{Addresses: []string{"10.0.0.2/24"}})
	require.NoError(b, from.Ping("10.0.0.2", netlab.Patience))
	o.serve()
	sink := to.ListenUDP(":9").(*net.UDPConn)
	require.NoError(b, sink.SetReadBuffer(1<<20))
	conn, err := from.Dial("udp", "10.0.0.2:9", time.Hour)
	require.NoError(b, err)

	lostTo := func(command string) (lost int) {
		var done atomic.Bool
		sent := make(chan int)
		go func() {
			n := 0
			for tick := time.Tick(time.Millisecond); !done.Load(); <-tick {
				_, _ = conn.Write([]byte{0}) // One that is not sent counts as lost.
				n++
			}
			_ = sink.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
			sent <- n
		}()
		received := make(chan int)
		go func() {
			for n := 0; ; n++ {
				if _, err := sink.Read(make([]byte, 1)); err != nil {
					received <- n
					return
				}
			}
		}()
		o.run(command, netlab.Bridge)
		o.sw.Appctl("revalidator/wait")
		done.Store(true)
		lost = <-sent - <-received
		require.NoError(b, sink.SetReadDeadline(time.Time{}))
		return lost
	}
	var attaching, detaching, worst int
	for b.Loop() {
		lost := lostTo("attach")
		attaching, worst = attaching+lost, max(worst, lost)
		detaching += lostTo("detach")
	}
	b.ReportMetric(float64(attaching)/float64(b.N), "lost/attach")
	b.ReportMetric(float64(worst), "most/attach")
	b.ReportMetric(float64(detaching)/float64(b.N), "lost/detach")
}
