package firewall

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// Spec is an ordered list: the first rule that fits a packet decides.
type Spec struct {
	// Default decides for IP packets that no rule fits.
	Default Action `json:"default" required:"true" enum:"allow,deny,reject"`
	// Stateful is true if absent.
	Stateful *bool                                 `json:"stateful"`
	Sets     map[module.SetName][]module.AddrRange `json:"sets"`
	// DynamicSets have members that come and go at run time.
	DynamicSets map[module.SetName]DynamicSet `json:"dynamic_sets"`
	Rules       []Rule                        `json:"rules"`
	// Log makes events of the packets that the default decides.
	Log bool `json:"log"`
}

// A DynamicSet has members within some addresses.
type DynamicSet struct {
	Within []module.AddrRange `json:"within" required:"true"`
}

func (s Spec) isStateful() bool { return s.Stateful == nil || *s.Stateful }

// An Action is what happens to a packet.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Deny  Action = "deny"
	// Reject is Deny, and tells the sender.
	Reject Action = "reject"
)

// A Rule fits the IP packets that meet all of its conditions. One that is left
// out is met by any packet.
type Rule struct {
	ID          string             `json:"id"`
	Action      Action             `json:"action" required:"true" enum:"allow,deny,reject"`
	InPort      []module.PortName  `json:"in_port"`
	OutPort     []module.PortName  `json:"out_port"`
	From        []Peer             `json:"from"`
	To          []Peer             `json:"to"`
	Protocol    []module.Protocol  `json:"protocol"`
	Ports       []module.PortRange `json:"ports"`
	SourcePorts []module.PortRange `json:"source_ports"`
	NotFrom     []Peer             `json:"not_from"`
	NotTo       []Peer             `json:"not_to"`
	NotPorts    []module.PortRange `json:"not_ports"`
	FromMAC     []module.MAC       `json:"from_mac"`
	ToMAC       []module.MAC       `json:"to_mac"`
	// Service stands for protocols and ports.
	Service  []Service  `json:"service"`
	ICMPType []ICMPType `json:"icmp_type"`
	// Rate is the most packets a second that an allow passes.
	Rate    *uint32 `json:"rate" minimum:"1"`
	Log     bool    `json:"log"`
	Comment string  `json:"comment"`
	// Helper lets the second connection of the protocol pass as related.
	Helper module.Helper `json:"helper" enum:"ftp,tftp"`
}

// A Peer is some addresses, a set of them, or (the zero value) any address.
type Peer struct {
	addresses *module.AddrRange
	set       module.SetName
}

// UnmarshalText reads an address, a prefix, a range, $set or "any".
func (p *Peer) UnmarshalText(text []byte) error {
	if name, ok := strings.CutPrefix(string(text), "$"); ok {
		return p.set.UnmarshalText([]byte(name))
	}
	if string(text) == "any" {
		return nil
	}
	p.addresses = new(module.AddrRange)
	err := p.addresses.UnmarshalText(text)
	if err != nil && new(module.SetName).UnmarshalText(text) == nil {
		return fmt.Errorf("%w; a set is written $%s", err, text)
	}
	return err
}

func (p Peer) String() string {
	switch {
	case p.addresses != nil:
		return p.addresses.String()
	case p.set != "":
		return string(p.set)
	}
	return "any"
}

func (r *Rule) hasPorts() bool { return r.Ports != nil || r.SourcePorts != nil || r.NotPorts != nil }

// testsTransport reports whether the rule names what a later fragment does not show.
func (r *Rule) testsTransport() bool { return r.hasPorts() || r.Service != nil || r.ICMPType != nil }

// namesICMP6 reports whether the rule is meant for neighbour discovery too. One for "icmp" is not: that is how people block ping.
func (r *Rule) namesICMP6() bool { return slices.Contains(r.Protocol, module.ICMP6) }

// mayBeLinkControl reports whether the rule's protocols include ICMPv6.
func (r *Rule) mayBeLinkControl() bool {
	return r.Protocol == nil && r.Service == nil || r.namesICMP6() || slices.Contains(r.Protocol, module.ICMP)
}

