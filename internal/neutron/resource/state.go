// Package resource has Neutron's resources and the rules between them. It does
// no I/O: a [Tx] turns one immutable [State] into the next.
package resource

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/module"
)

// A State is all resources at one revision.
type State struct {
	Counters
	Networks      *Collection[Network, *Network]
	Subnets       *Collection[Subnet, *Subnet]
	Ports         *Collection[Port, *Port]
	Routers       *Collection[Router, *Router]
	FloatingIPs   *Collection[FloatingIP, *FloatingIP]
	Forwardings   *Collection[Forwarding, *Forwarding]
	Groups        *Collection[Group, *Group]
	Rules         *Collection[Rule, *Rule]
	AddressGroups *Collection[AddressGroup, *AddressGroup]
}

// Counters never go back.
type Counters struct {
	// Revision counts the changes.
	Revision uint64 `json:"revision"`
	// Serial is that of the newest resource.
	Serial uint64 `json:"serial"`
	// Segment is the last key that was picked for a network.
	Segment int `json:"segment"`
}

// countersRecord is the key of the one record that is no resource.
const countersRecord = "counters"

// Load returns the state that some records hold. With none it is empty.
func Load(records map[string][]byte) (*State, error) {
	s := &State{
		Networks:      newCollection[Network]("network", "Network"),
		Subnets:       newCollection[Subnet]("subnet", "Subnet"),
		Ports:         newCollection[Port]("port", "Port"),
		Routers:       newCollection[Router]("router", "Router"),
		FloatingIPs:   newCollection[FloatingIP]("floatingip", "FloatingIP"),
		Forwardings:   newCollection[Forwarding]("port_forwarding", "PortForwarding"),
		Groups:        newCollection[Group]("security_group", "SecurityGroup"),
		Rules:         newCollection[Rule]("security_group_rule", "SecurityGroupRule"),
		AddressGroups: newCollection[AddressGroup]("address_group", "AddressGroup"),
	}
	loaders := map[string]func([]byte) error{
		countersRecord: func(record []byte) error { return json.Unmarshal(record, &s.Counters) },
	}
	for _, c := range s.collections() {
		loaders[c.kind()] = c.load
	}
	for name, record := range records {
		kind, _, _ := strings.Cut(name, "/")
		load := loaders[kind]
		if load == nil {
			return nil, fmt.Errorf("record %s is of an unknown kind", name)
		}
		if err := load(record); err != nil {
			return nil, fmt.Errorf("record %s: %w", name, err)
		}
	}
	return s, nil
}

// stored is a collection of any kind.
type stored interface {
	kind() string
	load(record []byte) error
	save(records map[string][]byte) error
}

func (s *State) collections() []stored {
	return []stored{s.Networks, s.Subnets, s.Ports, s.Routers, s.FloatingIPs, s.Forwardings, s.Groups, s.Rules, s.AddressGroups}
}

func (c *Collection[T, R]) kind() string { return c.Name }

func (c *Collection[T, R]) load(record []byte) error {
	row := R(new(T))
	if err := json.Unmarshal(record, row, attr.Codec); err != nil {
		return err
	}
	c.rows.Insert(row, row.Self().Serial, allKeys[T](row))
	return nil
}

func (c *Collection[T, R]) save(records map[string][]byte) (err error) {
	for before, after := range c.Changes() {
		if after == nil {
			records[c.Name+"/"+string(R(before).Self().ID)] = nil
		} else if records[c.Name+"/"+string(R(after).Self().ID)], err = json.Marshal(after, attr.Codec, json.OmitZeroStructFields(true)); err != nil {
			return err
		}
	}
	return nil
}

// A Fabric says where resources are at work.
type Fabric interface {
	// Locate returns the name of the host that has a port's interface, and whether that host is alive.
	Locate(port ID) (host string, up bool)
	// HasHost reports whether a host of that name is known.
	HasHost(name string) bool
	// Gateways returns the hosts of a router's central parts, the active one first.
	Gateways(router ID) []module.Host
}

// A View is resources, and where they are at work.
type View struct {
	*State
	Fabric Fabric
}

// A Tx is a change in the making. After a refusal it must be dropped.
type Tx struct {
	View
	now string
	// taken holds, for each pool, the address up to which this change has found none free.
	taken map[poolKey]netip.Addr
	// ruleGroup is the group that this change has made rules in.
	ruleGroup ID
}

// Begin starts a change, which leaves the view as it is.
func (v View) Begin(now time.Time) *Tx {
	next := &State{
		v.Counters, v.Networks.fork(), v.Subnets.fork(), v.Ports.fork(), v.Routers.fork(), v.FloatingIPs.fork(),
		v.Forwardings.fork(), v.Groups.fork(), v.Rules.fork(), v.AddressGroups.fork(),
	}
	next.Revision++
	return &Tx{View: View{next, v.Fabric}, now: now.UTC().Format(time.RFC3339), taken: map[poolKey]netip.Addr{}}
}

// Records returns what the change must store; a nil record is deleted. It is
// empty if nothing has changed.
func (tx *Tx) Records() (records map[string][]byte, err error) {
	records = map[string][]byte{}
	for _, c := range tx.collections() {
		if err := c.save(records); err != nil {
			return nil, err
		}
	}
	if len(records) > 0 {
		records[countersRecord], err = json.Marshal(tx.Counters)
	}
	return records, err
}
