package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/inventory"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// A sieve gathers the items that fit a filter.
type sieve[Item any] struct {
	client.LiveList[Item]
	filter   client.LiveFilter
	prefix   module.Prefix
	policy   *policy.Policy
	switches []policy.Switch
}

// traits are what a filter may ask of an item.
type traits struct {
	transaction, mac string
	addresses        []netip.Addr
	ports            []string
}

// newSieve refuses a filter that names something which such items lack.
func newSieve[Item any](q *Queries, f client.LiveFilter, takes ...string) (s *sieve[Item], err error) {
	for name, value := range map[string]string{"switch": f.Switch, "transaction": f.Transaction, "address": f.Address, "mac": f.MAC, "port": f.Port} {
		if value != "" && !slices.Contains(takes, name) {
			return nil, &document.Error{Message: fmt.Sprintf("this list has no %s to filter by; it has %s", name, strings.Join(takes, ", "))}
		}
	}
	s = &sieve[Item]{LiveList: client.LiveList[Item]{Items: []Item{}}, filter: f, policy: q.Policy()}
	if err := s.prefix.UnmarshalText([]byte(f.Address)); err != nil && f.Address != "" {
		return nil, &document.Error{Message: "address: " + err.Error()}
	}
	if f.MAC != "" {
		var mac module.MAC
		if err := mac.UnmarshalText([]byte(f.MAC)); err != nil {
			return nil, &document.Error{Message: "mac: " + err.Error()}
		}
		s.filter.MAC = mac.String()
	}
	if f.Transaction != "" {
		if _, err := s.policy.Find(f.Transaction); err != nil {
			return nil, err
		}
	}
	s.switches, err = s.policy.FindSwitches(f.Switch)
	return s, err
}

func (s *sieve[Item]) fits(t traits) bool {
	f := s.filter
	return cmp.Or(f.Transaction, t.transaction) == t.transaction && cmp.Or(f.MAC, t.mac) == t.mac &&
		(f.Address == "" || slices.ContainsFunc(t.addresses, s.prefix.Contains)) && (f.Port == "" || slices.Contains(t.ports, f.Port))
}

func (s *sieve[Item]) add(item Item, t traits) {
	if s.fits(t) {
		if s.Total++; s.Total <= s.filter.Limit {
			s.Items = append(s.Items, item)
		}
	}
}

// A visit is one switch, as it is asked for its live state.
type visit struct {
	*switchd.Datapath
	policy.Switch
	on client.OnSwitch
}

// eachSwitch notes the switches that are away or fail, and goes on to the others.
func (s *sieve[Item]) eachSwitch(ctx context.Context, q *Queries, read func(context.Context, visit) error) (*client.LiveList[Item], error) {
	for _, sw := range s.switches {
		err := errors.New("it is not connected")
		if d := q.Fleet.Datapath(sw.ID); d != nil {
			patient, stop := context.WithTimeout(ctx, inventory.Patience)
			err = read(patient, visit{d, sw, client.OnSwitch{Switch: policy.FormatID(sw.ID), Description: sw.Description}})
			stop()
		}
		if err != nil {
			s.Unread = append(s.Unread, fmt.Sprintf("switch %s: %v", cmp.Or(sw.Description, policy.FormatID(sw.ID)), err))
		}
	}
	return &s.LiveList, ctx.Err()
}

// MACs lists the addresses that switching has learnt.
func (q *Queries) MACs(ctx context.Context, f client.LiveFilter) (*client.LiveList[client.LearntMAC], error) {
	s, err := newSieve[client.LearntMAC](q, f, "switch", "mac", "port")
	if err != nil {
		return nil, err
	}
	return s.eachSwitch(ctx, q, func(ctx context.Context, v visit) error {
		macs, err := v.MACs(ctx)
		slices.SortFunc(macs, func(a, b switchport.MAC) int {
			return cmp.Or(slices.Compare(a.Address, b.Address), cmp.Compare(a.VLAN, b.VLAN))
		})
		for _, m := range macs {
			s.add(client.LearntMAC{OnSwitch: v.on, MAC: m.Address.String(), VLAN: m.VLAN, Port: m.Port}, traits{mac: m.Address.String(), ports: []string{m.Port}})
		}
		return err
	})
}

// Neighbors lists the hosts that routers have resolved.
func (q *Queries) Neighbors(ctx context.Context, f client.LiveFilter) (*client.LiveList[client.Neighbor], error) {
	s, err := newSieve[client.Neighbor](q, f, "switch", "transaction", "address", "mac", "port")
	if err != nil {
		return nil, err
	}
	return s.eachSwitch(ctx, q, func(ctx context.Context, v visit) error {
		inspections, err := v.Inspect(ctx)
		for _, txn := range slices.Sorted(maps.Keys(inspections)) {
			byAddress := func(a, b module.Neighbor) int { return a.Address.Compare(b.Address) }
			for _, n := range slices.SortedFunc(slices.Values(inspections[txn].Neighbors), byAddress) {
				s.add(client.Neighbor{OnSwitch: v.on, Transaction: txn, Address: n.Address, MAC: n.MAC.String(), Port: string(n.Port)},
					traits{txn, n.MAC.String(), []netip.Addr{n.Address}, []string{string(n.Port)}})
			}
		}
		return err
	})
}

