package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// A gateSite has hosts outside, and a server at 10.0.0.22 or fd00::22 behind the port srv.
type gateSite struct {
	*e2e.Controller
	t      testing.TB
	lab    *ovstest.Lab
	bridge *ovstest.Bridge
	port   uint16
}

const wanToServer = `{name: wire, module: flows, priority: 1, rules: [
  {match: 'inport == "wan"', actions: 'outport = "srv"; output;'}, {match: 'inport == "srv"', actions: 'outport = "wan"; output;'}]}`

func newGateSite(t testing.TB, extra ...module.Module) *gateSite {
	s := &gateSite{t: t, lab: ovstest.Start(t), Controller: e2e.Start(t, extra...), port: 1000}
	s.bridge = s.lab.Bridge("br0", ovstest.BridgeOptions{Description: "gate", Ports: []string{"wan", "srv"}})
	s.Attach(s.bridge)
	s.Apply(wanToServer)
	return s
}

func withSets(rules, more string) string {
	return fmt.Sprintf(`{name: fw, module: firewall, priority: 300, %s spec: {default: allow, rules: [%s],
  dynamic_sets: {banned: {within: [0.0.0.0/0, "::/0"]}, friends: {within: 10.1.0.0/16}}}}`, more, rules)
}

const banning = "{id: ban, action: deny, from: $banned}"

// passing returns those of some hosts whose new connections reach the server.
func (s *gateSite) passing(hosts ...string) (passed []string) {
	s.lab.Appctl("revalidator/wait")
	for _, host := range hosts {
		server := ovstest.NewHost("02:00:00:00:00:22", "10.0.0.22")
		if strings.Contains(host, ":") {
			server = ovstest.NewHost("02:00:00:00:00:22", "fd00::22")
		}
		if s.port++; len(s.bridge.Send("wan", ovstest.TCP(ovstest.NewHost("02:00:00:00:00:01", host), server, s.port, 22, ovstest.SYN))) > 0 {
			passed = append(passed, host)
		}
	}
	return passed
}

func (s *gateSite) change(change client.MemberChange) *client.Report {
	s.t.Helper()
	report, err := s.Client.ChangeMembers(s.t.Context(), change)
	require.NoError(s.t, err)
	return report
}

func (s *gateSite) add(set string, members ...string) {
	s.t.Helper()
	report := s.change(client.MemberChange{Set: set, Add: members})
	require.True(s.t, report.Accepted, "%+v", report.Findings)
	require.True(s.t, report.Switches[0].Committed, report.Switches[0].Reason)
}

func (s *gateSite) members() (all []string) {
	list, err := s.Client.Members(s.t.Context(), "", client.LiveFilter{})
	require.NoError(s.t, err)
	for _, m := range list.Items {
		all = append(all, m.Prefix.String())
	}
	return all
}

func TestMembersComeAndGo(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	revision := s.Apply(withSets(banning, "")).Revision
	hosts := []string{"192.0.2.7", "192.0.2.8", "198.51.100.9", "fd07::7", "fd08::8"}
	assert.Equal(t, hosts, s.passing(hosts...))

	s.add("fw/banned", "192.0.2.7", "198.51.100.0/24", "fd07::/16", "::ffff:192.0.2.7")
	assert.Equal(t, []string{"192.0.2.8", "fd08::8"}, s.passing(hosts...))
	traced, err := s.Client.Trace(t.Context(), `inport == "wan" && ip4.src == 198.51.100.9`, "")
	require.NoError(t, err)
	assert.Equal(t, "drop", traced.Ways[0].End)
	assert.EqualValues(t, 3, s.Metric(`flowpact_set_members{set="fw/banned"}`))

	// They outlast a restart with no flow-mod, the loss of the switch's flows, and a change that moves their rule.
	s.Restart()
	assert.Zero(t, s.Metric("flowpact_flow_mods_total"))
	s.bridge.Ofctl("del-flows", "table=249")
	ovstest.WaitFor(t, "the repair", func() bool { return s.Metric("flowpact_drift_repairs_total") >= 3 })
	assert.Equal(t, []string{"192.0.2.8", "fd08::8"}, s.passing(hosts...))
	report := s.change(client.MemberChange{Set: "fw/banned", Remove: []string{"198.51.100.0/24", "203.0.113.1"}})
	assert.Equal(t, client.Counts{Removed: 1}, *report.Members)
	assert.Equal(t, revision, report.Revision)
	s.Apply(withSets("{action: deny, to: $banned}, "+banning, ""), strings.Replace(withSets(banning, ""), "name: fw, module: firewall, priority: 300", "name: a, module: firewall, priority: 400", 1))
	assert.Equal(t, []string{"192.0.2.8", "198.51.100.9", "fd08::8"}, s.passing(hosts...))
	s.add("fw/banned", "10.0.0.22")
	assert.Equal(t, []string{"fd08::8"}, s.passing(hosts...))

	// A range that shrinks loses those outside it, and a document that goes loses all.
	s.Apply(strings.Replace(withSets(banning, ""), `[0.0.0.0/0, "::/0"]`, "192.0.2.0/24", 1))
	assert.Equal(t, []string{"192.0.2.7/32"}, s.members())
	s.Delete("fw", "a")
	s.Apply(withSets(banning, ""))
	assert.Empty(t, s.members())
	assert.Equal(t, hosts, s.passing(hosts...))
	assert.NotContains(t, strings.Join(s.bridge.Flows(), "\n"), "192.0.2.7")
}

