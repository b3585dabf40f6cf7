package conflict

import (
	"net/netip"
	"sync"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Trace follows the packet that a match describes.
func (c *Chain) Trace(packet string) (pact.Trace, error) { return (&Node{Chain: c}).Trace(packet) }

// Trace is [Chain.Trace], and goes on over links and tunnels.
func (n *Node) Trace(packet string) (pact.Trace, error) { return n.site().Trace(packet) }

// Live returns a copy of the node, and of all that it leads to, with what their switches have learnt. Its traces stop at a signal.
func (n *Node) Live(signal halt.Signal, members trace.Members, learnt func(*Node) trace.Learnt) *Node {
	copies := map[*Node]*Node{}
	var peers map[netip.Addr]*Node
	var of func(*Node) *Node
	of = func(n *Node) *Node {
		if copies[n] != nil {
			return copies[n]
		}
		live := new(*n)
		live.Members = members
		copies[n], live.Chain, live.Learnt, live.Links = live, n.Chain.Until(signal), learnt(n), map[string]Link{}
		for port, link := range n.Links {
			link.To = of(link.To)
			live.Links[port] = link
		}
		if n.Tunnel.Peers != nil && peers == nil {
			peers = map[netip.Addr]*Node{}
			for address, peer := range n.Tunnel.Peers {
				peers[address] = of(peer)
			}
		}
		live.Tunnel.Peers = peers
		return live
	}
	return of(n)
}

// site returns the node among the hosts that the transactions of its network have declared.
func (n *Node) site() *pact.Site { return pact.NewNetwork(n.traced())[0] }

// traced returns the node, and all that it leads to, as a trace sees them.
func (n *Node) traced() *trace.Switch { return new(converter).convert(n) }

// A converter makes one switch of each node.
type converter struct {
	made  map[*Node]*trace.Switch
	peers map[fs.Value]*trace.Switch
}

func (v *converter) convert(n *Node) *trace.Switch {
	if v.made == nil {
		v.made = map[*Node]*trace.Switch{}
	} else if v.made[n] != nil {
		return v.made[n]
	}
	c := n.Chain
	sw := &trace.Switch{
		Name: n.Name, Tables: c.pipeline.Tables, Egress: c.egress.pipeline.Tables, EgressPorts: sync.OnceValue(c.egress.outports),
		Ref: c.Ref, Links: map[string]trace.Link{}, Learnt: n.Learnt, Members: n.Members, Halt: c.halt,
	}
	v.made[n] = sw
	for _, txn := range c.txns {
		traced := trace.Transaction{Header: txn.Header, Tables: txn.indexes}
		for _, t := range txn.inner {
			traced.Inner = append(traced.Inner, t.Table)
		}
		sw.Transactions = append(sw.Transactions, traced)
	}
	for port, link := range n.Links {
		sw.Links[port] = trace.Link{To: v.convert(link.To), Port: link.Port}
	}
	if n.Tunnel.Port == "" {
		return sw
	}
	first := v.peers == nil
	if first {
		v.peers = map[fs.Value]*trace.Switch{}
	}
	sw.Tunnel = trace.Tunnel{Port: fs.PortValue(n.Tunnel.Port), Address: lang.TunnelAddress(n.Tunnel.Address), Peers: v.peers}
	if first {
		for address, peer := range n.Tunnel.Peers {
			v.peers[lang.TunnelAddress(address)] = v.convert(peer)
		}
	}
	return sw
}
