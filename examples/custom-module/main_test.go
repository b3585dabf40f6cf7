package main

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

const ssh = `
- {name: ssh, module: knock, priority: 200, spec: {guard: 22, knock: 7000, server: srv, idle: 30s}}`

func TestAKnockOpensTheDoorForItsSender(t *testing.T) {
	transaction, err := moduletest.Build(module.New("knock", build), ssh)
	if err != nil {
		t.Fatal(err)
	}
	sw := moduletest.NewSwitch(t, transaction)
	frame := append(make([]byte, 26), 10, 0, 0, 7)

	sw.Reactor.PacketIn(module.Packet{Rule: "knock", Frame: frame[:20]})
	if len(sw.Learnt) != 0 {
		t.Fatalf("a runt opened the door: %v", sw.Learnt)
	}
	sw.Reactor.PacketIn(module.Packet{Rule: "knock", Frame: frame})
	want := module.Learnt{
		Key: "10.0.0.7", Refines: "shut", Idle: 30 * time.Second,
		Match: "ip4.src == 10.0.0.7", Actions: `outport = "srv"; output;`,
	}
	if got := sw.Learnt[want.Key]; got != want {
		t.Errorf("learnt %+v, want %+v", got, want)
	}
}

func TestItRunsAheadOfALearningSwitch(t *testing.T) {
	report, err := moduletest.Check(ssh+`
- {name: switch, module: l2, priority: 10}`, module.New("knock", build))
	if err != nil {
		t.Fatal(err)
	}
	if problems := moduletest.Problems(report); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestItHearsOfARuleThatBypassesIt(t *testing.T) {
	var log strings.Builder
	m := knock{module.New("knock", build), slog.New(slog.NewTextHandler(&log, nil))}
	_, err := moduletest.Apply(ssh+`
- {name: wire, module: flows, priority: 300, rules: {id: tcp, match: tcp, actions: 'outport = "srv"; output;'}}`, m)
	if err != nil {
		t.Fatal(err)
	}
	if want := "rule=ssh/shut by=[wire/tcp]"; !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %q:\n%s", want, &log)
	}
}
