package lang

import fs "github.com/flowpact/flowpact/internal/flowspace"

// A hasher makes the digest of actions. Digests are stored, so what it adds for given actions must not change.
type hasher struct{ fs.Digest }

func (h *hasher) add(numbers ...uint64) {
	for _, n := range numbers {
		h.Digest = h.Add(n)
	}
}

func (h *hasher) flags(flags ...bool) {
	for i, set := range flags {
		if set {
			h.add(uint64(i))
		}
	}
}

func (h *hasher) pattern(p fs.Pattern) { h.add(p.Value.Hi, p.Value.Lo, p.Mask.Hi, p.Mask.Lo) }

func (h *hasher) slices(lists ...[]fs.Slice) {
	for _, list := range lists {
		for _, s := range list {
			h.add(uint64(s.Field), uint64(s.Offset), uint64(s.Bits))
		}
	}
}

func (h *hasher) edits(lists ...fs.Edits) {
	for _, edits := range lists {
		for _, e := range edits {
			h.add(uint64(e.Op), uint64(e.Dst.Field), uint64(e.Dst.Offset), uint64(e.Dst.Bits), uint64(e.Src.Field), uint64(e.Src.Offset))
			h.pattern(e.To)
		}
	}
}

func (h *hasher) connection(commit *Commit, choice *Choice) {
	if commit != nil {
		h.pattern(commit.Mark)
		h.pattern(commit.Label)
		h.flags(commit.Helper == FTP, commit.Helper == TFTP)
	}
	if choice != nil {
		for _, o := range choice.Options {
			h.add(uint64(o.Weight), o.Value.Hi, o.Value.Lo, uint64(o.Port), uint64(choice.First), uint64(choice.Last))
		}
	}
}

func (a *Actions) hash() uint64 {
	var h hasher
	h.flags(a.Notify, a.Commit != nil, a.Choice != nil && a.Choice.RoundRobin, a.Meter.Kbps, a.Untracks)
	h.add(fs.FromBytes([]byte(a.End)).Lo, uint64(a.Meter.Rate), uint64(a.Meter.Burst))
	h.edits(a.Outcomes...)
	h.connection(a.Commit, a.Choice)
	for step := range a.Script.All() {
		h.add(uint64(step.Op), uint64(step.Stage), uint64(len(step.Body)), uint64(step.Kind), step.Zone.Name.Lo)
		h.flags(step.Zone.Second)
		if step.Passes > 0 {
			h.add(uint64(step.Passes))
		}
		if step.MTU > 0 {
			h.add(uint64(step.MTU))
		}
		h.edits(step.Edits)
		h.edits(step.Copies...)
		h.connection(step.Commit, step.Choice)
		h.slices(step.Port, step.Address, step.MAC, []fs.Slice{step.Result})
		for _, b := range append(step.Offer.AsSlice(), step.Options...) {
			h.add(uint64(b))
		}
	}
	return uint64(h.Digest)
}
