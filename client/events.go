package client

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"time"
)

// An Event is a packet that met a rule which logs, a drop of a document in audit mode, or a module's note.
type Event struct {
	// ID rises from each event to the next.
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// Switch is a datapath id, and Description that switch's dp-desc.
	Switch      string `json:"switch"`
	Description string `json:"description,omitempty"`
	// Rule is "transaction/id".
	Rule    string  `json:"rule"`
	Verdict Verdict `json:"verdict" enum:"pass,forward,drop,reject,audit,note"`
	// Message is what a module has said. Such an event has a transaction for its Rule, no switch, and at most a Source.
	Message string `json:"message,omitempty"`
	InPort  string `json:"in_port,omitempty"`
	// OutPort is set by a rule of the egress half.
	OutPort string `json:"out_port,omitempty"`

	// The headers are those that the rule saw.
	Protocol        string     `json:"protocol" example:"tcp"`
	Source          netip.Addr `json:"source"`
	Destination     netip.Addr `json:"destination"`
	SourcePort      uint16     `json:"source_port,omitempty"`
	DestinationPort uint16     `json:"destination_port,omitempty"`
	// Packet has them in the form that [Client.Trace] takes.
	Packet string `json:"packet"`
}

// A Verdict is what a rule did to the packet of an event.
type Verdict string

// The verdicts.
const (
	VerdictPass    Verdict = "pass"
	VerdictForward Verdict = "forward"
	VerdictDrop    Verdict = "drop"
	VerdictReject  Verdict = "reject"
	// VerdictAudit is a pass in place of a drop.
	VerdictAudit Verdict = "audit"
	// VerdictNote is that of an event with a message.
	VerdictNote Verdict = "note"
)

// An EventList has events, oldest first.
type EventList struct {
	Events []Event `json:"events" nullable:"false"`
	// Next is the After that asks for what follows.
	Next uint64 `json:"next"`
	// Missed counts the events after After that are no longer kept, whether or not they fit the filter.
	Missed uint64 `json:"missed,omitempty"`
	// Metered counts the packets of which the connected switches have made no event, to keep within their rate.
	Metered uint64 `json:"metered"`
}

// An EventFilter chooses events. The zero value is the newest of all.
type EventFilter struct {
	// Rule is "transaction/id", or a transaction.
	Rule    string
	Switch  string
	Verdict Verdict
	// Address is an address or prefix that holds the source or the destination.
	Address string
	// Port is the source or destination port.
	Port uint16
	// After asks for the events that follow a list, and waits up to WaitSeconds for the first.
	After       uint64
	WaitSeconds int
	Limit       int
}

// Events lists recent events.
func (c *Client) Events(ctx context.Context, f EventFilter) (*EventList, error) {
	query := url.Values{
		"rule": {f.Rule}, "switch": {f.Switch}, "verdict": {string(f.Verdict)}, "address": {f.Address}, "port": {fmt.Sprint(f.Port)},
		"after": {fmt.Sprint(f.After)}, "wait": {fmt.Sprint(f.WaitSeconds)},
	}
	if f.Limit != 0 {
		query.Set("limit", fmt.Sprint(f.Limit))
	}
	return get[EventList](ctx, c, "events", query)
}

// Enforced is what the end of an audit would mean for the packets of its recent events.
type Enforced struct {
	// Events counts the audit's events that are kept.
	Events int `json:"events"`
	// Dropped has the last event of each kind of packet that would be dropped, the most frequent first. Source ports make no difference.
	Dropped []RepeatedEvent `json:"dropped" nullable:"false"`
	// Untraced counts the events of the rarest kinds, which were not looked into.
	Untraced int `json:"untraced,omitempty"`
}

// A RepeatedEvent stands for Count like it.
type RepeatedEvent struct {
	Event
	Count int `json:"count"`
}
