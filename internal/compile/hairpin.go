package compile

import (
	"net/netip"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A backend that calls its own virtual address may be chosen for that call. It would drop a packet
// from its own address, or answer it past the switch. So such a packet gets another source as it leaves,
// in the second zone, and the reply gets the backend's back before it is tracked. No rule sees either.

// A hairpinSource is the address that such a backend sees itself as. No host has it.
type hairpinSource struct {
	address netip.Addr
	ipVersion
	need needs
}

// These are the dummy addresses of RFC 7600 and RFC 9780.
var (
	hairpin4 = hairpinSource{netip.MustParseAddr("192.0.0.8"), versionOf(false), needUndo4}
	hairpin6 = hairpinSource{netip.MustParseAddr("100:0:0:1::1"), versionOf(true), needUndo6}
)

// toItself matches the packets from an option's address that have been translated to it.
func toItself(c *lang.Choice, o lang.Option) []wire.Term {
	h := versionOf(c.IPv6)
	return []wire.Term{h.family, wire.Exact(h.src, wire.Value(o.Value)), wire.Exact(h.dst, wire.Value(o.Value))}
}

// hairpin adds the flows that change the source, and change it back. prepare readies an IP packet for tracking.
func (l *flowList) hairpin(n needs, prepare wire.Actions) {
	for _, h := range []hairpinSource{hairpin4, hairpin6} {
		if n&h.need == 0 || n&needDNAT == 0 {
			continue
		}
		translate := wire.CT(wire.CTSpec{
			Commit: true, ZoneField: regZones, ZoneOffset: 16,
			Actions: wire.NAT(wire.NATSource, h.address, 0) + load(wire.CTMark, markAdmitted, markAdmitted),
		})
		l.add(tableAdmit, priorityHairpin, load(regNetwork, 0, isHairpin)+wire.Resubmit(tableAdmit)+translate, 0,
			h.family, bits(regNetwork, isHairpin, isHairpin), bits(regFlags, 0, flagSecondZone))
		if n&needSecondZone == 0 {
			l.add(tableTrack, priorityHairpin, prepare+trackSecond(0, existingNAT)+track(tableChain, ""), 0, h.family, wire.Exact(h.dst, wire.IP(h.address)))
		}
	}
}

// fromOption matches the packets whose source is an option's address.
func fromOption(c *lang.Choice, o lang.Option) fs.Match {
	source, _ := (&lang.Choice{Kind: lang.SNAT, IPv6: c.IPv6}).Fields()
	return fs.Match{{{Field: source, Set: fs.Only(o.Value)}}}
}
