package switchd

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A switch keeps notes across an upgrade, so the next version must read this one.
func TestNoteOfTheFirstFormat(t *testing.T) {
	key, l, ok := readNote(wire.Flow{IdleTimeout: 7, Actions: wire.Note([]byte("\x01abcd\x02h2\x03ask\x03ip4\x05drop;\x02p1"))})
	require.True(t, ok)
	require.Equal(t, "h2", key)
	require.Equal(t, learntSpec{compile.Learnt{Refines: "ask", Match: "ip4", Actions: "drop;", Idle: 7}, "p1", version([]byte("abcd"))}, l)
}

func FuzzNote(f *testing.F) {
	f.Add([]byte("\x01abcd\x02h2\x03ask\x03ip4\x05drop;\x00"))
	f.Add([]byte("\x01abcd\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add([]byte("\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		key, l, ok := readNote(wire.Flow{Actions: wire.Note(data[:min(len(data), 1000)])})
		if !ok {
			return
		}
		flows := make([]wire.Flow, 1)
		annotate(flows, key, l)
		keyAgain, again, ok := readNote(flows[0])
		require.True(t, ok)
		require.Equal(t, key, keyAgain)
		require.Equal(t, l, again)
	})
}
