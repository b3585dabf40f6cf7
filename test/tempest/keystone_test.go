//go:build tempest

package tempest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/uuid"

	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/testing/e2e"
)

// startKeystone starts a stand-in for OpenStack's identity service, and returns its URL.
// It gives the controller's token to every user, in the controller's default project.
// It also lets tests make and delete projects and users, but remembers none.
func startKeystone(t *testing.T, c *e2e.Controller) string {
	const domain = `{"id": "default", "name": "Default"}`
	mux := http.NewServeMux()
	reply := func(w http.ResponseWriter, status int, format string, args ...any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, format, args...)
	}
	mux.HandleFunc("POST /v3/auth/tokens", func(w http.ResponseWriter, r *http.Request) {
		service := func(kind, url string) string {
			return fmt.Sprintf(`{"type": %[1]q, "name": %[1]q, "endpoints": [{"interface": "public", "region": "RegionOne", "url": %q}]}`, kind, url)
		}
		w.Header().Set("X-Subject-Token", c.Server.Token())
		reply(w, http.StatusCreated, `{"token": {"expires_at": "2999-01-01T00:00:00.000000Z", "catalog": [%s, %s],
			"user": {"id": "user", "name": "user", "domain": %s}, "project": {"id": %[4]q, "name": %[4]q, "domain": %[3]s}}}`,
			service("network", c.URL), service("identity", "http://"+r.Host+"/v3"), domain, resource.DefaultProject)
	})
	for _, kind := range []string{"project", "user"} {
		mux.HandleFunc("POST /v3/"+kind+"s", func(w http.ResponseWriter, r *http.Request) {
			var given map[string]struct{ Name string }
			if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			reply(w, http.StatusCreated, `{%q: {"id": %q, "name": %q}}`, kind, uuid.NewString(), given[kind].Name)
		})
	}
	mux.HandleFunc("GET /v3/domains", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, `{"domains": [%s]}`, domain)
	})
	mux.HandleFunc("GET /v3/roles", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, `{"roles": [{"id": "admin", "name": "admin"}, {"id": "member", "name": "member"}]}`)
	})
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		mux.HandleFunc(method+" /v3/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v3"
}
