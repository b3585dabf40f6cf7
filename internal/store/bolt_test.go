package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/flowpact/flowpact/module"
)

func open(t testing.TB, dir string) *Bolt {
	t.Helper()
	b, err := OpenBolt(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func TestUpdatesSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	when := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	fw := Document{Name: "fw", Text: "name: fw\r\n\xff", File: "fw.yaml", Line: 3, Revision: 1, Time: when}
	sw := Switch{ID: 1 << 63, Description: "edge-1", Zone: 40, Zones: map[string]uint16{"net": 42}, Released: []uint16{44},
		Ports: map[module.PortName]module.HostPort{"cut\xc3": {Up: true, Since: 3}}, Dead: true, Since: 2}

	b := open(t, dir)
	require.NoError(t, b.Commit(t.Context(), Update{
		Revision: 1,
		Put:      []Document{fw, {Name: "lb"}},
		Switches: []Switch{sw, {ID: 7}},
		Owners:   map[string]Owner{"cloud": {Revision: 1, Records: map[string][]byte{"stays": {1}, "goes": {2}}}},
		Layouts: []LayoutUpdate{
			{Chain: "edited", Entries: Layout{"stays": {1}, "goes": {2}}},
			{Chain: "replaced", Entries: Layout{"old": {3}}},
			{Chain: "dropped", Entries: Layout{"old": {4}}},
		},
	}))
	require.NoError(t, b.Commit(t.Context(), Update{
		Revision: 2,
		Delete:   []string{"lb"},
		Forget:   []uint64{7},
		Owners:   map[string]Owner{"cloud": {Revision: 2, Time: when, Records: map[string][]byte{"goes": nil, "empty": {}}}},
		Layouts: []LayoutUpdate{
			{Chain: "edited", Entries: Layout{"goes": nil, "new": {5}}},
			{Chain: "replaced", Reset: true, Entries: Layout{"new": {6}}},
			{Chain: "dropped", Reset: true},
		},
	}))
	require.NoError(t, b.Close())

	state, err := open(t, dir).Load(t.Context())
	require.NoError(t, err)
	require.Equal(t, &State{
		Revision:  2,
		Documents: []Document{fw},
		Switches:  []Switch{sw},
		Owners:    map[string]Owner{"cloud": {Revision: 2, Time: when, Records: map[string][]byte{"stays": {1}, "empty": {}}}},
		Layouts:   map[string]Layout{"edited": {"stays": {1}, "new": {5}}, "replaced": {"new": {6}}},
	}, state)
}

func TestFailedUpdateLeavesNothing(t *testing.T) {
	b := open(t, t.TempDir())
	err := b.Commit(t.Context(), Update{
		Revision: 1,
		Put:      []Document{{Name: "fw"}},
		Layouts:  []LayoutUpdate{{Chain: "default", Entries: Layout{"": {1}}}},
	})
	require.ErrorContains(t, err, "layout default")

	state, err := b.Load(t.Context())
	require.NoError(t, err)
	require.Equal(t, &State{Layouts: map[string]Layout{}, Owners: map[string]Owner{}}, state)
}

func TestSecondControllerIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := OpenBolt(dir)
	require.ErrorIs(t, err, ErrInUse)
	require.ErrorContains(t, err, dir)
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	require.NoError(t, b.db.Update(func(tx *bbolt.Tx) error {
		return putNumber(tx.Bucket(metaBucket), formatKey, 99)
	}))
	require.NoError(t, b.Close())

	_, err := OpenBolt(dir)
	require.ErrorContains(t, err, "state format 99")
}

func BenchmarkCommit100kRules(b *testing.B) {
	const rules = 100_000
	layout := Layout{}
	for i := range rules {
		layout[fmt.Sprintf("rule/fw/%d", i)] = []byte{1, 2, 3, 4, 5, 6}
	}
	update := Update{
		Put:     []Document{{Name: "fw", Text: strings.Repeat("x", 150*rules)}},
		Layouts: []LayoutUpdate{{Chain: "default", Reset: true, Entries: layout}},
	}
	db := open(b, b.TempDir())
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, db.Commit(b.Context(), update))
	}
}
