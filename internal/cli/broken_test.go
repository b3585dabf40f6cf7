package cli_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/cli"
)

func TestChangeThatGetsNoAnswerMayHaveBeenMade(t *testing.T) {
	dying := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dying.Close()
	t.Setenv("FLOWPACT_SERVER", dying.URL)
	t.Setenv("FLOWPACT_TOKEN", "token")

	var out strings.Builder
	require.Equal(t, 3, cli.Run(t.Context(), []string{"delete", "fw"}, cli.Streams{Out: &out, Err: &out}, nil))
	require.Contains(t, out.String(), "whole or not at all")
	require.NotContains(t, out.String(), "flowpact serve")
}

func TestAnUnknownAuthorityIsNotTakenForAMissingController(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	t.Setenv("FLOWPACT_SERVER", server.URL)
	t.Setenv("FLOWPACT_TOKEN", "token")

	var out strings.Builder
	require.Equal(t, 3, cli.Run(t.Context(), []string{"list"}, cli.Streams{Out: &out, Err: &out}, nil))
	require.Contains(t, out.String(), "Set FLOWPACT_CA")
}
