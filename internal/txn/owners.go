package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// An Owner is a service in the controller that keeps resources, and makes
// transactions of them. The store has the resources only.
type Owner interface {
	Name() string
	// Restore is called once, before any switch is touched, with all of the
	// owner's records. It returns the transactions that it last submitted.
	Restore(records map[string][]byte) ([]Owned, error)
}

// Owned is a transaction of an [Owner].
type Owned = policy.Owned

// A Submission is one change by an [Owner]. Nothing in it may be changed afterwards.
type Submission struct {
	Owner string
	// Records holds those that change. A nil value deletes its key.
	Records map[string][]byte
	// Transactions are all that the owner has from now on.
	Transactions []Owned
	// Tentative keeps a sure failure from the [Observer],
	// as its parts will be tried again one by one.
	Tentative bool
}

// Submit is [Writer.Apply] for an owner: its records are stored if, and only
// if, its transactions are taken. It does not wait for the old flows of a transition to go.
func (w *Writer) Submit(ctx context.Context, submission Submission) (*client.Report, error) {
	return w.write(ctx, &job{records: submission.Records, tentative: submission.Tentative, early: true, draft: func(p *policy.Policy, signal halt.Signal) (policy.Change, error) {
		if !hasOwner(w.config.Owners, submission.Owner) {
			return policy.Change{}, fmt.Errorf("%q is no owner of this controller", submission.Owner)
		}
		entries, err := own(signal, p, submission.Owner, submission.Transactions)
		change := policy.Change{Put: entries, Owner: submission.Owner, Time: now()}
		for _, old := range p.Entries() {
			if old.Owner == change.Owner && !slices.ContainsFunc(submission.Transactions, func(t Owned) bool { return t.Name == old.Name() }) {
				change.Delete = append(change.Delete, old.Name())
			}
		}
		return change, err
	}})
}

func own(signal halt.Signal, p *policy.Policy, owner string, transactions []Owned) ([]*policy.Entry, error) {
	entries := make([]*policy.Entry, len(transactions))
	for i, owned := range transactions {
		if slices.ContainsFunc(transactions[:i], func(t Owned) bool { return t.Name == owned.Name }) {
			return nil, fmt.Errorf("%s made two transactions named %s", owner, owned.Name)
		}
		var err error
		if entries[i], err = p.Own(signal, owner, owned); err != nil {
			// Not wrapped: the mistake is in nobody's input.
			return nil, errors.New("transaction " + owned.Name + " does not build:\n" + err.Error())
		}
	}
	return entries, nil
}

func hasOwner(owners []Owner, name string) bool {
	return slices.ContainsFunc(owners, func(o Owner) bool { return o.Name() == name })
}

func restoreOwners(owners []Owner, state *store.State) (all []*policy.Entry, err error) {
	for name, stored := range state.Owners {
		if len(stored.Records) > 0 && !hasOwner(owners, name) {
			return nil, fmt.Errorf("the state has resources of %s, which this flowpact lacks. Nothing was changed", name)
		}
	}
	for _, owner := range owners {
		stored := state.Owners[owner.Name()]
		transactions, err := owner.Restore(maps.Clone(stored.Records))
		if err != nil {
			return nil, fmt.Errorf("stored resources of %s: %w", owner.Name(), err)
		}
		entries, err := own(halt.Signal{}, policy.Empty(), owner.Name(), transactions)
		if err != nil {
			return nil, fmt.Errorf("stored resources of %s: %w", owner.Name(), err)
		}
		for _, entry := range entries {
			if slices.ContainsFunc(state.Documents, func(d store.Document) bool { return d.Name == entry.Name() }) {
				return nil, fmt.Errorf("%s needs the name %s, which a stored document has. Nothing was changed", owner.Name(), entry.Name())
			}
			entry.Revision, entry.Updated = stored.Revision, stored.Time
		}
		all = append(all, entries...)
	}
	return all, nil
}
