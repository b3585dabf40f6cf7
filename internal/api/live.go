package api

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/view"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/txn"
	"github.com/flowpact/flowpact/module"
)

const membersPath = "/v1/members"

// LiveQuery is the query of every list of live state. It is exported for huma to see.
type LiveQuery struct {
	Switch      string `query:"switch" doc:"A datapath id or description. The default is every switch."`
	Transaction string `query:"transaction"`
	Address     string `query:"address" doc:"An address or prefix that holds one of an item's addresses."`
	MAC         string `query:"mac"`
	Port        string `query:"port" doc:"The name of a switch port or, for backends and connections, a number."`
	Limit       int    `query:"limit" minimum:"1" maximum:"1048576" default:"1000"`
}

type membersInput struct {
	LiveQuery
	Set string `query:"set" example:"fw/banned" doc:"The default is every set."`
}

type memberChangeInput struct{ Body client.MemberChange }

func registerList[Item any](api huma.API, name, summary string, list func(context.Context, client.LiveFilter) (*client.LiveList[Item], error)) {
	register(api, query("list-"+name, "/v1/"+name, summary), func(ctx context.Context, in *LiveQuery) (*client.LiveList[Item], error) {
		return list(ctx, client.LiveFilter(*in))
	})
}

func registerLive(api huma.API, writer *txn.Writer, queries *view.Queries) {
	registerList(api, "macs", "List the addresses that switching has learnt", queries.MACs)
	registerList(api, "neighbors", "List the hosts that routers have resolved", queries.Neighbors)
	registerList(api, "leases", "List the addresses that pools have given out", queries.Leases)
	registerList(api, "backends", "List the backends of services, with their health", queries.Backends)
	registerList(api, "connections", "List the connections that switches track", queries.Connections)
	registerList(api, "modules", "List the status and metrics that modules report", queries.Modules)

	register(api, query("list-members", membersPath, "List the members of dynamic sets"),
		func(_ context.Context, in *membersInput) (*client.LiveList[client.Member], error) {
			return queries.Members(in.Set, client.LiveFilter(in.LiveQuery))
		})

	register(api, changeOperation(api, "change-members", http.MethodPost, membersPath, "Add members to a dynamic set, or remove some"),
		func(ctx context.Context, in *memberChangeInput) (*client.Report, error) {
			set, draft, err := draftMembers(in.Body)
			if err != nil {
				return nil, err
			}
			return writer.Edit(ctx, func(p *policy.Policy, s *dynamic.State, now time.Time) ([]dynamic.Edit, error) {
				if entry := p.Entry(set.Txn); entry != nil {
					if err := rights.MayChange(rights.Caller(ctx), entry.Document); err != nil {
						return nil, err
					}
				}
				return draft(p, s, now)
			})
		})
}

func draftMembers(change client.MemberChange) (set dynamic.Set, _ dynamic.Draft, err error) {
	if set, err = dynamic.ParseSet(change.Set); err != nil {
		return set, nil, err
	}
	key, texts := "add", change.Add
	if (len(change.Add) == 0) == (len(change.Remove) == 0) {
		return set, nil, problem.BadInput(client.Mistake{Location: "body", Message: `expected either "add" or "remove"`})
	} else if len(texts) == 0 {
		key, texts = "remove", change.Remove
	}
	members := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		var member module.Prefix
		if err := member.UnmarshalText([]byte(text)); err != nil {
			return set, nil, problem.BadInput(client.Mistake{Location: fmt.Sprintf("body.%s[%d]", key, i), Message: err.Error()})
		}
		members[i] = member.Prefix
	}
	if key == "remove" {
		return set, dynamic.Remove(set, members), nil
	}
	return set, dynamic.Add(set, time.Duration(change.TTLSeconds)*time.Second, members), nil
}
