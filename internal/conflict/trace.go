package conflict

import "github.com/flowpact/flowpact/internal/conflict/trace"

// Trace follows the packet that a match describes.
func (c *Chain) Trace(packet string) (trace.Trace, error) { return (&Node{Chain: c}).Trace(packet) }

// Trace is [Chain.Trace], and goes on over links.
func (n *Node) Trace(packet string) (trace.Trace, error) { return n.traced().Trace(packet) }

// traced returns the node, and all that its links lead to, as a trace sees them.
func (n *Node) traced() *trace.Switch {
	made := map[*Node]*trace.Switch{}
	var convert func(*Node) *trace.Switch
	convert = func(n *Node) *trace.Switch {
		if made[n] != nil {
			return made[n]
		}
		c := n.Chain
		sw := &trace.Switch{Name: n.Name, Tables: c.pipeline.Tables, Egress: c.egress.pipeline.Tables, EgressPorts: c.egress.outports(), Ref: c.Ref, Links: map[string]trace.Link{}, Halt: c.halt}
		made[n] = sw
		for _, txn := range c.txns {
			traced := trace.Transaction{Header: txn.Header, Tables: txn.indexes}
			for _, t := range txn.inner {
				traced.Inner = append(traced.Inner, t.Table)
			}
			sw.Transactions = append(sw.Transactions, traced)
		}
		for port, link := range n.Links {
			sw.Links[port] = trace.Link{To: convert(link.To), Port: link.Port}
		}
		return sw
	}
	return convert(n)
}
