package client

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// A Summary is the state of the controller in a few numbers. It is cheap to poll.
type Summary struct {
	Revision uint64 `json:"revision"`
	// LastRejection is the id of the newest, or 0.
	LastRejection uint64 `json:"last_rejection"`
	// Switches counts the known ones. Those that are Behind are among the Connected.
	Switches  int `json:"switches"`
	Connected int `json:"connected"`
	Behind    int `json:"behind"`
	// Unadopted switches hold foreign flows, and are left alone.
	Unadopted int `json:"unadopted"`
	// Errors and Warnings count the findings that stand.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// Trials counts the changes that wait to be confirmed.
	Trials int `json:"trials,omitempty"`
	// ErrorOn names a switch on which the first error stands, unless it stands on all.
	ErrorOn string `json:"error_on,omitempty"`
}

// A Chain is what one switch runs, and the traffic that has crossed it.
type Chain struct {
	// Switch is a datapath id. It is empty for the chain of a switch that has never connected.
	Switch string `json:"switch,omitempty"`
	// Counted is when the switch's counters were read. If it is away there are none.
	Counted time.Time `json:"counted,omitzero"`
	// Flows includes the controller's own, but not learnt ones. A switch that is away has a few more, for its ports.
	Flows int `json:"flows"`
	// FlowsSaved are those that shared and merged rules would have taken.
	FlowsSaved   int                `json:"flows_saved"`
	Transactions []ChainTransaction `json:"transactions" nullable:"false"`
	// Findings has the first errors and warnings that stand, and MoreFindings counts the rest.
	Findings     []Finding `json:"findings" nullable:"false"`
	MoreFindings int       `json:"more_findings,omitempty"`
}

// A ChainTransaction is a transaction as it runs on one switch.
type ChainTransaction struct {
	Name     string `json:"name"`
	Module   string `json:"module"`
	Priority int    `json:"priority"`
	Rules    int    `json:"rules"`
	// Audit says that its drops are events, and drop nothing.
	Audit bool `json:"audit,omitempty"`
	// NeverHit counts its [RulesNeverHit].
	NeverHit int `json:"never_hit"`
	// Errors and Warnings count the findings that stand on it.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// Tables is empty if none of its rules needs a flow.
	Tables []Table `json:"tables" nullable:"false"`
}

// A Table is the table of the switch that holds one stage.
type Table struct {
	Number uint8 `json:"number"`
	Stage  int   `json:"stage"`
	// Pipeline and LogicalTable are set for a stage of logical datapaths, as in a [Step].
	Pipeline     string `json:"pipeline,omitempty"`
	LogicalTable *int   `json:"logical_table,omitempty"`
	// Flows counts those of its rules.
	Flows int `json:"flows"`
	// Packets have met the table. Of those, Hits met a rule; of those, Drops met one that drops.
	Packets uint64 `json:"packets"`
	Hits    uint64 `json:"hits"`
	Drops   uint64 `json:"drops"`
}

// A RuleFilter narrows the rules of a chain. An empty field selects everything.
type RuleFilter struct {
	// Switch is as in [Client.Chain].
	Switch      string
	Transaction string
	// Search has words that must all occur in a rule's name, match or actions.
	Search string
	Only   RuleClass
	// Offset and Limit choose a page. A zero Limit leaves it to the server.
	Offset, Limit int
	// Name selects one rule, as "transaction/id".
	Name string
	// Sort is empty for the order of the chain, or [SortByHits].
	Sort string
}

// SortByHits puts the busiest rule first.
const SortByHits = "hits"

// A RuleClass is a sort of rule that is worth a look.
type RuleClass string

// The classes.
const (
	// RulesNeverHit have flows that have taken no packet, and are not plumbing.
	RulesNeverHit RuleClass = "never-hit"
	// RulesShared have flows that also serve a rule that is not plumbing.
	RulesShared RuleClass = "shared"
	// RulesFlagged have a standing error or warning.
	RulesFlagged RuleClass = "flagged"
)

// A RuleList is a page of rules, in the order of their transactions and stages.
type RuleList struct {
	// Switch and Counted are as in [Chain].
	Switch  string     `json:"switch,omitempty"`
	Counted time.Time  `json:"counted,omitzero"`
	Rules   []LiveRule `json:"rules" nullable:"false"`
	// Total counts what the filter selects, on all pages.
	Total int `json:"total"`
}

// A LiveRule is a rule as it runs on one switch.
type LiveRule struct {
	Rule Rule `json:"rule"`
	// State is "installed", or why it has no flow: "shared", "merged" or "dormant". An expectation or another pact that has a finding is listed as "pact".
	State string `json:"state"`
	Flows int    `json:"flows"`
	// References counts the rules that its flows serve, itself included.
	References int `json:"references"`
	// Serves names the first of those others, and ServedBy the first rules that do its work.
	Serves   []string `json:"serves,omitempty"`
	ServedBy []string `json:"served_by,omitempty"`
	// Packets and Bytes have hit its flows, and those that were learnt under it.
	Packets  uint64 `json:"packets"`
	Bytes    uint64 `json:"bytes"`
	NeverHit bool   `json:"never_hit,omitempty"`
	// Findings are its standing errors and warnings.
	Findings []Finding `json:"findings,omitempty"`
}

// Summary tells whether anything has changed, and whether all is well.
func (c *Client) Summary(ctx context.Context) (*Summary, error) {
	return get[Summary](ctx, c, "summary", nil)
}

// Chain describes the chain of a switch. If that is empty, it takes the first that is connected.
func (c *Client) Chain(ctx context.Context, onSwitch string) (*Chain, error) {
	return get[Chain](ctx, c, "chain", url.Values{"switch": {onSwitch}})
}

// Rules lists the rules of a chain, with their counters.
func (c *Client) Rules(ctx context.Context, filter RuleFilter) (*RuleList, error) {
	query := url.Values{
		"switch": {filter.Switch}, "transaction": {filter.Transaction}, "search": {filter.Search},
		"only": {string(filter.Only)}, "offset": {strconv.Itoa(filter.Offset)}, "name": {filter.Name}, "sort": {filter.Sort},
	}
	if filter.Limit != 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	return get[RuleList](ctx, c, "rules", query)
}
