package rights

import (
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
)

// LimitsOf returns nil unless a limited token changes documents. An owner's resources have no limits.
func LimitsOf(caller client.Token, change policy.Change) *policy.Limits {
	if caller.Role != client.TokenLimited || change.Owner != "" {
		return nil
	}
	return &policy.Limits{Token: caller.Name, Include: func(doc *document.Document) bool { return MayChange(caller, doc) == nil }}
}

// Permit fails unless a token may make a change. What it replaces or deletes must
// be within its limits as much as what it puts.
func Permit(caller client.Token, p *policy.Policy, change policy.Change) error {
	if change.Owner != "" {
		return MayUse(caller, change.Owner)
	}
	if change.Force {
		if err := MustBeAdmin(caller, "force a removal"); err != nil {
			return err
		}
	}
	touched := slices.Clone(change.Put)
	for _, entry := range change.Put {
		if old := p.Entry(entry.Name()); old != nil {
			touched = append(touched, old)
		}
	}
	for _, name := range change.Delete {
		if old := p.Entry(name); old != nil {
			touched = append(touched, old)
		} else if slices.ContainsFunc(p.Switches(), policy.ParseSelector(name).Chooses) {
			if err := MustBeAdmin(caller, "forget a switch"); err != nil {
				return err
			}
		}
	}
	for _, entry := range touched {
		if err := MayChange(caller, entry.Document); err != nil {
			return err
		}
	}
	return nil
}
