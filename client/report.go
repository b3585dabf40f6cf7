package client

import "slices"

// A Change creates, replaces and deletes transactions, all or none.
type Change struct {
	Files  []File   `json:"files,omitempty" doc:"Files whose documents create or replace transactions."`
	Delete []string `json:"delete,omitempty" doc:"Names of documents to remove, or of absent switches to forget."`
	Force  bool     `json:"force,omitempty" doc:"Lets an admin's removal break the expectations of other documents, and a set take documents from another."`
	Set    string   `json:"set,omitempty" maxLength:"255" doc:"Makes the files the whole of this set: its other documents are deleted."`
	// ConfirmSeconds makes the change a [Trial].
	ConfirmSeconds int           `json:"confirm_seconds,omitempty" minimum:"0" maximum:"86400" doc:"Undoes the change unless it is confirmed within this time."`
	Trace          *TraceRequest `json:"trace,omitempty" doc:"In a dry run, a packet to follow through the changed chain."`
}

// A File holds one or more documents, in YAML or JSON.
type File struct {
	Name    string `json:"name" maxLength:"4096" doc:"What errors and findings call the file."`
	Content string `json:"content"`
}

// A Report is the verdict on a change.
type Report struct {
	Accepted bool `json:"accepted"`
	// Rules counts the rules or flows read.
	Rules int `json:"rules"`
	// Unread counts those flows of a dump that are not judged, as a part of each is unknown.
	Unread int `json:"unread,omitempty"`
	// Findings come errors first, then warnings, then notes.
	Findings []Finding `json:"findings" nullable:"false"`
	// Transactions are those that the change names.
	Transactions []TransactionChange `json:"transactions,omitempty"`
	// Revision is the server's revision after the request.
	Revision uint64 `json:"revision,omitempty"`
	// Documents has, in a plan, an entry for each document of up to 1 MiB that it would replace.
	Documents []DocumentEdits `json:"documents,omitempty"`
	// Plans has an entry for each chain that an accepted plan would change.
	Plans []Plan `json:"plans,omitempty"`
	// Enforced lists, in a plan that ends an audit, the recent events whose packets would be dropped.
	Enforced *Enforced `json:"enforced,omitempty"`
	// Trials are the changes that still wait to be confirmed, and Confirmed those that this one has made last.
	Trials    []Trial  `json:"trials,omitempty"`
	Confirmed []uint64 `json:"confirmed,omitempty"`
	// Members counts those that a change to a dynamic set has added, renewed and removed.
	Members *Counts `json:"members,omitempty"`
	// Trace is the one that a plan has asked for.
	Trace *Trace `json:"trace,omitempty"`
	// Switches are those that an applied change concerns.
	Switches []Install `json:"switches,omitempty"`
	// UnknownSwitches are named by the submitted documents, and have never connected.
	UnknownSwitches []string `json:"unknown_switches,omitempty"`
	// Forgotten holds the datapath ids of the switches that the change forgets.
	Forgotten []string `json:"forgotten,omitempty"`
}

// Changes reports whether the change alters any document, or forgets a switch.
func (r *Report) Changes() bool {
	return len(r.Forgotten) > 0 || slices.ContainsFunc(r.Transactions, func(t TransactionChange) bool { return t.Op != Unchanged })
}

// Severity says how much a finding matters.
type Severity string

// A new error rejects a change; warnings and notes never do.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// A Finding is what the engine has to say about one rule.
type Finding struct {
	Severity   Severity `json:"severity" example:"error"`
	Kind       string   `json:"kind" example:"intersection"`
	Resolution string   `json:"resolution" example:"rejected"`
	Relation   string   `json:"relation,omitempty" example:"intersect"`
	// Rule is "transaction/id", or "FILE:LINE" in a flow dump.
	Rule string `json:"rule"`
	// By names the rules that cause the finding.
	By []string `json:"by" nullable:"false"`
	// Witness is a packet that shows it, in the form that [Client.Trace] takes.
	Witness string `json:"witness,omitempty"`
	// Fields are where Rule and the first of By meet: those edited in a dependency, or else those that both test.
	Fields []string `json:"fields,omitempty"`
	// Enters is the switch to trace the witness from, if its way crosses links.
	Enters  string `json:"enters,omitempty"`
	Message string `json:"message"`
	// Likewise counts the further rules that have this finding for the same cause, and are not listed.
	Likewise int `json:"likewise,omitempty"`
	// Key names a warning in the "acknowledge" of its rule's document. A note has one if it is such a warning.
	Key string `json:"key,omitempty"`
	// Advice lists safe ways out.
	Advice []string `json:"advice,omitempty"`
	// Sources describes Rule, then each of By.
	Sources []Rule `json:"sources" nullable:"false"`
	// Switches is empty if the finding holds on every switch.
	Switches Scope `json:"switches,omitempty"`
}

// A Scope lists switches by the datapath ids and descriptions that documents
// choose them with. Empty, it is every switch.
type Scope []string

// OtherSwitches stands in a [Scope] for every switch that no document names.
const OtherSwitches = "*"

