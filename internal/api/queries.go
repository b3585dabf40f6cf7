package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view"
)

type nameInput struct {
	Name string `path:"name"`
}

type documentReply struct {
	ETag string `header:"ETag" doc:"The document's revision, for If-Match."`
	Body *client.TransactionDetail
}

type flowsInput struct {
	Switch      string `query:"switch" doc:"A datapath id or description. The default is every connected switch."`
	Transaction string `query:"transaction" doc:"Only the flows that serve this transaction."`
}

type eventsInput struct {
	Rule        string         `query:"rule" doc:"A rule, or a transaction." example:"fw/default"`
	Switch      string         `query:"switch" doc:"A datapath id or description."`
	Verdict     client.Verdict `query:"verdict" enum:"pass,forward,drop,reject,audit,note"`
	Address     string         `query:"address" doc:"An address or prefix that holds the source or the destination."`
	Port        uint16         `query:"port" doc:"The source or destination port."`
	After       uint64         `query:"after" doc:"The \"next\" of the list before. The default is the newest events."`
	WaitSeconds int            `query:"wait" minimum:"0" maximum:"60" doc:"How many seconds to wait if there is none."`
	Limit       int            `query:"limit" minimum:"1" maximum:"10000" default:"100"`
}

type traceInput struct {
	Packet string `query:"packet" required:"true" doc:"The packet, written as a match." example:"inport == \"p1\" && ip4.dst == 10.0.9.9"`
	Switch string `query:"switch" doc:"A datapath id or description. It is needed only if chains differ."`
}

type explainInput struct {
	Rule   string `query:"rule" required:"true" example:"fw/block-h1"`
	Switch string `query:"switch" doc:"A datapath id or description. The default is the first chain that has the rule."`
}

func query(id, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: http.MethodGet, Path: path, Summary: summary}
}

func registerQueries(api huma.API, queries *view.Queries) {
	registerOverviews(api, queries)

	register(api, query("list-transactions", "/v1/transactions", "List the transactions"),
		func(context.Context, *struct{}) (*client.TransactionList, error) {
			return queries.Transactions(), nil
		})

	get := query("get-transaction", "/v1/transactions/{name}", "Get a transaction's document and standing findings")
	get.Responses = map[string]*huma.Response{"default": response[client.Error](api, problemType, "The request failed.")}
	huma.Register(api, get, func(ctx context.Context, in *nameInput) (*documentReply, error) {
		detail, err := queries.Transaction(ctx, in.Name)
		if err != nil {
			return nil, (*httpError)(problem.Of(err))
		}
		return &documentReply{etagOf(detail.Revision), detail}, nil
	})

	register(api, query("list-switches", "/v1/switches", "List the switches"),
		func(context.Context, *struct{}) (*client.SwitchList, error) {
			return queries.Switches(), nil
		})

	register(api, query("list-flows", "/v1/flows", "List flows with their rules, references and counters"),
		func(ctx context.Context, in *flowsInput) (*client.FlowList, error) {
			return queries.Flows(ctx, client.FlowFilter(*in))
		})

	register(api, query("list-events", "/v1/events", "List or await the events of rules that log"),
		func(ctx context.Context, in *eventsInput) (*client.EventList, error) {
			return queries.Events(ctx, client.EventFilter(*in))
		})

	register(api, query("trace", "/v1/trace", "Follow a packet through a chain"),
		func(ctx context.Context, in *traceInput) (*client.Trace, error) {
			return queries.Trace(ctx, in.Packet, in.Switch)
		})

	register(api, query("explain", "/v1/explain", "Describe a rule's relations, findings and flows"),
		func(ctx context.Context, in *explainInput) (*client.Explanation, error) {
			return queries.Explain(ctx, in.Rule, in.Switch)
		})
}
