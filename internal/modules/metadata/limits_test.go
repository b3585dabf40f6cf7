package metadata

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBodyPastTheLimitIsRefused(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer upstream.Close()
	target, err := url.Parse(upstream.URL)
	require.NoError(t, err)
	handler := New(t.Context(), Settings{Upstream: target}).
		handler(t.Context(), Client{Instance: "one"}, netip.MustParseAddr("10.0.0.1"), slog.New(slog.DiscardHandler))
	for size, status := range map[int]int{1 << 20: http.StatusOK, 1<<20 + 1: http.StatusRequestEntityTooLarge} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/password", strings.NewReader(strings.Repeat("x", size))))
		require.Equal(t, status, reply.Code, "%d bytes", size)
	}
}
