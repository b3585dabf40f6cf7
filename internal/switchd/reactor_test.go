package switchd

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
)

func TestAFloodingPortLeavesRoomForAReactor(t *testing.T) {
	r := newReactor(&Datapath{log: slog.New(slog.DiscardHandler)}, "t")
	for i := range 2 * packetQueue {
		require.Equal(t, i < packetQueue, r.offer(module.Packet{InPort: "flood"}))
	}
	require.True(t, r.offer(module.Packet{InPort: "quiet"}))
	r.nextPacket()
	second, _ := r.nextPacket()
	require.Equal(t, "quiet", second.InPort)
}
