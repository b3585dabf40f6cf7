package server_test

import (
	"context"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// herald has a source that leases the next free address as it starts, and tries once more as it ends.
var herald = module.New("herald", func(struct{}) (*module.Transaction, error) {
	return &module.Transaction{Source: func(ctx context.Context, r module.Runtime) error {
		lease := func() error {
			n := byte(len(r.Leases()) + 1)
			return r.Grant(module.Lease{Address: netip.AddrFrom4([4]byte{10, 0, 0, n}), MAC: module.MAC{2, 5: n}, Expires: time.Now().Add(time.Hour)})
		}
		r.Log().Info("herald starts", "error", lease())
		<-ctx.Done()
		r.Log().Info("herald ends", "refused", lease() != nil)
		return nil
	}}, nil
})

func (p *process) awaitLog(text string) {
	ovstest.WaitFor(p.t, text, func() bool { return strings.Contains(p.log(), text) })
}

func TestASourceAndItsLeasesFollowTheLeader(t *testing.T) {
	t.Parallel()
	p := startPair(t, 1)
	old, follower := p.roles()
	follower.apply(`{name: feed, module: herald, priority: 900, spec: {}}`)
	old.awaitLog(`msg="herald starts" transaction=feed error=<nil>`)
	require.NotContains(t, follower.log(), "herald starts")

	old.pause()
	follower.awaitLog(`msg="herald starts" transaction=feed error=<nil>`)
	old.signal(syscall.SIGCONT)
	old.awaitLog(`msg="herald ends" transaction=feed refused=true`)

	leases, err := follower.Leases(t.Context(), client.LiveFilter{})
	require.NoError(t, err)
	var leased []string
	for _, lease := range leases.Items {
		leased = append(leased, lease.Address.String())
	}
	require.Equal(t, []string{"10.0.0.1", "10.0.0.2"}, leased)
	require.Equal(t, 1, strings.Count(old.log(), "herald starts"))
	require.NotContains(t, follower.log(), "herald ends")
}
