package switchd

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/switchport"
)

// Learnt returns what the switch has learnt, for one trace. It is read once that needs it, and what cannot be read counts as not learnt.
func (d *Datapath) Learnt(ctx context.Context) trace.Learnt {
	return learntSoFar{
		rules: sync.OnceValue(func() (rules []ownedRule) {
			read := make(chan []ownedRule, 1)
			if err := d.do(ctx, func() error { read <- d.learnt.owned(); return nil }); err != nil {
				return nil
			}
			return <-read
		}),
		macs: sync.OnceValue(func() []switchport.MAC {
			macs, _ := d.MACs(ctx)
			return macs
		}),
	}
}

type learntSoFar struct {
	rules func() []ownedRule
	macs  func() []switchport.MAC
}

type ownedRule struct {
	txn string
	compile.Learnt
}

func (s *learntSet) owned() (rules []ownedRule) {
	for id, rule := range s.rules {
		rules = append(rules, ownedRule{id.reactor.txn, rule.Learnt})
	}
	return rules
}

func (l learntSoFar) Rule(refined ruleset.Ref, p *fs.Packet) *ruleset.Rule {
	for _, r := range l.rules() {
		if r.txn != refined.Txn.Name || r.Refines != refined.Rule.ID {
			continue
		}
		if rule := trace.Refining(refined, r.Match, r.Actions, p); rule != nil {
			return rule
		}
	}
	return nil
}

// Port takes an untagged frame to be in the VLAN that has its destination, if only one does.
func (l learntSoFar) Port(p *fs.Packet) (port fs.Value, known bool) {
	const vlanMask = 0xfff
	found := slices.DeleteFunc(slices.Clone(l.macs()), func(m switchport.MAC) bool {
		return fs.FromBytes(m.Address) != p[fs.EthDst] || !p[fs.VlanTCI].IsZero() && uint64(m.VLAN) != p[fs.VlanTCI].Lo&vlanMask
	})
	if len(found) != 1 {
		return port, false
	}
	return fs.PortValue(found[0].Port), true
}

// MACs returns the addresses that the switch has learnt: by flows where the chain does its own switching, and otherwise in the bridge's table.
func (d *Datapath) MACs(ctx context.Context) ([]switchport.MAC, error) {
	macs, err := d.sw.MACs(ctx)
	if err == nil && macs == nil {
		var bridge *ovsdb.Switch
		if bridge, err = d.config.Databases.Switch(d.sw.ID()); err == nil {
			macs, err = bridge.MACs(ctx)
		}
	}
	names := map[uint32]string{}
	for _, i := range d.Interfaces() {
		names[i.Number] = cmp.Or(i.Bond.Name, i.Name)
	}
	for i := range macs {
		macs[i].Port = names[macs[i].Number]
	}
	return slices.DeleteFunc(macs, func(m switchport.MAC) bool { return m.Port == "" }), err
}
