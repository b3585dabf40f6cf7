package policy

import (
	"errors"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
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

// nameOf returns a name by which a user can select the switch of a scope.
func (p *Policy) nameOf(scope Scope) string {
	for _, entry := range p.SwitchDocuments() {
		if p.identify(entry.Role.Selector) == scope {
			return entry.Name()
		}
	}
	if scope.Description != "" && p.identify(Scope{Description: scope.Description}) == scope {
		return scope.Description
	}
	return scope.ID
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
					"port %s of switch %s is already the end of a link, in %s (%s)", end.Port, p.nameOf(end.Switch), other.by.Name(), other.by.origin()))
			}
		}
	}
	return errors.Join(errs...)
}

// judgeLinks judges the paths over links, once every chain has its rules.
func (p *Policy) judgeLinks(signal halt.Signal, old *Policy) {
	p.graph = linkGraph{nodes: map[Scope]*conflict.Node{}}
	var nodes []*conflict.Node
	node := func(scope Scope) *conflict.Node {
		if p.graph.nodes[scope] == nil {
			p.graph.nodes[scope] = &conflict.Node{Name: p.nameOf(scope), Chain: p.nearest(scope).Rules, Links: map[string]conflict.Link{}}
			nodes = append(nodes, p.graph.nodes[scope])
		}
		return p.graph.nodes[scope]
	}
	for _, l := range p.links() {
		from, to := node(l.from.Switch), node(l.to.Switch)
		from.Links[string(l.from.Port)] = conflict.Link{To: to, Port: string(l.to.Port), Onward: true}
		if _, declared := to.Links[string(l.to.Port)]; !declared {
			to.Links[string(l.to.Port)] = conflict.Link{To: from, Port: string(l.from.Port)}
		}
	}
	if maps.EqualFunc(p.graph.nodes, old.graph.nodes, sameNode) {
		p.graph = old.graph
	} else {
		p.graph.findings = conflict.JudgeLinks(signal, nodes)
	}
}

func sameNode(a, b *conflict.Node) bool {
	return a.Name == b.Name && a.Chain == b.Chain && maps.EqualFunc(a.Links, b.Links, func(x, y conflict.Link) bool {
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
	for _, l := range p.links() {
		delete(heads, l.to.Switch)
	}
	if nodes := slices.Collect(maps.Values(heads)); len(nodes) == 1 {
		return nodes[0]
	}
	return nil
}
