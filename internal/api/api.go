// Package api serves the controller's HTTP API.
//
// The routes under /v1 need a token. Their JSON is the types of package client.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/neutron/rest"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/txn"
)

// Parts are what the routes lead to.
type Parts struct {
	Writer  *txn.Writer
	Queries *view.Queries
	Neutron *neutron.Service
	Store   *store.DB
	Keyring *access.Keyring
	// Memory is the size of each pool that requests take theirs from. Zero means [memory.DefaultPool].
	Memory int
	Log    *slog.Logger
	// Controller is first called once the addresses are bound.
	Controller func() *client.Controller
}

// New returns the handler of every route that the leader serves.
func New(parts Parts) http.Handler {
	writer, queries, tenants := parts.Writer, parts.Queries, parts.Neutron
	mux := http.NewServeMux()
	mountDashboard(mux)

	api := humago.New(mux, openAPIConfig())
	size := cmp.Or(parts.Memory, memory.DefaultPool)
	admit := admission{changes: memory.NewPool(size), queries: memory.NewPool(size)}
	api.UseMiddleware(guard(parts.Keyring, tenants.Name()), admit.native)
	registerChanges(api, writer, queries)
	registerQueries(api, queries)
	registerLive(api, writer, queries)
	registerAdopt(api, queries)
	registerController(api, parts.Controller)
	registerHistory(api, writer, queries)
	registerTokens(api, parts.Keyring, parts.Log)
	registerBackup(api, parts.Store)
	registerSync(api, tenants)
	registerImport(api, tenants)
	return guardNeutron(withNeutron(forgiving(mux), admit.neutron(rest.New(tenants, problem.Of))), parts.Keyring, tenants.Name())
}

func openAPIConfig() huma.Config {
	config := huma.DefaultConfig("flowpact", "1")
	config.Info.Description = "Judges, stores and installs the transactions of Open vSwitch bridges."
	// The page at DocsPath loads scripts from other sites, and the hook adds "$schema" to every reply.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Formats = map[string]huma.Format{"application/json": streamedJSON, "json": streamedJSON}
	config.RejectUnknownQueryParameters = true // A misspelt dry_run must not apply a change.
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"bearer": {Type: "http", Scheme: "bearer"},
		"header": {Type: "apiKey", In: "header", Name: tokenHeader},
	}
	config.Security = []map[string][]string{{"bearer": {}}, {"header": {}}}
	return config
}

// A reply is a response with a JSON body.
type reply[Body any] struct {
	Status int
	Body   *Body
}

// register adds a route whose errors are sent as problems.
func register[Input, Body any](api huma.API, op huma.Operation, handle func(context.Context, *Input) (*Body, error)) {
	if op.Responses == nil {
		op.Responses = map[string]*huma.Response{}
	}
	op.Responses["default"] = response[client.Error](api, problemType, "The request failed.")
	op.Responses[strconv.Itoa(http.StatusOK)] = response[Body](api, "application/json", "Done.")
	huma.Register(api, op, func(ctx context.Context, input *Input) (*reply[Body], error) {
		body, err := handle(ctx, input)
		if err != nil {
			return nil, (*httpError)(problem.Of(err))
		}
		if verdict, ok := any(body).(*client.Report); ok && !verdict.Accepted {
			return &reply[Body]{http.StatusConflict, body}, nil
		}
		return &reply[Body]{http.StatusOK, body}, nil
	})
}

func response[Body any](api huma.API, mediaType, description string) *huma.Response {
	schema := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Body](), true, "")
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}
}

const problemType = "application/problem+json"

// An httpError is a [client.Error] with the methods that huma sends errors by.
type httpError client.Error

func (p *httpError) Error() string             { return p.Detail }
func (p *httpError) GetStatus() int            { return p.Status }
func (p *httpError) ContentType(string) string { return problemType }
