// Command custom-module is flowpact with one more module. "knock" keeps a TCP
// port shut, but for hosts that have first sent a datagram to a UDP port.
package main

import (
	"cmp"
	"log/slog"
	"net/netip"
	"time"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/module"
)

func main() { flowpact.Main(knock{module.New("knock", build), slog.Default()}) }

type spec struct {
	Guard  module.Port     `json:"guard" required:"true" doc:"The TCP port to keep shut."`
	Knock  module.Port     `json:"knock" required:"true" doc:"The UDP port that opens it."`
	Server module.PortName `json:"server" required:"true" doc:"The switch port of the server."`
	Idle   module.Timeout  `json:"idle" doc:"How long it stays open unused. The default is 5m."`
}

// build makes the rules that the controller judges against everyone else's.
func build(s spec) (*module.Transaction, error) {
	return &module.Transaction{
		Rules: []module.Rule{{
			ID: "knock", Origin: "knock", Actions: module.Controller,
			Match: module.And(module.IP4, module.Not(module.Tagged), module.UDP.DstPort().Is(uint32(s.Knock))),
		}, {
			ID: "shut", Origin: "guard", Actions: module.Drop, Learns: true,
			Match: module.TCP.DstPort().Is(uint32(s.Guard)),
		}},
		React: func(sw module.Switch) module.Reactor { return door{spec: s, sw: sw} },
	}, nil
}

// A door is the transaction on one switch.
type door struct {
	module.Ignore
	spec
	sw module.Switch
}

func (d door) PacketIn(p module.Packet) {
	const source = 26 // The offset of IPv4's source address in an untagged frame.
	if len(p.Frame) < source+4 {
		return
	}
	host := netip.AddrFrom4([4]byte(p.Frame[source:]))
	if err := d.sw.Learn(module.Learnt{
		Key: host.String(), Refines: "shut", Idle: cmp.Or(time.Duration(d.Idle), 5*time.Minute),
		Match: module.IP4Src.Is(host), Actions: module.OutputTo(d.Server),
	}); err != nil {
		d.sw.Log().Warn("the door stays shut", "host", host, "error", err)
	}
}

func (d door) Expired(host string) { d.sw.Log().Info("the door is shut again", "host", host) }

// knock is a module.Listener, so it hears of its rejections.
type knock struct {
	module.Module
	log *slog.Logger
}

func (k knock) Rejected(r module.Rejection) {
	for _, f := range r.Findings {
		k.log.Warn("knock was rejected", "rule", f.Rule, "by", f.By, "witness", f.Witness, "advice", f.Advice)
	}
}
