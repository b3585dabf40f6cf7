package policy

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/module"
)

// A Role is what a switch document says of its switch.
type Role struct {
	Selector Scope
	Tunnel   module.Tunnel
	Uplinks  map[string]module.PortName
	Gateway  bool
	// Links gives the far end of each port that the chain continues over.
	Links map[module.PortName]End
}

type switchSpec struct {
	Switch string `json:"switch"`
	Tunnel *struct {
		Port    module.PortName `json:"port" required:"true"`
		Address module.Addr     `json:"address" required:"true"`
	} `json:"tunnel"`
	Uplinks map[string]module.PortName `json:"uplinks"`
	Gateway bool                       `json:"gateway"`
	Links   map[string]struct {
		Switch string          `json:"switch" required:"true"`
		Port   module.PortName `json:"port" required:"true"`
	} `json:"links"`
}

func newSwitchEntry(doc *document.Document) (*Entry, error) {
	var keys switchSpec
	spec := doc.Spec()
	if err := spec.Decode(&keys); err != nil {
		return nil, err
	}
	var errs []error
	selector := cmp.Or(keys.Switch, doc.Name)
	if err := document.CheckID(selector); err != nil {
		errs = append(errs, errorInSpec(doc, "switch", "switch: %v", err))
	}
	role := &Role{Selector: ParseSelector(selector), Uplinks: keys.Uplinks, Gateway: keys.Gateway}
	uses := map[module.PortName]string{}
	if keys.Tunnel != nil {
		role.Tunnel, uses[keys.Tunnel.Port] = module.Tunnel{Port: keys.Tunnel.Port, Address: keys.Tunnel.Address.Addr}, "the tunnel"
		if address := role.Tunnel.Address; !address.Is4() || !address.IsGlobalUnicast() && !address.IsLinkLocalUnicast() {
			errs = append(errs, errorInSpec(doc, "tunnel.address",
				"tunnel address %s is not an IPv4 address that other hosts can send to", address))
		}
	}
	for _, network := range slices.Sorted(maps.Keys(keys.Uplinks)) {
		port, path := keys.Uplinks[network], module.Path("uplinks").Key(network)
		if err := document.CheckID(network); err != nil {
			errs = append(errs, errorInSpec(doc, path, "physical network: %v", err))
		} else if port == "" {
			errs = append(errs, errorInSpec(doc, path, "uplink %s names no port", network))
		} else if use := uses[port]; use != "" {
			errs = append(errs, errorInSpec(doc, path, "port %s is already %s", port, use))
		}
		uses[port] = "the uplink to " + network
	}
	role.Links = map[module.PortName]End{}
	for _, name := range slices.Sorted(maps.Keys(keys.Links)) {
		var port module.PortName
		far, path := keys.Links[name], module.Path("links").Key(name)
		if err := errors.Join(port.UnmarshalText([]byte(name)), document.CheckID(far.Switch)); err != nil {
			errs = append(errs, errorInSpec(doc, path, "link: %v", err))
		} else if use := uses[port]; use != "" {
			errs = append(errs, errorInSpec(doc, path, "port %s is already %s", port, use))
		}
		role.Links[port] = End{ParseSelector(far.Switch), far.Port}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	built := build.Built{Document: doc, Transaction: &conflict.Transaction{}}
	return &Entry{Parsed: &build.Parsed{Built: built, Submitted: &module.Transaction{}}, Role: role}, nil
}

// SwitchDocuments returns the entries that have a role, by name.
func (p *Policy) SwitchDocuments() []*Entry {
	return slices.DeleteFunc(p.Documents(), func(e *Entry) bool { return e.Role == nil })
}

// SwitchDocument returns the document that describes a known switch, or nil.
func (p *Policy) SwitchDocument(id uint64) *Entry { return p.roles[id] }

// resolve turns the name of a switch document into that document's selector, and a former id into the current one.
func (p *Policy) resolve(selector Scope) Scope {
	if entry := p.entries[selector.Description]; entry != nil && entry.Role != nil {
		selector = entry.Role.Selector
	}
	return p.current(selector)
}

func (p *Policy) current(selector Scope) Scope { return cmp.Or(p.newIDs[selector], selector) }

// runs reports whether the switches of a scope run a transaction.
func (p *Policy) runs(entry *Entry, scope Scope) bool {
	return len(entry.Selectors) == 0 || slices.ContainsFunc(entry.Selectors, func(s Scope) bool { return scope.within(p.resolve(s)) })
}

// described returns the switch that a document is about.
func (p *Policy) described(entry *Entry) (Switch, bool) { return p.latest(entry.Role.Selector) }

// latest returns the switch that a selector chooses. Of several with one description
// it is the latest, which has most likely replaced the others.
func (p *Policy) latest(selector Scope) (latest Switch, found bool) {
	for _, sw := range p.switches {
		if selector.Chooses(sw) && (!found || sw.Since > latest.Since) {
			latest, found = sw, true
		}
	}
	return latest, found
}

// checkRoles refuses a submitted switch document that shares its switch or its
// tunnel address with another.
func (p *Policy) checkRoles(submitted []*Entry) error {
	var errs []error
	others := p.SwitchDocuments()
	for i, entry := range submitted {
		if entry.Role == nil {
			continue
		}
		sw, known := p.described(entry)
		for _, other := range others {
			doc := other.Document
			switch address := entry.Role.Tunnel.Address; {
			case slices.Contains(submitted[i:], other): // Of two submitted ones, the error goes to the later.
			case other.Role.Selector == entry.Role.Selector || known && other.Role.Selector.Chooses(sw):
				errs = append(errs, errorInSpec(entry.Document, "switch",
					"switch %s already has a document: %s (%s:%d)", entry.Role.Selector, doc.Name, doc.File, doc.Line))
			case address.IsValid() && other.Role.Tunnel.Address == address:
				errs = append(errs, errorInSpec(entry.Document, "tunnel.address",
					"duplicate tunnel address %s: switch %s (%s:%d) has it too", address, doc.Name, doc.File, doc.Line))
			}
		}
	}
	return errors.Join(errs...)
}

// Fabric returns the known switches as modules see them.
func (p *Policy) Fabric() module.Fabric { return p.fabric }

// describeFabric works out the roles and the fabric, and keeps the fabric of old if no host differs.
func (p *Policy) describeFabric(old *Policy) {
	p.roles = map[uint64]*Entry{}
	for _, entry := range p.SwitchDocuments() {
		// A switch that comes later may fit two documents: the one with its id wins.
		if sw, found := p.described(entry); found && (p.roles[sw.ID] == nil || entry.Role.Selector.ID != "") {
			p.roles[sw.ID] = entry
		}
	}
	var hosts []module.Host
	p.newIDs = map[Scope]Scope{}
	for _, sw := range p.Switches() {
		id := FormatID(sw.ID)
		for _, former := range sw.FormerIDs {
			p.newIDs[Scope{ID: FormatID(former)}] = Scope{ID: id}
		}
		host := module.Host{ID: id, Name: cmp.Or(sw.Description, id), Ports: sw.Ports, Alive: !sw.Dead, Since: sw.Since}
		if entry := p.roles[sw.ID]; entry != nil {
			host.Name, host.Tunnel, host.Uplinks, host.Gateway = entry.Name(), entry.Role.Tunnel, entry.Role.Uplinks, entry.Role.Gateway
		}
		hosts = append(hosts, host)
	}
	if p.fabric = old.fabric; !reflect.DeepEqual(hosts, old.fabric.Hosts) {
		p.fabric = module.NewFabric(hosts)
	}
}
