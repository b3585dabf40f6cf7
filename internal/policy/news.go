package policy

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// News is how the switches are now, as far as can be told. It says nothing of
// how they got there, so to hear it twice or to miss some does no harm.
type News struct {
	Seen []Sighting
	// Dead has the switches that have been watched for long enough to tell.
	Dead map[uint64]bool
	// Swept has the released zones that are empty, and free to be used again.
	Swept map[uint64][]uint16
	// NewIDs gives the datapath id that a known switch has now, by the one that it had.
	NewIDs map[uint64]uint64
}

// A Sighting is a connected switch.
type Sighting struct {
	ID          uint64
	Description string
	Interfaces  []switchport.Interface
}

// Hear returns the compiled proposal to believe some news, or nil if there is
// nothing new. It is to be taken whatever its verdict, and makes no revision.
func (p *Policy) Hear(news News) (*Proposal, error) {
	switches, err := p.switchesAfter(news)
	if err != nil || maps.EqualFunc(switches, p.switches, Switch.Equal) {
		return nil, err
	}
	// A switch that cannot hold its new rules must not keep the others from theirs.
	unfit := map[uint64]error{}
	for {
		next := &Policy{Revision: p.Revision, entries: p.entries, switches: switches, zones: p.zones}
		next.arrange(halt.Signal{}, p, unfit)
		proposal := p.judge(next, Change{}, conflict.Bounds{})
		id, err := proposal.compile()
		if err == nil {
			return proposal, nil
		}
		if _, known := switches[id]; !known || unfit[id] != nil {
			return nil, err
		}
		unfit[id] = err
	}
}

func (p *Policy) switchesAfter(news News) (map[uint64]Switch, error) {
	switches, moment := maps.Clone(p.switches), p.lastMoment()
	for former, id := range news.NewIDs {
		if sw, known := switches[former]; known {
			delete(switches, former)
			release(switches, id)
			sw.ID, sw.FormerIDs = id, without(append(slices.Clone(sw.FormerIDs), former), id)
			slices.Sort(sw.FormerIDs)
			switches[id] = sw
		}
	}
	var pool *zonePool
	for _, seen := range news.Seen {
		moment++
		sw, known := switches[seen.ID]
		if !known {
			if pool == nil {
				pool = p.zonePool()
			}
			zone, err := pool.take(seen.ID, "")
			if err != nil {
				return nil, err
			}
			sw = Switch{ID: seen.ID, Zone: zone, Since: moment}
			release(switches, seen.ID)
		}
		sw.Description, sw.Ports = seen.Description, portsAt(moment, sw.Ports, seen.Interfaces)
		sw.Interfaces = switchport.WorthKeeping(seen.Interfaces)
		switches[sw.ID] = sw
	}
	for _, id := range slices.Sorted(maps.Keys(switches)) {
		sw := switches[id]
		if dead, told := news.Dead[id]; told && dead != sw.Dead {
			if sw.Dead = dead; !dead {
				moment++
				sw.Since = moment
			}
		}
		if swept := news.Swept[id]; len(swept) > 0 {
			sw.Released = slices.DeleteFunc(slices.Clone(sw.Released), func(zone uint16) bool { return slices.Contains(swept, zone) })
		}
		switches[id] = sw
	}
	return switches, nil
}

// release takes an id from the former ones of all switches, as another has it now.
func release(switches map[uint64]Switch, id uint64) {
	for _, sw := range switches {
		if slices.Contains(sw.FormerIDs, id) {
			sw.FormerIDs = without(slices.Clone(sw.FormerIDs), id)
			switches[sw.ID] = sw
		}
	}
}

func without(ids []uint64, id uint64) []uint64 {
	return slices.DeleteFunc(ids, func(other uint64) bool { return other == id })
}

func portsAt(moment uint64, old map[module.PortName]module.HostPort, interfaces []switchport.Interface) map[module.PortName]module.HostPort {
	ports := make(map[module.PortName]module.HostPort, len(interfaces))
	for name, members := range switchport.Ports(interfaces) {
		port, had := old[module.PortName(name)]
		up, id := switchport.IsUp(members), ""
		if len(members) == 1 && members[0].Name == name {
			id = members[0].ID
		}
		if !had || up && !port.Up || id != port.ID {
			port.Since = moment
		}
		port.Up, port.ID = up, id
		ports[module.PortName(name)] = port
	}
	return ports
}

// lastMoment needs no counter: a moment has only to be later than those still kept.
func (p *Policy) lastMoment() (last uint64) {
	for _, sw := range p.switches {
		last = max(last, sw.Since)
		for _, port := range sw.Ports {
			last = max(last, port.Since)
		}
	}
	return last
}
