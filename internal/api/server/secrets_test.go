package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/module"
)

func routerWithSecret(priority int, secret string) string {
	return fmt.Sprintf(`name: edge
module: router
priority: %d
spec:
  interfaces:
  - {name: lan, address: 10.0.0.254/24, ports: [p1, p2]}
  services:
    metadata:
      address: 198.51.100.77
      upstream: http://127.0.0.1:1
      secret: %s
      instances: {id: one, address: 10.0.0.1}
`, priority, secret)
}

func (h holder) router() (detail client.TransactionDetail) {
	require.NoError(h.t, json.Unmarshal([]byte(h.gets(http.StatusOK, "GET /v1/transactions/edge", "")), &detail))
	return detail
}

func TestOnlyWritersSeeASecret(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(routerWithSecret(900, "hush-first"))
	c.Apply(routerWithSecret(200, "hush-first"))
	c.Apply(routerWithSecret(200, "hush-second"))
	c.Restart()
	rejected, err := c.Try(routerWithSecret(200, "hush-rejected") + "expect: {match: ip4, output: p9}\n")
	require.NoError(t, err)
	require.False(t, rejected.Accepted)
	for _, broken := range []string{"*hush-alias", "x\n      hush-key: y", "[hush-list]"} {
		_, err = c.Try(routerWithSecret(200, broken))
		require.Error(t, err)
	}

	reader := hold(t, c, client.Token{Name: "monitor", Role: client.TokenReadOnly})
	other := hold(t, c, client.Token{Name: "web", Role: client.TokenLimited, Transactions: []string{"web-*"}})
	var spec struct{ Paths map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(reader.gets(http.StatusOK, "GET /openapi.json", "")), &spec))
	for _, h := range []holder{reader, other} {
		for path := range spec.Paths {
			for _, revision := range []string{"1", "2", "3"} {
				path := strings.NewReplacer("{name}", "edge", "{revision}", revision).Replace(path)
				for _, line := range []string{"GET " + path, "POST " + path + "?dry_run=true"} {
					_, reply := h.ask(line, "")
					require.NotContains(t, reply, "hush", line)
				}
			}
		}
		require.Equal(t, routerWithSecret(200, `"(redacted)"`), h.router().Document)
		require.Contains(t, h.gets(http.StatusOK, "GET /v1/history/2", ""), "+priority: 200")
	}
	require.NotContains(t, c.Log(), "hush")

	team := hold(t, c, client.Token{Name: "team", Role: client.TokenLimited, Priorities: &client.PriorityRange{Min: 200, Max: 299}})
	require.Equal(t, routerWithSecret(200, "hush-second"), team.router().Document)
	require.Contains(t, team.gets(http.StatusOK, "GET /v1/history/3", ""), "hush-second")
	require.NotContains(t, team.gets(http.StatusOK, "GET /v1/history/1", ""), "hush", "that revision was beyond its limits")

	// A plan does not confirm a guess, by its verdict or by passing over a stale revision.
	for _, prefix := range []string{"", "revision: 1\n"} {
		for _, h := range []holder{reader, other} {
			_, right := h.ask(apply+"?dry_run=true", prefix+routerWithSecret(200, "hush-second"))
			_, wrong := h.ask(apply+"?dry_run=true", prefix+routerWithSecret(200, "hush-guess"))
			require.Equal(t, right, wrong)
		}
	}

	redacted := reader.router().Document
	require.Contains(t, reader.gets(http.StatusOK, apply+"?dry_run=true", redacted), `"unchanged"`)
	require.Contains(t, team.gets(http.StatusUnprocessableEntity, apply, redacted), `"line":11`)
	require.Equal(t, routerWithSecret(200, "hush-second"), team.router().Document)
}

func TestOldRevisionThatNoLongerBuildsKeepsItsSecret(t *testing.T) {
	t.Parallel()
	type spec struct {
		Key string `json:"key" secret:"true"`
	}
	var revoked atomic.Bool
	c := e2e.Start(t, module.New("tunnel", func(s spec) (*module.Transaction, error) {
		if revoked.Load() && s.Key == "hush-first" {
			return nil, fmt.Errorf("%s is too weak", s.Key)
		}
		return &module.Transaction{}, nil
	}))
	c.Apply("{name: t, module: tunnel, priority: 1, spec: {key: hush-first}}")
	c.Apply("{name: t, module: tunnel, priority: 1, spec: {key: hush-second}}")
	revoked.Store(true)
	reader := hold(t, c, client.Token{Name: "monitor", Role: client.TokenReadOnly})
	require.NotContains(t, reader.gets(http.StatusOK, "GET /v1/history/2", ""), "hush")
	require.Contains(t, reader.gets(http.StatusUnprocessableEntity, "POST /v1/history/1/rollback?dry_run=true", ""), "(redacted) is too weak")
}
