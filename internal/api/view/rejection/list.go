package rejection

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/search"
)

// List returns a page of the log. The selectors are all that stand for the filter's switch in a scope.
func (l *Log) List(filter client.RejectionFilter, selectors []string, now time.Time) *client.RejectionList {
	query := search.For(filter.Search)
	list := &client.RejectionList{Rejections: []client.Rejection{}}
	modules, kinds := map[string]bool{}, map[string]bool{}
	var events []event
	var previous uint64
	for _, e := range slices.Backward(*l.entries.Load()) {
		note(modules, e.Modules)
		note(kinds, e.Kinds)
		found := slices.IndexFunc(e.Kinds, func(kind string) bool {
			return cmp.Or(filter.Kind, kind) == kind && (filter.Switch == "" || e.holdsOn(e.scopeOf(kind), selectors))
		})
		if found < 0 || !has(e.Modules, filter.Module) || e.Time.Before(filter.Since) || !query.Finds(e.text) || cmp.Or(filter.ID, e.ID) != e.ID {
			continue
		}
		if len(events)%filter.Limit == 0 {
			list.Last = previous
		}
		events, previous = append(events, event{e.Time, e.Kinds[found]}), e.ID
		switch {
		case filter.Before != 0 && e.ID >= filter.Before:
			list.Newer++
		case len(list.Rejections) < filter.Limit:
			shown := e.Rejection
			if shown.Kinds = slices.Concat(e.Kinds[found:found+1], e.Kinds[:found], e.Kinds[found+1:]); filter.ID == 0 {
				shown.Traces = nil
			}
			list.Rejections = append(list.Rejections, shown)
		default:
			list.Next = list.Rejections[len(list.Rejections)-1].ID
		}
	}
	list.Total, list.Timeline = len(events), timeline(events, filter.Since, now)
	list.Modules, list.Kinds = sorted(modules), sorted(kinds)
	return list
}

func has(values []string, wanted string) bool { return wanted == "" || slices.Contains(values, wanted) }

func note(set map[string]bool, values []string) {
	for _, value := range values {
		set[value] = true
	}
}

func sorted(set map[string]bool) []string {
	return append([]string{}, slices.Sorted(maps.Keys(set))...)
}

func (r *record) scopeOf(kind string) client.Scope {
	if r.Scopes == nil { // The first release stored only the scope of all kinds together.
		return r.Switches
	}
	return r.Scopes[kind]
}

// holdsOn reports whether a scope had the switch that some selectors stand for, when the change was rejected.
func (r *record) holdsOn(scope client.Scope, selectors []string) bool {
	names := func(s string) bool { return slices.Contains(selectors, s) }
	return len(scope) == 0 || slices.ContainsFunc(scope, func(s string) bool {
		if s == client.OtherSwitches && r.Named != nil {
			return !slices.ContainsFunc(r.Named, names)
		}
		return names(s)
	})
}
