package api

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/neutron/rest"
	"github.com/flowpact/flowpact/internal/policy/rights"
)

// tokenHeader is where OpenStack's clients put a token.
const tokenHeader = "X-Auth-Token"

// A need is what a route asks of a token. If it names none, any token may read
// by it, and only an admin's may do more.
type need int

const (
	adminOnly need = iota + 1
	// judged is for a change, which the writer holds against the token's limits.
	judged
)

const needKey = "need"

// needs returns the metadata of an operation.
func needs(n need) map[string]any { return map[string]any{needKey: n} }

// guard turns a request away before its body is read.
func guard(keys *access.Keyring, neutronModule string) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		caller, err := identify(keys, r)
		op := ctx.Operation()
		switch n := op.Metadata[needKey]; {
		case err != nil:
		case n == judged:
			if dryRun, _ := strconv.ParseBool(ctx.Query("dry_run")); !dryRun {
				err = rights.MayWrite(caller)
			}
		case n == nil && (op.Method == http.MethodGet || strings.HasPrefix(op.Path, syncPath)):
		case n == nil && strings.HasPrefix(op.Path, "/v1/import/"):
			err = rights.MayUse(caller, neutronModule)
		default:
			err = rights.MustBeAdmin(caller, strings.ToLower(op.Summary[:1])+op.Summary[1:])
		}
		if err != nil {
			Refuse(w, r, err)
			return
		}
		next(huma.WithContext(ctx, rights.With(ctx.Context(), caller)))
	}
}

// guardNeutron is guard for Neutron's API.
func guardNeutron(next http.Handler, keys *access.Keyring, neutronModule string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isNeutron(r) {
			caller, err := identify(keys, r)
			if err == nil && r.Method != http.MethodGet && r.Method != http.MethodHead {
				err = rights.MayUse(caller, neutronModule)
			}
			if err != nil {
				Refuse(w, r, err)
				return
			}
			r = r.WithContext(rights.With(r.Context(), caller))
		}
		next.ServeHTTP(w, r)
	})
}

func isNeutron(r *http.Request) bool {
	return r.URL.Path == rest.Prefix || strings.HasPrefix(r.URL.Path, rest.Prefix+"/")
}

func identify(keys *access.Keyring, r *http.Request) (client.Token, error) {
	offered := r.Header.Get(tokenHeader)
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		offered = strings.TrimSpace(bearer)
	}
	return keys.Identify(r.Context(), offered)
}

// Refuse answers with an error, in the form of the API that was asked.
func Refuse(w http.ResponseWriter, r *http.Request, err error) {
	described := problem.Of(err)
	if described.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="flowpact"`)
	}
	if isNeutron(r) {
		refuseAsNeutron(w, described)
		return
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(described.Status)
	_ = json.NewEncoder(w).Encode(described) // A client that has gone needs no answer.
}

func refuseAsNeutron(w http.ResponseWriter, described *client.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(described.Status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"NeutronError": {
		"type": "HTTP" + strings.ReplaceAll(described.Title, " ", ""), "message": described.Detail, "detail": "",
	}})
}
