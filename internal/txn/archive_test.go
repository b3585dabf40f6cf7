package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// fullDisk is a store whose writes fail while full is set.
type fullDisk struct {
	store.Store
	full bool
}

var errFull = errors.New("no space left on device")

func (d *fullDisk) Commit(ctx context.Context, u store.Update) error {
	if d.full {
		return errFull
	}
	return d.Store.Commit(ctx, u)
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
	ctx, log, root := t.Context(), slog.New(slog.DiscardHandler), t.TempDir()

	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "state")
		require.NoError(t, err)
		db, err := store.OpenBolt(dir)
		require.NoError(t, err)
		defer func() { require.NoError(t, db.Close()) }()
		disk := &fullDisk{Store: db}
		m, err := Open(ctx, disk, registry, log)
		require.NoError(t, err)

		apply := func(t *rapid.T, request Request) {
			before := m.Policy()
			disk.full = rapid.IntRange(0, 9).Draw(t, "disk") == 9
			verdict, err := m.Apply(ctx, request)
			if disk.full && errors.Is(err, errFull) {
				require.Same(t, before, m.Policy())
			} else {
				require.NoError(t, err)
				require.True(t, verdict.Accepted)
			}
			disk.full = false
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) { apply(t, Request{Files: []policy.File{drawDocument(t)}}) },
			"delete": func(t *rapid.T) {
				if entries := m.Policy().Entries(); len(entries) > 0 {
					apply(t, Request{Delete: []string{rapid.SampledFrom(entries).Draw(t, "entry").Name()}})
				}
			},
			"undo": func(t *rapid.T) {
				change, err := m.read(Request{Files: []policy.File{drawDocument(t)}})
				require.NoError(t, err)
				proposal, _, err := m.propose(change)
				require.NoError(t, err)
				require.NoError(t, m.archive.save(ctx, proposal.After, proposal))
				require.NoError(t, m.archive.save(ctx, proposal.Before, nil))
			},
			"meet": func(t *rapid.T) {
				require.NoError(t, m.hear(policy.News{Seen: []policy.Sighting{{
					ID:          rapid.Uint64Range(1, 2).Draw(t, "id"),
					Description: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "description"),
				}}}))
			},
			"": func(t *rapid.T) {
				restarted, err := Open(ctx, &fullDisk{Store: db, full: true}, registry, log)
				require.NoError(t, err, "a start has nothing to write")
				require.Equal(t, programs(m.Policy()), programs(restarted.Policy()))
				require.Equal(t, m.Transactions(), restarted.Transactions())
				require.Equal(t, m.Switches(), restarted.Switches())
			},
		})
	})
}
