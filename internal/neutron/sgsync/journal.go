package sgsync

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

const (
	// journalSize is how many changed groups, rules and members are remembered.
	journalSize = 100_000
	// heartbeat is how often a quiet watch is told the revision.
	heartbeat = 30 * time.Second
)

// A Journal has the latest changes to groups. It is safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	entries []entry
	// entries has every change after floor, up to revision.
	floor, revision uint64
	size, capacity  int
	// grown is closed at the next entry.
	grown chan struct{}

	ended context.Context
	// End ends all watches, for good.
	End context.CancelFunc
}

type entry struct {
	client.GroupChange
	size int
}

// NewJournal returns a journal that starts at a revision.
func NewJournal(revision uint64) *Journal {
	j := &Journal{floor: revision, revision: revision, capacity: journalSize, grown: make(chan struct{})}
	j.ended, j.End = context.WithCancel(context.Background())
	return j
}

// Record notes a change. The state after it must be that of its [resource.Tx].
func (j *Journal) Record(before, after *resource.State) {
	e := difference(before, after)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.revision = after.Revision; e.size == 0 {
		return
	}
	j.entries, j.size = append(j.entries, e), j.size+e.size
	for j.size > j.capacity {
		j.floor, j.size, j.entries = j.entries[0].Revision, j.size-j.entries[0].size, j.entries[1:]
	}
	close(j.grown)
	j.grown = make(chan struct{})
}

func difference(before, after *resource.State) entry {
	e := entry{GroupChange: client.GroupChange{
		Revision: after.Revision, SecurityGroups: map[string]client.SecurityGroup{},
		Added: map[string]client.MemberIPs{}, Removed: map[string]client.MemberIPs{},
	}}
	rules, members, deleted := touched(after)
	for id := range rules {
		if after.Groups.Lookup(id) != nil {
			e.SecurityGroups[string(id)] = compactGroup(after, id)
			e.size += 1 + len(e.SecurityGroups[string(id)].Rules)
		}
	}
	note := func(into map[string]client.MemberIPs, id resource.ID, sources []resource.Source) {
		if e.size += len(sources); len(sources) > 0 {
			into[string(id)] = memberIPs(sources)
		}
	}
	for id := range members {
		was, is := before.Members(id), after.Members(id)
		note(e.Added, id, resource.Without(is, was))
		note(e.Removed, id, resource.Without(was, is))
	}
	e.Deleted, e.size = deleted, e.size+len(deleted)
	return e
}

// touched returns the groups whose rules or members a change may have altered, and those that it deleted.
func touched(s *resource.State) (rules, members map[resource.ID]bool, deleted []string) {
	rules, members = map[resource.ID]bool{}, map[resource.ID]bool{}
	for was, is := range s.Rules.Changes() {
		rules[cmp.Or(was, is).GroupID] = true
	}
	for was, is := range s.Groups.Changes() {
		if is == nil {
			deleted = append(deleted, string(was.ID))
		} else if was != nil && was.Stateful != is.Stateful {
			rules[is.ID] = true
		}
	}
	for was, is := range s.AddressGroups.Changes() {
		if is == nil {
			deleted = append(deleted, string(was.ID))
		} else {
			members[is.ID] = true
		}
	}
	for was, is := range s.Ports.Changes() {
		was, is = cmp.Or(was, &resource.Port{}), cmp.Or(is, &resource.Port{})
		if !slices.Equal(was.Groups, is.Groups) || !slices.Equal(was.Sources(), is.Sources()) {
			for _, group := range slices.Concat(was.Groups, is.Groups) {
				members[group] = true
			}
		}
	}
	return rules, members, deleted
}

// since returns the entries after a revision, unless some are missing.
func (j *Journal) since(from uint64) (entries []entry, revision uint64, grown <-chan struct{}, complete bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	at, _ := slices.BinarySearchFunc(j.entries, from+1, func(e entry, revision uint64) int { return cmp.Compare(e.Revision, revision) })
	return j.entries[at:], j.revision, j.grown, j.floor <= from && from <= j.revision
}

// Watch sends the changes to some groups after a revision, then the revision
// reached, then each change as it is made. It ends with the context or the
// journal, at an error of send, or by calling for a resync.
func (j *Journal) Watch(ctx context.Context, groups []string, from uint64, send func(client.GroupChange) error) error {
	watched := make(map[string]bool, len(groups))
	for _, id := range groups {
		watched[id] = true
	}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for progressDue := true; ; {
		entries, revision, grown, complete := j.since(from)
		if !complete {
			return send(client.GroupChange{Revision: revision, Resync: true})
		}
		for _, e := range entries {
			if change, matters := e.only(watched); matters {
				if err := send(change); err != nil {
					return err
				}
			}
		}
		if from = revision; progressDue {
			if err := send(client.GroupChange{Revision: revision}); err != nil {
				return err
			}
		}
		select {
		case <-grown:
			progressDue = false
		case <-beat.C:
			progressDue = true
		case <-ctx.Done():
			return nil
		case <-j.ended.Done():
			return nil
		}
	}
}

func (e entry) only(watched map[string]bool) (change client.GroupChange, matters bool) {
	change = client.GroupChange{
		Revision: e.Revision, SecurityGroups: among(e.SecurityGroups, watched), Added: among(e.Added, watched), Removed: among(e.Removed, watched),
		Deleted: slices.DeleteFunc(slices.Clone(e.Deleted), func(id string) bool { return !watched[id] }),
	}
	return change, len(change.SecurityGroups)+len(change.Added)+len(change.Removed)+len(change.Deleted) > 0
}

func among[V any](all map[string]V, watched map[string]bool) map[string]V {
	some := map[string]V{}
	for id, value := range all {
		if watched[id] {
			some[id] = value
		}
	}
	return some
}
