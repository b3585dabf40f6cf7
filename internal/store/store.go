// Package store keeps what the controller must remember across a restart.
//
// It stores what operators wrote, not the rules built from it, so the format
// does not change when the engine does. The format is the same in bbolt, in etcd
// and in a backup: see format.go.
package store

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// After any error but ErrUncertain, a write has not happened.
var (
	ErrUncertain   = errors.New("the write may or may not have happened")
	ErrUnavailable = errors.New("the store is unavailable")
	ErrFull        = errors.New("the store is full")
	ErrInUse       = errors.New("in use by another controller")
)

// Unstored words the error of a write for whoever asked for the change.
func Unstored(err error) error {
	if errors.Is(err, ErrUncertain) {
		return err
	}
	return fmt.Errorf("the change could not be stored, and nothing was changed: %w", err)
}

// Uncertain marks an error as [ErrUncertain], and keeps its words.
func Uncertain(cause error) error { return uncertain{cause} }

type uncertain struct{ error }

func (uncertain) Is(target error) bool { return target == ErrUncertain }

// EventsUpTo returns those of a history's events that are no later than a revision.
func EventsUpTo(events []Event, revision uint64) []Event {
	return events[:sort.Search(len(events), func(i int) bool { return events[i].Revision > revision })]
}

// A Store is durable state with one writer.
type Store interface {
	// Load returns the live state.
	Load(ctx context.Context) (*State, error)
	// Commit makes all of some updates durable, or none.
	Commit(ctx context.Context, updates ...Update) error

	// History returns the events that are kept, oldest first, and the earliest revision from which no change
	// to a document is missing. It ends at the live revision, as a change is stored before it is live.
	History(live uint64) (events []Event, complete uint64)
	// Text returns the text of a document that is in an event.
	Text(ctx context.Context, doc *Document) ([]byte, error)

	// Append adds an entry to a journal, durably, and drops all but the newest keep.
	Append(ctx context.Context, journal string, entry []byte, keep int) error
	// Journal returns the entries of a journal, oldest first.
	Journal(ctx context.Context, journal string) ([][]byte, error)
}

// State is the content of a store.
type State struct {
	// Revision counts the changes made so far.
	Revision uint64
	// Documents are sorted by name.
	Documents []Document
	// Layouts holds each chain's layout by the chain's name.
	Layouts map[string]Layout
	// Switches are those that have ever connected, sorted by id.
	Switches []Switch
	// Owners holds what each service has stored, by its name.
	Owners map[string]Owner
	// Dynamic holds the members of dynamic sets, and leases.
	Dynamic map[string][]byte
}

// An Owner is the resources of a service in the controller.
type Owner struct {
	// Revision and Time are those of its last change.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Records are the service's business. In an update, a nil value deletes its key.
	Records map[string][]byte `json:"-"`
}

// A Document is one transaction as it was submitted.
type Document struct {
	Name string `json:"-"`
	Text []byte `json:"-"`
	// Splices may be set in an update. Made in order, they turn the stored text into
	// the new one, and are all that is written. Text may then be nil.
	Splices []Splice `json:"-"`
	// Stored is set by the store.
	Stored TextRef `json:"text"`
	// File and Line say where the text began.
	File string `json:"file"`
	Line int    `json:"line"`
	// Revision and Time are those of the last change to the text.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Token names the limited token that wrote the text, and is empty for an admin's.
	Token string `json:"token,omitempty"`
	// Set names the set of documents that it is in, if any.
	Set string `json:"set,omitempty"`
}

// A Layout holds the table numbers, priorities and ids that the compiler chose
// for a chain. Its keys and values are the compiler's business.
type Layout map[string][]byte

// A Switch is a datapath that has connected at least once.
type Switch struct {
	ID          uint64 `json:"-"`
	Description string `json:"description"`
	// FormerIDs are the datapath ids that it had before.
	FormerIDs []uint64 `json:"former_ids,omitempty"`
	// Zone is the first of its two conntrack zones.
	Zone uint16 `json:"zone"`
	// Zones are those that rules name, and Released those that wait to be emptied.
	Zones    map[string]uint16 `json:"zones,omitempty"`
	Released []uint16          `json:"released,omitempty"`

	// Ports, Dead and Since are as they were last seen.
	Ports map[module.PortName]module.HostPort `json:"-"`
	Dead  bool                                `json:"dead,omitempty"`
	Since uint64                              `json:"since"`
	// Interfaces are those of which the switch's database has told more than OpenFlow does.
	Interfaces []switchport.Interface `json:"interfaces,omitempty"`
}

// An Update is one step from a state to the next.
type Update struct {
	// Revision may be lower than the stored one, which takes back the events after it.
	Revision uint64
	// Cause puts the update into the history.
	Cause *Cause

	Put     []Document
	Delete  []string
	Layouts []LayoutUpdate
	// Switches are added, or replace those with their ids.
	Switches []Switch
	// Forget removes the switches with these ids.
	Forget []uint64
	// Owners hold only the records that change.
	Owners map[string]Owner
	// Dynamic does too. A nil value deletes its key.
	Dynamic map[string][]byte
}

// A LayoutUpdate edits the layout of one chain.
type LayoutUpdate struct {
	Chain string
	// Reset removes the layout before the entries are written.
	Reset bool
	// Entries are written; a nil value deletes its key.
	Entries Layout
}
