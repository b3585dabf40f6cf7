package api

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/flowpact/flowpact/internal/api/problem"
)

// forgiving smooths the first steps with curl: JSON needs no Content-Type, and a
// request that fits no route is answered with a problem, as all other errors are.
func forgiving(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == changesPath || r.URL.Path == tokensPath || r.URL.Path == membersPath {
			r = r.Clone(r.Context())
			r.Header.Set("Content-Type", "application/json")
		}
		if _, pattern := mux.Handler(r); pattern == "" {
			w = &unrouted{w, r}
		}
		mux.ServeHTTP(w, r)
	})
}

// unrouted keeps the status and headers that the mux gives a request, but not its plain text.
type unrouted struct {
	http.ResponseWriter
	request *http.Request
}

func (u *unrouted) WriteHeader(status int) {
	u.Header().Set("Content-Type", problemType)
	u.ResponseWriter.WriteHeader(status)
	detail := fmt.Sprintf("there is no route %s %.200s; /openapi.json lists them", u.request.Method, u.request.URL.Path)
	_ = json.NewEncoder(u.ResponseWriter).Encode(problem.New(status, detail)) // A client that has gone needs no answer.
}

func (u *unrouted) Write(text []byte) (int, error) { return len(text), nil }
