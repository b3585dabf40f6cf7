package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A pair is two controllers on one etcd, and a bridge that knows both.
type pair struct {
	t           testing.TB
	etcd        *etcdtest.Cluster
	controllers [2]*process
	bridge      *ovstest.Bridge
}

func startPair(t testing.TB, members int) *pair {
	lab, authority := ovstest.Start(t), certtest.New(t)
	p := &pair{t: t, etcd: etcdtest.Start(t, etcdtest.Options{Members: members, Authority: authority}), bridge: newBridge(lab)}
	own := authority.Issue("flowpact")
	for i := range p.controllers {
		p.controllers[i] = startProcess(t, authority, "--store", p.etcd.URL(), "--etcd-ca", authority.File, "--etcd-cert", own.Cert, "--etcd-key", own.Key)
	}
	lab.Vsctl("set-controller", p.bridge.Name, p.controllers[0].openFlow, p.controllers[1].openFlow)
	_, follower := p.roles()
	follower.awaitSync()
	follower.apply(route(2, "p2"))
	follower.awaitSync()
	require.Equal(t, []string{"p2"}, leaves(p.bridge, 2))
	return p
}

func (p *pair) roles() (leader, follower *process) {
	ovstest.WaitFor(p.t, "a leader", func() bool {
		leader, follower = p.controllers[0], p.controllers[1]
		if follower.metric("flowpact_leader") == "1" {
			leader, follower = follower, leader
		}
		return leader.metric("flowpact_leader") == "1"
	})
	return leader, follower
}

func TestFailoverRewritesNoFlow(t *testing.T) {
	t.Parallel()
	p := startPair(t, 1)
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		leader, follower := p.roles()
		flows, began := p.bridge.Flows(), time.Now()
		require.Equal(t, signal == syscall.SIGTERM, leader.end(signal))
		follower.awaitSync()
		t.Logf("%v: in sync after %v", signal, time.Since(began))
		require.Equal(t, "0", follower.metric("flowpact_flow_mods_total"))
		require.Equal(t, flows, p.bridge.Flows())

		// The token of a controller that is away is still good.
		other, err := client.New("https://"+follower.api, leader.token())
		require.NoError(t, err)
		other.HTTP = follower.HTTP
		(&process{t: t, Client: other}).apply(route(3+i, "p3"))
		follower.awaitSync()
		require.Equal(t, []string{"p3"}, leaves(p.bridge, 3+i))
		leader.start()
	}
}

func TestNewLeaderUndoesATrial(t *testing.T) {
	t.Parallel()
	p := startPair(t, 1)
	leader, follower := p.roles()
	report, err := leader.Apply(t.Context(), client.Change{Files: []client.File{{Content: route(3, "p3")}}, ConfirmSeconds: 2})
	require.NoError(t, err)
	require.Len(t, report.Trials, 1)
	leader.end(syscall.SIGKILL)
	ovstest.WaitFor(t, "the undoing", func() bool {
		history, err := follower.History(t.Context(), client.HistoryFilter{})
		return err == nil && history.Revisions[0].Undoes == report.Revision
	})
	follower.awaitSync()
	require.Empty(t, leaves(p.bridge, 3))
	require.Equal(t, []string{"p2"}, leaves(p.bridge, 2))
}

func TestMembersOutlastAFailover(t *testing.T) {
	t.Parallel()
	p := startPair(t, 1)
	leader, follower := p.roles()
	follower.apply(route(3, "p3"), route(4, "p3"),
		`{name: fw, module: firewall, priority: 100, spec: {default: allow, dynamic_sets: {ban: {within: 10.0.0.0/24}}, rules: {action: deny, to: $ban}}}`)
	for _, change := range []client.MemberChange{{Set: "fw/ban", Add: []string{"10.0.0.2"}}, {Set: "fw/ban", Add: []string{"10.0.0.3"}, TTLSeconds: 2}} {
		_, err := follower.ChangeMembers(t.Context(), change)
		require.NoError(t, err)
	}
	leader.end(syscall.SIGKILL)
	ovstest.WaitFor(t, "one member to expire", func() bool {
		members, err := follower.Members(t.Context(), "", client.LiveFilter{})
		return err == nil && members.Total == 1 && len(leaves(p.bridge, 3)) == 1
	})
	follower.awaitSync()
	require.Empty(t, leaves(p.bridge, 2))
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 4))
	_, err := follower.ChangeMembers(t.Context(), client.MemberChange{Set: "fw/ban", Remove: []string{"10.0.0.2"}})
	require.NoError(t, err)
	require.Equal(t, []string{"p2"}, leaves(p.bridge, 2))
}

