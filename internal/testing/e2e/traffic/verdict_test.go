package traffic_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

// A fault kills the services of one transaction. It edits a policy, and then the text of its documents.
type fault struct {
	name, victim string
	isError      bool
	plant        func(*policy)
	edits        []string
}

var faults = []fault{
	{name: "none", plant: func(*policy) {}},
	{"a closed port", "lb", false, func(p *policy) { p.backend, p.admitted = "s1", []int{22} }, nil},
	{"a missing route", "lb", true, func(p *policy) { p.backend, p.outside, p.fallback = "s2", isolated, "" }, []string{`backends: "10.0.1.2"`, `backends: "10.0.7.2"`}},
	{
		"a wrong order", "portforward", true, func(p *policy) { p.backend, p.forwardee, p.outside, p.fallback = "s2", "vip", isolated, "" },
		[]string{"priority: 220", "priority: 180", `to: "10.0.9.9"`, `to: "10.0.9.9", to_ports: 80`},
	},
}

var witnessed = regexp.MustCompile(`ip[46]\.dst == (\S+) .*(tcp|udp)\.dst == (\d+)`)

// Each service with no finding answers some host, and one with a finding answers none. No closed port of a group answers.
func TestTrafficAgreesWithTheVerdict(t *testing.T) {
	s := newSite(t)
	hosts := map[string]*netlab.Host{"c": s.host("c", 0, 1), "s1": s.host("s1", 1, 1), "s2": s.host("s2", 1, 2), "wan": s.host("wan", 2, 1)}
	s.host("mon", 3, 1)
	for _, h := range hosts {
		for _, port := range []int{22, 80} {
			h.Serve("tcp", uint16(port))
			echoName(h, port)
		}
	}
	answers := func(q probe) bool {
		var wg sync.WaitGroup
		var answered atomic.Bool
		for name, h := range hosts {
			if name == q.to || name == "wan" && q.ipv6 {
				continue
			}
			wg.Go(func() {
				if q.protocol == "udp" && askAgain(dialUDP(t, h, q.address()), "?", silence) != "" {
					answered.Store(true)
				} else if q.protocol == "tcp" {
					if _, err := h.Ask("tcp", q.address(), silence); err == nil {
						answered.Store(true)
					}
				}
			})
		}
		wg.Wait()
		return answered.Load()
	}

	random := rand.New(rand.NewPCG(*modelSeed, 1))
	for round := range *modelRounds {
		p, planted := drawPolicy(random), faults[round%len(faults)]
		planted.plant(&p)
		documents, text := p.documents(hosts["s1"]), ""
		for i, d := range documents {
			documents[i].text = strings.NewReplacer(planted.edits...).Replace(d.text)
			text += "--- " + documents[i].text + "\n"
		}
		t.Logf("round %d, %s:\n%s", round, planted.name, text)
		report, err := moduletest.Check(text)
		require.NoError(t, err)
		require.Equal(t, planted.isError, !report.Accepted, moduletest.Problems(report))
		if report.Accepted {
			s.run(documents...)
		} else {
			s.runRefused(fmt.Sprint("round-", round), planted.victim, documents)
		}
		for _, h := range hosts {
			h.IP("neighbour flush all")
		}

		flagged, dead := map[string]bool{}, []string{}
		for _, f := range report.Findings {
			if txn, _, _ := strings.Cut(f.Rule, "/"); f.Kind == "service" && txn != "router" {
				flagged[txn], dead = true, append(dead, strings.Join(witnessed.FindStringSubmatch(f.Witness)[1:], " "))
			}
		}
		require.True(t, planted.victim == "" || flagged[planted.victim], moduletest.Problems(report))
		var wg sync.WaitGroup
		for _, q := range allProbes() {
			service := map[string]bool{"vip": p.backend != "" && !flagged["lb"], "forward": p.forwardee != "" && !flagged["portforward"]}[q.to]
			closed := q.to == "s1" && p.admitted != nil && !slices.Contains(p.admitted, q.port)
			switch {
			case q.from != "c" || q.protocol == "icmp":
			case service:
				wg.Go(func() { ovstest.WaitFor(t, fmt.Sprintf("an answer to %+v", q), func() bool { return answers(q) }) })
			case closed || slices.Contains(dead, fmt.Sprint(q.host(), " ", q.protocol, " ", q.port)):
				wg.Go(func() { assert.False(t, answers(q), "%+v", q) })
			}
		}
		wg.Wait()
		require.False(t, t.Failed())
	}
}

// runRefused installs documents that conflict. One is for a description, which the switch gets only once they are accepted.
func (s *site) runRefused(description, apart string, documents []document) {
	for i, d := range documents {
		where := s.sw.ID
		if d.name == apart {
			where = description
		}
		documents[i].text = strings.Replace(d.text, "module:", fmt.Sprintf("switches: %q, module:", where), 1)
	}
	s.run(documents...)
	s.sw.Vsctl("set", "Bridge", netlab.Bridge, "other_config:dp-desc="+description)
	s.sw.Appctl("bridge/reconnect")
	s.sw.WaitFor(s.controller, "run them all", func(sw client.Switch) bool { return sw.InSync && sw.Description == description })
	s.sw.Appctl("revalidator/purge")
}
