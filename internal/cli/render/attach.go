package render

import (
	"cmp"
	"strings"

	"github.com/flowpact/flowpact/internal/attach"
)

// Attached shows what attach did or would do, or why it refuses.
func (p Printer) Attached(r *attach.Report) {
	chain := cmp.Or(strings.Join(r.Chain, " > "), "empty")
	if r.Accepted || r.DryRun {
		p.bridgeSteps(r)
	}
	for _, loss := range r.Losses {
		p.Line("%s: %s %s %s", choose(r.Accepted, "warning", "error"), r.Bridge, choose(r.Accepted && !r.DryRun, "has lost", "would lose"), loss)
	}
	p.bridgeNotes(r)
	switch {
	case !r.Accepted:
		p.Line(`Nothing was changed. --force goes on, and "flowpact detach" brings back what was lost.`)
	case r.DryRun:
		p.Line("Nothing was changed. %s would be switch %s, and its chain %s.", r.Bridge, r.ID, chain)
	default:
		p.Line("%s is %sattached as switch %s; its chain is %s", r.Bridge, choose(len(r.Steps) == 0, "already ", ""), r.ID, chain)
	}
}

// Detached shows what detach did or would do.
func (p Printer) Detached(r *attach.Report) {
	p.bridgeSteps(r)
	p.bridgeNotes(r)
	switch {
	case len(r.Steps) == 0:
		p.Line("%s is not attached", r.Bridge)
	case r.DryRun:
		p.Line("Nothing was changed.")
	default:
		p.Line("%s is detached", r.Bridge)
	}
}

func (p Printer) bridgeSteps(r *attach.Report) {
	for _, step := range r.Steps {
		p.Line("%s: %s", r.Bridge, step)
	}
}

func (p Printer) bridgeNotes(r *attach.Report) {
	for _, note := range r.Notes {
		p.Line("note: %s", note)
	}
}
