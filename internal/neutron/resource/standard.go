package resource

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
)

// DefaultProject owns what is created without a project.
const DefaultProject = "admin"

// IsProject reports whether a project can have some text as its id.
func IsProject(id string) bool { return utf8.ValidString(id) && utf8.RuneCountInString(id) <= maxLabel }

// The values of a status.
const (
	statusActive = "ACTIVE"
	statusDown   = "DOWN"
)

func statusOf(active bool) string {
	if active {
		return statusActive
	}
	return statusDown
}

// An ID is a UUID in lower case.
type ID string

// UnmarshalText reads any spelling of a UUID.
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := uuid.ParseBytes(text)
	if err != nil {
		return fmt.Errorf("%.60q is not a UUID", text)
	}
	*id = ID(parsed.String())
	return nil
}

// Identity is what every resource has.
type Identity struct {
	ID          ID     `json:"id"`
	Description string `json:"description" api:"post put"`
	// Serial orders resources by age.
	Serial uint64 `json:"serial" api:"hidden"`
}

// Self returns the identity of a resource.
func (i *Identity) Self() *Identity { return i }

// A resource overrides those of the following that it needs.

func (*Identity) standard() *Standard { return nil }
func (*Identity) tags() *Tags         { return nil }
func (*Identity) defaults()           {}
func (*Identity) derive(View)         {}

// Standard is what all resources but port forwardings have.
type Standard struct {
	Identity
	ProjectID string `json:"project_id" api:"post"`
	TenantID  string `json:"tenant_id" api:"post"`
	Revision  int    `json:"revision_number"`
	CreatedAt string `json:"created_at"`
	UpdatedAt string `json:"updated_at"`
}

func (s *Standard) standard() *Standard { return s }

// ownedBy starts a resource that the server makes for a project.
func ownedBy(project string) Standard { return Standard{ProjectID: project, TenantID: project} }

func (s *Standard) settleProject() error {
	project := cmp.Or(s.ProjectID, s.TenantID, DefaultProject)
	if s.TenantID != "" && s.TenantID != project {
		return fault.Malformed("'project_id' and 'tenant_id' do not match") // Clients compare the whole message.
	}
	s.ProjectID, s.TenantID = project, project
	return nil
}

// Tagged is what a resource with tags has.
type Tagged struct {
	Standard
	Tags Tags `json:"tags" api:"post noquery"`
}

func (t *Tagged) tags() *Tags { return &t.Tags }

// Tags are sorted labels.
type Tags []string

const (
	maxTags = 50
	// maxLabel is the length of a tag or a project's id.
	maxLabel = 255
)

func (t Tags) checked() (Tags, error) {
	sorted := slices.Sorted(slices.Values(t))
	if len(sorted) > maxTags {
		return nil, fault.Invalid("A resource has at most %d tags.", maxTags)
	}
	for i, tag := range sorted {
		switch {
		case tag == "" || strings.Contains(tag, ",") || !utf8.ValidString(tag) || utf8.RuneCountInString(tag) > maxLabel:
			return nil, fault.Invalid("%.60q is not a tag: it takes 1 to %d characters, and no comma.", tag, maxLabel)
		case i > 0 && tag == sorted[i-1]:
			return nil, fault.Invalid("The tag %q is given twice.", tag)
		}
	}
	return sorted, nil
}

// An EmptyList stands for a feature that is left out, but whose attribute clients send or read.
type EmptyList struct{}

// MarshalJSON writes the list.
func (EmptyList) MarshalJSON() ([]byte, error) { return []byte("[]"), nil }

// UnmarshalJSON refuses a list with items.
func (*EmptyList) UnmarshalJSON(raw []byte) error {
	var items []struct{}
	if attr.Unmarshal("", raw, &items) != nil || len(items) > 0 {
		return errors.New("this feature is left out, so the list must be empty")
	}
	return nil
}

// repeated returns an item that a list has twice.
func repeated[T comparable](list []T) (item T, found bool) {
	seen := make(map[T]bool, len(list))
	for _, item := range list {
		if seen[item] {
			return item, true
		}
		seen[item] = true
	}
	return item, false
}

// unique returns the first of each item, in order.
func unique[T comparable](list []T) []T {
	var kept []T
	seen := make(map[T]bool, len(list))
	for _, item := range list {
		if !seen[item] {
			seen[item], kept = true, append(kept, item)
		}
	}
	return kept
}

// Without returns the items of a list that another lacks.
func Without[T comparable](list, unwanted []T) []T {
	drop := make(map[T]bool, len(unwanted))
	for _, item := range unwanted {
		drop[item] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return drop[item] })
}
