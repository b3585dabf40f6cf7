// Package firewall is an ordered allow and deny list, stateful by default.
//
// It only refuses or passes, and expects no edit: it must see packets as they
// were sent, so a chain that rewrites what it matches before it runs is refused.
package firewall

import (
	"errors"
	"slices"
	"strconv"

	"github.com/flowpact/flowpact/module"
)

// Module returns the module "firewall".
func Module() module.Module { return module.New("firewall", build) }

func build(spec Spec) (*module.Transaction, error) {
	t, err := Build(spec)
	if err == nil {
		t.Rules = splitAtPorts(spec, t.Rules)
	}
	if match := opaque(spec); match != module.Never {
		t.Rules = append(t.Rules, module.Rule{
			ID: "default:opaque", Stage: stageList, Origin: "default", Quiet: true, Fallback: true, Override: true,
			Match: match, Actions: module.Drop,
		})
	}
	t.On = func(here module.Host, fabric module.Fabric) (*module.Transaction, error) {
		return acrossTunnel(t, spec, here, fabric), nil
	}
	return t, err
}

// tunnelled is MPLS and PPPoE sessions, which carry IP to the hosts that are set up for them.
const tunnelled module.Match = "eth.type == {0x8847, 0x8848, 0x8864}"

// opaque matches the frames that may hide an IP packet which the list refuses.
func opaque(spec Spec) module.Match {
	if spec.Default != Allow {
		return module.Or(module.StackedTags, tunnelled)
	}
	var ports []module.PortName
	for _, rule := range spec.Rules {
		if rule.Action != Allow && rule.InPort == nil {
			return module.StackedTags
		} else if rule.Action != Allow {
			ports = append(ports, rule.InPort...)
		}
	}
	return module.And(module.InPort.Is(ports...), module.StackedTags)
}

// The first stage drops invalid packets, and applies to link control the rules that name ICMPv6.
const (
	stageValidity = iota
	stageList
)

// The firewall's own rules.
const (
	idUntracked   = "untracked"
	idInvalid     = "invalid"
	idReplies     = "replies"
	idLinkControl = "link-control"
	idDefault     = "default"
)

var reservedIDs = []string{idUntracked, idInvalid, idReplies, idLinkControl, idDefault}

// linkControl is neighbour discovery and multicast listener discovery. IPv6
// needs them as IPv4 needs ARP, and conntrack calls them invalid. Their hop
// limits show that they have crossed no router.
var linkControl = module.Or(
	module.And(module.ICMP6Type.Is(133, 134, 135, 136), module.TTL.Is(255)),
	module.And(module.ICMP6Type.Is(130, 131, 132, 143), module.TTL.Is(1)),
)

// Build turns a list into rules, for modules that filter as this one does.
func Build(spec Spec) (*module.Transaction, error) {
	sets, members := readSets(spec.Sets)
	dynamic := sets.addDynamic(spec.DynamicSets)
	l := list{ids: make(map[string]int, len(spec.Rules)), fragments: map[module.Match]bool{}}
	if spec.isStateful() {
		l.rules = statefulRules()
	}
	if spec.Default != Allow || slices.ContainsFunc(spec.Rules, func(r Rule) bool { return r.Action != Allow && r.mayBeLinkControl() }) {
		l.rules = append(l.rules, module.Rule{
			ID: idLinkControl, Stage: stageList, Origin: "default", Quiet: true, Match: linkControl, Actions: module.Next,
		})
	}
	var errs []error
	l.rules = slices.Grow(l.rules, len(spec.Rules)+2)
	for _, rule := range spellAll(spec.Rules, sets) {
		if rule.err != nil {
			errs = append(errs, rule.err)
			continue
		}
		if rule.Helper != "" && !spec.isStateful() {
			errs = append(errs, rule.at.Key("helper").Errorf("a helper needs a stateful firewall"))
		}
		l.add(&rule)
	}
	if spec.Default != Allow {
		l.rules = append(l.rules, module.Rule{
			ID: idDefault, Stage: stageList, Origin: "default", Override: true, Match: module.IP, Actions: spec.Default.refusal(), Log: spec.Log,
		})
	} else if spec.Log {
		l.rules = append(l.rules, module.Rule{ID: idDefault, Stage: stageList, Origin: "default", Fallback: true, Match: module.IP, Actions: module.Next, Log: true})
	}
	if slices.ContainsFunc(l.linkRules, func(r module.Rule) bool { return r.Actions == module.Drop }) {
		l.rules = append(l.linkRules, l.rules...)
	}
	return &module.Transaction{Rules: l.rules, Sets: members, DynamicSets: dynamic, Shadowed: module.Keep}, errors.Join(errs...)
}

