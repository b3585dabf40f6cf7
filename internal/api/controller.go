package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
)

func registerController(api huma.API, describe func() *client.Controller) {
	register(api, query("get-controller", "/v1/controller", "Tell where switches connect"),
		func(context.Context, *struct{}) (*client.Controller, error) { return describe(), nil })
}
