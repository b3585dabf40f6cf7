package client_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

func TestRootFindsTheTokenOfWhoeverRanSudo(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root looks at other users' files")
	}
	address, caller := netip.MustParseAddrPort("127.0.0.1:1"), t.TempDir()
	t.Setenv("XDG_STATE_HOME", "")
	leave := func(home, token string) string {
		t.Setenv("HOME", home)
		path, err := client.TokenFile(address)
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(token+"\n"), 0o600))
		return path
	}
	callers, roots := leave(caller, "caller's"), leave(t.TempDir(), "stale")
	require.NoError(t, os.Chtimes(roots, time.Time{}, time.Now().Add(-time.Hour)))
	t.Setenv("SUDO_UID", "4321")
	t.Setenv("SUDO_HOME", caller)
	require.Equal(t, "stale", client.LocalToken(address), "a file that is not the caller's own was read")

	require.NoError(t, os.Chown(callers, 4321, 4321))
	require.Equal(t, "caller's", client.LocalToken(address))
	require.Empty(t, client.LocalToken(netip.MustParseAddrPort("127.0.0.1:2")))
}