func statefulRules() []module.Rule {
	const origin = "stateful"
	return []module.Rule{{
		ID: idUntracked, Stage: stageValidity, Origin: origin, Quiet: true,
		Match: linkControl, Actions: module.Next,
	}, {
		ID: idInvalid, Stage: stageValidity, Origin: origin, Quiet: true, Fallback: true, Override: true,
		Match: module.And(module.IP, module.CTInvalid), Actions: module.Drop,
	}, {
		// Related packets are the ICMP errors about a connection, from either end.
		ID: idReplies, Stage: stageList, Origin: origin, Quiet: true,
		Match:   module.And(module.Or(module.CTReply, module.CTRelated), module.CTAdmitted),
		Actions: module.Next,
	}}
}

// refusal returns what a rule does that does not allow.
func (a Action) refusal() module.Actions {
	if a == Deny {
		return module.Drop
	}
	return module.Refusal(
		module.TunnelDst.Copy(module.TunnelSrc), module.OutPort.Copy(module.InPort), module.Loopback.Set(1), module.Output)
}

// A list turns the spec's rules into a transaction's, in order.
type list struct {
	rules []module.Rule
	// linkRules are what the rules that name ICMPv6 do to link control.
	linkRules []module.Rule
	// ids counts the uses of each default id.
	ids map[string]int
	// fragments holds the matches whose later fragments are denied already.
	fragments map[module.Match]bool
}

func (l *list) add(r *spelt) {
	if r.match == module.Never {
		return // a set is empty for now
	}
	rule := module.Rule{ID: l.id(r), Unnamed: r.ID == "", Stage: stageList, Origin: r.at, Match: r.match, Actions: module.Next, Log: r.Log}
	if r.Action != Allow {
		rule.Actions, rule.Override = r.Action.refusal(), true
	} else if r.Helper != "" {
		rule.Actions = module.Do(r.Helper.Attach(), module.Next)
	}
	if r.Rate != nil {
		rule.Actions = module.Do(module.Meter(*r.Rate, *r.Rate), rule.Actions)
	}
	l.rules = append(l.rules, rule)

	if r.namesICMP6() && r.v6 != module.Never {
		link := rule
		link.ID, link.Stage, link.Match = rule.ID+":link-control", stageValidity, module.And(r.link, r.v6, linkControl)
		if r.ICMPType != nil {
			link.Match = module.And(link.Match, r.transport())
		}
		if link.Quiet, link.Fallback = true, true; r.Action != Allow {
			link.Actions = module.Drop
		}
		l.linkRules = append(l.linkRules, link)
	}
	if r.Action != Allow && r.testsTransport() {
		// A later fragment shows no ports, and in IPv6 not even its protocol.
		// It gets a rule of its own, as otherwise the deny could never be reported as shadowed.
		rule.Match = module.And(r.link, module.LaterFragment, module.Or(module.And(r.v4, module.Transport(r.protocols(), nil, nil)), r.v6))
		rule.ID, rule.Actions, rule.Quiet, rule.Fallback = rule.ID+":fragments", module.Drop, true, true
		if !l.fragments[rule.Match] {
			l.fragments[rule.Match] = r.OutPort == nil
			l.rules = append(l.rules, rule)
		}
	}
}

func (l *list) id(r *spelt) string {
	if r.ID != "" {
		return r.ID
	}
	id := r.name
	if l.ids[id]++; l.ids[id] > 1 {
		return id + "~" + strconv.Itoa(l.ids[id])
	}
	return id
}
