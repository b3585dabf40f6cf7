// Package rest serves Neutron's API under /v2.0.
package rest

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

// Prefix starts every path.
const Prefix = "/v2.0"

// Limits on a request.
const (
	MaxBodySize = 16 << 20
	bodyTimeout = 2 * time.Minute
)

type api struct {
	service  *neutron.Service
	describe func(error) *client.Error
	mux      *http.ServeMux
	// routes has the handlers of each path, by method.
	routes map[string]map[string]handler
	index  []indexEntry
}

// A call is a request with its body.
type call struct {
	*http.Request
	body []byte
}

// A handler returns a status, and a body unless it is nil.
type handler func(call) (status int, body any, err error)

// New returns the handler of [Prefix]. The caller is in the context of each request.
// describe gives a status to the errors that are not Neutron's own.
func New(service *neutron.Service, describe func(error) *client.Error) http.Handler {
	a := &api{service: service, describe: describe, mux: http.NewServeMux(), routes: map[string]map[string]handler{}}
	serve(a, "networks", func(s *resource.State) *resource.Collection[resource.Network, *resource.Network] { return s.Networks })
	serve(a, "subnets", func(s *resource.State) *resource.Collection[resource.Subnet, *resource.Subnet] { return s.Subnets })
	serve(a, "ports", func(s *resource.State) *resource.Collection[resource.Port, *resource.Port] { return s.Ports })
	serve(a, "security-group-rules", func(s *resource.State) *resource.Collection[resource.Rule, *resource.Rule] { return s.Rules })
	a.serveGroups()
	a.serveAddressGroups()
	a.serveRouters()
	a.serveFloatingIPs()
	a.serveDiscovery()
	a.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a.refuse(w, fault.NotFound("HTTPNotFound", "There is no resource at %.200q; GET %s/ lists those that there are.", r.URL.Path, Prefix))
	})
	return a.mux
}

func (a *api) route(method, path string, handle handler) {
	if a.routes[path] == nil {
		methods := map[string]handler{}
		a.routes[path] = methods
		dispatch := func(w http.ResponseWriter, r *http.Request) { a.dispatch(w, r, methods) }
		a.mux.HandleFunc(Prefix+path, dispatch)
		a.mux.HandleFunc(Prefix+path+"/{$}", dispatch)
	}
	a.routes[path][method] = handle
}

func (a *api) dispatch(w http.ResponseWriter, r *http.Request, methods map[string]handler) {
	handle := methods[r.Method]
	if handle == nil {
		for method := range methods {
			w.Header().Add("Allow", method)
		}
		a.refuse(w, fault.New(http.StatusMethodNotAllowed, "HTTPMethodNotAllowed", "This resource does not take %.20s.", r.Method))
		return
	}
	c, err := read(w, r)
	if err != nil {
		a.refuse(w, err)
		return
	}
	status, body, err := handle(c)
	if err != nil {
		a.refuse(w, err)
		return
	}
	send(w, status, body)
}

func read(w http.ResponseWriter, r *http.Request) (call, error) {
	// A writer that has no deadlines has no slow client either.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodySize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return call{}, fault.New(http.StatusRequestEntityTooLarge, "HTTPRequestEntityTooLarge", "The body is larger than %d MiB.", MaxBodySize>>20)
	} else if err != nil {
		return call{}, fault.Malformed("The body could not be read: %v.", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if r.Method == http.MethodDelete && len(body) > 0 {
		return call{}, fault.Malformed("DELETE takes no body.")
	}
	// URL.Query would drop a filter that it cannot read, and so widen the list.
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
		return call{}, fault.Malformed("The query cannot be read: %v.", err)
	}
	return call{r, body}, nil
}

func (c call) id(name string) resource.ID { return resource.ID(strings.ToLower(c.PathValue(name))) }

func (c call) decode(into any) error {
	if len(c.body) == 0 {
		return fault.Malformed("The request needs a body.")
	}
	return attr.Unmarshal("body", c.body, into)
}

// base returns the scheme and host that the client used.
func base(r *http.Request) string {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func send(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, attr.Codec, jsontext.AllowInvalidUTF8(true)) // A client that has gone needs no answer.
}

type neutronError struct {
	Type     string           `json:"type"`
	Message  string           `json:"message"`
	Detail   string           `json:"detail"`
	Findings []client.Finding `json:"findings,omitempty"`
}

func (a *api) refuse(w http.ResponseWriter, err error) {
	status, reply := 0, neutronError{Message: err.Error()}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		status, reply.Type = refusal.Status, refusal.Type
	} else if rejection, ok := errors.AsType[*neutron.Rejection](err); ok {
		status, reply.Type, reply.Findings = http.StatusConflict, "RuleConflict", rejection.Report.Findings
	} else {
		described := a.describe(err)
		status, reply.Message = described.Status, described.Error()
		reply.Type = "HTTP" + strings.ReplaceAll(http.StatusText(status), " ", "")
	}
	send(w, status, map[string]neutronError{"NeutronError": reply})
}