// A Rule is a rule and where it was written.
type Rule struct {
	// Name is "transaction/id", or "FILE:LINE" in a flow dump.
	Name   string `json:"name"`
	Module string `json:"module,omitempty"`
	File   string `json:"file"`
	Line   int    `json:"line"`

	TransactionPriority int `json:"transaction_priority,omitempty"`
	Stage               int `json:"stage,omitempty"`
	// Pipeline and Table place a logical flow, as they do a [Step].
	Pipeline string `json:"pipeline,omitempty"`
	Table    *int   `json:"table,omitempty"`
	Priority int    `json:"priority,omitempty"`
	Match    string `json:"match,omitempty"`
	Actions  string `json:"actions,omitempty"`
	// Quiet marks a module's plumbing, which the operator did not write.
	Quiet bool `json:"quiet,omitempty"`

	// Flow is the text of a dumped flow, which has no Match and Actions.
	Flow string `json:"flow,omitempty"`
}

// Op is what a change does to a transaction, rule, flow or group.
type Op string

// Only transactions are listed when they are Unchanged.
const (
	Added     Op = "added"
	Changed   Op = "changed"
	Removed   Op = "removed"
	Unchanged Op = "unchanged"
)

// A TransactionChange is one transaction's part in a change.
type TransactionChange struct {
	Op       Op     `json:"op"`
	Name     string `json:"name"`
	Module   string `json:"module"`
	Priority int    `json:"priority"`
}

// DocumentEdits are the first of the ways in which a document would differ.
type DocumentEdits struct {
	Name  string         `json:"name"`
	Edits []DocumentEdit `json:"edits" nullable:"false"`
	// More counts those that are left out.
	More int `json:"more,omitempty"`
}

// A DocumentEdit is a value that is added, changed or removed. Without Before and After, the items of a list are in another order.
type DocumentEdit struct {
	Op Op `json:"op"`
	// Path names an item of a list by its id or name, or else by its place from 1.
	Path   string `json:"path" example:"spec.rules[ssh].from"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Counts sums up a difference.
type Counts struct {
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Removed int `json:"removed"`
}

// An Install tells how one switch took a change.
type Install struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	// Committed is false for a switch that has yet to catch up, and Reason says why.
	Committed bool   `json:"committed"`
	Reason    string `json:"reason,omitempty"`
	Flows     Counts `json:"flows"`
	// EmptyChain is set if it is left with no transaction, and so drops every packet.
	EmptyChain bool `json:"empty_chain,omitempty"`
	// MissingPorts and Problems are as in [Switch].
	MissingPorts []string        `json:"missing_ports,omitempty"`
	Problems     []SwitchProblem `json:"problems,omitempty"`
}

// A Plan is what a change would do to the switches that run one chain.
type Plan struct {
	Switches Scope        `json:"switches,omitempty"`
	Rules    []RuleChange `json:"rules" nullable:"false"`
	Flows    []FlowChange `json:"flows" nullable:"false"`
	Groups   []FlowChange `json:"groups,omitempty"`
	// Counts sums up Flows.
	Counts  Counts  `json:"counts"`
	Traffic Traffic `json:"traffic"`
	// Services lists those that some clients gain or lose, and MoreServices says that not all were compared.
	Services     []ServiceChange `json:"services,omitempty"`
	MoreServices bool            `json:"more_services,omitempty"`
}

// A ServiceChange is a service that works for other clients than before.
type ServiceChange struct {
	Service string `json:"service" example:"web/http"`
	// Before and After say whether it works for any client.
	Before bool `json:"before"`
	After  bool `json:"after"`
	// Gained and Lost are samples of the clients, such as "10.0.0.2 on p1".
	Gained []string `json:"gained,omitempty"`
	Lost   []string `json:"lost,omitempty"`
}

// A RuleChange is a rule that is added, edited or removed.
type RuleChange struct {
	Op     Op    `json:"op"`
	Before *Rule `json:"before,omitempty"`
	After  *Rule `json:"after,omitempty"`
	// ServedBy names the rules whose flows will serve a rule that gets none.
	ServedBy []string `json:"served_by,omitempty"`
	// StaysFor names the rules that still use a flow which served a removed rule.
	StaysFor []string `json:"stays_for,omitempty"`
	// PassesTo names the rules that shared a removed rule's flows and get their own.
	PassesTo []string `json:"passes_to,omitempty"`
}

// A FlowChange is a flow or group that is added, changed or removed, in the
// syntax of ovs-ofctl.
type FlowChange struct {
	Op     Op     `json:"op"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Owner is the rule behind a flow; the controller's own flows have none.
	Owner string `json:"owner,omitempty"`
	// Quiet is that of the owner.
	Quiet bool `json:"quiet,omitempty"`
}

// Traffic lists the packets whose fate a change alters, the riskiest first.
type Traffic struct {
	Shifts []Shift `json:"shifts" nullable:"false"`
	// More is set if the list was cut short.
	More bool `json:"more,omitempty"`
	// Undecided is set if some packets could not be compared within the work budget.
	Undecided bool `json:"undecided,omitempty"`
}

// A Shift is a class of packets with one fate before a change and another after.
type Shift struct {
	Before     string `json:"before"`
	After      string `json:"after"`
	BeforeRule string `json:"before_rule,omitempty"`
	AfterRule  string `json:"after_rule,omitempty"`
	Witness    string `json:"witness"`
}
