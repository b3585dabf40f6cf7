package module

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// MaxPortName is the most bytes that a port's name may have.
const MaxPortName = 255

// A PortName is the whole name of an interface or a bond of the switch.
type PortName string

// UnmarshalText refuses a name that no port can have.
func (n *PortName) UnmarshalText(text []byte) error {
	switch {
	case len(text) == 0:
		return errors.New("a port's name cannot be empty")
	case len(text) > MaxPortName:
		return fmt.Errorf("%.60q is too long: a port's name has at most %d bytes", text, MaxPortName)
	case strings.ContainsFunc(string(text), unicode.IsControl):
		return fmt.Errorf("%q has a control character", text)
	}
	*n = PortName(text)
	return nil
}

// A Port is a TCP, UDP or SCTP port. Zero stands for none.
type Port uint16

// UnmarshalText reads a number from 1 to 65535.
func (p *Port) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16)
	if err != nil || number == 0 {
		return notA(string(text), "a port from 1 to 65535")
	}
	*p = Port(number)
	return nil
}

// A PortRange is the ports from First to Last, both included.
type PortRange struct {
	First, Last Port `json:"-"`
}

// UnmarshalText reads 80, 8000-8100 or 8000:8100.
func (r *PortRange) UnmarshalText(text []byte) error {
	first, last, isRange := strings.Cut(strings.Replace(string(text), ":", "-", 1), "-")
	if !isRange {
		last = first
	}
	if r.First.UnmarshalText([]byte(first)) != nil || r.Last.UnmarshalText([]byte(last)) != nil || r.First > r.Last {
		return notA(string(text), "a port from 1 to 65535 or a rising range, such as 8000-8100")
	}
	return nil
}

func (r PortRange) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// A Protocol is an IP protocol number. Zero stands for none.
type Protocol uint8

// The protocols that the rule language has fields for.
const (
	ICMP  Protocol = 1
	TCP   Protocol = 6
	UDP   Protocol = 17
	ICMP6 Protocol = 58
	SCTP  Protocol = 132
)

var protocolNames = map[Protocol]string{
	ICMP: "icmp", 2: "igmp", TCP: "tcp", UDP: "udp", 47: "gre", 50: "esp",
	ICMP6: "icmp6", 89: "ospf", 112: "vrrp", SCTP: "sctp",
}

// UnmarshalText reads a name such as tcp, or a number.
func (p *Protocol) UnmarshalText(text []byte) error {
	for protocol, name := range protocolNames {
		if strings.EqualFold(name, string(text)) {
			*p = protocol
			return nil
		}
	}
	number, err := strconv.ParseUint(string(text), 10, 8)
	if err != nil || number == 0 {
		return notA(string(text), "a protocol: use tcp, udp, sctp, icmp or a number from 1 to 255")
	}
	*p = Protocol(number)
	return nil
}

func (p Protocol) String() string {
	if name, ok := protocolNames[p]; ok {
		return name
	}
	return strconv.Itoa(int(p))
}

// Match matches the protocol's packets. [ICMP] stands for that of both families.
func (p Protocol) Match() Match {
	if p.HasPorts() || p == ICMP || p == ICMP6 {
		return Match(p.String())
	}
	return IPProto.Is(uint32(p))
}

// HasPorts reports whether rules can match the protocol's ports.
func (p Protocol) HasPorts() bool { return p == TCP || p == UDP || p == SCTP }

// SrcPort is the source port of a protocol that has ports.
func (p Protocol) SrcPort() Field[uint32] { return Field[uint32](p.String() + ".src") }

// DstPort is the destination port of a protocol that has ports.
func (p Protocol) DstPort() Field[uint32] { return Field[uint32](p.String() + ".dst") }

// A Timeout is a duration that a switch can count: 1 to 65535 whole seconds.
type Timeout time.Duration

// UnmarshalText reads 90s, 5m or 1h, or a bare number of seconds.
func (t *Timeout) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if _, notBare := strconv.Atoi(string(text)); notBare == nil {
		d, err = time.ParseDuration(string(text) + "s")
	}
	if err != nil || d < time.Second || d > math.MaxUint16*time.Second || d%time.Second != 0 {
		return notA(string(text), "a time of 1 to 65535 whole seconds, such as 90s or 5m")
	}
	*t = Timeout(d)
	return nil
}
