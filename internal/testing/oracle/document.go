package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Policy is a transaction's "shadowed" setting.
type Policy string

// The policies. A document that names none means Promote.
const (
	Promote Policy = "promote"
	Keep    Policy = "keep"
	Reject  Policy = "reject"
)

// A Document is a transaction of raw rules, as its author writes it.
type Document struct {
	Name     string
	Priority int
	After    []string
	Shadowed Policy
	Sets     map[string][]string
	Rules    []RuleText
	Expect   []ExpectationText
}

func (d Document) policy() Policy { return cmp.Or(d.Shadowed, Promote) }

// A RuleText is an entry of a document's "rules".
type RuleText struct {
	ID                 string
	Stage, Priority    int
	Match, Actions     string
	Override, Fallback bool
}

// An ExpectationText is an entry of a document's "expect".
type ExpectationText struct {
	ID, Match string
	// Output is empty if the packets are to be dropped.
	Output string
}

// YAML writes the documents as one file, leaving out what is the default.
func YAML(docs ...Document) string {
	texts := make([]string, len(docs))
	for i, d := range docs {
		texts[i] = d.yaml()
	}
	return strings.Join(texts, "---\n")
}

func (d Document) yaml() string {
	var text strings.Builder
	line := func(wanted bool, s string) {
		if wanted {
			text.WriteString(s + "\n")
		}
	}
	list := func(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }

	line(true, fmt.Sprintf("name: %s\nmodule: flows\npriority: %d", d.Name, d.Priority))
	line(len(d.After) > 0, "after: "+list(d.After))
	line(d.Shadowed != "", "shadowed: "+string(d.Shadowed))
	line(len(d.Sets) > 0, "sets:")
	for _, name := range slices.Sorted(maps.Keys(d.Sets)) {
		line(true, "  "+name+": "+list(d.Sets[name]))
	}
	line(len(d.Rules) == 0, "rules: []")
	line(len(d.Rules) > 0, "rules:")
	for _, r := range d.Rules {
		line(true, "- id: "+r.ID)
		line(r.Stage != 0, fmt.Sprint("  stage: ", r.Stage))
		line(r.Priority != 0, fmt.Sprint("  priority: ", r.Priority))
		line(true, fmt.Sprintf("  match: '%s'\n  actions: %s", r.Match, r.Actions))
		line(r.Override, "  override: true")
		line(r.Fallback, "  fallback: true")
	}
	line(len(d.Expect) > 0, "expect:")
	for _, e := range d.Expect {
		line(true, fmt.Sprintf("- id: %s\n  match: '%s'", e.ID, e.Match))
		line(e.Output == "", "  drop: true")
		line(e.Output != "", "  output: "+e.Output)
	}
	return text.String()
}

// Usable reports whether the language takes the rule. It refuses one whose match
// holds packets, but none with the fields that the actions edit.
func (r RuleText) Usable(sets map[string][]string) bool {
	written := parseMatch(r.Match, sets)
	_, prerequisites := parseActions(r.Actions)
	full := written.and(prerequisites)
	packets := (&vocabulary{tests: full.tests}).packets(anyMetadata)
	return slices.ContainsFunc(packets, full.Has) || !slices.ContainsFunc(packets, written.Has)
}
