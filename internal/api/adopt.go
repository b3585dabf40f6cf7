package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view"
)

type adoptInput struct {
	Switch string `query:"switch" required:"true" minLength:"1" doc:"A datapath id or description."`
}

func registerAdopt(api huma.API, queries *view.Queries) {
	register(api, huma.Operation{
		OperationID: "adopt-switch", Method: http.MethodPost, Path: "/v1/switches/adopt",
		Summary: "Replace a new switch's foreign flows with its chain",
	}, func(ctx context.Context, in *adoptInput) (*client.Switch, error) {
		id, err := queries.Fleet.Adopt(ctx, in.Switch)
		if err != nil {
			return nil, err
		}
		return queries.Switch(id)
	})
}
