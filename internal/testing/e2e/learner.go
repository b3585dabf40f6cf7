package e2e

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/flowpact/flowpact/module"
)

const (
	ruleLearn = "learn"
	ruleFlood = "flood"
)

// Learner returns the module "learner": a switch that learns addresses by way of the
// controller, for the tests of learnt rules. Each address takes two.
func Learner() module.Module {
	return module.New("learner", func(spec struct {
		Ageing module.Timeout `json:"ageing"`
	}) (*module.Transaction, error) {
		return &module.Transaction{
			After: []string{module.Any},
			Rules: []module.Rule{
				{ID: ruleLearn, Fallback: true, Quiet: true, Learns: true, Match: module.Always, Actions: module.Do(module.Notify, module.Next)},
				{ID: ruleFlood, Stage: 1, Fallback: true, Quiet: true, Learns: true, Match: module.Always, Actions: module.Flood},
			},
			React: func(sw module.Switch) module.Reactor {
				return &table{sw: sw, ageing: cmp.Or(time.Duration(spec.Ageing), 5*time.Minute), stations: map[module.MAC]station{}}
			},
		}, nil
	})
}

// installTime is how long frames from a station may still be reported after its
// rules were sent. A report that comes later means that they are not there.
const installTime = time.Second

// A table holds the stations of one switch.
type table struct {
	module.Ignore
	sw       module.Switch
	ageing   time.Duration
	stations map[module.MAC]station
}

type station struct {
	port   string
	learnt time.Time
}

func (t *table) PacketIn(p module.Packet) {
	const sourceStart, sourceEnd = 6, 12
	if len(p.Frame) < sourceEnd {
		return
	}
	mac := module.MAC(p.Frame[sourceStart:sourceEnd])
	known, isKnown := t.stations[mac]
	switch {
	case !mac.IsHost():
	case isKnown && known.port == p.InPort && p.Time.Sub(known.learnt) < installTime:
	default:
		t.learn(mac, station{p.InPort, p.Time})
	}
}

// learn replaces the rules of a station that has moved, as the keys are the same.
func (t *table) learn(mac module.MAC, s station) {
	t.stations[mac] = s
	port := module.PortName(s.port)
	err := errors.Join(
		t.sw.Learn(module.Learnt{
			Key: key(ruleFlood, mac), Refines: ruleFlood, Idle: t.ageing, Memo: s.port,
			Match: module.EthDst.Is(mac), Actions: module.OutputTo(port),
		}),
		t.sw.Learn(module.Learnt{
			Key: key(ruleLearn, mac), Refines: ruleLearn, Idle: t.ageing, Memo: s.port,
			Match: module.And(module.InPort.Is(port), module.EthSrc.Is(mac)), Actions: module.Next,
		}),
	)
	if err != nil {
		t.sw.Log().Warn("cannot learn a MAC address", "mac", mac.String(), "error", err)
		t.forget(mac)
	}
}

// Expired forgets a station when either of its rules goes. If it is still
// there, its next frame brings both back.
func (t *table) Expired(key string) {
	if mac, ok := macIn(key); ok {
		t.forget(mac)
	}
}

// Recover keeps the stations that have both of their rules, as the spec would make them now.
func (t *table) Recover(rules []module.Learnt) {
	ports := map[module.MAC][]string{}
	for _, rule := range rules {
		if mac, ok := macIn(rule.Key); ok && rule.Idle >= t.ageing && rule.Idle < t.ageing+time.Second {
			ports[mac] = append(ports[mac], rule.Memo)
		} else {
			t.sw.Forget(rule.Key)
		}
	}
	for mac, on := range ports {
		if len(on) == 2 && on[0] == on[1] {
			t.stations[mac] = station{port: on[0]}
		} else {
			t.forget(mac)
		}
	}
}

func (t *table) PortDown(name string) {
	for mac, s := range t.stations {
		if s.port == name {
			t.forget(mac)
		}
	}
}

func (t *table) forget(mac module.MAC) {
	t.sw.Forget(key(ruleLearn, mac))
	t.sw.Forget(key(ruleFlood, mac))
	delete(t.stations, mac)
}

func macIn(key string) (mac module.MAC, ok bool) {
	_, text, _ := strings.Cut(key, " ")
	err := mac.UnmarshalText([]byte(text))
	return mac, err == nil
}

func key(rule string, mac module.MAC) string { return rule + " " + mac.String() }