func TestAMemberExpires(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	s.Apply(withSets(banning, ""))
	s.change(client.MemberChange{Set: "fw/banned", Add: []string{"192.0.2.7", "192.0.2.8"}, TTLSeconds: 1})
	s.change(client.MemberChange{Set: "fw/banned", Add: []string{"192.0.2.8"}, TTLSeconds: 3600})
	ovstest.WaitFor(t, "the member to expire", func() bool { return len(s.members()) == 1 && s.passing("192.0.2.7") != nil })
	assert.Empty(t, s.passing("192.0.2.8"), "it was renewed")

	s.change(client.MemberChange{Set: "fw/banned", Add: []string{"192.0.2.9"}, TTLSeconds: 1})
	s.Stop()
	ovstest.WaitFor(t, "the switch to end the ban by itself", func() bool { return s.passing("192.0.2.9") != nil })
	s.Restart()
	assert.Equal(t, []string{"192.0.2.8/32"}, s.members())
}

func TestTheSwitchKeepsAMembersTime(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	s.Apply(withSets(banning, ""))
	flow := func() string {
		return regexp.MustCompile(`cookie=(\w+).*hard_timeout=(\d+)`).FindString(s.bridge.Ofctl("dump-flows", "table=249,ip,nw_src=192.0.2.7"))
	}
	timeout := func() int {
		_, text, _ := strings.Cut(flow(), "hard_timeout=")
		seconds, err := strconv.Atoi(text)
		require.NoError(t, err)
		return seconds
	}
	ban := client.MemberChange{Set: "fw/banned", Add: []string{"192.0.2.7"}, TTLSeconds: 600}
	s.change(ban)
	first := timeout()
	ovstest.WaitFor(t, "a flow that comes later to get only the time that is left", func() bool {
		s.Apply(withSets("", ""))
		s.Apply(withSets(banning, ""))
		return timeout() < first-1
	})
	s.Restart()
	assert.Zero(t, s.Metric("flowpact_flow_mods_total"))

	old, _, _ := strings.Cut(flow(), ",")
	s.bridge.Disconnect()
	s.WaitForSwitch(s.bridge, "be away", func(sw client.Switch) bool { return !sw.Connected })
	s.change(ban)
	s.Attach(s.bridge)
	assert.NotContains(t, flow(), old, "a renewal that the switch has missed")
}

func TestUsesOfDynamicSetsThatCannotBeJudged(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, module.New("hairpin", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{
			DynamicSets: map[string]module.DynamicSet{"s": {Within: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}}},
			Rules:       []module.Rule{{Match: `inport == "wan" && ip4.src == $s`, Actions: `ip4.src = 192.0.2.8; outport = "@loop"; output;`}},
		}, nil
	}))
	_, err := c.Try("{name: h, module: hairpin, priority: 1}")
	assert.ErrorContains(t, err, `edits addresses and outputs to "@loop" cannot name a dynamic set`)
	_, err = c.Try(withSets(banning, "shadowed: promote,"))
	assert.ErrorContains(t, err, "keep their order")
}

func TestEachUseOfADynamicSet(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	const friend, bannedFriend, stranger, banned = "10.1.0.1", "10.1.0.2", "10.1.0.3", "192.0.2.7"
	s.Apply(withSets(banning, ""))
	s.add("fw/friends", friend, bannedFriend)
	s.add("fw/banned", bannedFriend, banned)
	for rules, want := range map[string][]string{
		"{action: allow, from: $friends}, " + banning:                           {friend, bannedFriend, stranger},
		"{action: deny, not_from: $friends}":                                    {friend, bannedFriend},
		"{action: deny, from: [$banned, " + stranger + "]}":                     {friend},
		"{action: deny, from: $banned, not_from: $friends}":                     {friend, bannedFriend, stranger},
		"{action: deny, not_from: [$friends, $banned]}":                         {friend, bannedFriend, banned},
		"{action: deny, from: $banned, out_port: srv}":                          {friend, stranger},
		"{action: allow, from: $friends, out_port: srv}, {action: deny}":        {friend, bannedFriend},
		"{action: deny, from: $banned, protocol: tcp, ports: [21, 22, 80-999]}": {friend, stranger},
		"{action: deny, from: $banned, protocol: udp}":                          {friend, bannedFriend, stranger, banned},
	} {
		s.Apply(withSets(rules, ""))
		assert.Equal(t, want, s.passing(friend, bannedFriend, stranger, banned), rules)
	}
}

