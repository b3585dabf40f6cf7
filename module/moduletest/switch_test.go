package moduletest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

type recovering struct {
	module.Ignore
	rules []module.Learnt
}

func (r *recovering) Recover(rules []module.Learnt) { r.rules = rules }

func TestARestartKeepsLearntRulesAndNoTimer(t *testing.T) {
	sw := moduletest.NewSwitch(t, &module.Transaction{
		Rules: []module.Rule{{ID: "all", Match: module.Always, Actions: module.Drop, Learns: true}},
		React: func(module.Switch) module.Reactor { return &recovering{} },
	})
	rule := module.Learnt{Key: "k", Refines: "all", Match: module.IP4, Actions: module.Flood, Memo: "why"}
	require.NoError(t, sw.Learn(rule))
	sw.After(time.Second, func() { t.Error("a timer outlived its reactor") })
	before := sw.Reactor

	sw.Restart()
	sw.Advance(time.Minute)
	require.NotSame(t, before, sw.Reactor)
	require.Equal(t, []module.Learnt{rule}, sw.Reactor.(*recovering).rules)
	require.Len(t, sw.Learnt, 1)
}
