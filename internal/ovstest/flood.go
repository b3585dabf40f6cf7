package ovstest

import (
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"
)

// batch is how many frames a dummy port takes in at each turn of the switch.
const batch = 32

func receiveArgs(port string, frames [][]byte) []string {
	args := []string{port}
	for _, frame := range frames {
		args = append(args, hex.EncodeToString(frame))
	}
	return args
}

// Burst has a port receive many frames, and returns when the switch has taken in all.
func (b *Bridge) Burst(port string, frames [][]byte) {
	b.lab.t.Helper()
	for some := range slices.Chunk(frames, batch) {
		before := b.lab.received()
		b.lab.Appctl("netdev-dummy/receive", receiveArgs(port, some)...)
		WaitFor(b.lab.t, "the switch to take in some frames", func() bool { return b.lab.received() != before })
	}
}

// Flood has a port receive frames over and over, as fast as the switch takes
// them, until stop is called or the test ends.
func (b *Bridge) Flood(port string, frames [][]byte) (stop func()) {
	b.lab.t.Helper()
	conn, err := net.Dial("unix", b.lab.Path("ovs-vswitchd.ctl"))
	require.NoError(b.lab.t, err)
	request := call{Method: "netdev-dummy/receive", Params: receiveArgs(port, frames)}
	var sender sync.WaitGroup
	sender.Go(func() {
		requests, replies := json.NewEncoder(conn), json.NewDecoder(conn)
		for err := error(nil); err == nil; {
			if err = requests.Encode(request); err == nil {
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
