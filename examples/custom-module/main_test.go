package main

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

const chain = `
- {name: ssh, module: knock, priority: 200, spec: {guard: 22, knock: 7000, open: 30s}}
- {name: fw, module: firewall, priority: 100, spec: {default: allow, rules: {id: guest, action: deny, from: 10.0.0.66}}}
- {name: switch, module: l2, priority: 10}`

func TestAKnockOpensTheDoorForAWhile(t *testing.T) {
	moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
		c.MustApply(chain)
		expect := func(host, droppedBy string) {
			t.Helper()
			if got := c.Connect(module.Match("tcp.dst == 22 && ip4.src == " + host)); got.DroppedBy != droppedBy {
				t.Errorf("%s: got %+v, want it dropped by %q", host, got, droppedBy)
			}
		}
		expect("10.0.0.7", "ssh/shut")
		c.Connect("udp.dst == 7000 && ip4.src == 10.0.0.7")
		expect("10.0.0.7", "")
		expect("10.0.0.8", "ssh/shut")

		// An open door leads to the rest of the chain, and not past it.
		c.Connect("udp.dst == 7000 && ip4.src == 10.0.0.66")
		expect("10.0.0.66", "fw/guest")

		c.Advance(31 * time.Second)
		expect("10.0.0.7", "ssh/shut")
	}, module.New("knock", build))
}

func TestItHearsOfARuleThatBypassesIt(t *testing.T) {
	var log strings.Builder
	m := knock{module.New("knock", build), slog.New(slog.NewTextHandler(&log, nil))}
	_, err := moduletest.Apply(chain+`
- {name: wire, module: flows, priority: 300, rules: {id: tcp, match: tcp, actions: 'outport = "srv"; output;'}}`, m)
	if err != nil {
		t.Fatal(err)
	}
	if want := "rule=ssh/shut by=[wire/tcp]"; !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %q:\n%s", want, &log)
	}
}
