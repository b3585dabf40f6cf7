package walk

import (
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// lookingUp returns a path and a view as they enter a table. A packet has one answer from a set for each of its ends,
// but in a reply or a later pass that end may have another address. With [Walker.Relooks], such an answer is a new unknown.
func (w *Walker) lookingUp(p Path, t *ruleset.Table, view fs.Edits) (Path, fs.Edits) {
	if !w.Relooks || !t.Tested.Has(fs.Lookups) || !t.Header.Declared.Supposed {
		return p, view
	}
	edited, width := view.Written(), fs.Variable.Width()
	for _, set := range t.Header.Declared.Sets {
		for _, end := range []fs.Fields{lang.SetSources, lang.SetDestinations} {
			if edited&end == 0 || set.Within == nil {
				continue
			}
			unknown := fs.Slice{Field: fs.Variable + fs.Field(p.answers/width), Offset: p.answers % width, Bits: 1}
			if unknown.Field == fs.NumFields {
				w.Budget = -1
				return p, view
			}
			p.answers++
			view = view.Then(fs.Edits{fs.CopyOf(fs.Slice{Field: fs.Lookups, Offset: set.BitOf(end == lang.SetDestinations, t.Egress), Bits: 1}, unknown)})
		}
	}
	return p, view
}
