package txn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// fullDisk is a store whose writes fail while full is set.
type fullDisk struct {
	store.Store
	full    atomic.Bool
	refused atomic.Int32
	// fillsAfter, unless zero, is the number of commits that it takes in all.
	commits, fillsAfter atomic.Int32
}

var errFull = errors.New("no space left on device")

func (d *fullDisk) Commit(ctx context.Context, u ...store.Update) error {
	if limit := d.fillsAfter.Load(); d.full.Load() || limit > 0 && d.commits.Load() >= limit {
		d.refused.Add(1)
		return errFull
	}
	d.commits.Add(1)
	return d.Store.Commit(ctx, u...)
}

// programs prints the flows of each scope.
func programs(p *policy.Policy) map[policy.Scope][]string {
	printed := map[policy.Scope][]string{}
	for _, chain := range p.Chains() {
		var flows []string
		for owned := range chain.Program.Flows() {
			flows = append(flows, owned.Flow.String())
		}
		slices.Sort(flows)
		for _, scope := range chain.Scopes {
			printed[scope] = flows
		}
	}
	return printed
}

func drawDocument(t *rapid.T) policy.File {
	number := rapid.IntRange(0, 3).Draw(t, "transaction")
	switches := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "0x1", "0x2"}), 0, 2, rapid.ID).Draw(t, "switches")
	text := fmt.Appendf(nil, "name: t%d\nmodule: flows\npriority: %d\nswitches: [%s]\nrules:\n",
		number, 10*rapid.IntRange(0, 2).Draw(t, "priority")+number, strings.Join(switches, ","))
	for _, length := range rapid.SliceOfNDistinct(rapid.IntRange(8, 12), 1, 3, rapid.ID).Draw(t, "prefixes") {
		text = fmt.Appendf(text, "- {id: r%d, match: ip4.dst == %d.0.0.0/%[1]d, actions: 'outport = \"p%[1]d\"; output;'}\n", length, number+1)
	}
	return policy.File{Name: "random.yaml", Content: text}
}

// Chains split and merge as selectors come and go. Whatever the history, with its
// undos and failed writes, a restart must give every switch the flows that it has.
func TestTheStoreAlwaysRestoresTheLivePrograms(t *testing.T) {
	registry, err := build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	ctx, root := t.Context(), t.TempDir()

	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "state")
		require.NoError(t, err)
		db, err := store.OpenBolt(dir)
		require.NoError(t, err)
		defer func() { require.NoError(t, db.Close()) }()
		disk := &fullDisk{Store: db}
		owner := &cloud{}
		m, err := open(ctx, disk, registry, owner)
		require.NoError(t, err)
		defer m.Close()

		write := func(t *rapid.T, change func() (*client.Report, error)) bool {
			before := m.Policy()
			disk.full.Store(rapid.IntRange(0, 9).Draw(t, "disk") == 9)
			verdict, err := change()
			if disk.full.Swap(false) && err != nil {
				require.ErrorContains(t, err, errFull.Error())
				require.Same(t, before, m.Policy())
				return false
			}
			require.NoError(t, err)
			require.True(t, verdict.Accepted)
			return true
		}
		apply := func(t *rapid.T, request Request) {
			write(t, func() (*client.Report, error) { return m.Apply(ctx, request) })
		}
		machine := rapid.SampledFrom([]module.PortName{"vm1", "vm2", "vm3"})
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) { apply(t, Request{Files: []policy.File{drawDocument(t)}}) },
			"delete": func(t *rapid.T) {
				var names []string
				for _, entry := range m.Policy().Documents() {
					if entry.Owner == "" {
						names = append(names, entry.Name())
					}
				}
				for _, sw := range m.Policy().Switches() {
					names = append(names, policy.FormatID(sw.ID))
				}
				if len(names) > 0 {
					apply(t, Request{Delete: []string{rapid.SampledFrom(names).Draw(t, "name")}})
				}
			},
			"describe": func(t *rapid.T) {
				text := fmt.Appendf(nil, "{name: host, module: switch, spec: {switch: %s}}", rapid.SampledFrom([]string{"a", "0x2"}).Draw(t, "switch"))
				apply(t, Request{Files: []policy.File{{Name: "host.yaml", Content: text}}})
			},
			"submit": func(t *rapid.T) {
				port := string(machine.Draw(t, "port"))
				submission, next := owner.submission(port, rapid.SampledFrom([]string{"", "10.0.0." + port[2:], "10.0.1." + port[2:]}).Draw(t, "address"))
				if write(t, func() (*client.Report, error) { return m.Submit(ctx, submission) }) {
					owner.ports = next
				}
			},
			"undo": func(t *rapid.T) {
				change, err := m.read(t.Context(), Request{Files: []policy.File{drawDocument(t)}})
				require.NoError(t, err)
				proposal, _, err := m.propose(m.Policy(), m.Dynamic(), change)
				require.NoError(t, err)
				undo, err := m.archive.save(ctx, step{Proposal: proposal})
				require.NoError(t, err)
				require.NoError(t, undo(ctx))
			},
			"meet": func(t *rapid.T) {
				require.NoError(t, fleetWriter{Writer: m}.Record(policy.Observation{Switches: []policy.ObservedSwitch{{
					ID:          rapid.Uint64Range(1, 2).Draw(t, "id"),
					Description: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "description"),
					Interfaces: rapid.SliceOf(rapid.Custom(func(t *rapid.T) switchport.Interface {
						return switchport.Interface{
							Name: string(machine.Draw(t, "name")), Up: rapid.Bool().Draw(t, "up"), ID: rapid.SampledFrom([]string{"", "id"}).Draw(t, "id"),
						}
					})).Draw(t, "ports"),
				}}}))
			},
			"": func(t *rapid.T) {
				readOnly := &fullDisk{Store: db}
				readOnly.full.Store(true)
				restarted, err := open(ctx, readOnly, registry, &cloud{})
				require.NoError(t, err, "a start has nothing to write")
				defer restarted.Close()
				require.Equal(t, programs(m.Policy()), programs(restarted.Policy()))
				require.Equal(t, queriesOf(m).Transactions(), queriesOf(restarted).Transactions())
				require.True(t, slices.EqualFunc(m.Policy().Switches(), restarted.Policy().Switches(), policy.Switch.Equal))
				require.Equal(t, queriesOf(m).Switches(), queriesOf(restarted).Switches())
			},
		})
	})
}
