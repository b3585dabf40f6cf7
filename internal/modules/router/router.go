// Package router is the one router that documents and the Neutron API both reach.
//
// Either gives a config, which holds for all hosts. The config's kind places it on
// a fabric, and on each host an instance makes the rules of its part. All of that
// is pure: the rules depend on the config and the fabric, never on their history.
//
// A router takes only the frames that are sent to its MACs, and the ARP and
// neighbour discovery for its addresses. All others go on untouched.
//
// No rule copies the destination into a register: a host on a connected subnet
// is looked up by the packet's destination, and only a gateway by the next-hop
// register. That keeps every rule exactly analysable.
package router

import (
	"cmp"
	"errors"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// The stages. Their numbers never move, since connections remember which one translated them.
const (
	// stageTranslate changes destinations. For tenants it is a transaction of its own.
	stageTranslate = 0
	// stageInput answers what is for the router and admits what is to be routed.
	stageInput = 1
	// stageAnswer sends back what a service has made into an answer.
	stageAnswer = 2
	// stageFilter is the first of maxFilterStages that services may use.
	stageFilter = 3
	// stageOutbound changes the source of what leaves by the gateway, and changes
	// back the destination of replies. So it comes before their route is chosen.
	stageOutbound = stageFilter + maxFilterStages
	// stageRoute picks the interface of a connected subnet, or a next hop.
	stageRoute = stageOutbound + 1
	// stageNextHop picks the next hop's interface.
	stageNextHop = stageRoute + 1
	// stageSource gives a floating IP's packets its own MAC.
	stageSource = stageNextHop + 1
	// stageNeighbor finds the neighbour's MAC.
	stageNeighbor = stageSource + 1

	maxFilterStages = 7
)

// The registers, besides the next hop.
const (
	// admitted marks the packets of any router, and admittedBy adds that router's number above it.
	admitted   module.Field[uint32] = "reg9[0]"
	admittedBy module.Field[uint32] = "reg9[0..19]"
	// outInterface is the number of the interface that a document's router has chosen.
	outInterface module.Field[uint32] = "reg9[20..31]"

	// answering holds the state of a request that a service answers, and that is never admitted. Its middle bit is [module.Answered].
	answering module.Field[uint32] = "reg9[0..2]"

	stateAsked, stateAnswered = 0b100, 0b110

	routerNumbers = 1 << 19
	maxInterfaces = 1<<12 - 1
)

// maxMTU is the largest that [module.CheckMTU] takes.
const maxMTU = 65_500

// Module returns the module "router", whose documents may name the services. Of two with one name, the first counts.
func Module(services ...module.Service) module.Module {
	return module.New("router", func(spec Spec) (*module.Transaction, error) {
		d, err := readDocument(spec)
		if err != nil {
			return nil, err
		}
		if d.services, err = attachServices(services, spec.Services); err != nil {
			return nil, err
		}
		return d.transaction()
	})
}

// attachServices has each service that a document names read its part.
func attachServices(known []module.Service, parts map[string]module.Spec) ([]Attached, error) {
	names := make([]string, len(known))
	for i, s := range known {
		names[i] = s.Name()
	}
	var attached []Attached
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		at, i := module.Path("services").Key(name), slices.Index(names, name)
		if i < 0 {
			errs = append(errs, at.Errorf("there is no such service; the controller has %s", cmp.Or(strings.Join(names, ", "), "none")))
			continue
		}
		observer, err := known[i].Observe(parts[name])
		attached, errs = append(attached, Attached{name, observer}), append(errs, under(at, err))
	}
	return attached, errors.Join(errs...)
}

func hash(words ...string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(strings.Join(words, "\x00")))
	// FNV alone keeps the order of names that differ in their last letter.
	sum := h.Sum64()
	sum = (sum ^ sum>>32) * 0x9e3779b97f4a7c15
	return sum ^ sum>>29
}

// A numbering gives names numbers that stay the same as other names come and go,
// but for the rare two that hash alike.
type numbering struct {
	size  uint32
	taken map[uint32]bool
}

func newNumbering(size uint32) numbering { return numbering{size, map[uint32]bool{}} }

func (n numbering) take(name string) uint32 {
	number := uint32(hash(name) % uint64(n.size))
	for n.taken[number] {
		number = (number + 1) % n.size
	}
	n.taken[number] = true
	return number
}