func (r *Rule) validate(at module.Path, sets addressSets) error {
	var errs []error
	filled := func(key string, empty bool) {
		if empty { // more likely a slip than a way to say "any" or "none"
			errs = append(errs, at.Key(key).Errorf("the list is empty; leave the key out to mean any"))
		}
	}
	filled("in_port", isEmpty(r.InPort))
	filled("out_port", isEmpty(r.OutPort))
	filled("from", isEmpty(r.From))
	filled("to", isEmpty(r.To))
	filled("protocol", isEmpty(r.Protocol))
	filled("ports", isEmpty(r.Ports))
	filled("source_ports", isEmpty(r.SourcePorts))

	filled("not_from", isEmpty(r.NotFrom))
	filled("not_to", isEmpty(r.NotTo))
	filled("not_ports", isEmpty(r.NotPorts))
	filled("from_mac", isEmpty(r.FromMAC))
	filled("to_mac", isEmpty(r.ToMAC))
	filled("service", isEmpty(r.Service))
	filled("icmp_type", isEmpty(r.ICMPType))

	errs = append(errs, r.validateTransport(at))
	if r.Rate != nil && (r.Action != Allow || r.OutPort != nil) {
		errs = append(errs, at.Key("rate").Errorf(`a rate is for an allow without "out_port"`))
	}
	if slices.Contains(r.NotFrom, Peer{}) || slices.Contains(r.NotTo, Peer{}) {
		errs = append(errs, at.Errorf(`no packet is from or to an address that is not "any"`))
	}
	if r.OutPort != nil && r.Action == Reject {
		errs = append(errs, at.Key("action").Errorf(`a packet that is about to leave cannot be answered; with "out_port", use deny`))
	}
	if r.Helper != "" && (r.Action != Allow || r.Ports == nil || !slices.Equal(r.Protocol, []module.Protocol{r.Helper.Protocol()})) {
		errs = append(errs, at.Key("helper").Errorf(`a rule with this helper allows the protocol %v, and names its "ports"`, r.Helper.Protocol()))
	}
	if slices.Contains(reservedIDs, r.ID) {
		errs = append(errs, at.Key("id").Errorf("the firewall has a rule %q of its own; choose another id", r.ID))
	}
	errs = append(errs, sets.validate(at, "from", r.From), sets.validate(at, "to", r.To), sets.validate(at, "not_from", r.NotFrom), sets.validate(at, "not_to", r.NotTo))
	if err := errors.Join(errs...); err != nil {
		return err
	}

	from, to := sets.families(r.From), sets.families(r.To)
	if len(from) == 1 && len(to) == 1 && from[0] != to[0] && !slices.ContainsFunc(slices.Concat(r.From, r.To), isSet) {
		return at.Errorf("no packet goes from an %v address to an %v address", from[0], to[0])
	}
	return nil
}

func isEmpty[T any](list []T) bool { return list != nil && len(list) == 0 }

func isSet(p Peer) bool { return p.set != "" }

// defaultID spells out the rule, so that it keeps its id when others come and go.
func (r *Rule) defaultID() string {
	name, span := func(port module.PortName) string { return string(port) }, module.PortRange.String
	id := string(r.Action) + words("-", r.Protocol, module.Protocol.String) + words("-in-", r.InPort, name) + words("-out-", r.OutPort, name) +
		words("-from-", r.From, Peer.String) + words("-sport-", r.SourcePorts, span) + words("-to-", r.To, Peer.String) + words("-port-", r.Ports, span) +
		words("-", r.Service, Service.String) + words("-type-", r.ICMPType, ICMPType.String) + words("-not-from-", r.NotFrom, Peer.String) + words("-not-to-", r.NotTo, Peer.String) +
		words("-not-port-", r.NotPorts, span) + words("-from-", r.FromMAC, module.MAC.String) + words("-to-", r.ToMAC, module.MAC.String)
	const longest = 72
	if len(id) > longest {
		return fmt.Sprintf("%.*s-%08x", longest-9, id, crc32.ChecksumIEEE([]byte(id)))
	}
	return id
}

func words[T any](lead string, values []T, spell func(T) string) string {
	if len(values) == 0 {
		return ""
	}
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = spell(v)
	}
	return lead + strings.Join(texts, ",")
}
