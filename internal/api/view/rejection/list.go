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
	onSwitch := func(scope client.Scope) bool {
		return filter.Switch == "" || len(scope) == 0 || slices.ContainsFunc(scope, func(s string) bool { return slices.Contains(selectors, s) })
	}
	list := &client.RejectionList{Rejections: []client.Rejection{}}
	modules, kinds := map[string]bool{}, map[string]bool{}
	var events []event
	for _, e := range slices.Backward(*l.entries.Load()) {
		note(modules, e.Modules)
		note(kinds, e.Kinds)
		if !has(e.Modules, filter.Module) || !has(e.Kinds, filter.Kind) || !onSwitch(e.Switches) || e.Time.Before(filter.Since) || !query.Finds(e.text) {
			continue
		}
		events = append(events, event{e.Time, cmp.Or(filter.Kind, e.Kinds[0])})
		switch {
		case filter.Before != 0 && e.ID >= filter.Before:
		case len(list.Rejections) < filter.Limit:
			list.Rejections = append(list.Rejections, e.Rejection)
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
