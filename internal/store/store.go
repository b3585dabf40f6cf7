// Package store keeps what the controller must remember across a restart.
//
// It stores what operators wrote, not the rules built from it, so the format
// does not change when the engine does.
package store

import (
	"context"
	"time"

	"github.com/flowpact/flowpact/module"
)

// A Store is durable state with one writer.
type Store interface {
	// Load returns everything that is stored.
	Load(ctx context.Context) (*State, error)
	// Commit makes all of an update durable, or none of it.
	Commit(ctx context.Context, u Update) error
	// Append adds an entry to a journal, durably, and drops all but the newest keep.
	Append(ctx context.Context, journal string, entry []byte, keep int) error
	// Journal returns the entries of a journal, oldest first.
	Journal(ctx context.Context, journal string) ([][]byte, error)
	// Close lets another controller open the store.
	Close() error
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
	Text string `json:"-"`
	// File and Line say where the text began.
	File string `json:"file"`
	Line int    `json:"line"`
	// Revision and Time are those of the last change to the text.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
}

// A Layout holds the table numbers, priorities and ids that the compiler chose
// for a chain. Its keys and values are the compiler's business.
type Layout map[string][]byte

// A Switch is a datapath that has connected at least once.
type Switch struct {
	ID          uint64 `json:"-"`
	Description string `json:"description"`
	// Zone is the first of its two conntrack zones.
	Zone uint16 `json:"zone"`
	// Zones are those that rules name, and Released those that wait to be emptied.
	Zones    map[string]uint16 `json:"zones,omitempty"`
	Released []uint16          `json:"released,omitempty"`

	// Ports, Dead and Since are as they were last seen.
	Ports map[module.PortName]module.HostPort `json:"-"`
	Dead  bool                                `json:"dead,omitempty"`
	Since uint64                              `json:"since"`
}

// An Update is one atomic write.
type Update struct {
	Revision uint64
	Put      []Document
	Delete   []string
	Layouts  []LayoutUpdate
	// Switches are added, or replace those with their ids.
	Switches []Switch
	// Forget removes the switches with these ids.
	Forget []uint64
	// Owners hold only the records that change.
	Owners map[string]Owner
}

// A LayoutUpdate edits the layout of one chain.
type LayoutUpdate struct {
	Chain string
	// Reset removes the layout before the entries are written.
	Reset bool
	// Entries are written; a nil value deletes its key.
	Entries Layout
}
