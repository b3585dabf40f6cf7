package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"
	"weak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/search"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/module"
)

// Watched is what is worth watching in the chain of one switch. It never changes.
type Watched struct {
	// Pacts has the services first.
	Pacts []Pact
	// Named has the first [MaxSeries] rules that the operator has given an id, and NamedTotal counts all.
	Named      []conflict.Ref
	NamedTotal int
}

// MaxSeries is the most series that a metric has of rules, services, backends or pacts.
const MaxSeries = 1000

// A Pact has the finding that breaks it, if one does.
type Pact struct {
	conflict.Pact
	Finding *conflict.Finding
}

type watchedKey struct {
	rules weak.Pointer[conflict.Chain]
	node  string
}

// Watch takes a pass over a chain's rules once for each policy.
func (inv *Inventory) Watch(p *policy.Policy, chain *policy.Chain, selector string) *Watched {
	key := watchedKey{rules: weak.Make(chain.Rules)}
	if node := p.FindNode(selector); node != nil {
		key.node = node.Name
	}
	inv.watching.Lock()
	defer inv.watching.Unlock()
	if inv.watchedIn.Value() != p {
		inv.watchedIn, inv.watched = weak.Make(p), map[watchedKey]*Watched{}
	}
	if inv.watched[key] == nil {
		inv.watched[key] = watch(chain.Rules, append(pathFindings(p, selector), chain.Findings()...))
	}
	return inv.watched[key]
}

func watch(chain *conflict.Chain, findings []conflict.Finding) *Watched {
	breaking := map[string]*conflict.Finding{}
	for i, f := range findings {
		for _, ref := range append(slices.Clip(f.Others), f.Rule) {
			if was := breaking[ref.String()]; f.Severity == conflict.Error || f.Severity == conflict.Warning && was == nil {
				breaking[ref.String()] = &findings[i]
			}
		}
	}
	w := &Watched{}
	for _, pact := range chain.Pacts() {
		w.Pacts = append(w.Pacts, Pact{pact, breaking[pact.Rule.String()]})
	}
	for _, txn := range chain.Transactions() {
		for rule := range chain.Rules(txn.Name) {
			if !rule.Named {
				continue
			}
			if w.NamedTotal++; w.NamedTotal <= MaxSeries {
				w.Named = append(w.Named, conflict.Ref{Txn: txn, Rule: rule})
			}
		}
	}
	return w
}

// Backends returns those of a service, without their packets. The inspections are those of its switch.
func (p Pact) Backends(inspections map[string]module.Inspection) (backends []client.Backend) {
	c := p.Rule.Rule.Actions
	if p.Kind != conflict.Service || c.Choice.Kind == lang.SNAT {
		return nil
	}
	for _, o := range c.Choice.Options {
		b := client.Backend{Service: p.Rule.String(), Address: c.Choice.Describe(o), Weight: int(o.Weight), Health: client.Unchecked}
		for _, probed := range inspections[p.Rule.Txn.Name].Backends {
			if probed.Rule == p.Rule.Rule.ID && probed.Backend == b.Address {
				b.Health = map[bool]client.Health{true: client.Alive, false: client.Dead}[probed.Alive]
			}
		}
		backends = append(backends, b)
	}
	return backends
}

// Count gives a service's backends their packets, and returns the service's. It reports false if the switch has no flow for it.
func (p Pact) Count(ctx context.Context, d *switchd.Datapath, backends []client.Backend) (packets uint64, counted bool, err error) {
	traffic, counted, err := d.Traffic(ctx, p.Rule)
	for i := 0; i < len(backends) && len(backends) == len(traffic.Options); i++ { // The switch may have yet to follow a change.
		backends[i].Packets = traffic.Options[i]
	}
	return traffic.Packets, counted, err
}

// Pacts returns a page of the pacts of a switch.
func (inv *Inventory) Pacts(ctx context.Context, filter client.PactFilter) (*client.PactList, error) {
	p := inv.policy()
	chain, sw, err := inv.choose(p, filter.Switch)
	if err != nil {
		return nil, err
	}
	page := &client.PactList{Pacts: []client.Pact{}}
	ctx, stop := context.WithTimeout(ctx, Patience)
	defer stop()
	var d *switchd.Datapath
	var inspections map[string]module.Inspection
	if sw != nil {
		if filter.Switch, d = policy.FormatID(sw.ID), inv.fleet.Datapath(sw.ID); d != nil {
			inspections, _ = d.Inspect(ctx) // The backends of a module that does not answer are unchecked.
			page.Counted = time.Now().UTC()
		}
	}
	query := search.For(filter.Search)
	for _, pact := range inv.Watch(p, chain, filter.Switch).Pacts {
		shown := client.Pact{Kind: string(pact.Kind), Rule: report.Rule(pact.Rule), Backends: pact.Backends(inspections)}
		troubled := pact.Finding != nil || slices.ContainsFunc(shown.Backends, func(b client.Backend) bool { return b.Health == client.Dead })
		if cmp.Or(filter.Kind, shown.Kind) != shown.Kind || filter.Troubled && !troubled || !query.Finds(search.In(shown.Rule.Name, shown.Rule.Match, shown.Rule.Actions)) {
			continue
		}
		if page.Total++; page.Total <= filter.Offset || len(page.Pacts) == filter.Limit {
			continue
		}
		if pact.Finding != nil {
			shown.Finding = &report.Findings([]conflict.Finding{*pact.Finding})[0]
		}
		if d != nil && pact.Kind == conflict.Service {
			if shown.Packets, _, err = pact.Count(ctx, d, shown.Backends); err != nil {
				page.Counted = time.Time{}
			}
		}
		page.Pacts = append(page.Pacts, shown)
	}
	return page, nil
}

// Patience is how long a switch has to tell its live state. One that stalls must not hide the rest.
const Patience = 5 * time.Second
