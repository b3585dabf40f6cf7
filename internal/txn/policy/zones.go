package policy

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/document"
)

// MaxZones is how many pairs of conntrack zones all switches together can have:
// one for each switch, and one for each name on each. Zone 0 is the host's own.
const MaxZones = 1<<15 - 1

// A zonePool hands out pairs of zones that no switch has. Bridges of one
// ovs-vswitchd share a conntrack table, and nothing tells which bridges those are.
type zonePool map[uint16]bool

func (p *Policy) zonePool() zonePool {
	taken := zonePool{}
	for _, sw := range p.switches {
		taken[sw.Zone] = true
		for _, zone := range sw.Zones {
			taken[zone] = true
		}
		for _, zone := range sw.Released {
			taken[zone] = true
		}
	}
	return taken
}

// take starts from a hash, so that a switch most likely keeps its connections
// even if the controller's state is lost.
func (taken zonePool) take(id uint64, name string) (uint16, error) {
	start := crc32.ChecksumIEEE(append(binary.BigEndian.AppendUint64(nil, id), name...)) % MaxZones
	for offset := range uint32(MaxZones) {
		if zone := uint16(2 + 2*((start+offset)%MaxZones)); !taken[zone] {
			taken[zone] = true
			return zone, nil
		}
	}
	return 0, &document.Error{Message: fmt.Sprintf(
		"no conntrack zone is left for switch %s: the limit is %d for all switches together", FormatID(id), MaxZones)}
}

// allotZones gives each switch of a compiled policy the zones that its program
// names, and releases its others. On failure it says for which switch.
func (p *Policy) allotZones() (uint64, error) {
	var pool zonePool
	for _, sw := range p.Switches() {
		names := p.ChainOf(sw).Program.Zones()
		if len(names) == len(sw.Zones) && !slices.ContainsFunc(names, func(name string) bool { return sw.Zones[name] == 0 }) {
			continue
		}
		if pool == nil {
			pool, p.switches = p.zonePool(), maps.Clone(p.switches)
		}
		old := sw.Zones
		sw.Zones, sw.Released = make(map[string]uint16, len(names)), slices.Clone(sw.Released)
		for _, name := range names {
			if sw.Zones[name] = old[name]; old[name] == 0 {
				var err error
				if sw.Zones[name], err = pool.take(sw.ID, name); err != nil {
					return sw.ID, err
				}
			}
		}
		for name, zone := range old {
			if sw.Zones[name] == 0 {
				sw.Released = append(sw.Released, zone)
			}
		}
		slices.Sort(sw.Released)
		p.switches[sw.ID] = sw
	}
	return 0, nil
}
