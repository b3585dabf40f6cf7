package e2e_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/e2e"
)

// curl makes a request such as "GET /healthz", with headers such as "Accept: */*".
func curl(t *testing.T, c *e2e.Controller, line string, body io.Reader, headers ...string) (status int, reply string) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL+path, body)
	require.NoError(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := c.Client.HTTP.Do(request)
	require.NoError(t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, string(text)
}

func TestEveryDocumentedRouteNeedsTheToken(t *testing.T) {
	c := e2e.Start(t)
	status, text := curl(t, c, "GET /openapi.json", nil)
	require.Equal(t, http.StatusOK, status)
	var spec struct {
		Paths map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(text), &spec))
	require.Contains(t, slices.Collect(maps.Keys(spec.Paths)), "/v1/changes")
	manual, err := os.ReadFile("../../../docs/api.md")
	require.NoError(t, err)

	token := c.Server.Token()
	for path, methods := range spec.Paths {
		for method := range methods {
			line := strings.ToUpper(method) + " " + path
			require.Contains(t, string(manual), "`"+line+"`")
			for _, header := range []string{"Accept: */*", "Authorization: Bearer ", "Authorization: Basic " + token, "X-Auth-Token: " + token + "x"} {
				status, _ := curl(t, c, line, nil, header)
				require.Equal(t, http.StatusUnauthorized, status, "%s with %s", line, header)
			}
		}
	}
}

func TestToken(t *testing.T) {
	c := e2e.Start(t)
	path := filepath.Join(c.Config.StateDir, server.TokenName)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	token := strings.TrimSpace(string(content))

	for _, header := range []string{"Authorization: Bearer " + token, "X-Auth-Token: " + token} {
		status, reply := curl(t, c, "GET /v1/transactions", nil, header)
		require.Equal(t, http.StatusOK, status)
		require.JSONEq(t, `{"revision": 0, "transactions": []}`, reply)
	}
	for _, open := range []string{"GET /healthz", "GET /metrics"} {
		status, _ := curl(t, c, open, nil)
		require.Equal(t, http.StatusOK, status)
	}
	require.NotContains(t, c.Log(), token)
}

func TestPlainFileAsTheBody(t *testing.T) {
	c := e2e.Start(t)
	for _, step := range []struct {
		line, body string
		status     int
		reply      string
	}{
		{"POST /v1/transactions?dryrun=true", routes, http.StatusUnprocessableEntity, "query.dryrun"},
		{"POST /v1/transactions?dry_run=true", routes, http.StatusOK, `"plans"`},
		{"GET /v1/transactions/routes", "", http.StatusNotFound, `no transaction is named`},
		{"POST /v1/transactions", routes, http.StatusOK, `"findings":[]`},
		{"POST /v1/transactions", block("late", "priority: 1", "10.0.0.1"), http.StatusConflict, `"accepted":false`},
		{"POST /v1/transactions?file=a.yaml", "name: a\nmodul: flows", http.StatusUnprocessableEntity, `"file":"a.yaml","line":2`},
		{"POST /v1/transactions", `{"name": "j", "module": "flows", "priority": 7, "rules": []}`, http.StatusOK, `"revision":2`},
		{"POST /v1/transactions", "", http.StatusBadRequest, "body"},
		{"DELETE /v1/transactions/routes", "", http.StatusOK, `"op":"removed"`},
		{"POST /v1/changes", `{"delete": ["j"]}`, http.StatusOK, `"op":"removed"`},
		{"GET /v1/transaction", "", http.StatusNotFound, `"detail":"there is no route GET /v1/transaction;`},
		{"PUT /v1/switches", "", http.StatusMethodNotAllowed, `"status":405`},
	} {
		status, reply := curl(t, c, step.line, strings.NewReader(step.body),
			"X-Auth-Token: "+c.Server.Token(), "Content-Type: application/x-www-form-urlencoded")
		require.Equal(t, step.status, status, "%s: %s", step.line, reply)
		require.Contains(t, reply, step.reply, step.line)
	}
}

func TestBadChanges(t *testing.T) {
	c := e2e.Start(t)
	for body, want := range map[string]int{
		`{"files": [`:        http.StatusBadRequest,
		`{}`:                 http.StatusUnprocessableEntity,
		`{"remove": ["fw"]}`: http.StatusUnprocessableEntity,
	} {
		status, reply := curl(t, c, "POST /v1/changes", strings.NewReader(body), "X-Auth-Token: "+c.Server.Token())
		require.Equal(t, want, status, "%s: %s", body, reply)
	}
}

// blanks is an endless file.
type blanks struct{}

func (blanks) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestRequestSizeIsLimited(t *testing.T) {
	c := e2e.Start(t)
	status, _ := curl(t, c, "POST /v1/transactions", io.LimitReader(blanks{}, 32<<20+1), "X-Auth-Token: "+c.Server.Token())
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
}
