package policy

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// An Observation is the current state of the switches, as far as it is known. It holds
// state and not events, so it does no harm to repeat one or to miss some.
type Observation struct {
	// Switches are those that are connected.
	Switches []ObservedSwitch
	// Dead says whether a switch is dead. It lacks those that have not been watched for long enough.
	Dead map[uint64]bool
	// Swept has the released zones that are empty, and free to be used again.
	Swept map[uint64][]uint16
	// NewIDs gives the datapath id that a known switch has now, by the one that it had.
	NewIDs map[uint64]uint64
}

// An ObservedSwitch is a connected switch.
type ObservedSwitch struct {
	ID          uint64
	Description string
	Interfaces  []switchport.Interface
}

// Observe returns the compiled proposal that brings p up to date with an observation, or nil
// if nothing is new. The caller must take it whatever its verdict. It makes no revision.
func (p *Policy) Observe(observed Observation) (*Proposal, error) {
	switches, err := p.switchesAfter(observed)
	if err != nil || maps.EqualFunc(switches, p.switches, Switch.Equal) {
		return nil, err
	}
	// A switch that cannot hold its new rules must not keep the others from theirs.
	overLimit := map[uint64]error{}
	for {
		next := &Policy{Revision: p.Revision, entries: p.entries, switches: switches, zones: p.zones}
		_, _ = next.makeChains(halt.Signal{}, p, overLimit) // Bits that must be shared show as findings.
		proposal := p.judge(next, Change{}, conflict.Bounds{})
		id, err := proposal.compile()
		if err == nil {
			return proposal, nil
		}
		if _, known := switches[id]; !known || overLimit[id] != nil {
			return nil, err
		}
		overLimit[id] = err
	}
}

func (p *Policy) switchesAfter(observed Observation) (map[uint64]Switch, error) {
	switches, moment := maps.Clone(p.switches), p.lastMoment()
	for former, id := range observed.NewIDs {
		if sw, known := switches[former]; known {
			delete(switches, former)
			release(switches, id)
			sw.ID, sw.FormerIDs = id, without(append(slices.Clone(sw.FormerIDs), former), id)
			slices.Sort(sw.FormerIDs)
			switches[id] = sw
		}
	}
	var pool *zonePool
	for _, seen := range observed.Switches {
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
		if dead, told := observed.Dead[id]; told && dead != sw.Dead {
			if sw.Dead = dead; !dead {
				moment++
				sw.Since = moment
			}
		}
		if swept := observed.Swept[id]; len(swept) > 0 {
			sw.Released = slices.DeleteFunc(slices.Clone(sw.Released), func(zone uint16) bool { return slices.Contains(swept, zone) })
		}
		switches[id] = sw
	}
	return switches, nil
}

// release removes a datapath id from the former ids of all switches, because another switch has it now.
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

// lastMoment returns the latest moment in the policy. No counter is stored, because a new
// moment only has to be later than those that are still kept.
func (p *Policy) lastMoment() (last uint64) {
	for _, sw := range p.switches {
		last = max(last, sw.Since)
		for _, port := range sw.Ports {
			last = max(last, port.Since)
		}
	}
	return last
}
