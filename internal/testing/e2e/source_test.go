package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

// A run is one call of a source, which the test drives.
type run struct {
	module.Runtime
	ctx  context.Context
	word string
	do   chan func() error
}

// puppet is a module whose source does what it is told, and returns only then.
func puppet(runs chan<- run) module.Module {
	return module.New("puppet", func(spec struct {
		Word   string `json:"word"`
		Secret string `json:"secret" secret:"true"`
	},
	) (*module.Transaction, error) {
		return &module.Transaction{
			DynamicSets: map[string]module.DynamicSet{"bad": {Within: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}},
			Rules:       []module.Rule{{ID: "bad", Match: module.InSet(module.IP4Src, "bad"), Actions: module.Drop, Override: true}},
			Source: func(ctx context.Context, r module.Runtime) error {
				this := run{r, ctx, spec.Word, make(chan func() error)}
				runs <- this
				return (<-this.do)()
			},
		}, nil
	})
}

func (r run) end() { r.do <- func() error { return nil } }

func (s *gateSite) awaitStatus(name, text string) {
	s.t.Helper()
	ovstest.WaitFor(s.t, "the status "+text, func() bool {
		txn, err := s.Client.Transaction(s.t.Context(), name)
		require.NoError(s.t, err)
		return strings.Contains(strings.Join(txn.Status, "\n"), text)
	})
}

func TestASourceLivesAsLongAsItsDocument(t *testing.T) {
	t.Parallel()
	runs := make(chan run, 1)
	s := newGateSite(t, puppet(runs))
	document := func(priority int, word string) string {
		return fmt.Sprintf("{name: feed, module: puppet, priority: %d, spec: {word: %s, secret: correct-horse}}", priority, word)
	}
	_, err := s.Client.Plan(t.Context(), e2e.Change(document(300, "planned")))
	require.NoError(t, err)
	s.Apply(document(300, "one"))
	first := <-runs
	require.Equal(t, "one", first.word, "a plan starts nothing")

	require.NoError(t, first.Add("bad", 0, netip.MustParsePrefix("192.0.2.7/32")))
	assert.Empty(t, s.passing("192.0.2.7"))
	assert.ErrorContains(t, first.Add("bad", 0, netip.MustParsePrefix("10.0.0.0/8")), "not within")
	first.SetStatus("fed by\ncorrect-horse")
	first.SetGauge("age", 1.5)
	first.Count("polls", 2)
	first.Event("saw it", netip.MustParseAddr("192.0.2.7"))
	reports, err := s.Client.Modules(t.Context(), client.LiveFilter{})
	require.NoError(t, err)
	assert.Equal(t, []client.ModuleReport{{
		Transaction: "feed", Module: "puppet", Status: []string{"fed by (redacted)"},
		Gauges: map[string]float64{"age": 1.5}, Counters: map[string]uint64{"polls": 2}, Sets: map[string]int{"bad": 1},
	}}, reports.Items)
	assert.EqualValues(t, 2, s.Metric(`flowpact_module_count_total{name="polls",transaction="feed"}`))
	events, err := s.Client.Events(t.Context(), client.EventFilter{Rule: "feed", Address: "192.0.2.7"})
	require.NoError(t, err)
	require.Len(t, events.Events, 1)
	assert.Equal(t, "saw it", events.Events[0].Message)

	// Its changes meet the judge.
	require.NoError(t, first.Apply(`{name: made, module: flows, priority: 200, rules: {match: udp, actions: drop;, override: true}}`))
	history, err := s.Client.History(t.Context(), client.HistoryFilter{})
	require.NoError(t, err)
	assert.Equal(t, "source:feed", history.Revisions[0].Author)
	rejection, rejected := errors.AsType[module.Rejection](first.Apply(`{name: past, module: flows, priority: 400, rules: {match: ip4, actions: 'outport = "srv"; output;'}}`))
	require.True(t, rejected)
	assert.Equal(t, "feed/bad", rejection.Findings[0].Rule)

	s.Apply(document(301, "one"))
	require.NoError(t, first.ctx.Err(), "its spec is the same")

	// One that hangs holds up no change, can do nothing more, and is left behind.
	s.Apply(document(301, "two"))
	<-first.ctx.Done()
	assert.Error(t, first.Add("bad", 0, netip.MustParsePrefix("192.0.2.8/32")))
	assert.Error(t, first.Apply("", "made"))
	second := <-runs
	first.end()
	assert.Equal(t, "two", second.word)
	assert.Len(t, second.Members("bad"), 1)

	second.Go(func() { panic("boom") })
	<-second.ctx.Done()
	second.end()
	s.awaitStatus("feed", "its source has failed, and will be started again: it panicked: boom")
	(<-runs).do <- func() error { panic("again") }
	third := <-runs
	assert.Empty(t, s.passing("192.0.2.7"))
	s.Delete("feed")
	<-third.ctx.Done()
	third.end()
}

