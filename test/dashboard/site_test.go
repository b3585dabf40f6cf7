package dashboard_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	visitor = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	guest   = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.66")
	service = ovstest.NewHost("02:00:00:00:00:09", "10.0.9.9")
)

// A site is a controller that runs testdata/site.yaml on the switches edge and core.
type site struct {
	*e2e.Controller
	t    *testing.T
	lab  *ovstest.Lab
	edge *ovstest.Bridge
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, lab: ovstest.Start(t), Controller: e2e.Start(t)}
	s.edge = s.lab.Bridge("edge", ovstest.BridgeOptions{DatapathID: 1, Description: "edge", Ports: []string{"uplink", "s1", "s2"}})
	s.Attach(s.edge, s.lab.Bridge("core", ovstest.BridgeOptions{DatapathID: 2, Description: "core"}))
	require.True(t, s.submit("site.yaml").Accepted)
	return s
}

func document(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(content)
}

func (s *site) submit(name string) *client.Report {
	s.t.Helper()
	report, err := s.Client.Apply(s.t.Context(), client.Change{Files: []client.File{{Name: name, Content: document(s.t, name)}}})
	require.NoError(s.t, err)
	return report
}

func (s *site) reject(names ...string) {
	s.t.Helper()
	for _, name := range names {
		require.False(s.t, s.submit(name).Accepted, name)
	}
}

func (s *site) readOnlyToken() string {
	s.t.Helper()
	token, err := s.Client.CreateToken(s.t.Context(), client.Token{Name: "viewer", Role: client.TokenReadOnly})
	require.NoError(s.t, err)
	return token.Secret
}

// A gate is a proxy that adds a prefix, and keeps its address when the controller restarts.
type gate struct {
	*httptest.Server
	// target is nil while the controller cannot be reached.
	target atomic.Pointer[httputil.ReverseProxy]
	// stalled has requests wait until their sender gives up.
	stalled atomic.Bool
}

func newGate(t *testing.T, c *e2e.Controller) *gate {
	g := &gate{}
	g.leadTo(c)
	g.Server = httptest.NewServer(http.StripPrefix("/behind/a/proxy", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.stalled.Load() {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does a server notice that the sender has gone.
			<-r.Context().Done()
		} else if target := g.target.Load(); target != nil {
			target.ServeHTTP(w, r)
		} else {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		}
	})))
	t.Cleanup(g.Close)
	return g
}

func (g *gate) leadTo(c *e2e.Controller) {
	g.target.Store(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Server.APIAddr().String()}))
}
