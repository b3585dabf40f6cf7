package oracle_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/oracle"
	"github.com/flowpact/flowpact/module/moduletest"
)

// A drawing makes a network of two switches. The hosts 1 and 2 are on the ports c1 and c2 of a, and 4 and 5 on s4 and s5 of b.
// The addresses 3, 6 and 7 are for translations.
type drawing struct {
	*rand.Rand
	ipv6 bool
}

func among[T any](d drawing, options ...T) T { return options[d.IntN(len(options))] }

func (d drawing) address(n byte) netip.Addr {
	if d.ipv6 {
		return netip.AddrFrom16([16]byte{0xfd, 15: n})
	}
	return netip.AddrFrom4([4]byte{10, 0, 0, n})
}

// prefix returns the one that leaves some bits of an address open.
func (d drawing) prefix(n byte, open int) netip.Prefix {
	return netip.PrefixFrom(d.address(n), d.address(n).BitLen()-open).Masked()
}

func (d drawing) filter(ports ...string) (steps []oracle.Step) {
	for range d.IntN(4) {
		d := drawing{d.Rand, d.ipv6 != (d.IntN(8) == 0)}
		some := func() netip.Prefix { return among(d, netip.Prefix{}, d.prefix(byte(1+d.IntN(7)), d.IntN(2))) }
		steps = append(steps, oracle.Step{
			InPort: among(d, append(ports, "", "")...), From: some(), To: some(), Port: among[uint16](d, 0, 0, 80, 81, 1000),
			State: among(d, "", "", oracle.New, oracle.Invalid, oracle.Reply), Drop: d.IntN(3) > 0,
		})
	}
	return steps
}

// translation returns a stage that takes only requests.
func (d drawing) translation() []oracle.Step {
	port := among[uint16](d, 80, 80, 81)
	return among(d, nil, nil,
		[]oracle.Step{{To: d.prefix(among[byte](d, 6, 7, 7), 0), Port: port, DNAT: d.address(among[byte](d, 2, 4, 4, 5, 6))}},
		[]oracle.Step{{To: d.prefix(6, 1), Port: port, DNAT: d.address(4)}},
		[]oracle.Step{{From: d.prefix(1, 0), Port: port, SNAT: d.address(3)}})
}

func (d drawing) chain(link string, hosts map[byte]string, ports ...string) [][]oracle.Step {
	var wires []oracle.Step
	for n := range byte(8) {
		if port := hosts[n]; port != "" {
			wires = append(wires, oracle.Step{To: d.prefix(n, 0), Output: port})
		}
	}
	stages := [][]oracle.Step{d.filter(ports...), d.translation(), d.filter(ports...), d.translation(), append(wires, oracle.Step{To: d.prefix(0, 3), Output: link})}
	if d.IntN(4) == 0 { // A fast path, which may skip what translates a reply back.
		stages = slices.Insert(stages, d.IntN(4), []oracle.Step{{To: d.prefix(among[byte](d, 1, 3), 0), Output: among(d, ports...)}})
	}
	return stages
}

func ruleOf(s oracle.Step) string {
	tests, actions := []string{"tcp"}, "next;"
	test := func(wanted bool, format string, values ...any) {
		if wanted {
			tests = append(tests, fmt.Sprintf(format, values...))
		}
	}
	family := map[bool]string{false: "ip4", true: "ip6"}
	test(s.InPort != "", "inport == %q", s.InPort)
	test(s.From.IsValid(), "%s.src == %v", family[s.From.Addr().Is6()], s.From)
	test(s.To.IsValid(), "%s.dst == %v", family[s.To.Addr().Is6()], s.To)
	test(s.Port != 0, "tcp.dst == %d", s.Port)
	test(s.State != "", "%s", s.State)
	switch {
	case s.Drop:
		actions = "drop;"
	case s.Output != "":
		actions = fmt.Sprintf("outport = %q; output;", s.Output)
	case s.DNAT.IsValid():
		actions = fmt.Sprintf("ct_dnat(%v);", s.DNAT)
	case s.SNAT.IsValid():
		actions = fmt.Sprintf("ct_snat(%v);", s.SNAT)
	}
	return fmt.Sprintf("{match: '%s', actions: '%s'}", strings.Join(tests, " && "), actions)
}

