package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/flowpact/flowpact/client"
)

// liveTable writes a list of live state, or the sentence for none.
func liveTable[Item any](p Printer, list *client.LiveList[Item], none string, heading []string, row func(Item) []string) {
	rows := [][]string{heading}
	for _, item := range list.Items {
		rows = append(rows, row(item))
	}
	if len(list.Items) > 0 {
		p.table("", rows)
	} else if len(list.Unread) == 0 {
		p.Line("%s", none)
	}
	p.more("", list.Total-len(list.Items), "row")
	for _, reason := range list.Unread {
		p.in(yellow).Line("%s", reason)
	}
}

func where(on client.OnSwitch) string { return cmp.Or(on.Description, on.Switch) }

func moment(t time.Time) string { return choose(t.IsZero(), "never", t.Format(time.RFC3339)) }

// MACs writes a table of learnt addresses.
func (p Printer) MACs(list *client.LiveList[client.LearntMAC]) {
	liveTable(p, list, "No MAC addresses.", []string{"SWITCH", "MAC", "VLAN", "PORT"}, func(m client.LearntMAC) []string {
		return []string{where(m.OnSwitch), m.MAC, choose(m.VLAN == 0, "-", strconv.Itoa(int(m.VLAN))), m.Port}
	})
}

// Neighbors writes a table of neighbours.
func (p Printer) Neighbors(list *client.LiveList[client.Neighbor]) {
	liveTable(p, list, "No neighbours.", []string{"SWITCH", "TRANSACTION", "ADDRESS", "MAC", "PORT"}, func(n client.Neighbor) []string {
		return []string{where(n.OnSwitch), n.Transaction, n.Address.String(), n.MAC, n.Port}
	})
}

// Leases writes a table of leases.
func (p Printer) Leases(list *client.LiveList[client.Lease]) {
	liveTable(p, list, "No leases.", []string{"TRANSACTION", "ADDRESS", "MAC", "EXPIRES", "HOSTNAME"}, func(l client.Lease) []string {
		return []string{l.Transaction, l.Address.String(), cmp.Or(l.MAC, "(declined)"), moment(l.Expires), l.Hostname}
	})
}

// Backends writes a table of backends.
func (p Printer) Backends(list *client.LiveList[client.Backend]) {
	liveTable(p, list, "No backends.", []string{"SWITCH", "SERVICE", "BACKEND", "WEIGHT", "HEALTH", "PACKETS"}, func(b client.Backend) []string {
		return []string{where(b.OnSwitch), b.Service, b.Address, strconv.Itoa(b.Weight), string(b.Health), strconv.FormatUint(b.Packets, 10)}
	})
}

// Connections writes a table of connections.
func (p Printer) Connections(list *client.LiveList[client.Connection]) {
	liveTable(p, list, "No connections.", []string{"SWITCH", "ZONE", "PROTOCOL", "STATE", "CONNECTION", "TRANSLATED"}, func(c client.Connection) []string {
		sent, arrives := fromTo(c.Original), fromTo(client.Ends{
			Source: c.Reply.Destination, SourcePort: c.Reply.DestinationPort, Destination: c.Reply.Source, DestinationPort: c.Reply.SourcePort,
		})
		return []string{where(c.OnSwitch), strconv.Itoa(int(c.Zone)), c.Protocol, cmp.Or(c.State, "-"), sent, choose(sent == arrives, "-", arrives)}
	})
}

func fromTo(e client.Ends) string {
	end := func(address netip.Addr, port uint16) string {
		return choose(port == 0, address.String(), netip.AddrPortFrom(address, port).String())
	}
	return end(e.Source, e.SourcePort) + " > " + end(e.Destination, e.DestinationPort)
}

// Modules writes what each module says of its document.
func (p Printer) Modules(list *client.LiveList[client.ModuleReport]) {
	if len(list.Items) == 0 {
		p.Line("No module has anything to report.")
	}
	for _, r := range list.Items {
		p.in(bold).Line("%s (%s)", r.Transaction, r.Module)
		for _, line := range r.Status {
			p.Line("    %s", line)
		}
		var rows [][]string
		for _, name := range slices.Sorted(maps.Keys(r.Sets)) {
			rows = append(rows, []string{"$" + name, count(r.Sets[name], "member")})
		}
		for _, name := range slices.Sorted(maps.Keys(r.Gauges)) {
			rows = append(rows, []string{name, strconv.FormatFloat(r.Gauges[name], 'f', -1, 64)})
		}
		for _, name := range slices.Sorted(maps.Keys(r.Counters)) {
			rows = append(rows, []string{name, fmt.Sprint(r.Counters[name])})
		}
		p.table("    ", rows)
	}
	p.more("", list.Total-len(list.Items), "document")
}

// Members writes a table of members.
func (p Printer) Members(list *client.LiveList[client.Member]) {
	liveTable(p, list, "No members.", []string{"SET", "MEMBER", "EXPIRES"}, func(m client.Member) []string {
		return []string{m.Set, choose(m.Prefix.IsSingleIP(), m.Prefix.Addr().String(), m.Prefix.String()), moment(m.Expires)}
	})
}

// MembersChanged writes the outcome of a change to a dynamic set.
func (p Printer) MembersChanged(r *client.Report) {
	if p.findings(r.Findings); !r.Accepted {
		p.in(red).Line("rejected: %s. No member was added.", tallyFindings(r.Findings))
		return
	}
	for _, sw := range r.Switches {
		if !sw.Committed {
			p.in(yellow).Line("switch %s has yet to catch up: %s", switchName(sw.ID, sw.Description), sw.Reason)
		}
	}
	p.Line("%s added, %d renewed, %d removed", count(r.Members.Added, "member"), r.Members.Changed, r.Members.Removed)
}

// Moved writes the flows whose counters have moved, each with its gain.
func (p Printer) Moved(at time.Time, list *client.FlowList) {
	p.in(faint).Line("%s", at.Format(time.TimeOnly))
	p.flows("", list.Flows)
}
