package client

import (
	"context"
	"net/netip"
	"net/url"
	"strconv"
	"time"
)

// A LiveFilter narrows a list of live state. An empty field selects everything.
type LiveFilter struct {
	Switch, Transaction string
	// Address is an address or a prefix that holds one of an item's addresses.
	Address string
	MAC     string
	// Port is the name of a switch port or, for backends and connections, a number of TCP, UDP or SCTP.
	Port string
	// Limit is the most items to list. Zero leaves it to the server.
	Limit int
}

// A LiveList is the first of the items that fit a filter.
type LiveList[Item any] struct {
	Items []Item `json:"items" nullable:"false"`
	// Total counts all that fit.
	Total int `json:"total"`
	// Unread says which switches could not be asked, and why.
	Unread []string `json:"unread,omitempty"`
}

// OnSwitch is the switch that an item is on.
type OnSwitch struct {
	// Switch is a datapath id, and Description that switch's dp-desc.
	Switch      string `json:"switch"`
	Description string `json:"description,omitempty"`
}

// A LearntMAC is an address that switching has seen on a port.
type LearntMAC struct {
	OnSwitch
	MAC  string `json:"mac"`
	VLAN uint16 `json:"vlan,omitempty"`
	Port string `json:"port"`
}

// A Neighbor is a host that a router has resolved.
type Neighbor struct {
	OnSwitch
	Transaction string     `json:"transaction"`
	Address     netip.Addr `json:"address"`
	MAC         string     `json:"mac"`
	Port        string     `json:"port"`
}

// A Lease is an address that a host has from a pool.
type Lease struct {
	Transaction string     `json:"transaction"`
	Address     netip.Addr `json:"address"`
	// MAC is empty while the address is withheld, as a host has found it in use.
	MAC      string    `json:"mac"`
	Hostname string    `json:"hostname,omitempty"`
	Expires  time.Time `json:"expires"`
}

// A Backend is one option of a rule that balances or forwards connections.
type Backend struct {
	OnSwitch
	// Service is the rule, as "transaction/id".
	Service string `json:"service"`
	// Address has a port if the rule changes that. In direct mode it may be a MAC address.
	Address string `json:"address"`
	// Weight is 0 for one that gets no new connection.
	Weight int    `json:"weight"`
	Health Health `json:"health" enum:"alive,dead,unchecked"`
	// Packets have been sent to it by this switch.
	Packets uint64 `json:"packets"`
}

// Health is what probes say of a backend.
type Health string

// The verdicts of probes.
const (
	Alive     Health = "alive"
	Dead      Health = "dead"
	Unchecked Health = "unchecked"
)

// A Connection is one that a switch tracks.
type Connection struct {
	OnSwitch
	Zone     uint16 `json:"zone"`
	Protocol string `json:"protocol"`
	// Original is how the client sends, and Reply how the server does. They mirror each other unless the connection is translated.
	Original Ends `json:"original"`
	Reply    Ends `json:"reply"`
	// State is that of TCP.
	State string `json:"state,omitempty"`
}

// Ends are the addresses and ports of one direction of a connection.
type Ends struct {
	Source          netip.Addr `json:"source"`
	Destination     netip.Addr `json:"destination"`
	SourcePort      uint16     `json:"source_port,omitempty"`
	DestinationPort uint16     `json:"destination_port,omitempty"`
}

// A ModuleReport is what a module says of one live document.
type ModuleReport struct {
	Transaction string             `json:"transaction"`
	Module      string             `json:"module"`
	Status      []string           `json:"status,omitempty"`
	Gauges      map[string]float64 `json:"gauges,omitempty"`
	Counters    map[string]uint64  `json:"counters,omitempty"`
	// Sets counts the members of each dynamic set.
	Sets map[string]int `json:"sets,omitempty"`
}

func (f LiveFilter) query() url.Values {
	query := url.Values{"switch": {f.Switch}, "transaction": {f.Transaction}, "address": {f.Address}, "mac": {f.MAC}, "port": {f.Port}}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return query
}

// MACs lists the addresses that switching has learnt.
func (c *Client) MACs(ctx context.Context, f LiveFilter) (*LiveList[LearntMAC], error) {
	return get[LiveList[LearntMAC]](ctx, c, "macs", f.query())
}

// Neighbors lists the hosts that routers have resolved.
func (c *Client) Neighbors(ctx context.Context, f LiveFilter) (*LiveList[Neighbor], error) {
	return get[LiveList[Neighbor]](ctx, c, "neighbors", f.query())
}

// Leases lists the addresses that pools have given out.
func (c *Client) Leases(ctx context.Context, f LiveFilter) (*LiveList[Lease], error) {
	return get[LiveList[Lease]](ctx, c, "leases", f.query())
}

// Backends lists those of each service, with their health.
func (c *Client) Backends(ctx context.Context, f LiveFilter) (*LiveList[Backend], error) {
	return get[LiveList[Backend]](ctx, c, "backends", f.query())
}

// Connections lists those that the switches on the controller's host track.
func (c *Client) Connections(ctx context.Context, f LiveFilter) (*LiveList[Connection], error) {
	return get[LiveList[Connection]](ctx, c, "connections", f.query())
}

// Modules lists the status and metrics that modules report.
func (c *Client) Modules(ctx context.Context, f LiveFilter) (*LiveList[ModuleReport], error) {
	return get[LiveList[ModuleReport]](ctx, c, "modules", f.query())
}