func TestPausedLeaderWakesHarmless(t *testing.T) {
	t.Parallel()
	p := startPair(t, 1)
	old, follower := p.roles()

	// A change waits in the old leader's socket, to be the first thing that it sees.
	wrote, answered := make(chan struct{}), make(chan error, 1)
	asked := sync.OnceFunc(func() { close(wrote) })
	kept := *old.Client
	transport := old.HTTP.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = false
	defer transport.CloseIdleConnections()
	kept.HTTP = &http.Client{Transport: transport}
	_, err := kept.Transactions(t.Context())
	require.NoError(t, err)
	old.pause()
	go func() {
		ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { asked() }})
		_, err := kept.Apply(ctx, e2e.Change(route(4, "p2")))
		answered <- err
	}()
	<-wrote

	follower.apply(route(2, "p3"))
	follower.awaitSync()
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 2))
	old.signal(syscall.SIGCONT)
	require.NoError(t, <-answered, "it passes the change on")

	old.awaitSync()
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 2))
	require.Equal(t, []string{"p2"}, leaves(p.bridge, 4))
	history, err := old.History(t.Context(), client.HistoryFilter{})
	require.NoError(t, err)
	var changed []string
	for _, revision := range slices.Backward(history.Revisions) {
		changed = append(changed, revision.Documents[0].Name)
	}
	require.Equal(t, []string{"to-2", "to-2", "to-4"}, changed)
	require.Contains(t, old.log(), "no longer leading")
}

// A host that dies takes a member of etcd along, and closes no connection.
func TestLeaderAndAMemberGoSilent(t *testing.T) {
	t.Parallel()
	p := startPair(t, 3)
	leader, follower := p.roles()
	began := time.Now()
	leader.pause()
	p.etcd.Members[0].Pause()
	follower.awaitSync()
	t.Logf("in sync after %v", time.Since(began))
	require.Equal(t, "0", follower.metric("flowpact_flow_mods_total"))
	follower.apply(route(3, "p3"))
	follower.awaitSync()
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 3))
}

func TestEtcdLosesMembers(t *testing.T) {
	t.Parallel()
	p := startPair(t, 3)
	p.etcd.Members[0].Kill()
	p.controllers[0].apply(route(3, "p3"))

	p.etcd.Members[1].Kill()
	ovstest.WaitFor(t, "the leader to doubt", func() bool {
		return p.controllers[0].metric("flowpact_leader")+p.controllers[1].metric("flowpact_leader") == "00"
	})
	_, err := p.controllers[1].Apply(t.Context(), e2e.Change(route(4, "p3")))
	require.Equal(t, http.StatusServiceUnavailable, statusOf(err), err)
	require.Equal(t, []string{"p2"}, leaves(p.bridge, 2))

	p.etcd.Members[0].Restart()
	p.controllers[1].apply(route(5, "p3"))
	p.controllers[0].awaitSync()
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 3))
	require.Empty(t, leaves(p.bridge, 4))
	require.Equal(t, []string{"p3"}, leaves(p.bridge, 5))
}

// BenchmarkTakeover reports the time from a leader's end until the other controller has the switch in sync.
func BenchmarkTakeover(b *testing.B) {
	for _, n := range []int{100, 100_000} {
		rules := make([]string, n)
		for i := range rules {
			rules[i] = fmt.Sprintf(`{"match": "ip4.dst == 11.%d.%d.%d", "actions": "outport = \"p3\"; output;"}`, i>>16, i>>8&255, i&255)
		}
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			b.Run(fmt.Sprint(n, " rules/", signal), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					leader, follower := startPair(b, 1).roles()
					leader.apply(`{"name": "many", "module": "flows", "priority": 500, "rules": [` + strings.Join(rules, ",\n") + "]}")
					leader.awaitSync()
					b.StartTimer()
					leader.end(signal)
					follower.awaitSync()
					require.Equal(b, "0", follower.metric("flowpact_flow_mods_total"))
				}
			})
		}
	}
}
