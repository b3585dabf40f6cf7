package compile

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Only the commit that makes a connection can give it a helper: that of a translation, or else that at the
// end of the chain. The connection that a helper announces inherits the mark. So it counts as admitted, and the
// stage that translated its parent translates it, as it does an ICMP error.

const helperBits = 3 << helperAt

// A helper is known to the switch by its port.
type helper struct {
	lang.Helper
	protocol uint64
	port     uint16
	// mark is set along with it. The userspace datapath copies the mark when it reads
	// an announcement, and that of TFTP is in the first packet.
	mark uint64
}

var allHelpers = []helper{{lang.FTP, fs.ProtoTCP, 21, 0}, {lang.TFTP, fs.ProtoUDP, 69, markAdmitted}}

// wanted matches the packets for which a rule has asked for the helper.
func (h helper) wanted() []wire.Term {
	return []wire.Term{wire.Exact(wire.IPProto, wire.Uint(h.protocol)), bits(regNetwork, uint64(h.Helper)<<helperAt, helperBits)}
}

// helpersFor returns the helpers that the connections which a rule translates may need.
func (enc *encoder) helpersFor(sl *slot) (helpers []helper) {
	if enc.needs&needHelper == 0 || sl.Does.Choice.Kind == lang.Select {
		return nil
	}
	for _, h := range allHelpers {
		if sl.Match.Overlaps(fs.Match{{{Field: fs.IPProto, Set: fs.Of(h.protocol)}}}) {
			helpers = append(helpers, h)
		}
	}
	return helpers
}

// helpers commits the new connections that need a helper and have not been translated, and those that a helper has announced.
func (l *flowList) helpers(n needs) {
	if n&needHelper == 0 {
		return
	}
	// The clone keeps the connection's state for the flows below. Once committed, it can no longer be translated.
	first := func(spec wire.CTSpec, terms ...wire.Term) {
		spec.Commit, spec.ZoneField = true, regZones
		l.addIP(tableAdmit, priorityHelper, wire.Clone(wire.CT(spec))+raise(flagTranslated)+wire.Resubmit(tableAdmit), 0,
			append(terms, bits(regFlags, 0, flagTranslated|flagSecondZone), bits(regNetwork, 0, isCopy))...)
	}
	for _, h := range allHelpers {
		first(wire.CTSpec{Helper: h.port, Actions: load(wire.CTMark, markAdmitted, markAdmitted)}, append(h.wanted(), state(wire.CTStateNew, wire.CTStateRelated))...)
	}
	first(wire.CTSpec{}, state(wire.CTStateNew|wire.CTStateRelated, 0))
}
