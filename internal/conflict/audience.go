package conflict

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A ServiceShift is a service that works for other clients in one chain than in another.
type ServiceShift struct {
	Name string
	pact.Shift
}

// These bound the services that are compared, and the changed rules whose senders are tried for each.
const maxServices, maxSenders = 200, 16

// CompareServices returns the services that a change makes reachable or unreachable, and whether it may do so to more.
func CompareServices(before, after *Chain) (shifts []ServiceShift, more bool) {
	var senders fs.Match
	for _, change := range after.Changed() {
		for _, ref := range []Ref{change.New, change.Old} {
			if ref.Rule != nil && !ref.Rule.Quiet && len(senders) < maxSenders {
				senders = append(senders, ref.Rule.Match[:min(len(ref.Rule.Match), 1)]...)
			}
		}
	}
	was, now := (&Node{Chain: before}).site(), (&Node{Chain: after}).site()
	old, services := before.servicesAt(was), after.servicesAt(now)
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(services))))))
	if len(names) > maxServices { // Those whose requests meet no changed rule come last.
		apart := func(name string) bool {
			return old[name].Entry == services[name].Entry && !old[name].Entry.Match.Overlaps(after.region)
		}
		names = slices.DeleteFunc(names, apart)
	}
	for _, name := range names[:min(len(names), maxServices)] {
		after.halt.Check()
		if shift := pact.Compare(old[name], services[name], senders); shift.Gained != nil || shift.Lost != nil {
			shifts = append(shifts, ServiceShift{name, shift})
		}
	}
	return shifts, len(names) > maxServices
}

// servicesAt returns the rules that choose a backend, by name.
func (c *Chain) servicesAt(at *pact.Site) map[string]pact.Offer {
	offers := map[string]pact.Offer{}
	for _, t := range c.tables {
		if t.Choices == 0 || t.Undo {
			continue
		}
		for rec := range t.all() {
			if pact.IsService(t.Header, rec.Entry) && !rec.Quiet {
				offers[Ref{Txn: t.Header, Rule: rec.rule}.String()] = pact.Offer{At: at, Table: t.Table, Entry: rec.Entry}
			}
		}
	}
	return offers
}
