package pact

import (
	"cmp"
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// leak looks for a client whose replies an earlier rule carries off before they are translated back. A request that works shows which rules may.
func (s *service) leak(c client, path trace.Path) (fault *Fault) {
	earlier := s.sw.Tables[:s.table.Siblings[0].Index]
	if s.kind != lang.DNAT || !slices.ContainsFunc(earlier, func(t *ruleset.Table) bool { return t.Rules.Holds(ruleset.AnyForward) }) {
		return nil
	}
	ip := addressesOf(&c.request)
	free := fs.FieldsOf(ip.dst, fs.DstPort)
	for reply := range s.repliesTo(path) {
		replies := reply.Packet.Box().Free(free | lang.ConnectionFields)
		for _, t := range earlier {
			if !t.Rules.Overlapping(replies, ruleset.AnyForward, func(e *fs.Entry[*ruleset.Entry]) bool {
				fault = s.untranslated(c)
				for _, taken := range s.within(reply.Packet, e.Box, free) {
					for _, other := range c.as(taken[ip.dst], taken[fs.DstPort]) {
						fault = cmp.Or(fault, s.untranslated(other))
					}
				}
				return fault == nil
			}) {
				return fault
			}
		}
	}
	return nil
}

// repliesTo yields a request's reply from each port that it may be delivered to.
func (s *service) repliesTo(path trace.Path) iter.Seq[trace.Arrival] {
	return func(yield func(trace.Arrival) bool) {
		for _, end := range s.deliveries(s.network, path) {
			if end.End == string(lang.Output) && !end.IsAnswer && !isOpaque(end) && !yield(end.Reply()) {
				return
			}
		}
	}
}

// untranslated returns a fault if a client's request is served, and a rule that someone wrote forwards its reply as the backend sent it.
func (s *service) untranslated(c client) *Fault {
	for option, path := range s.hits(c) {
		if option < 0 {
			continue
		}
		for reply := range s.repliesTo(path) {
			if fault, _ := s.answer(c, reply); fault != nil && fault.How == wording.Untranslated && !fault.By.Rule.Quiet {
				return fault
			}
		}
	}
	return nil
}
