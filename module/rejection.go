package module

import "strings"

// A Listener is a [Module] that is told when the controller rejects its rules. To
// make one, embed the result of [New] in a type that has the method.
type Listener interface {
	Module

	// Rejected is called once for each rejected change that submits a transaction
	// of the module, and never for a check or a plan. Calls come one at a time, in
	// a goroutine that nothing waits for. A panic is logged. While a call lasts up
	// to 64 more wait, and any others are dropped.
	Rejected(Rejection)
}

// A Rejection is a change that was refused for a conflict. Nothing of it was installed.
type Rejection struct {
	// Transactions names the module's own in the change.
	Transactions []string
	// Findings are the errors that refused it. A change stands or falls as a whole,
	// so they may be on the rules of other transactions.
	Findings []Finding
}

// A Finding is a conflict that one rule has with others.
type Finding struct {
	// Kind is a word such as "intersection" or "dependency".
	Kind string
	// Rule is "transaction/id", and By names the rules that cause the conflict.
	Rule string
	By   []string
	// Witness is a packet that shows it.
	Witness Match
	Message string
	// Advice lists safe ways out.
	Advice []string
}

// Error gives the message of each finding, a line each.
func (r Rejection) Error() string {
	lines := make([]string, len(r.Findings))
	for i, f := range r.Findings {
		lines[i] = f.Message
	}
	return strings.Join(lines, "\n")
}
