package scale

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
)

var registry, _ = build.NewRegistry(modules.All()...)

type rule struct {
	ID       string `json:"id,omitempty"`
	Stage    int    `json:"stage,omitempty"`
	Match    string `json:"match"`
	Actions  string `json:"actions"`
	Override bool   `json:"override,omitempty"`
	Fallback bool   `json:"fallback,omitempty"`
}

type doc struct {
	Name     string              `json:"name"`
	Module   string              `json:"module"`
	Priority int                 `json:"priority"`
	Shadowed string              `json:"shadowed"`
	After    []string            `json:"after,omitempty"`
	Sets     map[string][]string `json:"sets,omitempty"`
	Rules    []rule              `json:"rules"`
}

func list(name string, priority int, rules []rule) doc {
	return doc{Name: name, Module: "flows", Priority: priority, Shadowed: "keep", Rules: rules}
}

func (d doc) json(t testing.TB) []byte {
	text, err := json.MarshalIndent(d, "", " ")
	require.NoError(t, err)
	return text
}

func (d doc) build(t testing.TB) *conflict.Transaction {
	docs, err := document.Read(d.Name+".json", d.json(t))
	require.NoError(t, err)
	built, err := registry.Build(docs[0])
	require.NoError(t, err)
	return built.Transaction
}

// change judges and compiles a change that must be accepted, and in full.
func change(t testing.TB, p *compile.Program, c conflict.Change) (*compile.Program, *compile.Diff) {
	chain, verdict := p.Chain().Admit(c)
	for _, f := range verdict.Findings {
		if f.Severity == conflict.Error || f.Kind == conflict.Undecided {
			t.Fatal(f.Message, "\n", f.Witness)
		}
	}
	next, diff, err := p.Next(chain)
	if err != nil {
		t.Fatal(err)
	}
	return next, diff
}

func put(t testing.TB, p *compile.Program, docs ...doc) (*compile.Program, *compile.Diff) {
	var c conflict.Change
	for _, d := range docs {
		c.Put = append(c.Put, d.build(t))
	}
	return change(t, p, c)
}

// A maker draws rules like those of a large site, the same ones for the same seed.
type maker struct {
	*rand.Rand
	made int
}

func newMaker(seed uint64) *maker { return &maker{Rand: rand.New(rand.NewPCG(seed, 0))} }

// prefix draws a prefix of the given length in net.0.0.0/8.
func (m *maker) prefix(net byte, bits int) netip.Prefix {
	n := m.Uint32()
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{net, byte(n >> 16), byte(n >> 8), byte(n)}), bits).Masked()
}

func (m *maker) id() string {
	m.made++
	return fmt.Sprint("r", m.made)
}

// filter draws a rule of a firewall: two prefixes and, most often, a port or a range.
func (m *maker) filter() rule {
	r := rule{ID: m.id(), Actions: "next;"}
	r.Match = fmt.Sprintf("ip4.src == %s && ip4.dst == %s", m.prefix(10, 16+4*m.IntN(5)), m.prefix(20, 16+4*m.IntN(5)))
	switch port := 1 + m.IntN(2000); m.IntN(10) {
	case 0:
	case 1, 2:
		r.Match += fmt.Sprintf(" && %d <= udp.dst <= %d", port, port+m.IntN(100))
	default:
		r.Match += fmt.Sprint(" && tcp.dst == ", port)
	}
	if m.IntN(2) == 0 {
		r.Actions, r.Override = "drop;", true
	}
	return r
}

// rewrite returns a maker of rules that send a service in net.0.0.0/8 to a server.
func (m *maker) rewrite(net byte) func() rule {
	return func() rule {
		match := fmt.Sprintf("ip4.dst == %s && tcp.dst == %d", m.prefix(net, 32).Addr(), 1+m.IntN(60000))
		return rule{ID: m.id(), Match: match, Actions: fmt.Sprintf("ip4.dst = %s; next;", m.prefix(40, 32).Addr())}
	}
}

// route draws a route to servers.
func (m *maker) route() rule {
	match := fmt.Sprint("ip4.dst == ", m.prefix(40, 24+4*m.IntN(3)))
	return rule{ID: m.id(), Match: match, Actions: fmt.Sprintf(`outport = "p%d"; output;`, m.IntN(16))}
}

// A workload is documents, each with a way to draw one more rule for it.
type workload struct {
	docs []doc
	draw []func() rule
}

func (w *workload) add(d doc, n int, draw func() rule, last ...rule) {
	for range n {
		d.Rules = append(d.Rules, draw())
	}
	d.Rules = append(d.Rules, last...)
	w.docs, w.draw = append(w.docs, d), append(w.draw, draw)
}

// oneList is a firewall of n rules with a default.
func oneList(n int) (w workload) {
	w.add(list("fw", 100, nil), n, newMaker(1).filter, rule{ID: "default", Match: "ip4", Actions: `outport = "p1"; output;`})
	return w
}

// chainOfTen is n rules in six firewalls, three transactions that rewrite the
// destination, and routes that expect those edits and end in a default route.
func chainOfTen(n int) (w workload) {
	m := newMaker(2)
	for i := range 6 {
		w.add(list(fmt.Sprint("fw", i), 1000-i, nil), n/10, m.filter)
	}
	for i := range 3 {
		w.add(list(fmt.Sprint("lb", i), 500-i, nil), n/10, m.rewrite(byte(30+i)))
	}
	routes := list("routes", 100, nil)
	routes.After = []string{"*"}
	w.add(routes, n/10, m.route, rule{ID: "default", Match: "ip4", Actions: `outport = "p0"; output;`, Fallback: true})
	return w
}
