package client

import "time"

// A TransactionList holds the live transactions, highest priority first.
type TransactionList struct {
	Revision     uint64        `json:"revision"`
	Transactions []Transaction `json:"transactions" nullable:"false"`
	// Trials are the changes that wait to be confirmed.
	Trials []Trial `json:"trials,omitempty"`
	// SwitchDocuments are sorted by name.
	SwitchDocuments []SwitchDocument `json:"switch_documents,omitempty"`
}

// A SwitchDocument gives a switch its part in the fabric.
type SwitchDocument struct {
	Name string `json:"name"`
	// Switch is a datapath id or a description.
	Switch string `json:"switch"`
	Role
	Revision uint64 `json:"revision"`
}

// A Role is what a switch document says of its switch.
type Role struct {
	Tunnel *Tunnel `json:"tunnel,omitempty"`
	// Uplinks gives the port that leads to each physical network.
	Uplinks map[string]string `json:"uplinks,omitempty"`
	Gateway bool              `json:"gateway,omitempty"`
	// Links gives the far end of each port that the chain continues over.
	Links map[string]LinkEnd `json:"links,omitempty"`
}

// A LinkEnd is a port of another switch.
type LinkEnd struct {
	Switch string `json:"switch"`
	Port   string `json:"port"`
}

// A Tunnel is a switch's flow-based tunnel port, and the address that others reach it at.
type Tunnel struct {
	Port    string `json:"port"`
	Address string `json:"address"`
}

// A Transaction sums up a live transaction.
type Transaction struct {
	Name     string `json:"name"`
	Module   string `json:"module"`
	Priority int    `json:"priority"`
	Switches Scope  `json:"switches,omitempty"`
	// Rules is the most that one switch has.
	Rules int `json:"rules"`
	// Owner is the service whose resources it is made from. It then has no document.
	Owner string `json:"owner,omitempty"`
	// Set names the set of documents that it is in.
	Set string `json:"set,omitempty"`
	// Audit says that its drops are events, and drop nothing.
	Audit bool `json:"audit,omitempty"`
	// Status is what its module has to say, such as which gateway is active.
	Status []string `json:"status,omitempty"`
	// Errors, Warnings and Notes count the findings that stand on its rules.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	Notes    int `json:"notes"`
	// File and Line say where its document was written.
	File string `json:"file"`
	Line int    `json:"line"`
	// Revision and Updated are those of the last change to it.
	Revision uint64    `json:"revision"`
	Updated  time.Time `json:"updated"`
}

// A TransactionDetail is a transaction with its document and standing findings.
type TransactionDetail struct {
	Transaction
	// Document is the text as it was submitted. It can be applied again: do so
	// through [Client.IfRevision], so as not to erase a change that came between.
	Document string `json:"document"`
	// Redacted is set if the token may not change the document, and so does not see its secrets.
	Redacted bool      `json:"redacted,omitempty"`
	Findings []Finding `json:"findings" nullable:"false"`
}

// A SwitchList holds every switch that has ever connected, by datapath id.
type SwitchList struct {
	Switches []Switch `json:"switches" nullable:"false"`
	// UnknownSwitches are named by documents, and have never connected.
	UnknownSwitches []string `json:"unknown_switches,omitempty"`
}

// A Switch is an Open vSwitch bridge.
type Switch struct {
	// ID is the datapath id, as 16 hex digits.
	ID string `json:"id"`
	// FormerIDs are those that it had before. Documents that name one still apply to it.
	FormerIDs   []string `json:"former_ids,omitempty"`
	Description string   `json:"description,omitempty"`
	// Name and Role come from its switch document.
	Name string `json:"name,omitempty"`
	Role
	Connected bool `json:"connected"`
	// Dead is set for a gateway that has stopped forwarding.
	Dead bool `json:"dead,omitempty"`
	// InSync is set while the switch holds exactly the wanted flows. If it is
	// connected and does not, Reason says why.
	InSync bool   `json:"in_sync"`
	Reason string `json:"reason,omitempty"`
	// ForeignFlows counts the flows that a connected switch held at first contact.
	// While it is not zero the switch is left alone, until it is adopted.
	ForeignFlows int `json:"foreign_flows,omitempty"`
	// Chain names its transactions in order. An empty chain drops every packet.
	Chain []string `json:"chain" nullable:"false"`
	Ports []Port   `json:"ports" nullable:"false"`
	// MissingPorts are named by rules but absent, or ambiguous, on a connected switch.
	MissingPorts []string `json:"missing_ports,omitempty"`
	// Problems stand for as long as their causes do.
	Problems []SwitchProblem `json:"problems,omitempty"`
}

// A Port is a port of a connected switch.
type Port struct {
	Name   string `json:"name"`
	Number uint32 `json:"number"`
	Up     bool   `json:"up"`
	// Bond names the bond that it is a member of, and ID is its external_ids:iface-id.
	Bond string `json:"bond,omitempty"`
	ID   string `json:"iface_id,omitempty"`
}

// A FlowFilter narrows a list of flows. An empty field selects everything.
type FlowFilter struct {
	// Switch is a datapath id or a description.
	Switch string
	// Transaction selects the flows that serve any of its rules.
	Transaction string
}

// A FlowList holds flows by switch, then table, then falling priority.
type FlowList struct {
	Flows []Flow `json:"flows" nullable:"false"`
}

