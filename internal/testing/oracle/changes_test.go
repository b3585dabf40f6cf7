package oracle_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// A change puts some documents and deletes others, all or none.
type change struct {
	put    documents
	delete []string
	// forced keeps the change even if it is rejected, as loading stored state
	// does. That is the quick way to a chain in which errors stand.
	forced bool
	// asDelta sends only the rules that differ, where nothing else does.
	asDelta bool
}

func (c change) appliedTo(live documents) documents {
	kept := slices.DeleteFunc(slices.Clone(live), func(d oracle.Document) bool {
		return slices.Contains(c.delete, d.Name) || c.put.index(d.Name) >= 0
	})
	return append(kept, c.put...)
}

// limitedTo leaves out the deletion of what an earlier rejection kept from the chain.
func (c change) limitedTo(live documents) change {
	c.delete = slices.DeleteFunc(slices.Clone(c.delete), func(name string) bool { return live.index(name) < 0 })
	return c
}

func (c change) submitted() (names []string) {
	for _, d := range c.put {
		names = append(names, d.Name)
	}
	return names
}

// A history is changes to a chain that starts empty.
type history []change

func (h history) GoString() string {
	var text strings.Builder
	for i, c := range h {
		fmt.Fprintf(&text, "\n# change %d: delete %v, forced %t, as a delta %t%#v", i, c.delete, c.forced, c.asDelta, c.put)
	}
	return text.String()
}

func (g *generator) history() history {
	var written documents
	forceful := g.oneIn(2)
	changes := func() change {
		c := g.change(written)
		c.forced, c.asDelta = forceful && !g.oneIn(4), g.oneIn(2)
		written = c.appliedTo(written)
		return c
	}
	written = g.chain()
	return append(history{{put: written, forced: forceful}}, several(g, 1, 20, changes)...)
}

// politeHistory is one that a controller can follow: nothing in it is forced,
// and most of it is accepted.
func (g *generator) politeHistory() history {
	g.polite = true
	h := g.history()
	for i := range h {
		h[i].forced, h[i].asDelta = false, false
	}
	return h
}

// change touches one transaction, and now and then a second.
func (g *generator) change(written documents) (c change) {
	first := g.below(len(names))
	for i := range pick(g, 1, 1, 1, 1, 2) {
		name := names[(first+i)%len(names)]
		switch at := written.index(name); {
		case at < 0 || g.oneIn(10):
			c.put = append(c.put, g.document(name))
		case g.oneIn(5):
			c.delete = append(c.delete, name)
		default:
			c.put = append(c.put, g.edited(written[at]))
		}
	}
	return c
}

// edited returns d with one small difference, as an operator would make it.
func (g *generator) edited(d oracle.Document) oracle.Document {
	d.Rules = slices.Clone(d.Rules)
	if len(d.Rules) == 0 {
		return g.document(d.Name)
	}
	at := g.below(len(d.Rules))
	old := d.Rules[at]
	switch g.below(13) {
	case 0, 8, 9:
		d.Rules = slices.Delete(d.Rules, at, at+1)
	case 1, 2:
		d.Rules = slices.Insert(d.Rules, g.below(len(d.Rules)+1), g.rule(unusedID(d), min(old.Stage+2, 3)))
	case 3:
		d.Rules = slices.Insert(slices.Delete(d.Rules, at, at+1), g.below(len(d.Rules)), old)
	case 4:
		d.Rules[at].Match = g.match()
	case 5:
		d.Rules[at].Actions = g.actionList()
	case 6:
		d.Rules[at] = g.rule(old.ID, 3)
		d.Rules[at].Match, d.Rules[at].Actions = old.Match, old.Actions
	case 7:
		d.Rules[at].Override, d.Rules[at].Fallback = g.oneIn(2), g.oneIn(2)
	case 10, 11:
		d.Rules[at].Actions = g.withEdit(old.Actions)
	default:
		other := d
		g.header(&other)
		pick(g,
			func() { d.Priority = other.Priority }, func() { d.After = other.After },
			func() { d.Shadowed = other.Shadowed }, func() { d = other },
		)()
	}
	return finished(d)
}