// Leases lists the addresses that pools have given out.
func (q *Queries) Leases(_ context.Context, f client.LiveFilter) (*client.LiveList[client.Lease], error) {
	s, err := newSieve[client.Lease](q, f, "transaction", "address", "mac")
	if err != nil {
		return nil, err
	}
	for _, entry := range s.policy.Entries() {
		for _, l := range q.Dynamic().Leases(entry.Name()) {
			lease := client.Lease{Transaction: entry.Name(), Address: l.Address, Hostname: l.Hostname, Expires: l.Expires}
			if l.MAC.IsHost() {
				lease.MAC = l.MAC.String()
			}
			s.add(lease, traits{transaction: entry.Name(), mac: lease.MAC, addresses: []netip.Addr{l.Address}})
		}
	}
	return &s.LiveList, nil
}

// Backends lists those of each service. The filter's address and port are the backend's.
func (q *Queries) Backends(ctx context.Context, f client.LiveFilter) (*client.LiveList[client.Backend], error) {
	s, err := newSieve[client.Backend](q, f, "switch", "transaction", "address", "mac", "port")
	if err != nil {
		return nil, err
	}
	traitsOf := func(txn string, b client.Backend) traits {
		var at module.Endpoint
		_ = at.UnmarshalText([]byte(b.Address)) // Otherwise it is a MAC address, or a number.
		return traits{txn, b.Address, []netip.Addr{at.Addr}, []string{strconv.Itoa(int(at.Port))}}
	}
	return s.eachSwitch(ctx, q, func(ctx context.Context, v visit) error {
		inspections, failure := v.Inspect(ctx)
		for _, pact := range q.Inventory().Watch(s.policy, s.policy.ChainOf(v.Switch), v.on.Switch).Pacts {
			backends, txn := pact.Backends(inspections), pact.Rule.Txn.Name
			if s.Total < f.Limit && slices.ContainsFunc(backends, func(b client.Backend) bool { return s.fits(traitsOf(txn, b)) }) {
				_, _, err := pact.Count(ctx, v.Datapath, backends)
				failure = cmp.Or(failure, err)
			}
			for _, b := range backends {
				b.OnSwitch = v.on
				s.add(b, traitsOf(txn, b))
			}
		}
		return failure
	})
}

// Connections lists those that switches track.
func (q *Queries) Connections(ctx context.Context, f client.LiveFilter) (*client.LiveList[client.Connection], error) {
	s, err := newSieve[client.Connection](q, f, "switch", "address", "port")
	if err != nil {
		return nil, err
	}
	return s.eachSwitch(ctx, q, func(ctx context.Context, v visit) error {
		connections, err := v.Connections(ctx)
		slices.SortFunc(connections, func(a, b switchport.Connection) int {
			return cmp.Or(a.Original.Source.Compare(b.Original.Source), a.Original.Destination.Compare(b.Original.Destination))
		})
		for _, c := range connections {
			var t traits
			for _, end := range []netip.AddrPort{c.Original.Source, c.Original.Destination, c.Reply.Source, c.Reply.Destination} {
				t.addresses, t.ports = append(t.addresses, end.Addr()), append(t.ports, strconv.Itoa(int(end.Port())))
			}
			s.add(client.Connection{OnSwitch: v.on, Zone: c.Zone, Protocol: c.Protocol, Original: ends(c.Original), Reply: ends(c.Reply), State: c.State}, t)
		}
		return err
	})
}

func ends(d switchport.Direction) client.Ends {
	return client.Ends{Source: d.Source.Addr(), Destination: d.Destination.Addr(), SourcePort: d.Source.Port(), DestinationPort: d.Destination.Port()}
}

// Modules lists the documents of which a module has something to say.
func (q *Queries) Modules(_ context.Context, f client.LiveFilter) (*client.LiveList[client.ModuleReport], error) {
	s, err := newSieve[client.ModuleReport](q, f, "transaction")
	if err != nil {
		return nil, err
	}
	reports, sets := q.Reports(), dynamic.Sets(s.policy)
	for _, txn := range q.Transactions().Transactions {
		r := client.ModuleReport{Transaction: txn.Name, Module: txn.Module, Status: txn.Status, Gauges: reports[txn.Name].Gauges, Counters: reports[txn.Name].Counters, Sets: map[string]int{}}
		for _, set := range sets {
			if set.Txn == txn.Name {
				r.Sets[set.Name] = q.Dynamic().Size(set)
			}
		}
		if len(r.Status)+len(r.Gauges)+len(r.Counters)+len(r.Sets) > 0 {
			s.add(r, traits{transaction: txn.Name})
		}
	}
	return &s.LiveList, nil
}

// Members lists those of one dynamic set, or of all. The filter's address selects those that overlap it.
func (q *Queries) Members(name string, f client.LiveFilter) (*client.LiveList[client.Member], error) {
	s, err := newSieve[client.Member](q, f, "transaction", "address")
	if err != nil {
		return nil, err
	}
	sets := dynamic.Sets(s.policy)
	if name != "" {
		set, err := dynamic.ParseSet(name)
		if sets = []dynamic.Set{set}; err == nil {
			_, err = dynamic.Find(s.policy, set)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, set := range sets {
		name := set.String()
		for r := range q.Dynamic().All(set) {
			if f.Address == "" || r.Prefix.Overlaps(s.prefix.Prefix) {
				s.add(client.Member{Set: name, Prefix: r.Prefix, Expires: r.Expires}, traits{transaction: set.Txn, addresses: []netip.Addr{s.prefix.Addr()}})
			}
		}
	}
	return &s.LiveList, nil
}
