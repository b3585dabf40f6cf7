package build

import (
	"errors"

	fs "github.com/flowpact/flowpact/internal/flowspace"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
)

var errNoFilter = errors.New(`forwards or edits packets, and "mode: audit" is for a document that only filters`)

var passing = lang.Editing(nil)

// audit turns a drop into a pass that makes an event. The engine sees only the pass, so nothing can rest on the drop.
//
// The packet skips the rest of its stage. That is why no rule may do more than filter: the packet would miss it.
func audit(rule *conflict.Rule) error {
	a := rule.Actions
	switch {
	case a.End == lang.Drop && !a.Notify && !a.Forks && !a.Strays && (a.Script == nil || a.Rejects()):
		rule.Actions, rule.ActionsText, rule.Logs, rule.Audits = passing, "next; /* audits a drop */", true, true
	case a.End != lang.Next || a.Script != nil || a.Choice != nil || a.Written&^fs.Registers != 0:
		return errNoFilter
	default:
		rule.Actions = a.Unmetered()
	}
	return nil
}
