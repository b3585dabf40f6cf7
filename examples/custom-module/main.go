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
	Guard module.Port    `json:"guard" required:"true" doc:"The TCP port to keep shut."`
	Knock module.Port    `json:"knock" required:"true" doc:"The UDP port that opens it."`
	Open  module.Timeout `json:"open" doc:"How long a host may connect after its knock. The default is 1m."`
}

// build makes the rules that the controller judges against everyone else's.
func build(s spec) (*module.Transaction, error) {
	stranger := module.Or(module.Not(module.InSet(module.IP4Src, "knocked")), module.IP6)
	return &module.Transaction{
		DynamicSets: map[string]module.DynamicSet{"knocked": {Within: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}}},
		Rules: []module.Rule{{
			ID: "knock", Origin: "knock", Actions: module.Do(module.Notify, module.Drop), Override: true,
			Match: module.And(module.IP4, module.UDP.DstPort().Is(uint32(s.Knock))),
		}, {
			ID: "shut", Origin: "guard", Actions: module.Drop, Override: true,
			Match: module.And(module.TCP.DstPort().Is(uint32(s.Guard)), stranger, module.Not(module.CTAdmitted)),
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
	host := p.Headers().Src
	if err := d.sw.Live().Add("knocked", cmp.Or(time.Duration(d.Open), time.Minute), netip.PrefixFrom(host, 32)); err != nil {
		d.sw.Log().Warn("the door stays shut", "host", host, "error", err)
		return
	}
	d.sw.Live().Event("has knocked", host)
}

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
