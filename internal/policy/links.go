package policy

import (
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// An End is a port of a switch, at one end of a link.
type End struct {
	Switch Scope
	Port   module.PortName
}

// A link is declared by the document of the switch that it leads from.
type link struct {
	from, to End
	by       *Entry
}

// A linkGraph is the linked switches, and the findings on the paths between them.
type linkGraph struct {
	nodes    map[Scope]*conflict.Node
	findings []conflict.Finding
}

// links returns the declared links, with one scope for a switch however it is named.
func (p *Policy) links() (links []link) {
	for _, entry := range p.SwitchDocuments() {
		for _, port := range slices.Sorted(maps.Keys(entry.Role.Links)) {
			far := entry.Role.Links[port]
			links = append(links, link{End{p.identify(entry.Role.Selector), port}, End{p.identify(p.resolve(far.Switch)), far.Port}, entry})
		}
	}
	return links
}

// identify returns the scope of the known switch that a selector stands for, or else the selector.
func (p *Policy) identify(selector Scope) Scope {
	if sw, found := p.latest(selector); found {
		return sw.scope()
	}
	return selector
}

// switchNames returns what gives a name by which a user can select the switch of a scope.
func (p *Policy) switchNames() func(Scope) string {
	documented := map[Scope]string{}
	for _, entry := range slices.Backward(p.SwitchDocuments()) {
		documented[p.identify(entry.Role.Selector)] = entry.Name()
	}
	return func(scope Scope) string {
		if name, has := documented[scope]; has {
			return name
		} else if scope.Description != "" && p.identify(Scope{Description: scope.Description}) == scope {
			return scope.Description
		}
		return scope.ID
	}
}

// checkLinks refuses a submitted link with an end that already leads elsewhere.
func (p *Policy) checkLinks(submitted []*Entry) error {
	var errs []error
	taken := map[End]link{}
	for _, l := range p.links() {
		for _, end := range []End{l.from, l.to} {
			other, used := taken[end]
			if taken[end] = l; !used || other.from == l.to && other.to == l.from {
				continue
			}
			blamed := l
			if !slices.Contains(submitted, l.by) {
				blamed, other = other, l
			}
			if slices.Contains(submitted, blamed.by) {
				errs = append(errs, errorInSpec(blamed.by.Document, module.Path("links").Key(string(blamed.from.Port)),
					"port %s of switch %s is already the end of a link, in %s (%s)", end.Port, p.switchNames()(end.Switch), other.by.Name(), other.by.origin()))
			}
		}
	}
	return errors.Join(errs...)
}

// joined returns, in order, the scopes of the switches that have links or a tunnel.
func (p *Policy) joined() (scopes []Scope) {
	for _, l := range p.links() {
		scopes = append(scopes, l.from.Switch, l.to.Switch)
	}
	for _, entry := range p.SwitchDocuments() {
		if entry.Role.Tunnel.Port != "" {
			scopes = append(scopes, p.identify(entry.Role.Selector))
		}
	}
	slices.SortFunc(scopes, Scope.compare)
	return slices.Compact(scopes)
}

// markFollowed notes the chains whose connections are judged over the network: those of linked switches,
// and those of hosts that have expectations, or a router with ports beyond a tunnel.
func (p *Policy) markFollowed() {
	for _, l := range p.links() {
		p.nearest(l.from.Switch).followed, p.nearest(l.to.Switch).followed = true, true
	}
	spans := func(e *Entry) bool {
		t := e.Transaction
		return len(t.Expect) > 0 || t.Pacts != nil && slices.ContainsFunc(t.Pacts.Segments, func(s ruleset.Segment) bool { return s.Remote != nil })
	}
	joined := p.joined()
	for _, scope := range joined {
		if chain := p.nearest(scope); !chain.followed {
			chain.followed = slices.ContainsFunc(chain.Entries, spans)
		}
	}
	for _, chain := range p.chains {
		chain.alone = !chain.followed || slices.ContainsFunc(chain.Scopes, func(s Scope) bool {
			return s == Scope{} || !slices.ContainsFunc(joined, func(node Scope) bool { return node.within(s) })
		})
	}
}

// Findings returns those that stand in the chain, without the ones that [Policy.PathFindings] has the last word on.
func (c *Chain) Findings() []conflict.Finding {
	return c.Rules.Advise(slices.DeleteFunc(c.Rules.Findings(), func(f conflict.Finding) bool { return f.IsFollowed() && !c.alone }))
}

// judgeNetwork judges the paths over links and tunnels, once every chain has its rules.
func (p *Policy) judgeNetwork(signal halt.Signal, old *Policy) {
	var nodes []*conflict.Node
	p.graph.nodes, nodes = p.nodes()
	if maps.EqualFunc(p.graph.nodes, old.graph.nodes, sameNode) {
		p.graph = old.graph
	} else {
		p.graph.findings = conflict.JudgeNetwork(signal, nodes)
	}
}

// nodes returns the joined switches, by scope and in order.
func (p *Policy) nodes() (byScope map[Scope]*conflict.Node, nodes []*conflict.Node) {
	byScope = map[Scope]*conflict.Node{}
	names, peers := p.switchNames(), map[netip.Addr]*conflict.Node{}
	for _, scope := range p.joined() {
		chain := p.nearest(scope)
		byScope[scope] = &conflict.Node{Name: names(scope), Chain: chain.Rules, Links: map[string]conflict.Link{}, Followed: chain.followed, Alone: chain.alone}
		nodes = append(nodes, byScope[scope])
	}
	for _, entry := range p.SwitchDocuments() {
		if tunnel := entry.Role.Tunnel; tunnel.Port != "" {
			peers[tunnel.Address] = byScope[p.identify(entry.Role.Selector)]
			peers[tunnel.Address].Tunnel = conflict.Tunnel{Port: string(tunnel.Port), Address: tunnel.Address, Peers: peers}
		}
	}
	for _, l := range p.links() {
		from, to := byScope[l.from.Switch], byScope[l.to.Switch]
		from.Links[string(l.from.Port)] = conflict.Link{To: to, Port: string(l.to.Port), Onward: true}
		if _, declared := to.Links[string(l.to.Port)]; !declared {
			to.Links[string(l.to.Port)] = conflict.Link{To: from, Port: string(l.from.Port)}
		}
	}
	return byScope, nodes
}

func sameNode(a, b *conflict.Node) bool {
	return a.Name == b.Name && a.Chain == b.Chain && a.Followed == b.Followed && a.Alone == b.Alone &&
		a.Tunnel.Port == b.Tunnel.Port && a.Tunnel.Address == b.Tunnel.Address && maps.EqualFunc(a.Links, b.Links, func(x, y conflict.Link) bool {
		return x.To.Name == y.To.Name && x.Port == y.Port && x.Onward == y.Onward
	})
}

// PathFindings returns the findings that stand on the paths over links.
func (p *Policy) PathFindings() []conflict.Finding { return p.graph.findings }

// NewPathFindings returns those of After that did not stand in Before.
func (p *Proposal) NewPathFindings() []conflict.Finding {
	return slices.DeleteFunc(slices.Clone(p.After.graph.findings), func(f conflict.Finding) bool {
		return slices.ContainsFunc(p.Before.graph.findings, f.Same)
	})
}

// Depth is the number of links on the longest path onward from a known switch, so
// switches of a lower depth are downstream. A path ends where it would close a loop.
func (p *Policy) Depth(id uint64) int {
	return depth(p.graph.nodes[p.switches[id].scope()], map[*conflict.Node]int{})
}

func depth(n *conflict.Node, known map[*conflict.Node]int) int {
	if d, seen := known[n]; seen || n == nil {
		return d
	}
	known[n] = -1
	d := 0
	for _, port := range slices.Sorted(maps.Keys(n.Links)) {
		if l := n.Links[port]; l.Onward {
			d = max(d, 1+depth(l.To, known))
		}
	}
	known[n] = d
	return d
}

// FindNode returns the linked switch that a selector names, or nil. Without a
// selector it is the one that no link leads to, if there is just one.
func (p *Policy) FindNode(selector string) *conflict.Node {
	if selector != "" {
		return p.graph.nodes[p.identify(p.resolve(ParseSelector(selector)))]
	}
	heads := maps.Clone(p.graph.nodes)
	maps.DeleteFunc(heads, func(_ Scope, n *conflict.Node) bool { return len(n.Links) == 0 })
	for _, l := range p.links() {
		delete(heads, l.to.Switch)
	}
	if nodes := slices.Collect(maps.Values(heads)); len(nodes) == 1 {
		return nodes[0]
	}
	return nil
}
