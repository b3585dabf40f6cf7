package pact

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// Vital judges whether some of a vital's packets reach its transaction and are answered.
func (n *Site) Vital(txn *ruleset.Header, v ruleset.Vital) Outcome {
	var t trial
	var packets []fs.Packet
	for _, b := range v.Match {
		var p fs.Packet
		b.Corner(&p)
		ports, except := lang.ListedPorts(b.Get(fs.InPort))
		if except {
			ports = []fs.Value{p[fs.InPort]}
		}
		for _, p[fs.InPort] = range some(ports) {
			packets = append(packets, p)
		}
	}
	return t.outcome(t.blocked(n, txn, packets))
}

// blocked returns a fault if another transaction's drop takes all of some packets. One that carries them off has a finding of its own.
func (t *trial) blocked(n *Site, txn *ruleset.Header, packets []fs.Packet) (fault *Fault) {
	for _, p := range packets {
		for _, path := range t.follow(n.arrival(p)) {
			how, by, lost := dropped(path)
			if !lost || how != wording.Blocked || by.Txn.Name == txn.Name {
				return nil
			}
			if fault == nil {
				fault = &Fault{Broken: wording.Broken{How: how, By: by}, Packet: p}
			}
		}
	}
	return fault
}

// Ownership judges whether another transaction answers for an address or translates it, and then whether its owner is asked at all.
func (n *Site) Ownership(txn *ruleset.Header, o ruleset.Ownership) Outcome {
	var t trial
	var questions []fs.Packet
	for _, port := range some(o.Ports) {
		question := n.solicitation(o.Address, port, o.VLAN)
		questions = append(questions, question)
		for _, path := range t.follow(n.arrival(question)) {
			by, answer := lastRule(path, false), path.Last[fs.EthSrc]
			if isAnswered(path) && by.Txn.Name != txn.Name && answer != o.MAC && !ownsAlike(by.Txn, o) && namesTarget(by.Rule) {
				return t.outcome(&Fault{Broken: wording.Broken{How: wording.AnsweredByOther, By: by, Address: o.Address}, Packet: question})
			}
		}
	}
	if fault := n.translatedByOther(txn, o); fault != nil {
		return t.outcome(fault)
	}
	fault := t.blocked(n, txn, questions)
	if fault != nil {
		fault.Address = o.Address
	}
	return t.outcome(fault)
}

// ownsAlike reports whether a transaction declares the same answer.
func ownsAlike(txn *ruleset.Header, o ruleset.Ownership) bool {
	return txn.Pacts != nil && slices.ContainsFunc(txn.Pacts.Owns, func(other ruleset.Ownership) bool { return other.Address == o.Address && other.MAC == o.MAC })
}

// namesTarget tells a rule that answers for an address from one that takes all packets to its module, as a learning switch does.
func namesTarget(r *ruleset.Rule) bool {
	return r.Actions.End != lang.Controller || r.Match.Fields()&(1<<fs.ARPTpa|1<<fs.NDTarget) != 0
}

const arpReply = 2

// isAnswered reports whether a packet has been sent back, or given to a module.
func isAnswered(path trace.Path) bool {
	return path.End == string(lang.Controller) || path.End == string(lang.Output) && (path.Last[fs.OutPort] == path.Last[fs.InPort] || path.Last[fs.ARPOp] == fs.V(arpReply))
}

// translatedByOther looks for another transaction's service on packets that only the owner may translate.
// One that takes a protocol to any address, as a proxy does, is no second owner.
func (n *Site) translatedByOther(txn *ruleset.Header, o ruleset.Ownership) *Fault {
	for _, t := range n.sw.Tables {
		if t.Choices == 0 || t.Txn == txn.Name {
			continue
		}
		for e := range t.Overlapping(o.Match) {
			if !IsService(t.Header, e) || e.Actions.Choice.Kind == lang.SNAT || e.Match.Fields()&(1<<fs.IP4Dst|1<<fs.IP6Dst) == 0 {
				continue
			}
			for _, b := range e.Match.Intersect(o.Match) {
				for _, port := range some(o.Ports) {
					p := request(b)
					p[fs.InPort], p[fs.VlanTCI], p[fs.EthDst] = port, tagOf(o.VLAN), o.MAC
					if e.Match.Has(&p) {
						return &Fault{Broken: wording.Broken{How: wording.TranslatedByOther, By: n.sw.Ref(e), Address: o.Address}, Packet: p}
					}
				}
			}
		}
	}
	return nil
}

// solicitation returns the ARP request or the neighbour solicitation for an address, from a host behind a port.
func (n *Site) solicitation(target netip.Addr, port fs.Value, vlan uint16) (p fs.Packet) {
	fs.Box{}.Corner(&p)
	sender, mac := target.Prev(), clientMAC
	for _, s := range n.segmentsOf(target) {
		for _, own := range s.Addresses {
			if free, found := n.freeHost(own, []netip.Addr{target}); found && own.Contains(target) {
				sender = free
			}
		}
	}
	if host, known := n.behind[place{port, target.Is6()}]; known {
		sender, mac = host.Address, host.MAC
	}
	p[fs.InPort], p[fs.VlanTCI], p[fs.EthSrc] = port, tagOf(vlan), mac
	if target.Is4() {
		p[fs.EthDst], p[fs.EthType], p[fs.ARPOp] = broadcast, fs.V(fs.EthARP), fs.V(1)
		p[fs.ARPSha], p[fs.ARPSpa], p[fs.ARPTpa] = mac, valueOf(sender), valueOf(target)
		return p
	}
	const neighborSolicitation = 135
	low := valueOf(target).And(fs.Ones(24))
	p[fs.EthDst], p[fs.EthType] = low.Or(fs.V(0x3333ff<<24)), fs.V(fs.EthIP6)
	p[fs.IP6Src], p[fs.IP6Dst] = valueOf(sender), low.Or(fs.Value{Hi: 0xff02 << 48, Lo: 0x1ff << 24})
	p[fs.IPProto], p[fs.IPTTL], p[fs.ICMPType] = fs.V(fs.ProtoICMP6), fs.V(255), fs.V(neighborSolicitation)
	p[fs.NDTarget], p[fs.NDSll] = valueOf(target), mac
	return p
}

// ownersOn yields the addresses that transactions answer for on a port of a segment.
func (n *Site) ownersOn(port fs.Value, s *ruleset.Segment) iter.Seq[ruleset.Ownership] {
	return func(yield func(ruleset.Ownership) bool) {
		for _, pacts := range n.declared {
			for _, o := range pacts.Owns {
				if o.VLAN == s.VLAN && slices.Contains(o.Ports, port) && !yield(o) {
					return
				}
			}
		}
	}
}

// resolve returns the MAC that a host behind a port gets when it looks for an address.
func (n *Site) resolve(address netip.Addr, port fs.Value, s *ruleset.Segment) fs.Value {
	for o := range n.ownersOn(port, s) {
		if o.Address == address {
			return o.MAC
		}
	}
	for _, path := range new(trial).follow(n.arrival(n.solicitation(address, port, s.VLAN))) {
		if isAnswered(path) && path.End == string(lang.Output) {
			return path.Last[fs.EthSrc]
		}
	}
	if host, known := n.neighbors[address]; known {
		return host.MAC
	}
	return serverMAC
}
