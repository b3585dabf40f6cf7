package traffic_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

var (
	modelSeed   = flag.Uint64("model.seed", 1, "the seed of the chains that are compared with the model")
	modelRounds = flag.Int("model.rounds", 8, "how many chains are compared with the model")
)

// A policy is a chain of the built-in modules, as the manual describes them.
type policy struct {
	outside string
	// backend and forwardee are hosts, or empty if there is no such document.
	backend, forwardee string
	// admitted holds the ports that the group of s1 admits. It is nil if s1 is not secured.
	admitted []int
	pingable bool
	// fallback is the firewall's default, or empty if there is none.
	fallback         string
	list             []listed
	switched, mirror bool
	// kind is the router's type, if the servers are on a second switch.
	kind string
}

// A listed is a rule of the firewall. A zero field fits anything.
type listed struct {
	action, in, out, protocol string
	port                      int
}

// A probe is a request to a host, or to one of the addresses that stand for one.
type probe struct {
	from, to, protocol string
	port               int
	ipv6               bool
}

var addresses = map[string][2]string{
	"c": {"10.0.0.1", "fd00::1"}, "s1": {"10.0.1.1", "fd01::1"}, "s2": {"10.0.1.2", "fd01::2"}, "wan": {"10.0.2.1"},
	"vip": {"10.0.9.9", "fd09::9"}, "forward": {"10.0.9.8"}, "floating": {"10.0.2.10"},
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func drawPolicy(random *rand.Rand) policy {
	p := policy{
		outside: pick(random, routed, masquerade, floating), backend: pick(random, "", "s1", "s2", "s2"), forwardee: pick(random, "", "s1", "s2"),
		admitted: pick(random, nil, []int{}, []int{80}, []int{22, 80}), fallback: pick(random, "", "allow", "allow", "deny"),
		switched: random.IntN(4) > 0, mirror: random.IntN(3) == 0, pingable: random.IntN(2) == 0,
	}
	for range 3 {
		r := listed{
			pick(random, "allow", "allow", "deny"), pick(random, "", "", "c", "wan", "s2"), pick(random, "", "", "s1", "s2", "c"),
			pick(random, "tcp", "udp", "[tcp, udp]", "[icmp, udp]"), pick(random, 0, 22, 80),
		}
		if strings.Contains(r.protocol, "icmp") {
			r.port = 0
		}
		p.list = append(p.list, r)
	}
	return p
}

func (p policy) documents(s1 *netlab.Host) []document {
	all := []document{router("s1, s2", p.outside)}
	if p.kind != "" {
		all[0] = router("s1, s2", p.outside+", type: "+p.kind)
	}
	add := func(wanted bool, d document) {
		if wanted {
			all = append(all, d)
		}
	}
	var services, forwardings, admitted, rules []string
	for _, protocol := range []string{"tcp", "udp"} {
		for family, vip := range addresses["vip"] {
			services = append(services, fmt.Sprintf("{vip: %q, protocol: %s, port: 80, backends: %q}", vip, protocol, addresses[p.backend][family]))
		}
		forwardings = append(forwardings, fmt.Sprintf("{protocol: %s, ports: 22, to: %q}", protocol, addresses[p.forwardee][0]))
		for _, port := range p.admitted {
			admitted = append(admitted, fmt.Sprintf("{protocol: %s, ports: %d}", protocol, port))
		}
	}
	if p.pingable {
		admitted = append(admitted, "{protocol: icmp}")
	}
	for _, r := range p.list {
		rule := fmt.Sprintf("{action: %s, protocol: %s, in_port: %s, out_port: %s, ports: %d}", r.action, r.protocol, r.in, r.out, r.port)
		rules = append(rules, strings.NewReplacer("in_port: ,", "", "out_port: ,", "", "ports: 0", "").Replace(rule))
	}
	add(p.admitted != nil, belowBalancer(secured(s1, strings.Join(admitted, ", "))))
	add(p.mirror, raw("mirror", 400, `{match: ip, override: true, actions: 'clone { outport = "mon"; output; }; next;'}`))
	add(p.fallback != "", doc("firewall", 300, "default: "+p.fallback+", rules: ["+strings.Join(rules, ", ")+"]"))
	add(p.forwardee != "", doc("portforward", 220, "address: 10.0.9.8, forwardings: ["+strings.Join(forwardings, ", ")+"]"))
	add(p.backend != "", doc("lb", 200, "services: ["+strings.Join(services, ", ")+"]"))
	add(p.switched, l2)
	return all
}

func belowBalancer(d document) document {
	return document{d.name, strings.Replace(d.text, "priority: 300", "priority: 150", 1)}
}

// server returns the host that answers a probe, or "" if none does.
func (p policy) server(q probe) string {
	server := q.to
	switch q.to {
	case "vip":
		server = p.backend
	case "forward":
		server = p.forwardee
	case "floating":
		if server = ""; p.outside == floating {
			server = "s1"
		}
	}
	neighbours := q.from != server && strings.HasPrefix(q.from, "s") && strings.HasPrefix(server, "s")
	admitted := p.admitted == nil || slices.Contains(p.admitted, q.port) || q.protocol == "icmp" && p.pingable
	if neighbours && !p.switched || server == "s1" && !admitted {
		return ""
	}
	verdict := p.fallback
	for _, r := range slices.Backward(p.list) {
		if p.fallback != "" && (r.in == "" || r.in == q.from) && (r.out == "" || r.out == server) && r.isAbout(q) {
			verdict = r.action
		}
	}
	if verdict == "deny" {
		return ""
	}
	return server
}

func (r listed) isAbout(q probe) bool {
	return strings.Contains(r.protocol, q.protocol) && (r.port == 0 || r.port == q.port)
}

// needsBothPorts reports whether rules with in_port and with out_port are about a probe. Across a tunnel, the manual lets it be dropped.
func (p policy) needsBothPorts(q probe) bool {
	return p.fallback != "" && slices.ContainsFunc(p.list, func(r listed) bool { return r.in != "" && r.isAbout(q) }) &&
		slices.ContainsFunc(p.list, func(r listed) bool { return r.out != "" && r.isAbout(q) })
}

func allProbes() (probes []probe) {
	for _, from := range []string{"c", "s1", "s2", "wan"} {
		for to, address := range addresses {
			for protocol, ports := range map[string][]int{"tcp": {22, 80}, "udp": {22, 80}, "icmp": {0}} {
				for _, port := range ports {
					if to == from || to == "vip" && port != 80 || to == "forward" && port != 22 || to == "floating" && from != "wan" {
						continue
					}
					if probes = append(probes, probe{from, to, protocol, port, false}); address[1] != "" && from != "wan" {
						probes = append(probes, probe{from, to, protocol, port, true})
					}
				}
			}
		}
	}
	return probes
}

func (q probe) host() string {
	if q.ipv6 {
		return addresses[q.to][1]
	}
	return addresses[q.to][0]
}

func (q probe) address() string { return net.JoinHostPort(q.host(), fmt.Sprint(q.port)) }

// echoName answers each datagram with itself and the host's name.
func echoName(h *netlab.Host, port int) {
	conn := h.ListenUDP(fmt.Sprint(":", port))
	go func() {
		datagram := make([]byte, 100)
		for {
			size, from, err := conn.ReadFrom(datagram)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(append(datagram[:size], h.Name...), from) // The client notices.
		}
	}()
}

// askAgain returns who answers the next datagram of a stream, or "".
func askAgain(stream net.Conn, question string, timeout time.Duration) string {
	answer := make([]byte, 100)
	_ = stream.SetDeadline(time.Now().Add(timeout))
	for _, err := stream.Write([]byte(question)); err != nil && !os.IsTimeout(err); { // It reports an ICMP error about an earlier one first.
		_, err = stream.Write([]byte(question))
	}
	for {
		size, err := stream.Read(answer)
		if name, answers := strings.CutPrefix(string(answer[:size]), question); answers || os.IsTimeout(err) {
			return name
		}
	}
}

func TestChainsDoWhatTheManualSays(t *testing.T) {
	t.Run("one switch", func(t *testing.T) {
		s := newSite(t)
		compareWithModel(t, s, s, "")
	})
	t.Run("across a tunnel", func(t *testing.T) {
		near, far := newFabric(t)
		compareWithModel(t, near, far, "legacy", "distributed")
	})
}

// compareWithModel has the servers on the site far. The UDP streams stay open while the chain changes under them.
func compareWithModel(t *testing.T, s, far *site, kinds ...string) {
	hosts := map[string]*netlab.Host{"c": s.host("c", 0, 1), "s1": far.host("s1", 1, 1), "s2": far.host("s2", 1, 2), "wan": s.host("wan", 2, 1)}
	s.host("mon", 3, 1)
	for _, h := range hosts {
		h.Sysctl("net.ipv4.tcp_max_tw_buckets", "0") // Behind SNAT, one client may get the port that another has just closed.
		for _, port := range []int{22, 80} {
			h.Serve("tcp", uint16(port))
			echoName(h, port)
		}
	}
	probes, streams := allProbes(), map[probe]net.Conn{}
	for _, q := range probes {
		if q.protocol == "udp" {
			streams[q] = dialUDP(t, hosts[q.from], q.address())
		}
	}
	random, answered := rand.New(rand.NewPCG(*modelSeed, 0)), 0
	for round := range *modelRounds {
		p := drawPolicy(random)
		p.kind = pick(random, kinds...)
		documents := p.documents(hosts["s1"])
		s.run(documents...)
		far.sw.Appctl("revalidator/purge")
		for _, h := range hosts {
			h.IP("neighbour flush all") // A question that the last chain left unanswered must be asked again.
		}
		var wg sync.WaitGroup
		for _, q := range probes {
			if q.from == "wan" && hosts[q.to] != nil && p.outside != routed {
				continue // The manual does not say what becomes of the replies to an inside address behind SNAT.
			}
			if p.kind == "legacy" && q.from[0] == 's' && hosts[q.to] == nil {
				continue // The manual names as a limit a translated packet that comes back to its switch.
			}
			want, timeout := p.server(q), silence
			if want != "" && p.kind != "" && p.needsBothPorts(q) {
				continue
			} else if want != "" {
				timeout, answered = netlab.Patience, answered+1
			}
			wg.Go(func() {
				var got string
				switch q.protocol {
				case "udp":
					got = askAgain(streams[q], fmt.Sprint(round, ":"), timeout)
				case "tcp":
					greeting, _ := hosts[q.from].Ask("tcp", q.address(), timeout) // A failure names no server.
					got = greeting.Server
				case "icmp":
					if hosts[q.from].Ping(q.host(), timeout) == nil {
						got = strings.Replace(q.to, "floating", "s1", 1)
					}
				}
				assert.Equal(t, want, got, "%+v", q)
			})
		}
		wg.Wait()
		require.False(t, t.Failed(), "round %d: %v", round, documents)
	}
	assert.Greater(t, answered, *modelRounds*len(probes)/8)
}
