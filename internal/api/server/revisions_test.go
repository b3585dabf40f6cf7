package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
)

func TestIfMatch(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(empty("fw", 1))
	c.Apply(empty("fw", 2))
	send := func(line, ifMatch, body string) (status int, etag string) {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, c.URL+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"X-Auth-Token": {c.Server.Token()}, "If-Match": {ifMatch}}
		response, err := c.Client.HTTP.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode, response.Header.Get("ETag")
	}
	_, etag := send("GET /v1/transactions/fw", "", "")
	require.Equal(t, `"2"`, etag)
	for _, step := range []struct {
		line, ifMatch, body string
		status              int
	}{
		{apply, `"1"`, empty("fw", 3), 412},
		{apply + "?dry_run=true", `"1"`, empty("fw", 3), 412},
		{apply, `"0"`, empty("fw", 3), 412},
		{apply, "*", empty("new", 3), 412},
		{"POST /v1/transactions/fw/rules", `"1"`, "{match: tcp, actions: drop;}", 412},
		{"DELETE /v1/transactions/fw", `"1"`, "", 412},
		{"POST /v1/changes", `"1"`, `{"delete": ["fw"]}`, 412},
		{apply, etag, empty("fw", 3) + "---\n" + empty("new", 4), 422},
		{apply, `"two"`, empty("fw", 3), 400},
		{"POST /v1/history/1/rollback", etag, "", 400},
		{apply, `"1", ` + etag, empty("fw", 3), 200},
		{"POST /v1/transactions/fw/rules", "*", "{match: tcp, actions: drop;}", 200},
		{"DELETE /v1/transactions/fw", `"4"`, "", 200},
		{apply, `"0"`, empty("fw", 3), 200},
	} {
		status, _ := send(step.line, step.ifMatch, step.body)
		require.Equal(t, step.status, status, step)
	}
}

func TestRacingEditorsLoseNothing(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(empty("fw", 1))
	const editors = 8
	var editing sync.WaitGroup
	for i := range editors {
		editing.Go(func() {
			for {
				txn, err := c.Client.Transaction(t.Context(), "fw")
				if !assert.NoError(t, err) {
					return
				}
				_, err = c.Client.IfRevision(txn.Revision).Apply(t.Context(), client.Change{Files: []client.File{{Content: fmt.Sprintf("%s# editor %d\n", txn.Document, i)}}})
				if statusOf(err) != http.StatusPreconditionFailed {
					assert.NoError(t, err)
					return
				}
			}
		})
	}
	editing.Wait()
	txn, err := c.Client.Transaction(t.Context(), "fw")
	require.NoError(t, err)
	require.Equal(t, editors, strings.Count(txn.Document, "# editor"))
}
