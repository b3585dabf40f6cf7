package api

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
)

const (
	tokensPath = "/v1/tokens"
	backupType = "application/gzip"
)

type tokenInput struct{ Body client.Token }

func adminOperation(id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, Metadata: needs(adminOnly)}
}

func registerTokens(api huma.API, keys *access.Keyring, log *slog.Logger) {
	register(api, adminOperation("list-tokens", http.MethodGet, tokensPath, "List the tokens"),
		func(ctx context.Context, _ *struct{}) (*client.TokenList, error) { return keys.List(ctx) })

	register(api, adminOperation("create-token", http.MethodPost, tokensPath, "Create a token"),
		func(ctx context.Context, in *tokenInput) (*client.NewToken, error) {
			created, err := keys.Create(ctx, in.Body)
			if err == nil {
				log.Info("token created", "name", created.Name, "role", created.Role, "author", rights.Author(ctx))
			}
			return created, err
		})

	register(api, adminOperation("delete-token", http.MethodDelete, tokensPath+"/{name}", "Revoke a token"),
		func(ctx context.Context, in *nameInput) (*client.Token, error) {
			deleted, err := keys.Delete(ctx, in.Name)
			if err == nil {
				log.Info("token deleted", "name", deleted.Name, "author", rights.Author(ctx))
			}
			return deleted, err
		})
}

func registerBackup(api huma.API, db *store.DB) {
	op := adminOperation("backup", http.MethodGet, "/v1/backup", "Back up the whole state")
	op.Responses = map[string]*huma.Response{
		"200":     {Description: "The backup.", Content: map[string]*huma.MediaType{backupType: {}}},
		"default": response[client.Error](api, problemType, "The request failed."),
	}
	huma.Register(api, op, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		backup, err := db.Backup(ctx)
		if err != nil {
			return nil, (*httpError)(problem.Of(err))
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			ctx.SetHeader("Content-Type", backupType)
			_ = backup.Write(ctx.BodyWriter()) // Only a client that has gone makes it fail.
		}}, nil
	})
}
