package rights

import (
	"bytes"
	"errors"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
)

// HidesFrom reports whether a live document has secrets that a token may not see.
func HidesFrom(caller client.Token, entry *policy.Entry) bool {
	return entry != nil && entry.Secrets.Any() && MayChange(caller, entry.Document) != nil
}

// WithoutGuesses keeps a plan from telling whether a secret was guessed right: a document that
// differs from the live one only in what the caller may not see is planned as the live one.
func WithoutGuesses(caller client.Token, p *policy.Policy, change policy.Change) policy.Change {
	change.Put = slices.Clone(change.Put)
	for i, entry := range change.Put {
		live := p.Entry(entry.Name())
		if HidesFrom(caller, live) && bytes.Equal(bytes.TrimSpace(live.Redacted()), bytes.TrimSpace(entry.Redacted())) {
			change.Put[i] = new(*live)
		}
	}
	return change
}

// RefusePlaceholders fails if the caller could store a document that was shown without its secrets.
func RefusePlaceholders(caller client.Token, submitted []*policy.Entry) error {
	var errs []error
	for _, entry := range submitted {
		if entry.Unfilled != nil && MayChange(caller, entry.Document) == nil {
			errs = append(errs, entry.Unfilled)
		}
	}
	return errors.Join(errs...)
}
