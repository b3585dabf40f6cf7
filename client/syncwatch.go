package client

import (
	"maps"
	"slices"
)

// A GroupChange is what one revision did to the watched groups. With nothing but
// a revision, it says that the watcher has seen all up to there.
type GroupChange struct {
	Revision uint64 `json:"revision"`
	// Resync ends the watch: the changes since the given revision are no longer known.
	Resync bool `json:"resync,omitempty"`
	// SecurityGroups has all the rules of each group whose rules have changed.
	SecurityGroups map[string]SecurityGroup `json:"security_groups,omitempty"`
	Added          map[string]MemberIPs     `json:"member_ips_added,omitempty"`
	Removed        map[string]MemberIPs     `json:"member_ips_removed,omitempty"`
	Deleted        []string                 `json:"deleted,omitempty"`
}

// Groups returns the ids to watch, to keep s up to date.
func (s *CompactSync) Groups() []string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(s.SecurityGroups)), maps.Keys(s.MemberIPs))
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Apply brings the groups up to a change; the devices stay as they are. It returns
// false if s must be fetched again: the server says so, or a rule now names a
// group whose members s lacks.
func (s *CompactSync) Apply(change GroupChange) bool {
	if change.Resync {
		return false
	}
	complete := true
	for id, group := range change.SecurityGroups {
		if _, held := s.SecurityGroups[id]; held {
			s.SecurityGroups[id] = group
			for _, rule := range group.Rules {
				_, known := s.MemberIPs[rule.remote()]
				complete = complete && (known || rule.remote() == "")
			}
		}
	}
	for id, members := range s.MemberIPs {
		added, removed := change.Added[id], change.Removed[id]
		s.MemberIPs[id] = MemberIPs{edited(members.IPv4, added.IPv4, removed.IPv4), edited(members.IPv6, added.IPv6, removed.IPv6)}
	}
	for _, id := range change.Deleted {
		delete(s.SecurityGroups, id)
		delete(s.MemberIPs, id)
	}
	s.Revision = change.Revision
	return complete
}

func edited(members, added, removed []string) []string {
	if len(removed) > 0 {
		gone := make(map[string]bool, len(removed))
		for _, member := range removed {
			gone[member] = true
		}
		members = slices.DeleteFunc(members, func(member string) bool { return gone[member] })
	}
	return append(members, added...)
}
