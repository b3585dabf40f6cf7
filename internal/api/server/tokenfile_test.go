package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/e2e"
)

func TestTokenFileAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	path := filepath.Join(c.Config.StateDir, server.TokenName)
	for _, content := range []string{"\xff\xfea\x00b\x00\r\x00\n\x00", "\ufeffab\r\n"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		c.Restart()
		require.Equal(t, "ab", c.Server.Token())
	}
	pasted, err := client.New(c.URL, "\ufeffab\r")
	require.NoError(t, err)
	pasted.HTTP = c.Client.HTTP
	_, err = pasted.Transactions(t.Context())
	require.NoError(t, err)

	c.Stop()
	for _, content := range []string{"# the admin's token\nab\n", "\x00\x00\x00"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := server.Open(t.Context(), c.Config)
		require.ErrorContains(t, err, "admin.token is not one line of text")
	}
}
