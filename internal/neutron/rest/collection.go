package rest

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

// maxBulk is how many resources one request can create.
const maxBulk = 10_000

// An endpoint serves one kind of resource.
type endpoint[T any, R resource.Resource[T]] struct {
	*api
	path string
	// one and many are the keys of the envelopes.
	one, many string
	in        func(*resource.State) *resource.Collection[T, R]

	// parent is set for resources that live under another.
	parent *parent[T]
	// beforeList may make resources that a list is due to have.
	beforeList func(call) error
}

// A parent is the resource that the path names before the collection.
type parent[T any] struct {
	exists   func(*resource.State, resource.ID) error
	children func(*resource.State, resource.ID) []*T
	of       func(*T) *resource.ID
}

func serve[T any, R resource.Resource[T]](a *api, path string, in func(*resource.State) *resource.Collection[T, R]) *endpoint[T, R] {
	kind := in(a.service.View().State)
	e := &endpoint[T, R]{api: a, path: "/" + path, one: kind.Name, many: kind.Name + "s", in: in}
	a.route(http.MethodGet, e.path, e.list)
	a.route(http.MethodPost, e.path, e.create)
	a.route(http.MethodGet, e.path+"/{id}", e.get)
	a.route(http.MethodPut, e.path+"/{id}", e.update)
	a.route(http.MethodDelete, e.path+"/{id}", e.delete)
	if kind.HasTags() {
		e.serveTags()
	}
	if !strings.Contains(path, "/") {
		a.index = append(a.index, indexEntry{Name: e.one, Collection: e.many, path: path})
	}
	return e
}

// find returns the resource with an id, under the parent in the path.
func (e *endpoint[T, R]) find(c call, s *resource.State, id resource.ID) (*T, error) {
	if e.parent == nil {
		return e.in(s).Get(id)
	}
	if err := e.parent.exists(s, c.id("parent")); err != nil {
		return nil, err
	}
	if row := e.in(s).Lookup(id); row != nil && *e.parent.of(row) == c.id("parent") {
		return row, nil
	}
	return nil, e.in(s).Missing(id)
}

func (e *endpoint[T, R]) show(view resource.View, rows []*T, fields []string) []attr.Shown[T] {
	shown := make([]attr.Shown[T], len(rows))
	for i, row := range rows {
		shown[i] = attr.Shown[T]{Row: e.in(view.State).Show(view, row), Only: fields}
	}
	return shown
}

func (e *endpoint[T, R]) showOne(c call, view resource.View, id resource.ID) (int, any, error) {
	row, err := e.find(c, view.State, id)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, map[string]attr.Shown[T]{e.one: e.show(view, []*T{row}, fields(c.URL.Query()))[0]}, nil
}

func (e *endpoint[T, R]) get(c call) (int, any, error) {
	return e.showOne(c, e.service.View(), c.id("id"))
}

// open returns what is in the envelope of a request.
func (e *endpoint[T, R]) open(c call, bulkAllowed bool) (objects []attr.Object, bulk bool, err error) {
	var envelope map[string]jsontext.Value
	if err := c.decode(&envelope); err != nil {
		return nil, false, err
	}
	switch {
	case bulkAllowed && envelope[e.many].Kind() == '[':
		objects, err = e.openBulk(envelope[e.many])
		return objects, true, err
	case envelope[e.one].Kind() == '{':
		objects = make([]attr.Object, 1)
		return objects, false, attr.Unmarshal(e.one, envelope[e.one], &objects[0])
	}
	return nil, false, fault.Malformed(`The body must be {%q: {...}}.`, e.one)
}

// openBulk reads the list of a bulk request. Each item may have an envelope of its own.
func (e *endpoint[T, R]) openBulk(list jsontext.Value) (objects []attr.Object, err error) {
	if err := attr.Unmarshal(e.many, list, &objects); err != nil {
		return nil, err
	}
	if len(objects) == 0 || len(objects) > maxBulk {
		return nil, fault.Malformed("A bulk request has 1 to %d %s.", maxBulk, e.many)
	}
	for i, object := range objects {
		if len(object) == 1 && object.Has(e.one) {
			objects[i] = nil
			if err := attr.Unmarshal(e.one, object[e.one], &objects[i]); err != nil {
				return nil, err
			}
		}
		if objects[i] == nil {
			return nil, fault.Malformed("Invalid input for %s: null is not an object.", e.many)
		}
	}
	return objects, nil
}

func (e *endpoint[T, R]) create(c call) (int, any, error) {
	objects, bulk, err := e.open(c, true)
	if err != nil {
		return 0, nil, err
	}
	var start T
	if e.parent != nil {
		*e.parent.of(&start) = c.id("parent")
	}
	rows := make([]*T, len(objects))
	view, err := e.service.Change(c.Context(), func(tx *resource.Tx) (err error) {
		for i, given := range objects {
			if rows[i], err = e.in(tx.State).Create(tx, start, given); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, nil, err
	}
	shown := e.show(view, rows, fields(c.URL.Query()))
	if bulk {
		return http.StatusCreated, map[string][]attr.Shown[T]{e.many: shown}, nil
	}
	return http.StatusCreated, map[string]attr.Shown[T]{e.one: shown[0]}, nil
}

// change runs edit on the resource in the path, if it meets the request's If-Match.
func (e *endpoint[T, R]) change(c call, edit func(*resource.Tx, *T) error) (resource.View, error) {
	revisions, err := ifMatch(c.Header)
	if err != nil {
		return resource.View{}, err
	}
	return e.service.Change(c.Context(), func(tx *resource.Tx) error {
		row, err := e.find(c, tx.State, c.id("id"))
		if err != nil {
			return err
		}
		if err := e.in(tx.State).CheckRevision(row, revisions); err != nil {
			return err
		}
		return edit(tx, row)
	})
}

// changeAndShow is change, with the resource as the reply.
func (e *endpoint[T, R]) changeAndShow(c call, edit func(*resource.Tx, *T) error) (int, any, error) {
	view, err := e.change(c, edit)
	if err != nil {
		return 0, nil, err
	}
	return e.showOne(c, view, c.id("id"))
}

func ifMatch(header http.Header) (revisions []int, err error) {
	for condition := range strings.SplitSeq(strings.Join(header.Values("If-Match"), ","), ",") {
		if text, ok := strings.CutPrefix(strings.Trim(condition, ` "`), "revision_number="); ok {
			revision, err := strconv.Atoi(text)
			if err != nil {
				return nil, fault.BadRequest("If-Match takes revision_number=N, not %.60q.", condition)
			}
			revisions = append(revisions, revision)
		}
	}
	return revisions, nil
}

func (e *endpoint[T, R]) update(c call) (int, any, error) {
	objects, _, err := e.open(c, false)
	if err != nil {
		return 0, nil, err
	}
	return e.changeAndShow(c, func(tx *resource.Tx, row *T) error { return e.in(tx.State).Update(tx, row, objects[0]) })
}

func (e *endpoint[T, R]) delete(c call) (int, any, error) {
	_, err := e.change(c, func(tx *resource.Tx, row *T) error { return e.in(tx.State).Delete(tx, row) })
	return http.StatusNoContent, nil, err
}
