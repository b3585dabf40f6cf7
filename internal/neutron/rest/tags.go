package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

type tagList struct {
	Tags resource.Tags `json:"tags"`
}

func (e *endpoint[T, R]) serveTags() {
	all, one := e.path+"/{id}/tags", e.path+"/{id}/tags/{tag}"
	e.route(http.MethodGet, all, func(c call) (int, any, error) {
		tags, err := e.tags(c)
		return http.StatusOK, tagList{tags}, err
	})
	e.route(http.MethodPut, all, func(c call) (int, any, error) {
		var given tagList
		if err := c.decode(&given); err != nil {
			return 0, nil, err
		}
		if given.Tags == nil {
			return 0, nil, fault.Malformed(`The body must be {"tags": [...]}.`)
		}
		tags, err := e.retag(c, func(resource.Tags) (resource.Tags, error) { return given.Tags, nil })
		return http.StatusOK, tagList{tags}, err
	})
	e.route(http.MethodDelete, all, func(c call) (int, any, error) {
		_, err := e.retag(c, func(resource.Tags) (resource.Tags, error) { return nil, nil })
		return http.StatusNoContent, nil, err
	})
	e.route(http.MethodGet, one, func(c call) (int, any, error) {
		tags, err := e.tags(c)
		if err == nil {
			_, err = withoutTag(tags, c.PathValue("tag"))
		}
		return http.StatusNoContent, nil, err
	})
	e.route(http.MethodPut, one, func(c call) (int, any, error) {
		_, err := e.retag(c, func(tags resource.Tags) (resource.Tags, error) {
			if tag := c.PathValue("tag"); !slices.Contains(tags, tag) {
				tags = append(slices.Clone(tags), tag)
			}
			return tags, nil
		})
		return http.StatusCreated, nil, err
	})
	e.route(http.MethodDelete, one, func(c call) (int, any, error) {
		_, err := e.retag(c, func(tags resource.Tags) (resource.Tags, error) { return withoutTag(tags, c.PathValue("tag")) })
		return http.StatusNoContent, nil, err
	})
}

func (e *endpoint[T, R]) tags(c call) (resource.Tags, error) {
	kind := e.in(e.service.View().State)
	row, err := kind.Get(c.id("id"))
	if err != nil {
		return nil, err
	}
	return kind.Tags(row), nil
}

func (e *endpoint[T, R]) retag(c call, edit func(resource.Tags) (resource.Tags, error)) (tags resource.Tags, err error) {
	_, err = e.change(c, func(tx *resource.Tx, row *T) (err error) {
		if tags, err = edit(e.in(tx.State).Tags(row)); err == nil {
			tags, err = e.in(tx.State).SetTags(tx, row, tags)
		}
		return err
	})
	return tags, err
}

func withoutTag(tags resource.Tags, tag string) (resource.Tags, error) {
	at := slices.Index(tags, tag)
	if at < 0 {
		return nil, fault.NotFound("TagNotFound", "The resource has no tag %.60q.", tag)
	}
	return slices.Concat(tags[:at], tags[at+1:]), nil
}

// tagFilter reads the filters tags, tags-any, not-tags and not-tags-any.
func tagFilter[T any, R resource.Resource[T]](kind *resource.Collection[T, R], name string, values []string) (filter attr.Filter[T], ok bool) {
	name, negated := strings.CutPrefix(name, "not-")
	name, anyOne := strings.CutSuffix(name, "-any")
	wanted := map[string]bool{}
	for tag := range strings.SplitSeq(strings.Join(values, ","), ",") {
		wanted[tag] = true
	}
	filter.Keeps = func(row *T) bool {
		found := 0
		for _, tag := range kind.Tags(row) {
			if wanted[tag] {
				found++
			}
		}
		return (found == len(wanted) || anyOne && found > 0) != negated
	}
	return filter, name == "tags" && kind.HasTags()
}
