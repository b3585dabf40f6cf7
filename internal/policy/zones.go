package policy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/document"
)

// A ZoneRange is the conntrack zones that switches may use, both ends included.
//
// The zero value stands for [DefaultZones], except that a switch keeps a stored
// zone that lies outside them, and so its connections, for as long as it needs it.
type ZoneRange struct{ First, Last uint16 }

// DefaultZones are clear of the host's zone 0, of OVN's and Neutron's, which count up
// from 1 and 4097, and of those from 64000 up, which Kubernetes' networks have fixed.
var DefaultZones = ZoneRange{16384, 63999}

// MarshalText writes FIRST-LAST, or nothing for the zero value.
func (r ZoneRange) MarshalText() ([]byte, error) {
	if r == (ZoneRange{}) {
		return nil, nil
	}
	return []byte(r.String()), nil
}

// UnmarshalText reads FIRST-LAST.
func (r *ZoneRange) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 {
		return errors.New("expected FIRST-LAST, each from 1 to 65535; zone 0 is the host's own")
	}
	read := ZoneRange{uint16(first), uint16(last)}
	if _, pairs := read.pairs(); pairs == 0 {
		return errors.New("the range must hold an even zone and the one after it")
	}
	*r = read
	return nil
}

func (r ZoneRange) String() string {
	r = cmp.Or(r, DefaultZones)
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// pairs returns where the first pair starts, and how many there are. Each starts at an even zone.
func (r ZoneRange) pairs() (first, count uint32) {
	r = cmp.Or(r, DefaultZones)
	first = (uint32(r.First) + 1) &^ 1
	return first, (max(uint32(r.Last)+1, first) - first) / 2
}

func (r ZoneRange) holds(pair uint16) bool {
	first, count := r.pairs()
	return first <= uint32(pair) && uint32(pair) < first+2*count
}

// A zonePool hands out pairs of zones that no switch has. Bridges of one
// ovs-vswitchd share a conntrack table, and nothing tells which bridges those are.
type zonePool struct {
	ZoneRange
	taken map[uint16]bool
}

func (p *Policy) zonePool() *zonePool {
	pool := &zonePool{p.zones, map[uint16]bool{}}
	for _, sw := range p.switches {
		pool.taken[sw.Zone] = true
		for _, zone := range sw.Zones {
			pool.taken[zone] = true
		}
		for _, zone := range sw.Released {
			pool.taken[zone] = true
		}
	}
	return pool
}

// take starts from a hash, so that a switch most likely keeps its connections
// even if the controller's state is lost.
func (pool *zonePool) take(id uint64, name string) (uint16, error) {
	first, count := pool.pairs()
	start := crc32.ChecksumIEEE(append(binary.BigEndian.AppendUint64(nil, id), name...)) % count
	for offset := range count {
		if zone := uint16(first + 2*((start+offset)%count)); !pool.taken[zone] {
			pool.taken[zone] = true
			return zone, nil
		}
	}
	return 0, &document.Error{Message: fmt.Sprintf(
		`no conntrack zone is left for switch %s: the zones %v make %d pairs for all switches together; "serve --conntrack-zones" sets them`,
		FormatID(id), pool.ZoneRange, count)}
}

// confineZones fits stored switches to the range. A zone outside it may be another
// program's too, so it is never released to be emptied: its connections expire.
func (p *Policy) confineZones() error {
	var err error
	pool := p.zonePool()
	confine := func(id uint64, name string, zone uint16) uint16 {
		if p.zones != (ZoneRange{}) && !p.zones.holds(zone) && err == nil {
			zone, err = pool.take(id, name)
		}
		return zone
	}
	for _, sw := range p.Switches() {
		sw.Zone, sw.Zones = confine(sw.ID, "", sw.Zone), maps.Clone(sw.Zones)
		for _, name := range slices.Sorted(maps.Keys(sw.Zones)) {
			sw.Zones[name] = confine(sw.ID, name, sw.Zones[name])
		}
		sw.Released = slices.DeleteFunc(slices.Clone(sw.Released), func(zone uint16) bool { return !p.zones.holds(zone) })
		p.switches[sw.ID] = sw
	}
	return err
}

// ZonesOutOfRange counts the pairs in use that lie outside the range.
func (p *Policy) ZonesOutOfRange() (n int) {
	for zone := range p.zonePool().taken {
		if !p.zones.holds(zone) {
			n++
		}
	}
	return n
}

// allocateZones gives each switch of a compiled policy the zones that its program
// names, and releases its others. On failure it says for which switch.
func (p *Policy) allocateZones() (uint64, error) {
	var pool *zonePool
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
			if sw.Zones[name] == 0 && p.zones.holds(zone) {
				sw.Released = append(sw.Released, zone)
			}
		}
		slices.Sort(sw.Released)
		p.switches[sw.ID] = sw
	}
	return 0, nil
}