func documentsOf(n oracle.Network) string {
	text := "--- {name: a, module: switch, spec: {links: {up: {switch: b, port: down}}}}\n--- {name: b, module: switch, spec: {}}\n"
	for _, name := range []string{"a", "b"} {
		for stage, steps := range n.Chains[name] {
			var rules []string
			for _, s := range steps {
				rules = append(rules, ruleOf(s))
			}
			text += fmt.Sprintf("--- {name: %s%d, module: flows, priority: %d, switches: %[1]s, after: '*', shadowed: keep, rules: [%[4]s]}\n", name, stage, 100-stage, strings.Join(rules, ", "))
		}
	}
	return text
}

func TestTheEngineAgreesOnConnections(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(16, 2)), map[string]int{}
	from := oracle.Socket{Switch: "a", Port: "c1"}
	up, down := oracle.Socket{Switch: "a", Port: "up"}, oracle.Socket{Switch: "b", Port: "down"}
	for round := range 700 {
		d := drawing{random, round%2 == 1}
		network := oracle.Network{Links: map[oracle.Socket]oracle.Socket{up: down, down: up}, Chains: map[string][][]oracle.Step{
			"a": d.chain("up", map[byte]string{1: "c1", 2: "c2"}, "c1", "c2", "up"),
			"b": d.chain("down", map[byte]string{4: "s4", 5: "s5"}, "s4", "s5", "down"),
		}}
		var expected, broken []string
		for i := range 6 {
			called, ports, target := among(d, []byte{2}, []byte{4}, []byte{7}, []byte{6}, []byte{4, 7}), among(d, []uint16{80}, []uint16{80}, []uint16{80, 81}), among(d, "s4", "s4", "c2")
			var to []string
			reaches, never := true, true
			for _, n := range called {
				to = append(to, fmt.Sprintf("%q", d.address(n)))
				for _, port := range ports {
					syn := oracle.Tuple{From: netip.AddrPortFrom(d.address(1), 1000), To: netip.AddrPortFrom(d.address(n), port)}
					server, answered := network.Connect(from, syn)
					reaches, never = reaches && server.Port == target && answered, never && server.Port != target && network.Stray(from, syn).Port != target
					seen[fmt.Sprint(d.ipv6, server.Switch, answered, n > 5)]++
				}
			}
			for key, holds := range map[string]bool{"reaches": reaches, "never_reaches": never} {
				expected = append(expected, fmt.Sprintf("{id: %s%d, in_port: c1, from: %q, to: [%s], protocol: tcp, source_ports: 1000, ports: %d-%d, %[1]s: %[7]s}",
					key, i, d.address(1), strings.Join(to, ", "), ports[0], ports[len(ports)-1], target))
				if !holds {
					broken = append(broken, fmt.Sprintf("expectation policy/%s%d", key, i))
				}
			}
		}
		slices.Sort(expected)
		text := documentsOf(network) + "--- {name: policy, module: flows, priority: 1, switches: a, rules: [], expect: [\n  " + strings.Join(expected, ",\n  ") + "]}\n"
		report, err := moduletest.Check(text)
		require.NoError(t, err, text)
		var found []string
		var said string
		for _, f := range report.Findings {
			if strings.HasPrefix(f.Rule, "policy/") && f.Severity == client.SeverityError {
				found, said = append(found, fmt.Sprint(f.Kind, " ", f.Rule)), said+f.Message+": "+f.Witness+"\n"
			}
		}
		require.ElementsMatch(t, broken, found, "round %d:\n%s%s", round, said, text)
	}
	require.Len(t, seen, 20, "in both versions of IP, with and without a translation, a connection is lost, or arrives on either switch and is answered or not: %v", seen)
}
