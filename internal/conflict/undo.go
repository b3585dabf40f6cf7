package conflict

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// followWithUndo keeps a hidden table before d's stage, with one rule for each
// translation in it, so that later transactions are judged on replies as they
// will really see them.
func (a *admission) followWithUndo(d *delta) {
	txn, stage := d.table.txn, d.table.Stage
	for _, rec := range d.removed {
		if translates(rec.Actions) {
			undo := a.delta(txn, stage, true)
			undo.removed = append(undo.removed, undo.table.recordAt(rec.Position))
		}
	}
	for _, rec := range d.added {
		if translates(rec.Actions) {
			undo := a.delta(txn, stage, true)
			e := &Entry{Position: rec.Position, Place: undo.table.Place}
			e.Match, e.Actions = reverse(rec.Entry)
			undo.added = append(undo.added, a.newRecord(e, nil))
		}
	}
}

func translates(a *lang.Actions) bool { return a.Choice != nil && a.Choice.Kind != lang.Select }

// A reply is translated back once on each side.
var untouchedSource, untouchedDestination = lang.MustMatch("ct.rpl && !ct.snat")[0], lang.MustMatch("ct.rpl && !ct.dnat")[0]

var storedAs = map[fs.Field]fs.Field{
	fs.IP4Src: fs.CtSrc, fs.IP6Src: fs.CtSrc, fs.IP4Dst: fs.CtDst, fs.IP6Dst: fs.CtDst, fs.SrcPort: fs.CtSrcPort, fs.DstPort: fs.CtDstPort,
}

// reverse returns the replies to the connections that e translates, and what
// is done to them: they get back what the connection's first packet had.
func reverse(e *Entry) (m fs.Match, actions *lang.Actions) {
	c := e.Actions.Choice
	address, _ := c.Fields()
	mirror := lang.Choice{Kind: lang.SNAT, IPv6: c.IPv6}
	storedAddress, storedPort, state := fs.CtDst, fs.CtDstPort, fs.V(fs.CtSNAT)
	replies := untouchedSource
	if c.Kind == lang.SNAT {
		replies = untouchedDestination
		mirror.Kind, storedAddress, storedPort, state = lang.DNAT, fs.CtSrc, fs.CtSrcPort, fs.V(fs.CtDNAT)
	}
	replyAddress, replyPort := mirror.Fields()

	var addresses, ports []fs.Span
	for _, o := range c.Options {
		addresses = append(addresses, fs.Span{Lo: o.Value, Hi: o.Value})
		if o.Port != 0 {
			ports = append(ports, fs.Span{Lo: fs.V(uint64(o.Port)), Hi: fs.V(uint64(o.Port + c.Last - c.First))})
		}
	}
	back := fs.Edits{
		fs.CopyOf(replyAddress.Whole(), storedAddress.Whole()),
		fs.SetBits(fs.CtState, fs.Pattern{Value: state, Mask: state}),
	}
	base := replies.Set(replyAddress, fs.FromSpans(addresses))
	if len(ports) == len(c.Options) {
		base = base.Set(replyPort, fs.FromSpans(ports))
	}
	if len(ports) > 0 {
		back = append(back, fs.CopyOf(replyPort.Whole(), storedPort.Whole()))
	}

	for _, b := range e.Match {
		b = e.Actions.Edits.Image(b)
		reply := base.Set(fs.EthType, b.Get(fs.EthType)).Set(fs.IPProto, b.Get(fs.IPProto)).Set(storedAddress, b.Get(address))
		// The switch knows which stage has translated a connection. Here the rest of the tuple must tell.
		for _, t := range b {
			if stored, kept := storedAs[t.Field]; kept {
				reply = reply.Set(stored, t.Set)
			}
		}
		m = append(m, reply)
	}
	return m, lang.Editing(back)
}
