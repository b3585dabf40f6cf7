package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

// answering starts a server with one answer, which passes on each request's token.
func answering(t *testing.T, status int, body string) (address string, tokens <-chan string) {
	t.Helper()
	seen := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), seen
}

func apply(t *testing.T, status int, body string) (*client.Report, error) {
	t.Helper()
	address, _ := answering(t, status, body)
	c, err := client.New(address, "secret")
	require.NoError(t, err)
	return c.Delete(t.Context(), "fw")
}

func TestRejectionIsAReport(t *testing.T) {
	report, err := apply(t, http.StatusConflict, `{"accepted": false, "rules": 2, "findings": [{"rule": "b/x"}], "new": 1}`)
	require.NoError(t, err)
	require.Equal(t, &client.Report{Rules: 2, Findings: []client.Finding{{Rule: "b/x"}}}, report)
}

func TestProblemIsAnError(t *testing.T) {
	_, err := apply(t, http.StatusUnprocessableEntity,
		`{"status": 422, "detail": "bad input", "errors": [{"file": "a.yaml", "line": 3, "message": "no"}]}`)
	var problem *client.Error
	require.ErrorAs(t, err, &problem)
	require.EqualError(t, problem, "a.yaml:3: no\nbad input")
}

func TestAnotherServiceIsNoController(t *testing.T) {
	_, err := apply(t, http.StatusNotFound, `{"message": "not here"}`)
	require.ErrorContains(t, err, "no flowpact controller")
}

func TestBadServerAddress(t *testing.T) {
	for _, address := range []string{"", "ftp://127.0.0.1", "127.0.0.1:port", "http://"} {
		_, err := client.New(address, "")
		require.ErrorContains(t, err, "neither HOST:PORT nor", address)
	}
}

func TestTokenGoesOnlyToTheAddressThatItWasLeftFor(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	ours, sentToOurs := answering(t, http.StatusOK, "{}")
	other, sentToOther := answering(t, http.StatusOK, "{}")
	path, err := client.TokenFile(netip.MustParseAddrPort(ours))
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte("left\n"), 0o600))

	ask := func(server, token string) {
		t.Setenv("FLOWPACT_SERVER", server)
		t.Setenv("FLOWPACT_TOKEN", token)
		c, err := client.FromEnvironment()
		require.NoError(t, err)
		_, err = c.Switches(t.Context())
		require.NoError(t, err)
	}
	ask(ours, "")
	require.Equal(t, "left", <-sentToOurs)
	ask("http://"+strings.Replace(ours, "127.0.0.1", "localhost", 1)+"/", "")
	require.Equal(t, "left", <-sentToOurs)
	ask(ours, "given")
	require.Equal(t, "given", <-sentToOurs)
	ask(other, "")
	require.Empty(t, <-sentToOther)
}
