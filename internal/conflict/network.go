package conflict

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Node is a switch with its chain, and the links that leave it.
type Node struct {
	Name  string
	Chain *Chain
	// Links are by the name of the port at this end.
	Links map[string]Link
	// Tunnel is zero if it has none.
	Tunnel Tunnel
	// Followed has its expectations and services judged over the whole network. Alone says that its chain is also judged by itself, for other switches.
	Followed, Alone bool
	// Learnt and Members are those of [trace.Switch].
	Learnt  trace.Learnt
	Members trace.Members
}

// A Link carries what leaves a port to a port of another switch.
type Link struct {
	To   *Node
	Port string
	// Onward says that the chain continues this way, and is judged as one. Loops
	// and traces take a link in either direction.
	Onward bool
}

// A Tunnel is a node's port that leads to each of some peers, by its address.
type Tunnel struct {
	Port    string
	Address netip.Addr
	Peers   map[netip.Addr]*Node
}

// JudgeNetwork finds what goes wrong only where switches are joined, by links or tunnels. Errors come first.
func JudgeNetwork(signal halt.Signal, nodes []*Node) []Finding {
	findings := judgeLinks(signal, nodes)
	if !slices.ContainsFunc(nodes, func(n *Node) bool { return n.Followed }) {
		return bySeverity(findings)
	}
	j := networkJudge{nodes: nodes, works: map[pactID]bool{}}
	j.Halt = signal
	var v converter
	var switches []*trace.Switch
	for _, n := range nodes {
		switches = append(switches, v.convert(n))
		j.rules += n.Chain.size()
	}
	j.sites = pact.NewNetwork(switches...)
	broken := make([][]judgedPact, len(nodes))
	for i, n := range nodes {
		if n.Followed {
			broken[i] = j.services(n, j.sites[i])
		}
	}
	for i, n := range nodes {
		if !n.Followed {
			continue
		}
		here := pactFindings(slices.DeleteFunc(broken[i], func(p judgedPact) bool { return j.works[p.pactID] }))
		for _, f := range slices.Concat(here, j.expectations(n, j.sites[i]), j.bypasses(n, j.sites[i])) {
			f.advise(func(wording.Edit) bool { return false })
			f.On, f.Enters = n.Name, cmp.Or(f.Enters, n.Name)
			findings = append(findings, f)
		}
	}
	return bySeverity(findings)
}

type networkJudge struct {
	walker
	nodes []*Node
	// sites goes with nodes.
	sites []*pact.Site
	rules int
	// works holds the services that work on some node.
	works map[pactID]bool
}

// services returns those of a node that do not work. One that works without its links needs no second look.
func (j *networkJudge) services(n *Node, at *pact.Site) (broken []judgedPact) {
	for _, p := range n.Chain.pacts {
		if p.kind != Service || j.works[p.pactID] || n.Alone && p.Fault != nil {
			continue
		}
		if j.Halt.Check(); p.Fault != nil || slices.ContainsFunc(p.Ports, at.Switch().LeadsOn) || len(n.Links) > 0 {
			p.judge(&j.walker, at, n.Chain)
		}
		if j.works[p.pactID] = p.Fault == nil; p.Fault != nil {
			broken = append(broken, p)
		}
	}
	return broken
}

func (j *networkJudge) expectations(n *Node, at *pact.Site) (findings []Finding) {
	for _, txn := range n.Chain.txns {
		for i := range txn.expectations {
			x := &txn.expectations[i]
			if n.Alone && (x.broken.packet != "" || x.broken.undecided) {
				continue
			}
			var p proof
			j.Budget = newBudget(j.rules).perRule
			if _, found := j.breaking(x.Expectation, at, n.Chain, nil, nil); found {
				p.packet = j.Packet.Pack()
			}
			p.undecided = j.Exhausted()
			findings = n.appendUnmet(findings, txn, x, p)
		}
	}
	return findings
}

// bypasses finds the drops of a node that a translation on a linked switch leads packets past.
func (j *networkJudge) bypasses(n *Node, at *pact.Site) (findings []Finding) {
	if len(n.Links) == 0 {
		return nil
	}
	for t, rec := range n.Chain.dropsThat(func(e *Entry) bool { return !e.Quiet && e.Match.Fields()&hostDestinations != 0 }) {
		for i, far := range j.nodes {
			if far == n || len(far.Links) == 0 || rec.chain.facts()&bypassed != 0 {
				continue
			}
			if _, by := j.bypassAfar(at, far.Chain, j.sites[i].Switch(), t.Table, rec.Entry); by != nil {
				findings = append(findings, bypassOverLink(n.Chain.Ref(rec.Entry), far.Chain.Ref(by), j.Packet, n, far))
				break
			}
		}
	}
	return findings
}

func bypassOverLink(drop, by Ref, packet fs.Packet, from, to *Node) Finding {
	f := Finding{Severity: Warning, Kind: Dependency, Resolution: Kept, Rule: drop, By: []Ref{by}}
	f.Witness, f.Fields = lang.FormatPacket(&packet, drop.Rule.Match.Fields()&ruleset.HeaderFields), lang.FieldNames(drop.Rule.Match.Fields()&hostDestinations, &packet)
	said := wording.Conflict{Rule: drop, By: f.By, Cause: wording.Bypass, Edited: f.Fields}
	f.Message, _ = said.OverLink(from.Name, to.Name)
	f.offered = said.Advice()
	return f
}
