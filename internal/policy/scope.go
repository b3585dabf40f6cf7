package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Scope is the switches that one or two selectors choose. A selector in a
// document gives a scope with one field set, and the zero scope holds every
// switch that no document names.
type Scope struct {
	// ID is a datapath id, as [FormatID] writes it.
	ID string
	// Description is a bridge's other-config:dp-desc.
	Description string
}

// datapathID matches the ways that Open vSwitch's tools print one. Six octets
// are the bridge's MAC address, which is its id unless one is configured.
var datapathID = regexp.MustCompile(`^(?i:[0-9a-f]{16}|0x[0-9a-f]{1,16}|[0-9a-f]{2}((:[0-9a-f]{2}){5}|(:[0-9a-f]{2}){7}))$`)

// ParseSelector reads a datapath id, and takes any other text for a description.
func ParseSelector(text string) Scope {
	if datapathID.MatchString(text) {
		digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(text), "0x"), ":", "")
		if id, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return Scope{ID: FormatID(id)}
		}
	}
	return Scope{Description: text}
}

// FormatID writes a datapath id as 16 hex digits.
func FormatID(id uint64) string { return fmt.Sprintf("%016x", id) }

// String returns the selector that names the scope, or "" for the zero scope.
func (s Scope) String() string {
	if s.ID != "" && s.Description != "" {
		return fmt.Sprintf("%s (%s)", s.ID, s.Description)
	}
	return s.ID + s.Description
}

// Chooses reports whether the selector s names sw.
func (s Scope) Chooses(sw Switch) bool {
	return sw.scope().within(s) || slices.ContainsFunc(sw.FormerIDs, func(id uint64) bool { return s == Scope{ID: FormatID(id)} })
}

// within reports whether a selector chooses the switches of s.
func (s Scope) within(selector Scope) bool {
	return slices.Contains(s.selectors(), selector)
}

func (s Scope) selectors() []Scope {
	var selectors []Scope
	if s.ID != "" {
		selectors = append(selectors, Scope{ID: s.ID})
	}
	if s.Description != "" {
		selectors = append(selectors, Scope{Description: s.Description})
	}
	return selectors
}

// compare puts the zero scope first.
func (s Scope) compare(other Scope) int {
	return cmp.Or(strings.Compare(s.ID, other.ID), strings.Compare(s.Description, other.Description))
}
