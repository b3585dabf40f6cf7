package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/api/web"
)

// mountDashboard adds the pages, which need no token.
func mountDashboard(mux *http.ServeMux) {
	mux.Handle("GET /{$}", web.Handler())
	mux.Handle("GET /assets/", web.Handler())
}

type rejectionsInput struct {
	Module string    `query:"module" doc:"That of a submitted transaction, or of a rule on either side of an error."`
	Kind   string    `query:"kind" example:"dependency"`
	Switch string    `query:"switch" doc:"A datapath id or description. What holds on every switch is always listed."`
	Search string    `query:"search" maxLength:"256" doc:"Words that must all occur, in the author, a name, a rule or a witness."`
	Since  time.Time `query:"since"`
	Before uint64    `query:"before" doc:"The \"next\" of the page before."`
	Limit  int       `query:"limit" minimum:"1" maximum:"200" default:"25"`
	ID     uint64    `query:"id" doc:"Only this rejection, with the traces of its witnesses."`
}

type chainInput struct {
	Switch string `query:"switch" doc:"A datapath id or description. The default is the first that is connected."`
}

type rulesInput struct {
	Switch      string           `query:"switch" doc:"A datapath id or description. The default is the first that is connected."`
	Transaction string           `query:"transaction"`
	Search      string           `query:"search" maxLength:"256" doc:"Words that must all occur in a rule's name, match or actions."`
	Only        client.RuleClass `query:"only" enum:"never-hit,shared,flagged"`
	Offset      int              `query:"offset" minimum:"0"`
	Limit       int              `query:"limit" minimum:"1" maximum:"1000" default:"50"`
	Name        string           `query:"name" example:"fw/ssh" doc:"Only this rule."`
	Sort        string           `query:"sort" enum:"hits" doc:"The default is the order of the chain."`
}

type pactsInput struct {
	Switch   string `query:"switch" doc:"A datapath id or description. The default is the first that is connected."`
	Search   string `query:"search" maxLength:"256" doc:"Words that must all occur in a pact's name, match or actions."`
	Kind     string `query:"kind" enum:"service,expectation,vital,owns,guard"`
	Troubled bool   `query:"troubled" doc:"Only those with a finding or a dead backend."`
	Offset   int    `query:"offset" minimum:"0"`
	Limit    int    `query:"limit" minimum:"1" maximum:"1000" default:"50"`
}

// registerOverviews adds the routes that stay quick however much there is to list.
func registerOverviews(api huma.API, queries *view.Queries) {
	register(api, query("summary", "/v1/summary", "Tell whether anything has changed, and whether all is well"),
		func(context.Context, *struct{}) (*client.Summary, error) {
			return queries.Summary(), nil
		})

	register(api, query("list-rejections", "/v1/rejections", "List the changes that were rejected, newest first"),
		func(_ context.Context, in *rejectionsInput) (*client.RejectionList, error) {
			return queries.Rejections(client.RejectionFilter(*in)), nil
		})

	stock := queries.Inventory()
	register(api, query("list-pacts", "/v1/pacts", "List a switch's services and other pacts, with their state and backends"),
		func(ctx context.Context, in *pactsInput) (*client.PactList, error) {
			return stock.Pacts(ctx, client.PactFilter(*in))
		})

	register(api, query("get-chain", "/v1/chain", "Describe a switch's chain, with its tables and traffic"),
		func(ctx context.Context, in *chainInput) (*client.Chain, error) {
			return stock.Chain(ctx, in.Switch)
		})

	register(api, query("list-rules", "/v1/rules", "List a switch's rules, with their references and counters"),
		func(ctx context.Context, in *rulesInput) (*client.RuleList, error) {
			return stock.Rules(ctx, client.RuleFilter(*in))
		})
}
