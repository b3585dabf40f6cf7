package ovstest

import (
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"
)

// Flood has a port receive frames over and over, as fast as the switch takes
// them, until stop is called or the test ends.
func (b *Bridge) Flood(port string, frames [][]byte) (stop func()) {
	b.lab.t.Helper()
	conn, err := net.Dial("unix", b.lab.Path("ovs-vswitchd.ctl"))
	require.NoError(b.lab.t, err)
	const queueRoom = 64 // A dummy port drops what is beyond 100.
	var calls []call
	for batch := range slices.Chunk(frames, queueRoom) {
		request := call{Method: "netdev-dummy/receive", Params: []string{port}}
		for _, frame := range batch {
			request.Params = append(request.Params, hex.EncodeToString(frame))
		}
		calls = append(calls, request)
	}
	var sender sync.WaitGroup
	sender.Go(func() {
		requests, replies := json.NewEncoder(conn), json.NewDecoder(conn)
		for n, err := 0, error(nil); err == nil; n++ {
			if err = requests.Encode(calls[n%len(calls)]); err == nil {
				err = replies.Decode(&struct{}{})
			}
		}
	})
	stop = func() {
		_ = conn.Close()
		sender.Wait()
	}
	b.lab.t.Cleanup(stop)
	return stop
}
