package router

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// A handle is the [module.Router] of one service. It only appends to extras, or
// replaces a map, so that a copy of extras can undo what it did.
type handle struct {
	r      *instance
	name   string
	origin module.Path
}

func (h *handle) replay(o module.Observer) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	errs := []error{o.RouterAdded(h)}
	for _, l := range h.r.ifaces {
		errs = append(errs, o.InterfaceAdded(h, h.r.describe(l)))
	}
	if h.r.gateway != nil && h.r.isGateway {
		errs = append(errs, o.GatewayActive(h, h.r.describe(h.r.gateway)))
	}
	for _, f := range h.r.floating {
		errs = append(errs, o.FloatingIPAdded(h, module.FloatingIP{Address: f.Address, Fixed: f.Fixed}))
	}
	return errors.Join(errs...)
}

func (d *config) describe(l *iface) module.RouterInterface {
	described := module.RouterInterface{Name: l.name, MAC: l.mac, Gateway: l == d.gateway}
	for _, address := range l.addresses {
		s, _ := l.subnetOf(address)
		described.Addresses = append(described.Addresses, netip.PrefixFrom(address, s.prefix.Bits()))
	}
	return described
}

func (h *handle) Interfaces() []module.RouterInterface {
	all := make([]module.RouterInterface, len(h.r.ifaces))
	for i, l := range h.r.ifaces {
		all[i] = h.r.describe(l)
	}
	return all
}

func (h *handle) AddRoute(to netip.Prefix, via netip.Addr) error {
	const here = module.Path("")
	if to = to.Masked(); !to.IsValid() || !via.IsValid() || to.Addr().Is4() != via.Is4() || linkLocal.Contains(via) {
		return here.Errorf("%v cannot be a next hop for %v", via, to)
	}
	if slices.ContainsFunc(h.r.table(), func(taken route) bool { return taken.prefix == to }) {
		return here.Errorf("the router has a route to %v already", to)
	}
	s, err := neighborSubnet(h.r.ifaces, via, here)
	if err == nil {
		h.r.addedRoutes = append(h.r.addedRoutes, route{to, []hop{{s.iface, via}}, h.origin})
	}
	return err
}

func (h *handle) Exempt(to netip.Prefix) {
	if to.IsValid() {
		h.r.exempt = append(h.r.exempt, to)
	}
}

func (h *handle) AddNAT(id string, match module.Match, to module.Endpoint, interfaces ...string) error {
	ifaces, err := h.scope(interfaces)
	if id = h.name + ":" + id; slices.ContainsFunc(h.r.translations, func(t translation) bool { return t.id == id && t.meets(ifaces) }) {
		return fmt.Errorf("two NAT rules are named %s", id)
	}
	if !to.Addr.IsValid() {
		return fmt.Errorf("NAT rule %s has no address", id)
	}
	if err == nil {
		h.r.translations = append(h.r.translations, translation{ifaces, id, h.origin, match, to})
	}
	return err
}

func (h *handle) Open(id string, match module.Match, serve func(module.Request), interfaces ...string) error {
	return h.open(id, opening{match: match, serve: serve}, interfaces)
}

func (h *handle) Listen(id string, match module.Match, serve func(module.Request), interfaces ...string) error {
	return h.open(id, opening{match: match, serve: serve, listener: h.name}, interfaces)
}

func (h *handle) open(id string, added opening, interfaces []string) error {
	ifaces, err := h.scope(interfaces)
	if id = h.name + ":open:" + id; slices.ContainsFunc(h.r.openings, func(o opening) bool { return o.id == id && o.meets(ifaces) }) {
		return fmt.Errorf("two openings are named %s", id)
	}
	if added.scope, added.id = ifaces, id; err == nil {
		h.r.openings = append(h.r.openings, added)
	}
	return err
}

func (h *handle) Answer(id string, match module.Match, edits module.Actions, interfaces ...string) error {
	ifaces, err := h.scope(interfaces)
	if id = h.name + ":answer:" + id; slices.ContainsFunc(h.r.answers, func(a answer) bool { return a.id == id && a.meets(ifaces) }) {
		return fmt.Errorf("two answers are named %s", id)
	}
	if err == nil {
		h.r.answers = append(h.r.answers, answer{ifaces, h.name, id, match, edits})
	}
	return err
}

func (s scope) meets(other scope) bool { return other == nil || slices.ContainsFunc(other, s.on) }

// AddFilter gives each filter stages of its own, so that what one passes another can still drop.
func (h *handle) AddFilter(t *module.Transaction, interfaces ...string) error {
	ifaces, err := h.scope(interfaces)
	if err != nil {
		return err
	}
	var stages []int
	for _, rule := range t.Rules {
		if rule.Actions != module.Next && rule.Actions != module.Drop {
			return fmt.Errorf("filter rule %s must drop or pass, not %q", rule.ID, rule.Actions)
		}
		if rule.Pipeline == module.Egress {
			return fmt.Errorf("filter rule %s cannot be in the egress half", rule.ID)
		}
		stages = append(stages, rule.Stage)
	}
	slices.Sort(stages)
	if stages = slices.Compact(stages); h.r.filterStages+len(stages) > maxFilterStages {
		return fmt.Errorf("a router's filters have at most %d stages", maxFilterStages)
	}
	sets := map[string][]string{}
	maps.Copy(sets, h.r.sets)
	for name, members := range t.Sets {
		if other, taken := sets[name]; taken && !slices.Equal(other, members) {
			return fmt.Errorf("another filter has a set named %s", name)
		}
		sets[name] = members
	}

	taken := map[string]bool{}
	for _, f := range h.r.filters {
		taken[f.ID] = true
	}
	added := make([]filterRule, len(t.Rules))
	for i, rule := range t.Rules {
		if rule.ID == "" {
			rule.ID = fmt.Sprint(len(h.r.filters) + i + 1)
		}
		if rule.ID = h.r.prefix + h.name + ":" + rule.ID; taken[rule.ID] {
			return fmt.Errorf("two filter rules are named %s", rule.ID)
		}
		rule.Stage = stageFilter + h.r.filterStages + slices.Index(stages, rule.Stage)
		rule.Origin = within(h.origin, rule.Origin)
		added[i], taken[rule.ID] = filterRule{ifaces, rule}, true
	}
	h.r.filters, h.r.sets = append(h.r.filters, added...), sets
	h.r.filterStages += len(stages)
	return nil
}

func (h *handle) scope(interfaces []string) (scope, error) {
	var ifaces scope
	for _, name := range interfaces {
		l := h.r.named(name)
		if l == nil {
			return nil, module.Path("").Errorf("the router has no interface %q", name)
		}
		ifaces = append(ifaces, l)
	}
	return ifaces, nil
}
