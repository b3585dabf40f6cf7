package policy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
)

func TestParseSelector(t *testing.T) {
	for _, text := range []string{"00000a0b0c0d0e0f", "00000A0B0C0D0E0F", "0xa0b0c0d0e0f", "00:00:0a:0b:0c:0d:0e:0f", "0a:0b:0c:0d:0e:0f"} {
		require.Equal(t, Scope{ID: "00000a0b0c0d0e0f"}, ParseSelector(text))
	}
	for _, text := range []string{"edge-1", "1", "cafe", "0x", "0x00000000000000001", "0a:0b"} {
		require.Equal(t, Scope{Description: text}, ParseSelector(text))
	}
}

// everything writes a document with one rule, for every IPv4 packet.
func everything(name string, priority int, switches, actions string) File {
	return File{Name: name + ".yaml", Content: fmt.Appendf(nil,
		"{name: %s, module: flows, priority: %d, switches: [%s], rules: [{match: ip4, actions: '%s'}]}", name, priority, switches, actions)}
}

func propose(t *testing.T, p *Policy, files ...File) *Proposal {
	t.Helper()
	registry, err := build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	entries, err := Read(registry, files)
	require.NoError(t, err)
	proposal, err := p.Propose(Change{Put: entries})
	require.NoError(t, err)
	require.NoError(t, proposal.Compile())
	return proposal
}

func meet(t *testing.T, p *Policy, id uint64, description string) *Policy {
	t.Helper()
	proposal, err := p.Observe(Observation{Switches: []ObservedSwitch{{ID: id, Description: description}}})
	require.NoError(t, err)
	return proposal.After
}

func TestSwitchesWithOneSetOfTransactionsShareAChain(t *testing.T) {
	p := propose(t, Empty(), everything("all", 1, "", "next;"), everything("some", 2, "a, b, 0x1", "next;")).After
	p = meet(t, meet(t, p, 1, "a"), 2, "c")
	require.Len(t, p.Chains(), 2)

	proposal := propose(t, p, everything("some", 3, "a, b, 0x1", "next;"))
	require.Len(t, proposal.Moves, 2, "each chain is judged once")
	require.Same(t, p.Chains()[0].Program, proposal.After.Chains()[0].Program, "the chain without it is left alone")
}

func TestAStandingErrorDoesNotSpreadToMoreSwitches(t *testing.T) {
	const output = `outport = "p1"; output;`
	proposal := propose(t, Empty(), everything("route", 2, "", output), everything("fw", 1, "a", "drop;"))
	require.False(t, proposal.Accepted)
	standing := proposal.After

	require.True(t, propose(t, standing, everything("fw", 1, "a", "drop;")).Accepted)
	require.False(t, propose(t, standing, everything("fw", 1, "a, b", "drop;")).Accepted)
}

func TestEachSwitchKeepsZonesOfItsOwn(t *testing.T) {
	first, _ := meet(t, Empty(), 1, "").Switch(1)
	crowded := Empty()
	crowded.switches[2] = Switch{ID: 2, Zone: first.Zone}

	p := meet(t, crowded, 1, "")
	moved, _ := p.Switch(1)
	require.Equal(t, first.Zone+2, moved.Zone)
	renamed, _ := meet(t, p, 1, "edge").Switch(1)
	moved.Description = "edge"
	require.Equal(t, moved, renamed)
}

func TestASwitchThatJoinsAChainGetsItsMeters(t *testing.T) {
	p := propose(t, Empty(), everything("limit", 1, "a", "meter(10); next;")).After
	plain, limited := p.Chains()[0].Program, p.Chains()[1].Program
	require.Len(t, limited.Meters(), 1)
	require.Equal(t, []compile.MeterChange{{New: &limited.Meters()[0]}}, compile.Compare(plain, limited).Meters)
	require.Equal(t, []compile.MeterChange{{Old: &limited.Meters()[0]}}, compile.Compare(limited, plain).Meters)
}
