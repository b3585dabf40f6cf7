package store

import (
	"slices"
	"time"
)

// A Cause says who made a change, and when.
type Cause struct {
	Author string    `json:"author"`
	Time   time.Time `json:"time"`
	// Rollback is the revision that the change went back to, if it did.
	Rollback *uint64 `json:"rollback,omitempty"`
	// Deadline makes the change a [Trial]. Confirms and Undoes name those that it ends.
	Deadline *time.Time `json:"deadline,omitempty"`
	Confirms []uint64   `json:"confirms,omitempty"`
	Undoes   uint64     `json:"undoes,omitempty"`

	// Owner is set for a change to an owner's records. Records has the first few
	// of those, and MoreRecords counts the rest.
	Owner       string         `json:"owner,omitempty"`
	Records     []RecordChange `json:"records,omitempty"`
	MoreRecords int            `json:"more_records,omitempty"`
}

// A RecordChange says whether a record was there before a change, and after.
type RecordChange struct {
	Key    string `json:"key"`
	Before bool   `json:"before,omitempty"`
	After  bool   `json:"after,omitempty"`
}

// An Event is a change in the history.
type Event struct {
	Revision uint64 `json:"revision"`
	Cause
	Documents []DocumentChange `json:"documents,omitempty"`
	// Forgotten has the ids of the switches that it forgot.
	Forgotten []uint64 `json:"forgotten,omitempty"`
}

// A DocumentChange has no Before for a new document, and no After for a deleted
// one. Their texts come from [Store.Text].
type DocumentChange struct {
	Name   string    `json:"name"`
	Before *Document `json:"before,omitempty"`
	After  *Document `json:"after,omitempty"`
}

// Retention limits the history. The newest change is kept whatever its size, and so are all since an open [Trial].
type Retention struct {
	// Changes applies to those of documents and those of owners apart, so that
	// a busy owner does not push out what operators did.
	Changes int
	// Bytes limits the texts that only the history needs.
	Bytes int
}

// DefaultRetention is that of a store which has been given none.
var DefaultRetention = Retention{Changes: 1000, Bytes: 256 << 20}

// expire removes the events that are past the retention, and returns the
// families of texts that are still needed.
func (c *commit) expire(limit Retention) map[string]bool {
	needed := make(map[string]bool, len(c.families))
	for _, doc := range c.documents {
		needed[doc.Stored.Family] = true
	}
	var ofDocuments, ofOwners, size int
	var expired []uint64
	onTrial := neededFrom(c.events)
	for _, event := range slices.Backward(c.events) {
		var added []string
		for _, change := range event.Documents {
			for _, doc := range [...]*Document{change.After, change.Before} {
				if doc != nil && !needed[doc.Stored.Family] {
					needed[doc.Stored.Family] = true
					added, size = append(added, doc.Stored.Family), size+doc.Stored.Cost
				}
			}
		}
		if event.Owner != "" {
			if ofOwners++; ofOwners <= limit.Changes {
				continue
			}
		} else if ofDocuments++; ofDocuments == 1 || event.Revision >= onTrial || ofDocuments <= limit.Changes && size <= limit.Bytes {
			continue
		} else {
			c.complete = max(c.complete, event.Revision)
		}
		expired = append(expired, event.Revision)
		for _, family := range added {
			delete(needed, family)
		}
	}
	if len(expired) > 0 {
		slices.Reverse(expired)
		c.dropEvents(func(e Event) bool {
			_, found := slices.BinarySearch(expired, e.Revision)
			return found
		})
	}
	return needed
}

// dropEvents leaves the old slice alone, which readers may have.
func (c *commit) dropEvents(goes func(Event) bool) {
	c.entry.table(historyTable)
	for len(c.events) > 0 && goes(c.events[0]) { // Mostly it is the oldest, which takes no copy.
		c.entry.set(numbered("", c.events[0].Revision), nil)
		c.events = c.events[1:]
	}
	if slices.ContainsFunc(c.events, goes) {
		c.events = slices.DeleteFunc(slices.Clone(c.events), func(e Event) bool {
			if goes(e) {
				c.entry.set(numbered("", e.Revision), nil)
			}
			return goes(e)
		})
	}
}