// A Flow is one entry in a table of a connected switch.
type Flow struct {
	Switch   string `json:"switch"`
	Table    uint8  `json:"table"`
	Priority uint16 `json:"priority"`
	// Flow is the whole entry, in the syntax of ovs-ofctl.
	Flow string `json:"flow"`
	// Rules are those that it serves, its owners first. The controller's own
	// flows serve none.
	Rules []string `json:"rules" nullable:"false"`
	// References counts Rules. The flow goes when the last one does.
	References int `json:"references"`
	// Learnt is the key of the learnt rule that the flow stands for, if any.
	Learnt  string `json:"learnt,omitempty"`
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
}

// A Trace is a packet's way through a chain.
type Trace struct {
	Packet   string `json:"packet"`
	Switches Scope  `json:"switches,omitempty"`
	// Addressed says that the packet had no eth.dst, and was given the MAC of its router.
	Addressed bool `json:"addressed,omitempty"`
	// Ways has several entries when a rule chooses among backends.
	Ways []Way `json:"ways" nullable:"false"`
	// Hint is set if the packet falls off the end of the chain for want of a field that it left out.
	Hint *Hint `json:"hint,omitempty"`
}

// A Hint is a traced packet with more fields given, which meets Rule and is not dropped.
type Hint struct {
	Packet string `json:"packet"`
	Rule   string `json:"rule"`
}

// A Way is one course that a packet may take.
type Way struct {
	Steps []Step `json:"steps" nullable:"false"`
	// End is "drop", "output", "flood" or "controller".
	End    string `json:"end"`
	Port   string `json:"port,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Refusal says that what ends so is not the packet, but a reset or an ICMP error about it.
	Refusal bool `json:"refusal,omitempty"`
	// Switch is where it ends, if it starts at a linked switch.
	Switch string `json:"switch,omitempty"`
	// Packet is the packet as it ends, after every edit.
	Packet string `json:"packet,omitempty"`
	// Reply is set if the packet opens a connection, and may get to a host.
	Reply *Reply `json:"reply,omitempty"`
}

// A Reply is what the host at the end of a way sends back, and what becomes of that.
type Reply struct {
	Packet string `json:"packet"`
	// Assumed says that the request was flooded or held for its neighbour, so that the reply comes by a port that the host may be behind.
	Assumed bool  `json:"assumed,omitempty"`
	Ways    []Way `json:"ways" nullable:"false"`
}

// A TraceRequest asks for a trace through the chain that a change would make, accepted or not.
type TraceRequest struct {
	Packet string `json:"packet,omitempty" doc:"The packet, written as a match. The default is the witness of the first error or warning."`
	Switch string `json:"switch,omitempty" doc:"A datapath id or description. It is needed only if chains differ."`
}

// A Step is a packet's visit to one stage of a transaction.
type Step struct {
	// Switch is set in a trace that starts at a linked switch.
	Switch      string `json:"switch,omitempty"`
	Transaction string `json:"transaction"`
	Stage       int    `json:"stage"`
	// Rule is nil if no rule matched.
	Rule  *Rule    `json:"rule,omitempty"`
	Edits []string `json:"edits,omitempty"`
	Note  string   `json:"note,omitempty"`
	// Finding is the message of an error or warning whose witness goes wrong here.
	Finding string `json:"finding,omitempty"`

	// Datapath and Pipeline are set inside a logical datapath. Between "ingress" and
	// "egress" comes "output", and after them "delivery"; those two have no Table.
	Datapath  string `json:"datapath,omitempty"`
	Pipeline  string `json:"pipeline,omitempty"`
	Table     *int   `json:"table,omitempty"`
	StageName string `json:"stage_name,omitempty"`
}

// An Explanation is all that is known about one rule.
type Explanation struct {
	Rule     Rule  `json:"rule"`
	Switches Scope `json:"switches,omitempty"`
	// Installed is false for a rule that has no flow of its own.
	Installed bool `json:"installed"`
	// References counts the rules that its flows serve, itself included.
	References int       `json:"references"`
	Findings   []Finding `json:"findings" nullable:"false"`
	Overlaps   []Overlap `json:"overlaps" nullable:"false"`
	// MoreOverlaps counts those left out of Overlaps.
	MoreOverlaps int `json:"more_overlaps,omitempty"`
	// ServedBy do its work, HiddenBy take its packets, and it does the work of Serves.
	ServedBy []string `json:"served_by,omitempty"`
	HiddenBy []string `json:"hidden_by,omitempty"`
	Serves   []string `json:"serves,omitempty"`
	// Flows serve it on the connected switches.
	Flows []Flow `json:"flows" nullable:"false"`
}

// An Overlap is another rule that matches some of the same packets.
type Overlap struct {
	Rule     Rule   `json:"rule"`
	Relation string `json:"relation"`
	// Wider says which way a containment runs: the other rule is the wider one.
	Wider bool `json:"wider,omitempty"`
	// Earlier is set if packets meet the other rule first.
	Earlier     bool   `json:"earlier"`
	SameActions bool   `json:"same_actions"`
	Witness     string `json:"witness"`
}

// EgressPipeline is the Pipeline of a rule, a step or a table in the chain's second half. Those of a logical datapath have a table number too.
const EgressPipeline = "egress"