func TestMembersCannotBreakAnExpectation(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	const office = "expect: [{id: office, in_port: wan, from: 192.0.2.0/24, to: 10.0.0.22, protocol: tcp, ports: 22, reaches: srv}"
	s.Apply(withSets(banning+", {action: allow, from: $friends}, {action: deny, from: 10.1.0.0/16}",
		office+", {id: guests, in_port: wan, from: 10.1.9.0/24, never_reaches: srv}],"))
	refused := func(set, member, rule, address string) {
		t.Helper()
		report := s.change(client.MemberChange{Set: set, Add: []string{"10.1.3.3", member}})
		require.False(t, report.Accepted, member)
		assert.Equal(t, rule, report.Findings[0].Rule)
		assert.Contains(t, report.Findings[0].Witness, address)
	}
	s.add("fw/banned", "203.0.113.7")
	s.add("fw/banned", "192.0.3.0/24", "10.0.0.22") // The server's replies pass as such.
	s.add("fw/friends", "10.1.8.255")
	refused("fw/banned", "192.0.2.9", "fw/office", "192.0.2.9")
	refused("fw/banned", "192.0.0.0/16", "fw/office", "192.0.2.")
	refused("fw/friends", "10.1.9.1", "fw/guests", "10.1.9.1")
	assert.Len(t, s.members(), 4)
	assert.Equal(t, []string{"192.0.2.9"}, s.passing("192.0.2.9", "10.1.9.1"))

	// Nor can a new expectation come that a member breaks.
	partner := `{name: partner, module: flows, priority: 5, rules: [], expect: {id: in, in_port: wan, from: 203.0.113.0/24, to: 10.0.0.22, protocol: tcp, reaches: srv}}`
	report, err := s.Try(partner)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	assert.Contains(t, report.Findings[0].Witness, "203.0.113.7")
	s.change(client.MemberChange{Set: "fw/banned", Remove: []string{"203.0.113.7"}})
	s.Apply(partner)
	refused("fw/banned", "203.0.113.7", "partner/in", "203.0.113.7")

	// Without state, a ban of the server would drop its replies.
	s.Delete("partner", "fw")
	s.Apply(strings.Replace(withSets(banning, office+"],"), "default: allow", "default: allow, stateful: false", 1))
	refused("fw/banned", "10.0.0.22", "fw/office", "10.0.0.22")
}

func TestWhoMayChangeMembers(t *testing.T) {
	t.Parallel()
	s := newGateSite(t)
	s.Apply(withSets(banning, ""))
	for token, want := range map[*client.Token]int{
		{Name: "reader", Role: client.TokenReadOnly}:                                http.StatusForbidden,
		{Name: "web", Role: client.TokenLimited, Transactions: []string{"web-*"}}:   http.StatusForbidden,
		{Name: "fail2ban", Role: client.TokenLimited, Transactions: []string{"fw"}}: http.StatusOK,
	} {
		created, err := s.Client.CreateToken(t.Context(), *token)
		require.NoError(t, err)
		holder, err := client.New(s.URL, created.Secret)
		require.NoError(t, err)
		_, err = holder.ChangeMembers(t.Context(), client.MemberChange{Set: "fw/banned", Add: []string{"192.0.2.7"}})
		status := http.StatusOK
		if refusal, refused := errors.AsType[*client.Error](err); refused {
			status = refusal.Status
		}
		assert.Equal(t, want, status, token.Name)
	}

	// A limited token's expectation is no veto over another's set.
	created, err := s.Client.CreateToken(t.Context(), client.Token{Name: "team", Role: client.TokenLimited, Transactions: []string{"team"}})
	require.NoError(t, err)
	team, err := client.New(s.URL, created.Secret)
	require.NoError(t, err)
	report, err := team.Apply(t.Context(), e2e.Change(`{name: team, module: firewall, priority: 5,
		spec: {default: allow, stateful: false, dynamic_sets: {own: {within: 203.0.113.0/24}}, rules: {action: deny, from: $own}},
		expect: {in_port: wan, from: 203.0.113.9, to: 10.0.0.22, protocol: tcp, reaches: srv}}`))
	require.NoError(t, err)
	require.True(t, report.Accepted)
	s.add("team/own", "203.0.113.8")
	assert.False(t, s.change(client.MemberChange{Set: "team/own", Add: []string{"203.0.113.9"}}).Accepted)
	s.add("fw/banned", "203.0.113.9")
}

// BenchmarkMember times one addition among 100,000 members, from the API call until the switch has committed.
func BenchmarkMember(b *testing.B) {
	for name, expect := range map[string]string{
		"plain":     "",
		"expecting": "expect: {in_port: wan, from: 192.0.2.0/24, to: 10.0.0.22, protocol: tcp, ports: 22, reaches: srv},",
	} {
		b.Run(name, func(b *testing.B) {
			s, n := newGateSite(b), uint32(0)
			s.Apply(withSets(banning, expect))
			next := func() string {
				n++
				spread := n * 2654435761
				return netip.AddrFrom4([4]byte{byte(spread>>24)%128 + 1, byte(spread >> 16), byte(spread >> 8), byte(spread)}).String()
			}
			all := make([]string, 100_000)
			for i := range all {
				all[i] = next()
			}
			began := time.Now()
			s.add("fw/banned", all...)
			load := time.Since(began)
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				s.add("fw/banned", next())
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(load.Seconds(), "s-to-load")
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "median-us")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-us")
		})
	}
}
