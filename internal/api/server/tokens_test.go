package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A holder makes requests with one token.
type holder struct {
	t      *testing.T
	c      *e2e.Controller
	secret string
}

func hold(t *testing.T, c *e2e.Controller, token client.Token) holder {
	created, err := c.Client.CreateToken(t.Context(), token)
	require.NoError(t, err)
	return holder{t, c, created.Secret}
}

// gets makes a request such as "GET /v1/tokens", which must have a status.
func (h holder) gets(status int, line, body string) string {
	h.t.Helper()
	got, reply := h.ask(line, body)
	require.Equal(h.t, status, got, "%s %s: %s", line, body, reply)
	return reply
}

func (h holder) ask(line, body string) (status int, reply string) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(h.t.Context(), method, h.c.URL+path, strings.NewReader(body))
	require.NoError(h.t, err)
	request.Header.Set("X-Auth-Token", h.secret)
	response, err := h.c.Client.HTTP.Do(request)
	require.NoError(h.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(h.t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(text)
}

const (
	apply   = "POST /v1/transactions"
	network = `{"network": {"name": "blue"}}`
)

func empty(name string, priority int) string {
	return fmt.Sprintf("name: %s\nmodule: flows\npriority: %d\nrules: []\n", name, priority)
}

func TestReadOnlyTokenChangesNothing(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(empty("fw", 1))
	reader := hold(t, c, client.Token{Name: "monitor", Role: client.TokenReadOnly})
	var spec struct {
		Paths map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(reader.gets(http.StatusOK, "GET /openapi.json", "")), &spec))
	for path, methods := range spec.Paths {
		for method := range methods {
			status, reply := reader.ask(strings.ToUpper(method)+" "+path, "")
			allowed := method == "get" && path != "/v1/tokens" && path != "/v1/backup" || strings.HasPrefix(path, "/v1/sync/")
			require.Equal(t, allowed, status != http.StatusForbidden, "%s %s: %s", method, path, reply)
		}
	}
	reader.gets(http.StatusOK, apply+"?dry_run=true", empty("new", 2))
	reader.gets(http.StatusOK, "POST /v1/history/0/rollback?dry_run=true", "")
	reader.gets(http.StatusForbidden, apply+"?dry_run=false&dry_run=true", empty("new", 2))
	reader.gets(http.StatusOK, "GET /v2.0/networks", "")
	require.Contains(t, reader.gets(http.StatusForbidden, "POST /v2.0/networks", network), `"NeutronError"`)
	reader.ask("GET /v2.0/security-groups", "") // For an admin this makes the default group.
	require.Equal(t, 1.0, c.Metric("flowpact_revision"))
}

func TestLimitedTokenStaysWithinItsLimits(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(empty("fw", 250), empty("web-guard", 900))
	team := hold(t, c, client.Token{
		Name: "web-team", Role: client.TokenLimited,
		Transactions: []string{"web-*", "shop"}, Modules: []string{"flows"}, Priorities: &client.PriorityRange{Min: 200, Max: 299},
	})
	team.gets(http.StatusOK, apply, empty("web-a", 200))
	team.gets(http.StatusOK, apply, empty("shop", 299))
	team.gets(http.StatusOK, "POST /v1/transactions/shop/rules", "{match: ip4, actions: drop;}")
	for _, refused := range []struct{ line, body, reason string }{
		{apply, empty("shopping", 210), "transactions web-*, shop"},
		{apply, empty("web-b", 199), "priorities 200 to 299"},
		{apply + "?dry_run=true", empty("web-b", 300), "priorities 200 to 299"},
		{apply, "{name: web-b, module: l2, priority: 210}", "modules flows"},
		{apply, "{name: web-b, module: switch, spec: {switch: edge}}", "do not include switch"},
		{apply, empty("web-b", 210) + "---\n" + empty("fw", 250), "may not change fw"},
		{apply, empty("web-guard", 210), "that one's is 900"},
		{"POST /v1/transactions/fw/rules", "{match: ip4, actions: drop;}", "may not change fw"},
		{"DELETE /v1/transactions/fw", "", "may not change fw"},
		{"DELETE /v1/transactions/web-guard", "", "that one's is 900"},
		{"POST /v1/history/0/rollback", "", "may not change"},
		{"POST /v1/tokens", `{"name": "mine", "role": "admin"}`, "only an admin"},
		{"GET /v1/backup", "", "only an admin"},
		{"POST /v2.0/networks", network, "do not include neutron"},
		{"POST /v1/import/port-forwardings", "id", "do not include neutron"},
	} {
		require.Contains(t, team.gets(http.StatusForbidden, refused.line, refused.body), refused.reason)
	}
	require.Equal(t, 4.0, c.Metric("flowpact_revision"))
	team.gets(http.StatusOK, "POST /v1/history/2/rollback", "")
	team.gets(http.StatusOK, "DELETE /v1/transactions/web-a", "")

	cloud := hold(t, c, client.Token{Name: "cloud", Role: client.TokenLimited, Modules: []string{"neutron"}})
	cloud.gets(http.StatusCreated, "POST /v2.0/networks", network)
	cloud.gets(http.StatusForbidden, apply, empty("any", 5))
	history, err := c.Client.History(t.Context(), client.HistoryFilter{})
	require.NoError(t, err)
	require.Equal(t, "cloud", history.Revisions[0].Author)
	require.Equal(t, "web-team", history.Revisions[1].Author)
}

func TestOnlyAnAdminForgetsASwitch(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	bridge := newBridge(ovstest.Start(t))
	c.Attach(bridge)
	limited := hold(t, c, client.Token{Name: "all-names", Role: client.TokenLimited, Transactions: []string{"*"}})
	limited.gets(http.StatusForbidden, "DELETE /v1/transactions/0000000000000001", "")
}

func TestTokensLastUntilRevokedAndAreStoredHashed(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	second := hold(t, c, client.Token{Name: "second", Role: client.TokenAdmin})
	c.Restart()
	require.NotContains(t, second.gets(http.StatusOK, "GET /v1/tokens", ""), "sha256")
	stored, err := os.ReadFile(filepath.Join(c.Config.StateDir, "state.db"))
	require.NoError(t, err)
	require.Contains(t, string(stored), `"second"`)
	for _, secret := range []string{second.secret, c.Server.Token()} {
		require.NotContains(t, string(stored)+c.Log(), secret)
	}

	for _, bad := range []string{
		`{"name": "second", "role": "admin"}`, `{"name": "admin", "role": "admin"}`, `{"name": "admin@a:1", "role": "admin"}`,
		`{"name": "a", "role": "root"}`, `{"name": "a", "role": "limited"}`, `{"name": "a", "role": "admin", "modules": ["lb"]}`,
		`{"name": "a", "role": "limited", "transactions": ["*-web"]}`, `{"name": "a", "role": "limited", "priorities": {"min": 2, "max": 1}}`,
	} {
		second.gets(http.StatusUnprocessableEntity, "POST /v1/tokens", bad)
	}
	second.gets(http.StatusOK, "DELETE /v1/tokens/second", "")
	second.gets(http.StatusUnauthorized, "GET /v1/transactions", "")
	second.gets(http.StatusUnauthorized, "GET /v2.0/networks", "")
}
