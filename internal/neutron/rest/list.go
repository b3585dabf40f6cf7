package rest

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

// controls are the parameters of a list that are no filters.
var controls = []string{"fields", "sort_key", "sort_dir", "limit", "marker", "page_reverse", "verbose"}

// A listing is the query of a list.
type listing[T any] struct {
	filters []attr.Filter[T]
	order   *attr.Order[T]
	// limit is 0 for all.
	limit   int
	marker  resource.ID
	reverse bool
}

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

func fields(query url.Values) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(query["fields"]))), func(name string) bool { return name == "" })
}

func (e *endpoint[T, R]) readListing(query url.Values, kind *resource.Collection[T, R]) (l listing[T], err error) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.Contains(controls, name) {
			continue
		}
		filter, isTags := tagFilter(kind, name, query[name])
		if !isTags {
			if filter, err = attr.Of[T]().Filter(name, query[name]); err != nil {
				return l, err
			}
		}
		l.filters = append(l.filters, filter)
	}
	if text := query.Get("limit"); text != "" {
		if l.limit, err = strconv.Atoi(text); err != nil || l.limit < 0 {
			return l, fault.BadRequest("The limit must be an integer of 0 or more, not %.60q.", text)
		}
	}
	if text := query.Get("page_reverse"); text != "" {
		if l.reverse, err = strconv.ParseBool(text); err != nil {
			return l, fault.Malformed("page_reverse is true or false, not %.60q.", text)
		}
	}
	l.marker = resource.ID(strings.ToLower(query.Get("marker")))
	l.order, err = attr.Of[T]().Order(query["sort_key"], query["sort_dir"])
	return l, err
}

func (e *endpoint[T, R]) list(c call) (int, any, error) {
	query := c.URL.Query()
	l, err := e.readListing(query, e.in(e.service.View().State))
	if err == nil && e.beforeList != nil {
		err = e.beforeList(c)
	}
	if err != nil {
		return 0, nil, err
	}
	view := e.service.View()
	page, err := e.page(c, view, l)
	if err != nil {
		return 0, nil, err
	}
	reply := map[string]any{e.many: e.show(view, page, fields(query))}
	if l.limit > 0 {
		reply[e.many+"_links"] = e.links(c, l, page)
		if e.parent != nil {
			reply[e.one+"_links"] = reply[e.many+"_links"] // Where gophercloud looks.
		}
	}
	return http.StatusOK, reply, nil
}

// page returns the stored resources that a listing asks for. It derives
// attributes only if it must, and only of those that the other filters leave.
func (e *endpoint[T, R]) page(c call, view resource.View, l listing[T]) (rows []*T, err error) {
	kind := e.in(view.State)
	if e.parent == nil {
		rows = slices.Collect(kind.All())
	} else if rows, err = e.parent.children(view.State, c.id("parent")), e.parent.exists(view.State, c.id("parent")); err != nil {
		return nil, err
	}
	var marker *T
	if l.marker != "" {
		if marker, err = e.find(c, view.State, l.marker); err != nil {
			return nil, err
		}
		marker = kind.Show(view, marker)
	}

	sift := func(derived bool) {
		rows = slices.DeleteFunc(rows, func(row *T) bool {
			return slices.ContainsFunc(l.filters, func(f attr.Filter[T]) bool { return f.Derived == derived && !f.Keeps(row) })
		})
	}
	sift(false)
	if l.order.Derived || slices.ContainsFunc(l.filters, func(f attr.Filter[T]) bool { return f.Derived }) {
		for i, row := range rows {
			rows[i] = kind.Show(view, row)
		}
		sift(true)
	}

	rows = l.order.After(rows, marker, l.reverse)
	if l.limit > 0 {
		rows = rows[:min(len(rows), l.limit)]
	}
	if l.reverse {
		slices.Reverse(rows)
	}
	for i, row := range rows {
		rows[i] = kind.Lookup(R(row).Self().ID)
	}
	return rows, nil
}

// links returns the links of a page. The one in the direction of paging is there
// only if the page is full. The other is always there, and from an empty page it
// has no marker, so that it starts again at that end of the list.
func (e *endpoint[T, R]) links(c call, l listing[T], page []*T) (links []link) {
	add := func(rel string, marker int, reverse bool) {
		query := c.URL.Query()
		if query.Del("marker"); len(page) > 0 {
			query.Set("marker", string(R(page[marker]).Self().ID))
		}
		if query.Del("page_reverse"); reverse {
			query.Set("page_reverse", "True")
		}
		links = append(links, link{rel, base(c.Request) + c.URL.EscapedPath() + "?" + query.Encode()})
	}
	full := len(page) == l.limit
	if full || l.reverse {
		add("next", len(page)-1, false)
	}
	if full || !l.reverse {
		add("previous", 0, true)
	}
	return links
}