func TestASourceHasTheRightsOfItsAuthor(t *testing.T) {
	t.Parallel()
	runs := make(chan run, 1)
	s := newGateSite(t, puppet(runs))
	created, err := s.Client.CreateToken(t.Context(), client.Token{Name: "team", Role: client.TokenLimited, Transactions: []string{"team-*"}})
	require.NoError(t, err)
	team, err := client.New(s.URL, created.Secret)
	require.NoError(t, err)
	_, err = team.Apply(t.Context(), e2e.Change("{name: team-feed, module: puppet, priority: 300}"))
	require.NoError(t, err)
	source := <-runs
	defer source.end()

	const own = "{name: team-rules, module: flows, priority: 200, rules: []}"
	assert.NoError(t, source.Apply(own))
	assert.ErrorContains(t, source.Apply("", "wire"), "token team may not change wire")
	_, err = s.Client.DeleteToken(t.Context(), "team")
	require.NoError(t, err)
	assert.ErrorContains(t, source.Apply(own), "revoked")
	_, err = s.Client.CreateToken(t.Context(), client.Token{Name: "team", Role: client.TokenAdmin})
	require.NoError(t, err)
	assert.ErrorContains(t, source.Apply("", "wire"), "token team")
}

// marker notes the low bits of a source port in a register of its own, and tells of it in a later stage.
func marker(seen chan<- module.Packet) module.Module {
	return module.New("marker", func(spec struct {
		Value uint32 `json:"value"`
	},
	) (*module.Transaction, error) {
		mark := module.Register("mark")
		return &module.Transaction{
			Registers: map[string]int{"mark": 8},
			Rules: []module.Rule{
				{ID: "set", Match: module.And(module.TCP.Match(), mark.Is(0)), Actions: module.Do(mark.Set(spec.Value), module.Next)},
				{ID: "tell", Stage: 1, Match: mark.Is(spec.Value), Actions: module.Do(module.Notify, module.Next), Learns: true},
			},
			React: func(sw module.Switch) module.Reactor { return teller{sw: sw, seen: seen} },
		}, nil
	})
}

// A teller passes packets on to the test, and drops what their senders send later.
type teller struct {
	module.Ignore
	sw   module.Switch
	seen chan<- module.Packet
}

func (r teller) PacketIn(p module.Packet) {
	host := p.Headers().Src
	if err := r.sw.Learn(module.Learnt{Key: host.String(), Refines: "tell", Match: module.IP4Src.Is(host), Actions: module.Drop}); err != nil {
		r.sw.Live().SetStatus(err.Error())
	}
	r.seen <- p
}

func TestNamedRegistersGetFreeBits(t *testing.T) {
	t.Parallel()
	seen := make(chan module.Packet, 8)
	s := newGateSite(t, marker(seen))
	check := func(host string) {
		t.Helper()
		require.NotEmpty(t, s.passing(host))
		first, second := <-seen, <-seen
		assert.ElementsMatch(t, []map[string]uint32{{"mark": 7}, {"mark": 200}}, []map[string]uint32{first.Named, second.Named})
		assert.Equal(t, host, first.Headers().Src.String())
		assert.EqualValues(t, 22, first.Headers().DstPort)
	}
	report := s.Apply("{name: a, module: marker, priority: 300, spec: {value: 7}}", "{name: b, module: marker, priority: 200, spec: {value: 200}}")
	assert.Empty(t, moduletest.Problems(report))
	check("192.0.2.1")

	// Rules that come later and pick those very bits move the modules aside.
	report = s.Apply("{name: raw, module: flows, priority: 400, rules: {match: ip4, actions: 'reg0 = 0xffffffff; reg1[20..31] = 0xfff; next;'}}")
	assert.Empty(t, moduletest.Problems(report))
	check("192.0.2.2")
	s.WaitForLearnt("a", 2)
	s.WaitForLearnt("b", 2)
	s.Restart()
	assert.Zero(t, s.Metric("flowpact_flow_mods_total"))

	_, err := s.Try("{name: all, module: flows, priority: 500, rules: {match: arp, actions: 'xxreg0 = 1; xxreg1 = 1; reg8 = 1; reg9 = 1; next;'}}")
	assert.ErrorContains(t, err, "no register has 8 bits free for reg.mark")
}

func TestALearntDropOverAPass(t *testing.T) {
	t.Parallel()
	seen := make(chan module.Packet, 64)
	s := newGateSite(t, marker(seen))
	expects := func(name, from string, priority int) string {
		return fmt.Sprintf("{name: %s, module: flows, priority: %d, rules: [], expect: {id: in, in_port: wan, from: %s, to: 10.0.0.22, protocol: tcp, reaches: srv}}", name, priority, from)
	}
	s.Apply("{name: once, module: marker, priority: 300, spec: {value: 1}}", expects("office", "192.0.2.0/24", 5))
	hosts := []string{"203.0.113.7", "192.0.2.7"}
	assert.Equal(t, hosts, s.passing(hosts...))
	s.awaitStatus("once", "the drop would break the expectation office/in")
	s.WaitForLearnt("once", 1)
	assert.Equal(t, hosts[1:], s.passing(hosts...))

	s.Apply(expects("partner", "203.0.113.0/24", 6))
	assert.Equal(t, hosts, s.passing(hosts...), "a drop gives way to an expectation that comes later")
}
