package document

import (
	"cmp"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/module"
)

// An Expectation states the fate of every packet or connection that fits it.
type Expectation struct {
	ID string
	// Match is as it was written, and Conditions is what the other keys add to it.
	Match, Conditions module.Match
	// Port is where the packets leave. If it is empty and there are no Targets, they are dropped.
	Port string
	// Targets are where the connections must be delivered, or with Never where they must not.
	Targets []Target
	Never   bool
	Line    int
}

type expectKeys struct {
	ID           string             `json:"id"`
	Match        string             `json:"match"`
	InPort       []module.PortName  `json:"in_port"`
	From         []module.AddrRange `json:"from"`
	To           []module.AddrRange `json:"to"`
	Protocol     []module.Protocol  `json:"protocol"`
	Ports        []module.PortRange `json:"ports"`
	SourcePorts  []module.PortRange `json:"source_ports"`
	Drop         bool               `json:"drop"`
	Output       string             `json:"output"`
	Reaches      []Target           `json:"reaches"`
	NeverReaches []Target           `json:"never_reaches"`
}

// A Target is some addresses, or else a port.
type Target struct {
	Addresses module.AddrRange
	Port      module.PortName
}

// UnmarshalText takes for a port's name what does not look like an address, so that a mistyped address is an error.
func (t *Target) UnmarshalText(text []byte) error {
	if likeAnAddress.Match(text) {
		return t.Addresses.UnmarshalText(text)
	}
	return t.Port.UnmarshalText(text)
}

var likeAnAddress = regexp.MustCompile(`^\d+\.|:.*:|/`)

func (t Target) String() string {
	if t.Port != "" {
		return string(t.Port)
	}
	return t.Addresses.String()
}

func decodeExpectations(items []node, r *report) []Expectation {
	r.halt.Take(len(items) * (memory.Rule + memory.Entry + memory.Finding))
	var expectations []Expectation
	ids := idSet{}
	for i := range items {
		var keys expectKeys
		before := r.count
		if r.decodeStruct(&items[i], reflect.ValueOf(&keys).Elem(), anyValue("expect")); r.count == before {
			if mistake := keys.mistake(); mistake != "" {
				r.errorf(items[i].position, "expect: %s", mistake)
			}
		}
		// Findings name rules and expectations alike, so their default ids differ.
		id := cmp.Or(keys.ID, "expect-"+strconv.Itoa(i+1))
		expectations = append(expectations, Expectation{
			ID: ids.claim(id, &items[i], r), Match: module.Match(keys.Match), Conditions: keys.conditions(), Port: keys.Output,
			Targets: slices.Concat(keys.Reaches, keys.NeverReaches), Never: keys.NeverReaches != nil, Line: int(items[i].line),
		})
	}
	return expectations
}

func (k *expectKeys) mistake() string {
	outcomes := slices.DeleteFunc([]bool{k.Drop, k.Output != "", k.Reaches != nil, k.NeverReaches != nil}, func(given bool) bool { return !given })
	isReach := k.Reaches != nil || k.NeverReaches != nil
	switch {
	case len(outcomes) != 1:
		return `give one of "reaches", "never_reaches", "drop: true" and "output: PORT"`
	case isEmpty(k.InPort) || isEmpty(k.From) || isEmpty(k.To) || isEmpty(k.Protocol) || isEmpty(k.Ports) || isEmpty(k.SourcePorts):
		return "a list is empty; leave its key out to mean any"
	case isReach && len(k.Reaches)+len(k.NeverReaches) == 0:
		return "name at least one address or port to reach"
	case (k.Ports != nil || k.SourcePorts != nil) && (k.Protocol == nil || slices.ContainsFunc(k.Protocol, func(p module.Protocol) bool { return !p.HasPorts() })):
		return "ports need the protocol tcp, udp or sctp"
	case !isReach && k.Match == "" && k.conditions() == module.Always:
		return `give a "match", or conditions such as "in_port" and "to"`
	}
	return ""
}

func isEmpty[T any](list []T) bool { return list != nil && len(list) == 0 }

// conditions matches what a firewall's rule with the same keys would.
func (k *expectKeys) conditions() module.Match {
	addresses := func(field func(module.Family) module.Field[netip.Addr], ranges []module.AddrRange) module.Match {
		return anyOf(ranges, func(r module.AddrRange) module.Match { return module.In(field(r.Family()), r.Prefixes()...) })
	}
	return module.And(
		anyOf(k.InPort, func(port module.PortName) module.Match { return module.InPort.Is(port) }),
		addresses(module.Family.Src, k.From), addresses(module.Family.Dst, k.To),
		module.Transport(k.Protocol, k.SourcePorts, k.Ports))
}

// anyOf matches what any item does. With no list it matches every packet.
func anyOf[T any](list []T, match func(T) module.Match) module.Match {
	if list == nil {
		return module.Always
	}
	matches := make([]module.Match, len(list))
	for i, item := range list {
		matches[i] = match(item)
	}
	return module.Or(matches...)
}
