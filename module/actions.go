package module

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Actions that take no argument.
const (
	// Next goes on to the next stage or transaction.
	Next Actions = "next;"
	Drop Actions = "drop;"
	// Output sends the packet out of [OutPort].
	Output Actions = "output;"
	// Flood sends the packet out of every port but the one that it came in by.
	Flood Actions = "flood;"
	// Normal has the bridge switch the packet as it would with no controller: by its
	// VLANs, its bonds and the MAC addresses that it has learnt.
	Normal Actions = "normal;"
	// Controller ends the chain and gives the packet to the [Reactor].
	Controller Actions = "controller;"
	// Notify gives the [Reactor] a copy and goes on with the rule.
	Notify Actions = "notify;"
	// DropForged is [Drop] for a packet that is not its sender's own. It does not cut the connection that it claims to belong to.
	DropForged Actions = "ct_clear; drop;"
	// DecrementTTL drops a packet whose TTL is 0 or 1.
	DecrementTTL Actions = "ip.ttl--;"
)

// Do runs actions one after another.
func Do(actions ...Actions) Actions {
	var all strings.Builder
	for _, a := range actions {
		if all.Len() > 0 && a != "" {
			all.WriteByte(' ')
		}
		all.WriteString(string(a))
	}
	return Actions(all.String())
}

// OutputTo sends the packet out of a port.
func OutputTo(port PortName) Actions { return Do(OutPort.Set(port), Output) }

// Loop is a port that every switch has. What is sent out of it enters the chain
// again by it, as a new packet that keeps only its headers and its [TunnelID].
const Loop PortName = "@loop"

// Clone runs actions on a copy of the packet.
func Clone(actions ...Actions) Actions { return nested("clone", actions) }

// ICMPError runs actions on a new ICMP message that quotes the packet. It has the
// packet's addresses, not yet swapped, and says that the host is unreachable.
func (f Family) ICMPError(actions ...Actions) Actions {
	return nested(pick(f, "icmp4", "icmp6"), actions)
}

// CheckMTU drops an IP packet of more than mtu bytes, and runs actions on the ICMP error that tells
// its sender. That is addressed already. Other packets go on to the actions that follow.
func CheckMTU(mtu int, actions ...Actions) Actions {
	return nested(fmt.Sprintf("check_mtu(%d)", mtu), actions)
}

// TCPReset runs actions on a new segment that resets the packet's connection. Its
// ports are swapped, and its addresses not yet.
func TCPReset(actions ...Actions) Actions { return nested("tcp_reset", actions) }

// Refusal runs actions on a new packet that is addressed to the sender, and turns
// it away: a reset for TCP, and otherwise an ICMP error. Multicast gets none.
func Refusal(actions ...Actions) Actions { return nested("reject", actions) }

// Advertise runs actions on the answer to a neighbour solicitation.
func Advertise(asRouter bool, actions ...Actions) Actions {
	if asRouter {
		return nested("nd_na_router", actions)
	}
	return nested("nd_na", actions)
}

func nested(name string, actions []Actions) Actions {
	return Actions(name+" { ") + Do(actions...) + " };"
}

// Meter drops the rule's packets beyond so many a second.
func Meter(rate, burst uint32) Actions { return Actions(fmt.Sprintf("meter(%d, %d);", rate, burst)) }

// A Helper reads the payload of a connection, so that the second connection which it announces counts as [CTRelated].
type Helper string

// The helpers.
const (
	FTP  Helper = "ftp"
	TFTP Helper = "tftp"
)

// Protocol returns that of the connections which the helper reads.
func (h Helper) Protocol() Protocol {
	if h == FTP {
		return TCP
	}
	return UDP
}

// Attach gives a new connection the helper, once the chain has forwarded its packet or a later rule translates it.
func (h Helper) Attach() Actions { return Actions("ct_commit(alg=" + h + ");") }

// A Method is a way to choose for each new connection.
type Method string

const (
	// Hash chooses in the switch, by the connection's addresses and ports.
	Hash Method = "hash"
	// RoundRobin has the controller choose, in turn.
	RoundRobin Method = "round-robin"
)

// A Choice is one of several values. Its share of the connections follows its
// weight. At 0 it keeps its connections and gets no new one. A connection whose
// value is no longer among the choices is given another.
type Choice[V any] struct {
	Value  V
	Weight int
}

// DNAT translates the destination of a connection and goes on. As with [SNAT]
// and [Balance], the controller adds the rule that translates replies back.
func DNAT(to Endpoint) Actions { return Actions("ct_dnat(" + to.String() + ");") }

// DNATRange is [DNAT] for a range of destination ports: the first goes to to.Port,
// and the others follow in step.
func DNATRange(from PortRange, to Endpoint) Actions {
	return Actions(fmt.Sprintf("ct_dnat(%s; from = %d..%d);", to, from.First, from.Last))
}

// SNAT translates the source address of a connection and goes on.
func SNAT(to netip.Addr) Actions { return Actions("ct_snat(" + constant(to) + ");") }

// Balance translates the destination of each connection to one backend and goes on.
func Balance(method Method, backends ...Choice[Endpoint]) Actions {
	return Actions("ct_lb(backends=" + choose(method, backends, Endpoint.String) + ");")
}

// Select assigns a value that is chosen once for each connection, and goes on.
func (f Field[V]) Select(method Method, choices ...Choice[V]) Actions {
	return Actions(string(f) + " = ct_select(" + choose(method, choices, constant[V]) + ");")
}

func choose[V any](method Method, choices []Choice[V], text func(V) string) string {
	items := make([]string, len(choices))
	for i, choice := range choices {
		items[i] = text(choice.Value)
		if choice.Weight != 1 {
			items[i] += "=" + strconv.Itoa(choice.Weight)
		}
	}
	if method == RoundRobin {
		return strings.Join(items, ", ") + "; round_robin"
	}
	return strings.Join(items, ", ")
}
