package secgroup

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module/topology"
)

// A class is the ports that have the same groups. A packet's port is looked up
// once, for its class's number, and rules test that: so a port costs no flow
// for each rule, and a rule none for each port.
type class struct {
	number uint32
	ports  []*topology.Port
}

// The top bits of a class's number.
const (
	securedBit  = 31
	statefulBit = 30
)

// classes holds the classes of one host.
type classes struct {
	all []*class
	// byGroup gives the numbers of the classes that have a group.
	byGroup  map[string][]uint32
	stateful bool
}

func (p *Policy) classesOf(ports []*topology.Port) classes {
	found := classes{byGroup: map[string][]uint32{}}
	byGroups, taken := map[string]*class{}, map[uint32]bool{}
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
			// A hash keeps a class's number, and so its flows, as others come and go.
			const low = 1<<statefulBit - 1
			hash := crc32.ChecksumIEEE([]byte(key))
			for taken[hash&low] {
				hash++
			}
			taken[hash&low], byGroups[key] = true, &class{number: flags | hash&low}
			found.all = append(found.all, byGroups[key])
			for _, id := range groups {
				found.byGroup[id] = append(found.byGroup[id], byGroups[key].number)
			}
		}
		byGroups[key].ports = append(byGroups[key].ports, port)
	}
	return found
}

func (p *class) id() string { return fmt.Sprintf("profile-%08x", p.number) }
