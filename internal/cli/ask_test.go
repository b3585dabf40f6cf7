package cli

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

func TestACommandWaitsForAControllerThatIsStarting(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("FLOWPACT_TOKEN", "")
	token, err := client.TokenFile(netip.MustParseAddrPort(client.DefaultServer))
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(token), 0o700))

	synctest.Test(t, func(t *testing.T) {
		waited := func(server string) time.Duration {
			t.Setenv("FLOWPACT_SERVER", server)
			start := time.Now()
			awaitOwnController()
			return time.Since(start)
		}
		require.Zero(t, waited("elsewhere:1"))
		require.Equal(t, startWait, waited(""))
		time.AfterFunc(295*time.Millisecond, func() { _ = os.WriteFile(token, []byte("token"), 0o600) })
		require.Equal(t, 300*time.Millisecond, waited(""))
		require.Zero(t, waited(""))
	})
}
