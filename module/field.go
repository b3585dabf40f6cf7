package module

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// A Value is what a field holds. Whatever it contains, it is written into a
// rule as one constant, so an operator's text can never become rule syntax.
type Value interface {
	uint32 | netip.Addr | MAC | PortName
}

// A Field is a name or a slice of the rule language, such as "reg9[0]".
// Declare any other that a module needs in the same way as these.
type Field[V Value] string

// The fields that the built-in modules use.
const (
	InPort  Field[PortName] = "inport"
	OutPort Field[PortName] = "outport"
	// Loopback, set to 1, lets a packet leave by the port that it came in by.
	Loopback Field[uint32] = "flags.loopback"
	// UseNextHop, set to 1, tells a later router to send the packet to the
	// neighbour in [Family.NextHop] instead of routing it by its destination.
	UseNextHop Field[uint32] = "flags.nexthop"

	// TunnelID is the 24-bit network identifier of a Geneve or VXLAN packet. It and
	// TunnelDst say where output to a flow-based tunnel port goes.
	TunnelID  Field[uint32]     = "tun.id"
	TunnelSrc Field[netip.Addr] = "tun.src"
	TunnelDst Field[netip.Addr] = "tun.dst"

	EthSrc Field[MAC] = "eth.src"
	EthDst Field[MAC] = "eth.dst"

	ARPOp        Field[uint32]     = "arp.op"
	ARPSenderMAC Field[MAC]        = "arp.sha"
	ARPTargetMAC Field[MAC]        = "arp.tha"
	ARPSenderIP  Field[netip.Addr] = "arp.spa"
	ARPTargetIP  Field[netip.Addr] = "arp.tpa"
	NDTarget     Field[netip.Addr] = "nd.target"

	IPProto   Field[uint32]     = "ip.proto"
	TTL       Field[uint32]     = "ip.ttl"
	IP4Src    Field[netip.Addr] = "ip4.src"
	IP4Dst    Field[netip.Addr] = "ip4.dst"
	IP6Src    Field[netip.Addr] = "ip6.src"
	IP6Dst    Field[netip.Addr] = "ip6.dst"
	ICMP4Type Field[uint32]     = "icmp4.type"
	ICMP6Type Field[uint32]     = "icmp6.type"
)

// Register returns the field for one of [Transaction.Registers]. It is zero as a packet enters either half of the chain.
func Register(name string) Field[uint32] { return Field[uint32]("reg." + name) }

// Is matches any of the values, and so nothing if there is none.
func (f Field[V]) Is(values ...V) Match { return oneOf(string(f), constants(values)) }

// Between matches the values from first to last, both included.
func (f Field[V]) Between(first, last V) Match {
	return Match(constant(first) + " <= " + string(f) + " <= " + constant(last))
}

// Set assigns a value.
func (f Field[V]) Set(v V) Actions { return Actions(string(f) + " = " + constant(v) + ";") }

// Copy assigns the value of another field.
func (f Field[V]) Copy(from Field[V]) Actions { return Actions(f + " = " + from + ";") }

// Swap exchanges the values of two fields.
func (f Field[V]) Swap(with Field[V]) Actions { return Actions(f + " <-> " + with + ";") }

// Each sends a copy of the packet on for each value, with the field set to it.
func (f Field[V]) Each(values ...V) Actions {
	return Actions(string(f) + " = each(" + strings.Join(constants(values), ", ") + ");")
}

// Spread assigns one of the values, by a hash of the packet's addresses and ports,
// and goes on. Nothing remembers the choice, so it suits equal-cost routes.
func (f Field[V]) Spread(values ...V) Actions {
	return Actions(string(f) + " = select(" + strings.Join(constants(values), ", ") + ");")
}

func constants[V Value](values []V) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = constant(v)
	}
	return texts
}

func constant[V Value](value V) string {
	switch v := any(value).(type) {
	case PortName:
		return quote(string(v))
	case uint32:
		return strconv.FormatUint(uint64(v), 10)
	case netip.Addr:
		return v.WithZone("").String() // a zone is free text
	}
	return fmt.Sprint(value)
}

// quote writes a string of the rule language, which is JSON's.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// A Family is a version of IP.
type Family uint8

// The families.
const (
	IPv4 Family = 4
	IPv6 Family = 6
)

// FamilyOf returns the family of an address.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

func (f Family) String() string { return pick(f, "IPv4", "IPv6") }

// Match matches the family's packets.
func (f Family) Match() Match { return pick(f, IP4, IP6) }

// Src is the source address.
func (f Family) Src() Field[netip.Addr] { return pick(f, IP4Src, IP6Src) }

// Dst is the destination address.
func (f Family) Dst() Field[netip.Addr] { return pick(f, IP4Dst, IP6Dst) }

// NextHop is the register that goes with [UseNextHop].
func (f Family) NextHop() Field[netip.Addr] { return pick[Field[netip.Addr]](f, "reg7", "xxreg1") }

func pick[T any](f Family, v4, v6 T) T {
	if f == IPv4 {
		return v4
	}
	return v6
}
