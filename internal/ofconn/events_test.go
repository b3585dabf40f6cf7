package ofconn

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

func TestAFloodingPortLeavesRoomInTheQueue(t *testing.T) {
	q := newEventQueue(8)
	for range 100 {
		q.push(wire.PacketIn{InPort: 1})
	}
	q.push(wire.PacketIn{InPort: 2})
	require.EqualValues(t, 92, q.dropped.Load())
	require.Equal(t, wire.PacketIn{InPort: 1}, q.pop())
	require.Equal(t, wire.PacketIn{InPort: 2}, q.pop(), "it does not wait behind the flood")
}
