package policy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// byPorts has a rule, and a zone, for each port of a switch. It counts its calls.
func byPorts(t *testing.T, p *Policy, calls *int) *Proposal {
	t.Helper()
	made, err := module.Together(func(here module.Host, _ module.Fabric) ([]*module.Transaction, error) {
		*calls++
		transaction := &module.Transaction{Rules: []module.Rule{{ID: "arp", Match: "arp", Actions: "flood;"}}}
		for port := range here.Ports {
			match := module.Match(fmt.Sprintf("ip4 && inport == %q", port))
			transaction.Rules = append(transaction.Rules, module.Rule{ID: string(port), Match: match, Actions: "drop;"})
			transaction.Zones = append(transaction.Zones, module.Zone{Name: string(port), Match: match})
		}
		return []*module.Transaction{transaction, {}}, nil
	})
	require.NoError(t, err)
	change := Change{Owner: "cloud"}
	for i, transaction := range made {
		entry, err := p.Own(halt.Signal{}, change.Owner, Owned{Name: fmt.Sprint("t", i), Module: "flows", Priority: i, Transaction: transaction})
		require.NoError(t, err)
		change.Put = append(change.Put, entry)
	}
	proposal, err := p.Propose(change)
	require.NoError(t, err)
	require.NoError(t, proposal.Compile())
	return proposal
}

func plug(t *testing.T, p *Policy, id uint64, port module.PortName) *Policy {
	t.Helper()
	proposal, err := p.Observe(Observation{Switches: []ObservedSwitch{{ID: id, Interfaces: []switchport.Interface{{Name: string(port), Up: true}}}}})
	require.NoError(t, err)
	return proposal.After
}

func TestEqualVariantsShareTheirWorkButNoZone(t *testing.T) {
	calls := 0
	p := byPorts(t, plug(t, plug(t, plug(t, Empty(), 1, "x"), 2, "x"), 3, "y"), &calls).After
	require.Equal(t, 4, calls, "once for each switch and for any other, however many transactions")
	chain := func(p *Policy, id uint64) *Chain { return p.ChainFor(p.switches[id]) }
	require.Same(t, chain(p, 1).Program, chain(p, 2).Program)
	require.NotSame(t, chain(p, 1).Program, chain(p, 3).Program)
	require.Len(t, chain(p, 1).Zones, 1)
	require.NotEqual(t, chain(p, 1).Zones, chain(p, 2).Zones)

	_, err := p.FindChain("")
	require.ErrorContains(t, err, "name one switch")
	next := plug(t, p, 3, "x")
	require.True(t, chain(p, 1).RunsLike(chain(next, 1)))
	require.False(t, chain(p, 3).RunsLike(chain(next, 3)))
	_, err = next.FindChain("")
	require.NoError(t, err, "all switches run the same again")

	again := byPorts(t, next, &calls)
	for _, move := range again.Moves {
		require.Same(t, move.From.Rules, move.Rules, "equal transactions are not judged again")
	}
}

func TestZonesRunOutWithAClearError(t *testing.T) {
	p := plug(t, Empty(), 1, "x")
	hoarder := Switch{ID: 2}
	for zone := DefaultZones.First; zone < DefaultZones.Last; zone += 2 {
		hoarder.Released = append(hoarder.Released, zone)
	}
	p.switches[2] = hoarder
	_, err := p.zonePool().take(1, "net")
	require.ErrorContains(t, err, "the zones 16384-63999 make 23808 pairs for all switches together")
}

func TestADocumentDescribesTheLatestSwitchWithItsDescription(t *testing.T) {
	p := propose(t, Empty(), File{Name: "gw.yaml", Content: []byte("{name: gw, module: switch, spec: {switch: rack-1, gateway: true}}")}).After
	p = meet(t, meet(t, p, 9, "rack-1"), 1, "rack-1")
	hosts := p.Fabric().Hosts
	require.Equal(t, []bool{true, false}, []bool{hosts[0].Gateway, hosts[1].Gateway})
}

func TestSwitchesThatKeepTheTransactionShareItsChain(t *testing.T) {
	transaction := &module.Transaction{Rules: []module.Rule{{ID: "arp", Match: "arp", Actions: "flood;"}}}
	transaction.On = func(here module.Host, _ module.Fabric) (*module.Transaction, error) {
		if _, differs := here.Ports["y"]; differs {
			return &module.Transaction{}, nil
		}
		return transaction, nil
	}
	p := plug(t, plug(t, plug(t, Empty(), 1, "x"), 2, "x"), 3, "y")
	entry, err := p.Own(halt.Signal{}, "cloud", Owned{Name: "t", Module: "flows", Transaction: transaction})
	require.NoError(t, err)
	proposal, err := p.Propose(Change{Owner: "cloud", Put: []*Entry{entry}})
	require.NoError(t, err)
	require.NoError(t, proposal.Compile())
	require.Len(t, proposal.After.Chains(), 2)
	require.Len(t, plug(t, proposal.After, 3, "x").Chains(), 1)
}
