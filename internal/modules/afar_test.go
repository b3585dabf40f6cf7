package modules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExpectationsAreFollowedEverywhere(t *testing.T) {
	const (
		linked = `--- {name: edge, module: switch, spec: {links: {up: {switch: core, port: down}}}}
--- {name: core, module: switch, spec: {}}
--- {name: in, module: flows, priority: 5, switches: edge, rules: [
  {match: 'inport == "h1"', actions: 'outport = "up"; output;'}, {match: 'inport == "up"', actions: 'outport = "h1"; output;'}]}
--- {name: out, module: flows, priority: 5, switches: core, rules: [
  {match: 'inport == "down" && tcp.dst == 80', actions: 'outport = "rs1"; output;'}, {match: 'inport == "rs1"', actions: 'outport = "down"; output;'}]}
`
		called = `--- {name: calls, module: flows, priority: 5, rules: [
  {match: 'inport == "h1"', actions: 'next(2);'}, {stage: 1, match: 'inport == "rs1"', actions: 'outport = "h1"; output;'},
  {stage: 2, match: tcp.dst == 80, actions: 'outport = "rs1"; output;'}]}
`
		looped = `--- {name: loops, module: flows, priority: 5, rules: [
  {match: 'inport == "h1"', actions: 'outport = "@loop"; output;'}, {match: 'inport == "rs1"', actions: 'outport = "@loop"; output;'},
  {match: 'inport == "@loop" && tcp.dst == 80', actions: 'outport = "rs1"; output;'},
  {match: 'inport == "@loop" && tcp.src == 80 && tcp.dst == 1000', actions: 'outport = "h1"; output;'}]}
`
		logical = `--- {name: net, module: logical, priority: 5, spec: {datapaths: {name: sw, ports: [{name: a, bind: h1}, {name: b, bind: rs1}], flows: [
  {pipeline: ingress, table: 0, priority: 1, match: 'inport == "a" && tcp.dst == 80', actions: 'outport = "b"; output;'},
  {pipeline: ingress, table: 0, priority: 1, match: 'inport == "b"', actions: 'outport = "a"; output;'},
  {pipeline: egress, table: 0, priority: 0, match: 1, actions: 'output;'}]}}}
`
	)
	for name, network := range map[string]string{"a link": linked, "next(N)": called, "the loop": looped, "a logical datapath": logical} {
		verdict := func(keys string, port int) string {
			policy := expecting(fmt.Sprintf(keys, port))
			if network == linked {
				policy = strings.Replace(policy, "rules:", "switches: edge, rules:", 1)
			}
			return strings.Join(problems(t, policy, network), "; ")
		}
		const connection, broken = "in_port: h1, from: 10.0.0.1, to: 10.0.1.1, protocol: tcp, source_ports: 1000, ports: %d, ", "error expectation policy/x rejected"
		const packets = `match: 'inport == "h1" && tcp.src == 1000 && tcp.dst == %d', `
		for keys, holdsFor := range map[string]int{connection + "reaches: rs1": 80, connection + "never_reaches: rs1": 81, packets + "output: rs1": 80, packets + "drop: true": 81} {
			assert.Empty(t, verdict(keys, holdsFor), "%s: %s", name, keys)
			assert.Equal(t, broken, verdict(keys, 80+81-holdsFor), "%s: %s", name, keys)
		}
	}
}

func TestNoOverridePassesAGuard(t *testing.T) {
	secured := doc("sg", "secgroup", 150, `groups: {g: {egress: {protocol: udp}}}, ports: {name: h1, mac: "02:00:00:00:00:01", addresses: 10.0.0.1, groups: g}`)
	fast := func(priority int) string {
		return rawDoc("fast", priority, `override: true, match: 'inport == "h1" && ip4', actions: 'outport = "rs1"; output;'`)
	}
	assert.Contains(t, strings.Join(problems(t, fast(200), secured), "\n"), "error guard sg/")
	assert.Empty(t, problems(t, fast(100), secured))
}
