package router_test

import (
	"encoding/binary"
	"net"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const streamInterval = 20 * time.Millisecond

// A stream sends numbered datagrams from one socket at a steady pace, and has them echoed.
type stream struct {
	f    *fabric
	stop func()

	mu       sync.Mutex
	sent     int
	answered map[int]bool
	newest   int
	lastAt   time.Time
	longest  time.Duration
}

func (f *fabric) stream(from, to *netlab.Host, address string) *stream {
	server := to.ListenUDP(address + ":0")
	go func() {
		for buffer := make([]byte, 8); ; {
			n, client, err := server.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = server.WriteTo(buffer[:n], client) // the client notices
		}
	}()
	client := from.ListenUDP(":0")
	target := &net.UDPAddr{IP: addr(address).AsSlice(), Port: server.LocalAddr().(*net.UDPAddr).Port}
	s, done := &stream{f: f, answered: map[int]bool{}}, make(chan struct{})
	s.stop = sync.OnceFunc(func() { close(done) })
	f.t.Cleanup(s.stop)
	go func() {
		for tick := time.Tick(streamInterval); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			s.mu.Lock()
			s.sent++
			_, _ = client.WriteTo(binary.BigEndian.AppendUint64(nil, uint64(s.sent)), target) // it counts as lost
			s.mu.Unlock()
		}
	}()
	go func() {
		for buffer := make([]byte, 8); ; {
			if _, _, err := client.ReadFrom(buffer); err != nil {
				return
			}
			s.note(int(binary.BigEndian.Uint64(buffer)))
		}
	}()
	s.flows(1)
	return s
}

func (s *stream) note(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.lastAt.IsZero() {
		s.longest = max(s.longest, time.Since(s.lastAt))
	}
	s.answered[number], s.newest, s.lastAt = true, max(s.newest, number), time.Now()
}

// flows waits for the echo of the n-th datagram from now, or a later one, and returns that number.
func (s *stream) flows(n int) int {
	s.f.t.Helper()
	s.mu.Lock()
	wanted := s.sent + n
	s.mu.Unlock()
	ovstest.WaitFor(s.f.t, "the stream to flow", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.newest >= wanted
	})
	return wanted
}

// outage runs an event, and returns the longest silence until the stream flows again.
func (s *stream) outage(event func()) time.Duration {
	s.f.t.Helper()
	s.mu.Lock()
	s.longest = 0
	s.mu.Unlock()
	event()
	s.flows(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.longest
}

// outlasts requires that no datagram is lost during an event.
func (s *stream) outlasts(event func()) {
	s.f.t.Helper()
	first := s.flows(1)
	event()
	last := s.flows(5)
	s.flows(10) // for those that were held and overtaken
	s.mu.Lock()
	defer s.mu.Unlock()
	var lost []int
	for number := first + 1; number <= last; number++ {
		if !s.answered[number] {
			lost = append(lost, number)
		}
	}
	require.Empty(s.f.t, lost, "of %d to %d", first, last)
}
