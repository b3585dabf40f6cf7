package view

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/inventory"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/switchd"
)

var (
	rulePacketsDesc    = newDesc("rule_packets_total", "Packets that have hit a rule with an id.", "switch", "rule")
	ruleBytesDesc      = newDesc("rule_bytes_total", "Bytes that have hit a rule with an id.", "switch", "rule")
	servicePacketsDesc = newDesc("service_packets_total", "Packets that clients have sent to a service.", "switch", "service")
	usableDesc         = newDesc("service_backends_usable", "Backends of a service that have a weight, and are not dead.", "switch", "service")
	backendPacketsDesc = newDesc("backend_packets_total", "Packets that a service has sent to a backend.", "switch", "service", "backend")
	backendUpDesc      = newDesc("backend_up", "Whether a backend answers its probes.", "switch", "service", "backend")
	brokenDesc         = newDesc("pact_broken", "Whether an error or a warning stands on a service, an expectation or another pact.", "pact", "kind")
	omittedDesc        = newDesc("metrics_omitted", "Rules, services, backends and pacts that have no series, as there are too many.", "of")
	membersDesc        = newDesc("set_members", "Members of a dynamic set.", "set")
	leasesDesc         = newDesc("leases", "Addresses that a document has leased.", "transaction")
	moduleGaugeDesc    = newDesc("module_value", "A value that a module reports of a document.", "transaction", "name")
	moduleCountDesc    = newDesc("module_count_total", "A count that a module keeps of a document.", "transaction", "name")
)

// A budget counts the series that are wanted of each sort.
type budget map[string]int

// allows counts one more.
func (b budget) allows(of string) bool {
	b[of]++
	return b[of] <= inventory.MaxSeries
}

// collectWatched reads each rule and service alone, so that a scrape costs a switch the same however many others it has.
func (c *collector) collectWatched(s scrape) {
	p, wanted := c.queries.Policy(), budget{"rules": 0, "services": 0, "backends": 0, "pacts": 0}
	ctx, stop := context.WithTimeout(context.Background(), inventory.Patience)
	defer stop()
	var chains []*inventory.Watched
	for _, sw := range p.Switches() {
		id := policy.FormatID(sw.ID)
		watched := c.queries.Inventory().Watch(p, p.ChainOf(sw), id)
		chains = append(chains, watched)
		if d := c.queries.Fleet.Datapath(sw.ID); d != nil && !d.IsLagging() {
			s.services(ctx, d, id, watched, wanted)
			s.rules(ctx, d, id, watched, wanted)
		}
	}
	if len(p.Switches()) == 0 {
		for _, chain := range p.Chains() {
			chains = append(chains, c.queries.Inventory().Watch(p, chain, ""))
		}
	}
	s.pacts(slices.Compact(chains), wanted)
	for of, n := range wanted {
		s.gauge(omittedDesc, max(n-inventory.MaxSeries, 0), of)
	}
}

// pacts gives those that are broken on any switch their series first.
func (s scrape) pacts(chains []*inventory.Watched, wanted budget) {
	seen := map[string]bool{}
	for _, broken := range []int{1, 0} {
		for _, watched := range chains {
			for _, pact := range watched.Pacts {
				if name := pact.Rule.String(); !seen[name] && (pact.Finding != nil || broken == 0) {
					if seen[name] = true; wanted.allows("pacts") {
						s.gauge(brokenDesc, broken, name, string(pact.Kind))
					}
				}
			}
		}
	}
}

func (s scrape) rules(ctx context.Context, d *switchd.Datapath, id string, watched *inventory.Watched, wanted budget) {
	for _, rule := range watched.Named {
		if !wanted.allows("rules") {
			continue
		}
		if traffic, installed, _ := d.Traffic(ctx, rule); installed { // A switch that does not answer has no series.
			s.counter(rulePacketsDesc, traffic.Packets, id, rule.String())
			s.counter(ruleBytesDesc, traffic.Bytes, id, rule.String())
		}
	}
	wanted["rules"] += watched.NamedTotal - len(watched.Named)
}

func (s scrape) services(ctx context.Context, d *switchd.Datapath, id string, watched *inventory.Watched, wanted budget) {
	if !slices.ContainsFunc(watched.Pacts, func(p inventory.Pact) bool { return p.Kind == conflict.Service }) {
		return
	}
	inspections, _ := d.Inspect(ctx) // The backends of a module that does not answer are unchecked.
	for _, pact := range watched.Pacts {
		if pact.Kind != conflict.Service {
			continue
		}
		name, backends := pact.Rule.String(), pact.Backends(inspections)
		if !wanted.allows("services") {
			wanted["backends"] = max(wanted["backends"], inventory.MaxSeries) + len(backends)
			continue
		}
		packets, counted, _ := pact.Count(ctx, d, backends)
		if counted {
			s.counter(servicePacketsDesc, packets, id, name)
		}
		usable, listed := 0, map[string]bool{}
		for _, b := range backends {
			if b.Weight > 0 && b.Health != client.Dead {
				usable++
			}
			if listed[b.Address] || !wanted.allows("backends") {
				continue
			}
			if listed[b.Address] = true; counted {
				s.counter(backendPacketsDesc, b.Packets, id, name, b.Address)
			}
			if b.Health != client.Unchecked {
				s.gauge(backendUpDesc, map[client.Health]int{client.Alive: 1}[b.Health], id, name, b.Address)
			}
		}
		if backends != nil {
			s.gauge(usableDesc, usable, id, name)
		}
	}
}

func (c *collector) collectModules(s scrape) {
	p, state := c.queries.Policy(), c.queries.Dynamic()
	for _, set := range dynamic.Sets(p) {
		s.gauge(membersDesc, state.Size(set), set.String())
	}
	for _, entry := range p.Entries() {
		if n := state.Size(dynamic.Set{Txn: entry.Name(), Name: dynamic.Leases}); n > 0 {
			s.gauge(leasesDesc, n, entry.Name())
		}
	}
	for txn, report := range c.queries.Reports() {
		for name, value := range report.Gauges {
			s <- prometheus.MustNewConstMetric(moduleGaugeDesc, prometheus.GaugeValue, value, txn, name)
		}
		for name, count := range report.Counters {
			s.counter(moduleCountDesc, count, txn, name)
		}
	}
}
