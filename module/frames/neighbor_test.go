package frames_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

func host(last byte, address string) frames.Host {
	return frames.Host{MAC: module.MAC{2, 0, 0, 0, 0, last}, Addr: netip.MustParseAddr(address)}
}

func parse(t *testing.T, frame []byte) frames.Neighbor {
	t.Helper()
	n, ok := frames.ParseNeighbor(frame)
	require.True(t, ok)
	return n
}

func TestAnExchangeTellsEachEndOfTheOther(t *testing.T) {
	for _, pair := range [][2]frames.Host{{host(1, "10.0.0.1"), host(2, "10.0.0.2")}, {host(1, "fd00::1"), host(2, "fd00::2")}} {
		asker, asked := pair[0], pair[1]
		question := parse(t, frames.Solicitation(asker, asked.Addr))
		require.Equal(t, frames.Neighbor{Host: asker, Target: asked.Addr}, question)

		answer := question.Answer(asked.MAC, false)
		require.Equal(t, asker.MAC[:], answer[:6])
		require.Equal(t, frames.Neighbor{Host: asked, IsAnswer: true}, parse(t, answer))

		announced := parse(t, frames.Announcement(asked, true))
		require.Equal(t, asked, announced.Host)
		require.True(t, announced.IsAnswer)
	}
}

func TestAProbeForADuplicateIsAnsweredToAllNodes(t *testing.T) {
	owner := host(2, "fd00::2")
	answer := parse(t, frames.Solicitation(host(1, "::"), owner.Addr)).Answer(owner.MAC, false)
	require.Equal(t, []byte{0x33, 0x33, 0, 0, 0, 1}, answer[:6])
}

func TestWhatIsNoMessageIsRefused(t *testing.T) {
	require.Nil(t, frames.Solicitation(host(1, "10.0.0.1"), netip.MustParseAddr("fd00::2")))
	whole := frames.Solicitation(host(1, "fd00::1"), netip.MustParseAddr("fd00::2"))
	for _, frame := range [][]byte{nil, whole[:20], whole[:60], frames.Announcement(frames.Host{MAC: frames.Broadcast, Addr: netip.MustParseAddr("10.0.0.1")}, false)} {
		_, ok := frames.ParseNeighbor(frame)
		require.False(t, ok, "%x", frame)
	}
}
