package sgsync

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/module"
)

type noSwitches struct{}

func (noSwitches) Locate(resource.ID) (string, bool)  { return "", false }
func (noSwitches) HasHost(string) bool                { return false }
func (noSwitches) Gateways(resource.ID) []module.Host { return nil }

func create[T any, R resource.Resource[T]](t testing.TB, tx *resource.Tx, kind *resource.Collection[T, R], attributes string, args ...any) *T {
	var given attr.Object
	require.NoError(t, attr.Unmarshal("test", fmt.Appendf(nil, "{"+attributes+"}", args...), &given))
	row, err := kind.Create(tx, *new(T), given)
	require.NoError(t, err)
	return row
}

func begin(t testing.TB) *resource.Tx {
	empty, err := resource.Load(nil)
	require.NoError(t, err)
	return resource.View{State: empty, Fabric: noSwitches{}}.Begin(time.Now())
}

// largeGroup returns 100 of 5,000 ports in the default group. It has one IPv4 rule
// that names a group, the fewest that there can be, so the replies differ the least.
func largeGroup(t testing.TB) (view resource.View, devices []string) {
	tx := begin(t)
	network := create(t, tx, tx.Networks, "")
	create(t, tx, tx.Subnets, `"network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/16"`, network.ID)
	for range 5000 {
		devices = append(devices, string(create(t, tx, tx.Ports, `"network_id": %q`, network.ID).ID))
	}
	return tx.View, devices[:100]
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func writeCompact(w io.Writer, view resource.View, devices []string) error {
	return json.NewEncoder(w).Encode(Compact(view.State, devices))
}

func TestCompactIsAThousandthOfTheSize(t *testing.T) {
	view, devices := largeGroup(t)
	var compact, twoExpanded counter
	require.NoError(t, writeCompact(&compact, view, devices))
	// Devices are alike and share nothing in the expanded reply, which the benchmark makes whole.
	require.NoError(t, WriteExpanded(&twoExpanded, view, devices[:2]))
	assert.LessOrEqual(t, 1000*int(compact), int(twoExpanded)*len(devices)/2)
}

func BenchmarkReplies(b *testing.B) {
	view, devices := largeGroup(b)
	for name, write := range map[string]func(io.Writer, resource.View, []string) error{"compact": writeCompact, "expanded": WriteExpanded} {
		b.Run(name, func(b *testing.B) {
			var size counter
			for b.Loop() {
				size = 0
				require.NoError(b, write(&size, view, devices))
			}
			b.ReportMetric(float64(size), "bytes/reply")
		})
	}
}

func TestAWatcherThatIsTooFarBehindMustResync(t *testing.T) {
	tx := begin(t)
	group := create(t, tx, tx.AddressGroups, "")
	journal := NewJournal(tx.Revision)
	journal.capacity = 2
	for i := range 3 {
		before := tx.State
		tx = tx.Begin(time.Now())
		var address resource.Source
		require.NoError(t, address.UnmarshalText(fmt.Appendf(nil, "10.0.0.%d", i)))
		require.NoError(t, tx.AddAddresses(tx.AddressGroups.Lookup(group.ID), []resource.Source{address}))
		journal.Record(before, tx.State)
	}
	first := func(from uint64) (got client.GroupChange) {
		enough := errors.New("enough")
		require.ErrorIs(t, journal.Watch(t.Context(), []string{string(group.ID)}, from, func(change client.GroupChange) error {
			got = change
			return enough
		}), enough)
		return got
	}
	assert.Equal(t, client.GroupChange{Revision: 4, Resync: true}, first(1))
	assert.Equal(t, []string{"10.0.0.1/32"}, first(2).Added[string(group.ID)].IPv4)
}
