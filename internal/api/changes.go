package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/txn"
)

// bodyTimeout is how long a body may take to arrive, and a reply to be read.
const bodyTimeout = 2 * time.Minute

const changesPath = "/v1/changes"

// unnamedFile is what errors call a file that came without a name.
const unnamedFile = "request"

// Mode is the query that every change takes. It is exported for huma to see.
type Mode struct {
	DryRun bool `query:"dry_run" doc:"Report what the change would do, and change nothing."`
}

type changeInput struct {
	Mode
	Condition
	Body client.Change
}

type fileInput struct {
	Mode
	Condition
	File    string `query:"file" maxLength:"4096" doc:"What errors and findings call the file."`
	RawBody []byte `contentType:"application/yaml"`
}

type rulesFileInput struct {
	Mode
	Condition
	Name    string `path:"name"`
	File    string `query:"file" maxLength:"4096" doc:"What errors call the file."`
	RawBody []byte `contentType:"application/yaml"`
}

type deleteInput struct {
	Mode
	Condition
	Name  string `path:"name"`
	Force bool   `query:"force" doc:"Lets an admin's removal break the expectations of other documents."`
}

// changeOperation describes a route whose change the writer judges.
func changeOperation(api huma.API, id, method, path, summary string) huma.Operation {
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Metadata: needs(judged),
		MaxBodyBytes: document.MaxSize, BodyReadTimeout: bodyTimeout,
		Responses: map[string]*huma.Response{
			strconv.Itoa(http.StatusConflict): response[client.Report](api, "application/json", "The change conflicts, and nothing was changed."),
		},
	}
}

func registerChanges(api huma.API, writer *txn.Writer, queries *view.Queries) {
	explained := func(verdict *client.Report, err error) (*client.Report, error) {
		return verdict, queries.ExplainStale(err)
	}
	submit := func(ctx context.Context, mode Mode, condition Condition, request txn.Request) (_ *client.Report, err error) {
		if request.Preconditions, err = condition.preconditions(""); err != nil {
			return nil, err
		}
		// A fabric's transactions have rules and flows for each host.
		memory.Of(ctx).Widen(max(len(writer.Policy().Switches())-1, 0))
		if mode.DryRun {
			return explained(writer.Plan(ctx, request))
		}
		if len(request.Files) == 0 {
			ctx = memory.With(ctx, nil) // A removal is never refused for its size.
		}
		return explained(writer.Apply(ctx, request))
	}

	register(api, changeOperation(api, "change", http.MethodPost, changesPath, "Create, replace and delete transactions as one change"),
		func(ctx context.Context, in *changeInput) (*client.Report, error) {
			if len(in.Body.Files)+len(in.Body.Delete) == 0 {
				return nil, problem.BadInput(client.Mistake{Location: "body", Message: `expected "files" or "delete"`})
			}
			request := txn.Request{
				Delete: in.Body.Delete, Force: in.Body.Force, Trace: in.Body.Trace, Set: in.Body.Set, Confirm: time.Duration(in.Body.ConfirmSeconds) * time.Second,
			}
			if request.Trace != nil && !in.DryRun {
				return nil, problem.BadInput(client.Mistake{Location: "body.trace", Message: "only a dry run takes a trace"})
			}
			for _, file := range in.Body.Files {
				request.Files = append(request.Files, policy.File{Name: cmp.Or(file.Name, unnamedFile), Content: []byte(file.Content)})
			}
			return submit(ctx, in.Mode, in.Condition, request)
		})

	register(api, changeOperation(api, "apply-file", http.MethodPost, "/v1/transactions", "Create or replace the transactions of one YAML or JSON file"),
		func(ctx context.Context, in *fileInput) (*client.Report, error) {
			file := policy.File{Name: cmp.Or(in.File, unnamedFile), Content: in.RawBody}
			return submit(ctx, in.Mode, in.Condition, txn.Request{Files: []policy.File{file}})
		})

	register(api, changeOperation(api, "append-rules", http.MethodPost, "/v1/transactions/{name}/rules", "Add the rules of a YAML or JSON file to the end of a transaction of raw rules"),
		func(ctx context.Context, in *rulesFileInput) (*client.Report, error) {
			conditions, err := in.preconditions(in.Name)
			if err != nil {
				return nil, err
			}
			return explained(writer.Append(ctx, in.Name, policy.File{Name: cmp.Or(in.File, unnamedFile), Content: in.RawBody}, in.DryRun, conditions...))
		})

	register(api, changeOperation(api, "delete-transaction", http.MethodDelete, "/v1/transactions/{name}", "Delete a transaction"),
		func(ctx context.Context, in *deleteInput) (*client.Report, error) {
			return submit(ctx, in.Mode, in.Condition, txn.Request{Delete: []string{in.Name}, Force: in.Force})
		})
}
