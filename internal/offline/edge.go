package offline

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// An edge leads out of one flow, either to another table or back to the caller.
type edge struct {
	from  *rule
	steps lang.Script
}

// An edgeGroup holds the edges that have the same image, which an index could not tell apart.
type edgeGroup []edge

// The classes of edge, in the order in which a walker tries them.
const (
	broadEdge    fs.Class = 1 << iota // from a flow that tests at most one field
	narrowEdge                        // from any other flow
	backwardEdge                      // from a table that is no nearer a root
	costlyEdge                        // after a subroutine or an opaque action
)

// image returns a box around what the steps of a flow make of its packets.
func (p *pipeline) image(r *rule, steps lang.Script) fs.Box {
	b := r.may
	if hull, ok := r.hull(); ok {
		b = hull
	}
	for i := range steps {
		if steps[i].Op == lang.OpEdit {
			b = steps[i].Edits.Image(b)
		} else {
			b = b.Free(p.written(r.table, &steps[i]))
		}
	}
	return b
}

func (e edge) class(to *table) fs.Class {
	switch {
	case e.steps.Has(lang.OpCall, lang.OpOpaque):
		return costlyEdge
	case e.from.table.depth >= to.depth:
		return backwardEdge
	case len(e.from.may) <= 1 && e.from.conjunction == nil:
		return broadEdge
	}
	return narrowEdge
}

// index indexes edges by the packets that they may bring to a table.
func (p *pipeline) index(edges []edge, to *table) fs.Index[*edgeGroup] {
	type key struct {
		image fs.Digest
		class fs.Class
	}
	var entries []fs.Entry[*edgeGroup]
	position := map[key]int{}
	for _, e := range edges {
		image := fs.Match{p.image(e.from, e.steps)}
		k := key{image.Digest(), e.class(to)}
		i, ok := position[k]
		if !ok || !image.Same(fs.Match{entries[i].Box}) {
			i, position[k] = len(entries), len(entries)
			entries = append(entries, fs.Entry[*edgeGroup]{Box: image[0], Item: new(edgeGroup), Class: k.class})
		}
		*entries[i].Item = append(*entries[i].Item, e)
	}
	return fs.Index[*edgeGroup]{}.Insert(entries)
}

func (p *pipeline) indexEdges() {
	edges := map[*table][]edge{}
	for _, t := range p.tables {
		for _, r := range t.rules {
			for _, jump := range r.Actions.Jumps {
				if to := p.named[t.target(jump.Table)]; to != nil {
					edges[to] = append(edges[to], edge{r, jump.After})
				}
			}
		}
	}
	for to, list := range edges {
		to.edges = p.index(list, to)
	}
}

// returning returns an index of a table's flows by the packets that they return to a caller.
// It builds the index on first use.
func (p *pipeline) returning(t *table) fs.Index[*edgeGroup] {
	if t.returns == nil {
		var edges []edge
		for _, r := range t.rules {
			if !r.Actions.Exits && !r.isClause() {
				edges = append(edges, edge{r, r.Actions.Steps})
			}
		}
		t.returns = new(p.index(edges, t))
	}
	return *t.returns
}
