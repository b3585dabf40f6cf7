// Package module is what a flowpact module implements and submits.
//
// A module turns the spec of a document into a [Transaction]: rules that take
// effect together or not at all. The controller judges them against every other
// transaction on a switch before it installs any. The built-in modules use this
// package and nothing else.
package module

import (
	"context"
	"time"
)

// A Module is one kind of network function, such as a firewall.
type Module interface {
	// Name is what a document writes after "module:".
	Name() string

	// Build turns a spec into rules. It runs for every check, plan and apply,
	// and again at each start, so equal specs must give equal rules and it must
	// have no side effect.
	Build(Spec) (*Transaction, error)
}

// Spec is the "spec" of a document, not yet decoded.
type Spec interface {
	// Decode fills a struct by its json tags. An unknown key or a wrong type is
	// an error that names the file and line; return it as it is.
	//
	// The tags required:"true", enum:"a,b", minimum:"1" and maximum:"9" are
	// enforced. A type with UnmarshalText takes a scalar, and a list takes a
	// lone item. An absent key leaves its field alone; a list that is present
	// is never nil. A field of type Spec is left for a later Decode.
	//
	// The tag secret:"true" marks a key whose value is shown only to those who
	// may change the document. It counts if Build decodes it. Keep the value out
	// of rules and Status, which all may read.
	//
	// "flowpact schema" describes the type that a module first decodes into, and
	// has editors show the tag doc:"..." as a key's help.
	Decode(into any) error
}

// New returns a module whose spec decodes into an S.
func New[S any](name string, build func(S) (*Transaction, error)) Module {
	return typed[S]{name, build}
}

type typed[S any] struct {
	name  string
	build func(S) (*Transaction, error)
}

func (m typed[S]) Name() string { return m.name }

func (m typed[S]) Build(raw Spec) (*Transaction, error) {
	var spec S
	if err := raw.Decode(&spec); err != nil {
		return nil, err
	}
	return m.build(spec)
}

// A Transaction is a module's answer to one document.
type Transaction struct {
	Rules []Rule

	// Sets holds the address sets that matches name as $name. A member is an
	// address or a prefix.
	Sets map[string][]string
	// SetsOrigin is the mapping of the spec that holds Sets. The default is "sets".
	SetsOrigin Path
	// DynamicSets are named as Sets are, and have members that come and go while the document is live.
	DynamicSets map[string]DynamicSet
	// Registers asks for bits that no other rule uses: so many, from 1 to 32, under each name. See [Register].
	Registers map[string]int
	// PortGroups holds the sets of ports that matches name as @name.
	PortGroups map[string][]string

	// Zones keep apart the connections of networks that use the same addresses.
	Zones []Zone

	// Datapaths follow the last stage of Rules.
	Datapaths []Datapath

	// MACTable sets up the table that [Normal] switches by. Of several transactions that set it, the first counts.
	MACTable MACTable

	Pacts Pacts

	// Plumbing, if set, says what a quiet rule stands for, such as "interface lan". Messages then call it "interface lan of NAME". It may return "".
	Plumbing func(id string) string

	// After names the transactions whose edits the rules expect, or [Any]. The
	// document's own "after" adds to it.
	After []string

	// Shadowed applies unless the document sets its own.
	Shadowed Shadowed

	// React, if set, is called once for each connected switch that runs the
	// transaction, and again when the switch reconnects or the document changes.
	React func(Switch) Reactor
	// ReactKey, if set, decides instead: a running reactor stays, with what it has
	// learnt, for as long as the key is the same. Without one, the reactor of a
	// transaction that On gave also ends when its rules or sets change.
	ReactKey string

	// Source, if set, runs for as long as the document is live and the controller leads. A change to the
	// spec ends its context, and starts the new one. After an error or a panic it is started again.
	Source func(context.Context, Runtime) error

	// Status holds lines for the operator, such as which gateway is active. Those
	// of all switches are shown together, and equal ones once.
	Status []string

	// On, if set, gives the transaction of each known switch in place of this one,
	// which stays that of any other. It runs again whenever the fabric changes,
	// and like Build it must be pure. The fabric has the switches that the document is for.
	// Switches for which it returns this very transaction share one chain, which is judged once.
	On func(here Host, fabric Fabric) (*Transaction, error)
}

// A MACTable is the bridge's own table of MAC addresses. A zero field leaves that setting to the bridge.
type MACTable struct {
	// Ageing is how long a silent address is remembered, from 15 seconds to an hour.
	Ageing time.Duration
	// Size is how many addresses it holds, from 10.
	Size int
}

// A Zone is a conntrack zone for the packets of a match, as they enter the chain.
// Both directions of a connection must fall in one. The first that matches
// counts, in the order of the chain; other packets are in the switch's own zone.
type Zone struct {
	// Name may repeat: it is the zone's identity on a switch.
	Name  string
	Match Match
	// Fallback takes only the packets that no later transaction has a zone for.
	Fallback bool
	Origin   Path
}

// Any in [Transaction.After] expects the edits of every earlier transaction.
const Any = "*"

// Shadowed says what happens to a rule that earlier rules of its stage hide.
type Shadowed string

const (
	// Promote moves a rule above the first one that strictly contains it, which
	// gives longest-prefix routing. It is the default, but a transaction with dynamic sets gets Keep.
	Promote Shadowed = "promote"
	// Keep never reorders, as an ordered list such as a firewall needs.
	Keep Shadowed = "keep"
	// Reject refuses a hidden rule.
	Reject Shadowed = "reject"
)

// A Pipeline is one half of the chain, or of a [Datapath].
type Pipeline string

const (
	// Ingress decides where a packet goes.
	Ingress Pipeline = "ingress"
	// Egress runs once for each port that it goes to. In the chain it starts with clear registers,
	// sees [OutPort] and the final headers, and lets out a packet that no rule drops.
	Egress Pipeline = "egress"
)

// A Rule runs its actions on the packets that it matches.
type Rule struct {
	// ID is unique in the transaction. The default is the rule's position, from 1.
	ID string
	// Unnamed says that the module has made the ID up. Other rules with an ID have metrics, unless they are quiet.
	Unnamed bool
	// Pipeline is the half of the chain that the rule is in. The default is [Ingress].
	Pipeline Pipeline
	// Stage selects the table of that half: a packet crosses the stages in rising order.
	Stage int
	// Priority orders a stage, highest first; equal ones stay as listed.
	Priority int

	Match   Match
	Actions Actions

	// Override means to win over later transactions.
	Override bool
	// Fallback takes only what earlier transactions leave.
	Fallback bool
	// Quiet marks plumbing that the operator did not write: only its errors are reported.
	Quiet bool
	// Learns keeps room above the rule for what [Switch.Learn] adds.
	Learns bool
	// Log makes an event of each IP packet that the rule takes, within a rate. It changes no verdict.
	Log bool

	// Origin is the part of the spec that the rule stands for. Findings show its line.
	Origin Path
}

// Match is a set of packets, in the rule language.
type Match string

// Actions is a list of actions, in the rule language.
type Actions string
