package offline

import (
	"fmt"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// maxSelections bounds the flows that deletions and modifications are tried on.
const maxSelections = 100_000_000

// A slot identifies a flow in a switch. A new flow replaces the one in its slot.
type slot struct {
	table    ofctl.Table
	priority int
	match    string
}

// An installer applies the entries of a file in order, as a switch would.
type installer struct {
	file   string
	parser *ofctl.Parser
	rules  []*rule
	slots  map[slot]*rule
	tried  int
}

// install returns the flows that the switch ends up with, in the order of the file.
func install(file string, parser *ofctl.Parser, entries []paste.Entry) ([]*rule, error) {
	in := installer{file: file, parser: parser, slots: make(map[slot]*rule, len(entries))}
	for _, e := range entries {
		parser.NotePorts(e.Text)
	}
	for _, e := range entries {
		switch e.Verb {
		case paste.Add:
			in.add(in.read(e))
		case paste.Modify:
			in.modify(in.read(e), e.Strict)
		case paste.Delete:
			for _, r := range in.selected(parser.Selector(e.Text), e.Strict) {
				r.gone = true
			}
		}
		if in.tried > maxSelections {
			return nil, fmt.Errorf("line %d: too many deletions and modifications to follow; check a dump of the switch instead", e.Line)
		}
	}
	return slices.DeleteFunc(in.rules, func(r *rule) bool { return r.gone }), nil
}

func (in *installer) read(e paste.Entry) *rule {
	return newRule(in.parser.Parse(e.Text), Place{in.file, e.Line, e.Text})
}

func (in *installer) add(r *rule) {
	in.rules = append(in.rules, r)
	if !r.understood {
		return
	}
	at := slot{r.Table, r.Priority, r.Match.Key()}
	if old := in.slots[at]; old != nil && !old.gone {
		old.gone = true
		r.replaces, old.replaces = old.replaces, nil
		r.replaces = append(r.replaces, old)
	}
	in.slots[at] = r
}

// modify replaces the actions of flows. The user asked for that, so it is no conflict. If no
// flow is selected, whether the switch adds one depends on the OpenFlow version.
func (in *installer) modify(change *rule, strict bool) {
	targets := in.selected(change.Flow, strict)
	for _, r := range targets {
		flow := *r.Flow
		flow.Actions = change.Actions
		r.Flow, r.replaces = &flow, nil
		r.understood = r.understood && change.understood
	}
	if len(targets) == 0 || len(change.Problems) > 0 {
		change.understood, change.absent = false, len(targets) > 0
		in.rules = append(in.rules, change)
	}
}

func (in *installer) selected(selector *ofctl.Flow, strict bool) (found []*rule) {
	if r := in.slots[slot{selector.Table, selector.Priority, selector.Match.Key()}]; strict && r != nil && !r.gone {
		return []*rule{r}
	}
	in.tried += len(in.rules)
	for _, r := range in.rules {
		cookie := fs.Pattern{Value: selector.Cookie.Value.And(selector.Cookie.Mask), Mask: selector.Cookie.Mask}
		if r.gone || selector.HasTable && r.Table != selector.Table || !cookie.Fits(r.Cookie.Value) || !selector.Match.Selects(&r.Match) {
			continue
		}
		if !strict || r.Priority == selector.Priority && r.Match.Selects(&selector.Match) {
			found = append(found, r)
		}
	}
	return found
}
