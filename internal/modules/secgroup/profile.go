package secgroup

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module/topology"
)

// A profile is the ports that have the same groups. A packet's port is looked up
// once, for its profile's number, and rules test that: so a port costs no flow
// for each rule, and a rule none for each port.
type profile struct {
	number uint32
	ports  []*topology.Port
}

// The top bits of a profile's number.
const (
	securedBit  = 31
	statefulBit = 30
)

// profiles is those of one host.
type profiles struct {
	all []*profile
	// byGroup gives the numbers of the profiles that have a group.
	byGroup  map[string][]uint32
	stateful bool
}

func (p *Policy) profilesOf(ports []*topology.Port) profiles {
	found := profiles{byGroup: map[string][]uint32{}}
	byGroups, taken := map[string]*profile{}, map[uint32]bool{}
	for _, port := range ports {
		if !port.Secured {
			continue
		}
		groups := slices.Compact(slices.Sorted(slices.Values(port.Groups)))
		key := strings.Join(groups, "\x00")
		if byGroups[key] == nil {
			flags := uint32(1 << securedBit)
			if !slices.ContainsFunc(groups, func(id string) bool { return p.byID[id].Stateless }) {
				flags, found.stateful = flags|1<<statefulBit, true
			}
			// A hash keeps a profile's number, and so its flows, as others come and go.
			const low = 1<<statefulBit - 1
			hash := crc32.ChecksumIEEE([]byte(key))
			for taken[hash&low] {
				hash++
			}
			taken[hash&low], byGroups[key] = true, &profile{number: flags | hash&low}
			found.all = append(found.all, byGroups[key])
			for _, id := range groups {
				found.byGroup[id] = append(found.byGroup[id], byGroups[key].number)
			}
		}
		byGroups[key].ports = append(byGroups[key].ports, port)
	}
	return found
}

func (p *profile) id() string { return fmt.Sprintf("profile-%08x", p.number) }
