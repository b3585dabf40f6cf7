package module

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"go4.org/netipx"
)

// An Addr is one IP address in a spec.
type Addr struct{ netip.Addr }

// UnmarshalText reads 10.0.0.1 or fd00::1.
func (a *Addr) UnmarshalText(text []byte) (err error) {
	a.Addr, err = parseAddr(string(text))
	return err
}

func parseAddr(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		return netip.Addr{}, notA(text, "an IP address")
	}
	return addr, nil
}

// A HostPrefix is an address with the length of its subnet.
type HostPrefix struct{ netip.Prefix }

// UnmarshalText reads 10.0.0.1/24.
func (p *HostPrefix) UnmarshalText(text []byte) (err error) {
	if p.Prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return notA(string(text), "an address with a prefix length, such as 10.0.0.1/24")
	}
	return nil
}

// A Prefix is a network, or a single address.
type Prefix struct{ netip.Prefix }

// UnmarshalText reads 10.0.0.0/24 or 10.0.0.1. It refuses 10.0.0.1/24, which
// could mean either.
func (p *Prefix) UnmarshalText(text []byte) error {
	if !slices.Contains(text, '/') {
		if addr, err := parseAddr(string(text)); err == nil {
			p.Prefix = netip.PrefixFrom(addr, addr.BitLen())
			return nil
		}
	}
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil {
		return notA(string(text), "an IP address or prefix")
	}
	if prefix != prefix.Masked() {
		return fmt.Errorf("%v has bits set beyond its length: write %v for the network or %v for the host",
			prefix, prefix.Masked(), prefix.Addr())
	}
	p.Prefix = prefix
	return nil
}

// An AddrRange is an address, a prefix or a range of addresses.
type AddrRange struct{ addresses netipx.IPRange }

// UnmarshalText reads what [Prefix] does, or 10.0.0.5-10.0.0.9.
func (r *AddrRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		var p Prefix
		err := p.UnmarshalText(text)
		r.addresses = netipx.RangeOfPrefix(p.Prefix)
		return err
	}
	first, _ := parseAddr(strings.TrimSpace(from))
	last, _ := parseAddr(strings.TrimSpace(to))
	if r.addresses = netipx.IPRangeFrom(first, last); !r.addresses.IsValid() {
		return notA(string(text), "a rising range of addresses, such as 10.0.0.5-10.0.0.9")
	}
	return nil
}

// Family returns the family of the range.
func (r AddrRange) Family() Family { return FamilyOf(r.addresses.From()) }

// Prefixes returns the fewest prefixes that make up the range.
func (r AddrRange) Prefixes() []netip.Prefix { return r.addresses.Prefixes() }

func (r AddrRange) String() string {
	if prefix, ok := r.addresses.Prefix(); ok {
		return prefixText(prefix)
	}
	return r.addresses.String()
}

// A SetName is the name of an address set, without the "$".
type SetName string

var validSetName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// UnmarshalText accepts the names that the rule language can spell.
func (n *SetName) UnmarshalText(text []byte) error {
	if !validSetName.Match(text) {
		return fmt.Errorf(`%.60q cannot name a set: use letters, digits and "_", and no digit first`, text)
	}
	*n = SetName(text)
	return nil
}

// An Endpoint is an address and, unless Port is zero, a port.
type Endpoint struct {
	Addr netip.Addr `json:"-"`
	Port Port       `json:"-"`
}

// UnmarshalText reads 10.0.0.1, 10.0.0.1:80, fd00::1 or [fd00::1]:80.
func (e *Endpoint) UnmarshalText(text []byte) error {
	if addr, err := parseAddr(string(text)); err == nil {
		*e = Endpoint{Addr: addr}
		return nil
	}
	both, err := netip.ParseAddrPort(string(text))
	if err != nil || both.Port() == 0 || both.Addr().Zone() != "" {
		return notA(string(text), "an address with an optional port, such as 10.0.0.1:80 or [fd00::1]:80")
	}
	*e = Endpoint{both.Addr(), Port(both.Port())}
	return nil
}

func (e Endpoint) String() string {
	if e.Port == 0 {
		return constant(e.Addr)
	}
	return netip.AddrPortFrom(e.Addr.WithZone(""), uint16(e.Port)).String()
}

// A MAC is an Ethernet address.
type MAC [6]byte

// UnmarshalText reads 02:00:00:00:00:01, or its forms with hyphens or dots.
func (m *MAC) UnmarshalText(text []byte) error {
	parsed, err := net.ParseMAC(string(text))
	if err != nil || len(parsed) != len(m) {
		return notA(string(text), "a MAC address, such as 02:00:00:00:00:01")
	}
	*m = MAC(parsed)
	return nil
}

// IsHost reports whether a host can have m: it is neither zero nor multicast.
func (m MAC) IsHost() bool { return m != MAC{} && m[0]&1 == 0 }

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// notA is the error for text that does not spell what it should.
func notA(text, what string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%.60q is not %s; write a list in brackets", text, what)
	}
	return fmt.Errorf("%.60q is not %s", text, what)
}
