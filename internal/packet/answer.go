// Package packet makes the packets that a switch cannot make itself: those of
// the actions arp, nd_ns, nd_na, icmp4, icmp6, tcp_reset, reject and put_dhcp_opts.
// It works on bytes alone, and trusts none of them.
package packet

// Kind is a kind of packet that is made from another.
type Kind uint8

// The kinds, with the actions that make them.
const (
	ARP          Kind = iota // arp
	Solicit                  // nd_ns
	Advert                   // nd_na
	RouterAdvert             // nd_na_router: a neighbour advertisement from a router
	ICMP4                    // icmp4
	ICMP6                    // icmp6
	Reset                    // tcp_reset
	Reject                   // reject: Reset or else ICMP, already addressed to the sender
	TooBig                   // check_mtu, which [ExceedsMTU] makes
)

// Make returns the packet that an action makes of frame, as its nested actions
// find it. VLAN tags are kept. It reports false for a frame that is of the
// wrong protocol or cut short, or that must not be answered: a reset, an ICMP
// error or a later fragment.
func Make(k Kind, frame []byte) ([]byte, bool) {
	p, ok := parse(frame)
	if !ok {
		return nil, false
	}
	switch v4 := p.src.Is4(); {
	case k == ARP && v4:
		return p.arpRequest(), true
	case k == Solicit && !v4:
		return p.solicitation(), true
	case (k == Advert || k == RouterAdvert) && !v4:
		return p.advertisement(k == RouterAdvert)
	case k == ICMP4 && v4, k == ICMP6 && !v4:
		return p.unreachable(codeDefault)
	case k == Reset:
		return p.reset()
	case k == Reject:
		return p.rejection()
	}
	return nil, false
}
