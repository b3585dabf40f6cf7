package lang

import (
	"net/netip"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/packet"
)

// binding reads the arguments of get_arp, put_arp, get_nd or put_nd.
func (p *actionParser) binding(at token) {
	addressBits := 32
	if strings.HasSuffix(at.text, "_nd") {
		addressBits = 128
	}
	p.expect("(")
	port := p.reference(false)
	if port.notation != portName {
		p.fail(port.at, "%s takes inport or outport first, not %s", at.text, port.name)
	}
	step := Step{Op: OpLookUp, Port: port.slices(), Address: p.argument(at, addressBits)}
	if strings.HasPrefix(at.text, "put_") {
		step.Op, step.MAC = OpBind, p.argument(at, 48)
	}
	p.expect(")")
	p.add(step)
}

// argument reads a comma and a field of some size.
func (p *actionParser) argument(action token, bits int) []fs.Slice {
	p.expect(",")
	r := p.reference(false)
	if r.bits != bits || r.notation == portName {
		p.fail(r.at, "%s takes a field of %d bits here, which %s is not", action.text, bits, r.name)
	}
	p.require(r.at, r.needs)
	p.tracks = p.tracks || ConnectionFields.Has(r.slice.Field)
	return r.slices()
}

// dhcp reads "put_dhcp_opts(offerip = A, NAME = VALUE, ...)", whose result goes in dst.
func (p *actionParser) dhcp(dst reference) {
	at := p.take()
	if dst.bits != 1 {
		p.fail(dst.at, "the result of put_dhcp_opts is one bit, such as reg0[0]")
	}
	p.require(at, "ip4")
	step := Step{Op: OpDHCP, Result: dst.slices()[0]}
	var written []string
	for p.expect("("); !p.accept(")"); p.accept(",") {
		name := p.take()
		if known := append(packet.DHCPOptionNames(), "offerip"); !slices.Contains(known, name.text) {
			p.unknown(name, "unknown DHCP option %s%s", name, suggestion(name.text, known))
		}
		p.expect("=")
		start := p.token
		values := p.optionValues()
		if name.text == "offerip" {
			if step.Offer, _ = netip.ParseAddr(strings.Join(values, ",")); !step.Offer.Is4() {
				p.fail(start, "offerip takes an IPv4 address")
			}
			continue
		}
		option, err := packet.DHCPOption(name.text, values)
		if err != nil {
			p.fail(start, "%v", err)
		}
		step.Options += string(option)
		written = append(written, name.text+" = {"+strings.Join(values, ", ")+"}")
	}
	if !step.Offer.IsValid() {
		p.fail(at, "put_dhcp_opts needs offerip, the address to offer")
	}
	p.dhcpOptions = append(p.dhcpOptions, written)
	p.add(step)
}

// optionValues reads a constant or a set of them, as they are written.
func (p *actionParser) optionValues() (values []string) {
	one := func() {
		value := p.take()
		if !value.isWord() && !value.isString() {
			p.fail(value, "expected a value, found %s", value)
		}
		if p.accept("/") {
			value.text += "/" + p.take().text
		}
		values = append(values, value.text)
	}
	if !p.accept("{") {
		one()
		return values
	}
	for ; !p.accept("}"); p.accept(",") {
		one()
	}
	return values
}
