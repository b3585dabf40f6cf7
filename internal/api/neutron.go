package api

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/neutron/rest"
	"github.com/flowpact/flowpact/internal/neutron/sgsync"
)

// withNeutron serves Neutron's API, which has errors of its own form, beside the native one.
func withNeutron(native, compatible http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case isNeutron(r):
			compatible.ServeHTTP(w, r)
		case path == "/" && r.Method == http.MethodGet && strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "application/json"):
			w.Header().Set("Vary", "Accept")
			rest.Versions(w, r)
		case strings.HasPrefix(path, syncPath):
			r = r.Clone(r.Context())
			r.Header.Set("Content-Type", "application/json")
			fallthrough
		default:
			native.ServeHTTP(w, r)
		}
	})
}

const (
	syncPath    = "/v1/sync/"
	maxSyncBody = 8 << 20
	linesType   = "application/x-ndjson"
)

type syncInput struct{ Body client.SyncRequest }

type watchInput struct {
	Groups   []string `query:"groups" required:"true" minItems:"1" doc:"Ids of security groups and address groups."`
	Revision uint64   `query:"revision" required:"true" doc:"That of a compact reply, or of the last line received."`
}

func registerSync(api huma.API, service *neutron.Service) {
	operation := func(id, path, summary string) huma.Operation {
		return huma.Operation{OperationID: id, Method: http.MethodPost, Path: syncPath + path, Summary: summary, MaxBodyBytes: maxSyncBody, BodyReadTimeout: bodyTimeout}
	}
	register(api, operation("sync-compact", "security_group_rules_for_devices_compact", "Get the security groups of some devices, with each rule and member once"),
		func(_ context.Context, in *syncInput) (*client.CompactSync, error) {
			return sgsync.Compact(service.View().State, in.Body.Devices), nil
		})

	expanded := operation("sync-expanded", "security_group_rules_for_devices", "Get some devices, each with a rule for every member of its remote groups")
	expanded.Responses = map[string]*huma.Response{"200": response[map[string]client.ExpandedDevice](api, "application/json", "The devices, by id.")}
	huma.Register(api, expanded, func(_ context.Context, in *syncInput) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			ctx.SetHeader("Content-Type", "application/json")
			out := bufio.NewWriterSize(ctx.BodyWriter(), 64<<10)
			if sgsync.WriteExpanded(out, service.View(), in.Body.Devices) == nil {
				_ = out.Flush() // Only a client that has gone makes either fail.
			}
		}}, nil
	})

	watch := huma.Operation{
		OperationID: "sync-watch", Method: http.MethodGet, Path: syncPath + "watch", Summary: "Follow the changes to some groups",
		Responses: map[string]*huma.Response{"200": response[client.GroupChange](api, linesType, "One change a line, without end.")},
	}
	huma.Register(api, watch, func(_ context.Context, in *watchInput) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			ctx.SetHeader("Content-Type", linesType)
			w := ctx.BodyWriter().(http.ResponseWriter)
			lines := json.NewEncoder(w)
			// As above, an error is a client that has gone.
			_ = service.Journal.Watch(ctx.Context(), in.Groups, in.Revision, func(change client.GroupChange) error {
				if err := lines.Encode(change); err != nil {
					return err
				}
				return http.NewResponseController(w).Flush()
			})
		}}, nil
	})
}
