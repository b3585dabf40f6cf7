package oracle

import "fmt"

// Severity says how much a finding matters.
type Severity int

// The severities, from the least.
const (
	Note Severity = iota
	Warning
	Error
)

func (s Severity) String() string { return [...]string{"note", "warning", "error"}[s] }

// A Row is one outcome in the tables of findings.
type Row struct {
	Severity         Severity
	Kind, Resolution string
	Condition        string
}

// Rows lists every [Row], so that a test can tell which it has not reached.
var Rows []Row

func row(severity Severity, kind, resolution, condition string) Row {
	Rows = append(Rows, Row{severity, kind, resolution, condition})
	return Rows[len(Rows)-1]
}

// The findings inside one transaction.
var (
	MatchesNothing       = row(Warning, "shadowing", "dormant", "it matches no packet")
	Contradicted         = row(Error, "shadowing", "rejected", "the first earlier rule with an equal match has other actions")
	RepeatsEarlierRules  = row(Note, "redundancy", "shared", "its packets all get the same actions from earlier rules")
	PromotedInVain       = row(Note, "redundancy", "shared", "it was promoted, and its packets would get the same actions without it")
	Covered              = row(Warning, "shadowing", "dormant", "earlier rules cover it")
	CoveredAndRejected   = row(Error, "shadowing", "rejected", "earlier rules cover it, under reject")
	KeptOutByStages      = row(Warning, "shadowing", "dormant", "earlier stages keep every packet from it")
	SplitInside          = row(Warning, "intersection", "split", "it intersects an earlier rule of its priority that has other actions")
	Promoted             = row(Note, "shadowing", "promoted", "it was promoted above a rule with other actions")
	PromotedOverPriority = row(Warning, "shadowing", "promoted", "it was promoted above a rule with other actions and a higher priority")
)

// The findings across transactions.
var (
	SomeDiverted     = row(Error, "dependency", "rejected", "some claimed packets are diverted or rewritten")
	AllLost          = row(Error, "shadowing", "rejected", "all claimed packets are dropped or taken")
	SomeTaken        = row(Error, "intersection", "rejected", "some claimed packets are taken")
	NoneServed       = row(Warning, "shadowing", "dormant", "no claimed packet is served")
	AllServedEarlier = row(Note, "redundancy", "shared", "all claimed packets are served by earlier transactions")
	SomeCeded        = row(Note, "intersection", "split", "some claimed packets are ceded or dropped")

	LostEveryClaim  = row(Error, "dependency", "rejected", "the expected edits leave it with no claim")
	DropLostPackets = row(Warning, "dependency", "kept", "the expected edits take packets from a drop")
	LedInByRegister = row(Error, "dependency", "rejected", "an unexpected edit of a register leads a packet in")
	LedIn           = row(Warning, "dependency", "kept", "an unexpected edit leads a packet in")
	Bypassed        = row(Warning, "dependency", "kept", "a later transaction rewrites packets into ones that the drop forbids")

	BrokenExpectation = row(Error, "expectation", "rejected", "a packet of the match has another fate")
)

// A Finding is a row that fits a rule.
type Finding struct {
	Row
	// Rule is "transaction/id".
	Rule string

	// shows reports, for an error, whether a packet goes wrong.
	shows func(Packet) bool
	// anyOf is set if none does: two equal matches contradict each other even
	// where narrower rules take all their packets. Any of those is a witness then.
	anyOf func(Packet) bool
	// stage is set inside a transaction, where a witness is a packet as it
	// reaches that stage. Any other is a packet as it enters the chain.
	stage *stage
}

// String returns "severity kind rule resolution".
func (f Finding) String() string {
	return fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Rule, " ", f.Resolution)
}
