package policy

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestZoneRangesAreChecked(t *testing.T) {
	var r ZoneRange
	for _, text := range []string{"", "7", "0-9", "9-4", "3-4", "4-4", "2-65536", "a-b", "2-3-4"} {
		require.Error(t, r.UnmarshalText([]byte(text)), text)
	}
	for text, want := range map[string][]uint16{"3-8": {4, 6}, "65534-65535": {65534}} {
		require.NoError(t, r.UnmarshalText([]byte(text)))
		pool := zonePool{r, map[uint16]bool{}}
		for n := range len(want) + 1 {
			_, err := pool.take(1, "")
			require.Equal(t, n == len(want), err != nil)
		}
		require.Equal(t, want, slices.Sorted(maps.Keys(pool.taken)))
	}
}

func TestStoredZonesOutsideTheRange(t *testing.T) {
	p := byPorts(t, plug(t, Empty(), 1, "x"), new(int)).After
	stored := p.switches[1]
	name := slices.Collect(maps.Keys(stored.Zones))[0]
	stored.Zone, stored.Zones, stored.Released = 2, map[string]uint16{name: 4}, []uint16{6, DefaultZones.First}
	restore := func(zones ZoneRange) (*Policy, error) {
		return Restore(1, slices.Collect(maps.Values(p.entries)), []Switch{stored}, zones, NoLayouts)
	}

	kept, err := restore(ZoneRange{})
	require.NoError(t, err)
	require.Equal(t, uint16(2), kept.switches[1].Zone, "by default its connections live on")
	require.Equal(t, stored.Zones, kept.switches[1].Zones)
	require.Equal(t, 2, kept.ZonesOutOfRange())
	later := plug(t, kept, 1, "y")
	require.Equal(t, []uint16{DefaultZones.First}, later.switches[1].Released, "only what is in the range is emptied")
	require.Equal(t, 1, later.ZonesOutOfRange())

	moved, err := restore(ZoneRange{100, 105})
	require.NoError(t, err)
	require.Empty(t, moved.switches[1].Released)
	sw := plug(t, moved, 1, "y").switches[1]
	require.ElementsMatch(t, []uint16{100, 102, 104}, append(slices.Concat(sw.Released, slices.Collect(maps.Values(sw.Zones))), sw.Zone))

	_, err = restore(ZoneRange{100, 101})
	require.ErrorContains(t, err, "no conntrack zone is left")
}
