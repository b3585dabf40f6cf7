package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/txn"
)

type historyInput struct {
	Transaction string `query:"transaction" doc:"Only the changes to this document."`
	Before      uint64 `query:"before" doc:"The \"next\" of the page before."`
	Limit       int    `query:"limit" minimum:"1" maximum:"10000" default:"20"`
}

type revisionInput struct {
	Revision uint64 `path:"revision"`
}

type rollbackInput struct {
	Mode
	IfMatch  string `header:"If-Match" hidden:"true"`
	Revision uint64 `path:"revision"`
}

type confirmInput struct {
	Revision uint64 `query:"revision" doc:"The default is every change of this token that waits."`
}

func registerHistory(api huma.API, writer *txn.Writer, queries *view.Queries) {
	register(api, query("list-history", "/v1/history", "List the changes that were made, newest first"),
		func(_ context.Context, in *historyInput) (*client.History, error) {
			return queries.History(client.HistoryFilter(*in)), nil
		})

	register(api, query("get-revision", "/v1/history/{revision}", "Get one change, with the diff of each document"),
		func(ctx context.Context, in *revisionInput) (*client.Revision, error) {
			return queries.Revision(ctx, in.Revision)
		})

	register(api, huma.Operation{OperationID: "confirm", Method: http.MethodPost, Path: "/v1/confirm", Summary: "Confirm a change that would be undone"},
		func(ctx context.Context, in *confirmInput) (*client.Report, error) {
			return writer.Confirm(ctx, in.Revision)
		})

	register(api, changeOperation(api, "rollback", http.MethodPost, "/v1/history/{revision}/rollback", "Make the documents what they were at a revision"),
		func(ctx context.Context, in *rollbackInput) (*client.Report, error) {
			if in.IfMatch != "" {
				return nil, problem.New(http.StatusBadRequest, "If-Match is for a change to one document, and not for a rollback")
			}
			ctx = memory.With(ctx, nil) // The controller has held these documents before.
			if in.DryRun {
				return writer.PlanRollback(ctx, in.Revision)
			}
			return writer.Rollback(ctx, in.Revision)
		})
}
