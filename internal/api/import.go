package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/neutron/migrate"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/support/memory"
)

type importInput struct {
	File    string `query:"file" maxLength:"4096" doc:"What errors call the file."`
	RawBody []byte `contentType:"text/csv"`
}

func registerImport(api huma.API, service *neutron.Service) {
	op := huma.Operation{
		OperationID: "import-port-forwardings", Method: http.MethodPost, Path: "/v1/import/port-forwardings",
		Summary:      "Load a CSV or JSON export of Neutron's port forwardings, all or nothing",
		MaxBodyBytes: migrate.MaxSize, BodyReadTimeout: bodyTimeout,
		Responses: map[string]*huma.Response{
			strconv.Itoa(http.StatusConflict): response[client.Import](api, "application/json", "The rules conflict, and nothing was changed."),
			"default":                         response[client.Error](api, problemType, "The request failed."),
		},
	}
	huma.Register(api, op, func(ctx context.Context, in *importInput) (*reply[client.Import], error) {
		result := &client.Import{Report: client.Report{Accepted: true, Findings: []client.Finding{}}}
		memory.Of(ctx).AllowAll() // Its rows are short, and bounded by their number.
		export, err := migrate.Read(cmp.Or(in.File, unnamedFile), in.RawBody)
		if err == nil {
			_, err = service.Change(ctx, func(tx *resource.Tx) (err error) {
				result.Created, err = export.Import(tx)
				result.Rules, result.Unchanged = export.Len(), export.Len()-result.Created
				return err
			})
		}
		if rejection, ok := errors.AsType[*neutron.Rejection](err); ok {
			return &reply[client.Import]{http.StatusConflict, &client.Import{Report: *rejection.Report}}, nil
		} else if err != nil {
			return nil, (*httpError)(problem.Of(err))
		}
		return &reply[client.Import]{http.StatusOK, result}, nil
	})
}
