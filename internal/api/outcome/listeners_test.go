package outcome

import (
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/module"
)

type listener struct {
	module.Module
	told func(module.Rejection)
}

func (l listener) Rejected(r module.Rejection) { l.told(r) }

func listening(name string, told func(module.Rejection)) module.Module {
	return listener{module.New[struct{}](name, nil), told}
}

func start(t *testing.T, modules ...module.Module) (listeners, *strings.Builder) {
	registry, err := build.NewRegistry(modules...)
	require.NoError(t, err)
	log := &strings.Builder{}
	return listenersOf(registry, slog.New(slog.NewTextHandler(log, nil))), log
}

// rejecting returns a verdict on one transaction of each module.
func rejecting(name string, modules ...string) *client.Report {
	verdict := &client.Report{Findings: []client.Finding{
		{Severity: client.SeverityError, Kind: "intersection", Rule: "a/1", By: []string{"b/2"}, Witness: "tcp"},
		{Severity: client.SeverityNote, Kind: "redundancy"},
	}}
	for _, m := range modules {
		verdict.Transactions = append(verdict.Transactions, client.TransactionChange{Op: client.Added, Name: name, Module: m})
	}
	return verdict
}

func TestAModuleIsToldOfItsOwnRejectionsOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []module.Rejection
		set, _ := start(t, listening("mine", func(r module.Rejection) { told = append(told, r) }))
		accepted, own := rejecting("accepted", "mine"), rejecting("a", "mine", "other")
		accepted.Accepted = true
		set.tell(accepted)
		set.tell(rejecting("b", "other"))
		set.tell(own)
		synctest.Wait()
		require.Equal(t, []module.Rejection{{
			Transactions: []string{"a"},
			Findings:     []module.Finding{{Kind: "intersection", Rule: "a/1", By: []string{"b/2"}, Witness: "tcp"}},
		}}, told)

		told[0].Findings[0].By[0] = "scribbled"
		require.Equal(t, []string{"b/2"}, own.Findings[0].By)
	})
}

func TestAModuleThatPanicsOrExitsIsToldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		set, log := start(t, listening("moody", func(r module.Rejection) {
			switch told = append(told, r.Transactions...); r.Transactions[0] {
			case "panic":
				panic("boom")
			case "exit":
				runtime.Goexit()
			}
		}))
		names := []string{"panic", "exit", "calm"}
		for _, name := range names {
			set.tell(rejecting(name, "moody"))
		}
		synctest.Wait()
		require.Equal(t, names, told)
		require.Contains(t, log.String(), "module=moody panic=boom")
	})
}

func TestAModuleThatHangsHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		var slow, quick []string
		set, log := start(t,
			listening("slow", func(r module.Rejection) { <-release; slow = append(slow, r.Transactions...) }),
			listening("quick", func(r module.Rejection) { quick = append(quick, r.Transactions...) }))
		for i := range 100 {
			set.tell(rejecting(strconv.Itoa(i), "slow", "quick"))
			synctest.Wait()
		}
		require.Len(t, quick, 100)
		close(release)
		synctest.Wait()
		require.Equal(t, quick[:65], slow)
		require.Equal(t, 35, strings.Count(log.String(), "is not told"))
	})
}
