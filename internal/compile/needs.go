package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// needs are what rules ask of the core. A chain pays only for those that it has.
type needs uint32

const (
	needTracking  needs = 1 << iota
	needAdmission       // some rule tests ct.admitted
	needCommits
	needHelper
	needMirror // of eth.type and ip.proto, where they can be masked
	needTag
	needSelect
	needDNAT
	needUndo4
	needUndo6
	needGroup
	needEach
	needTunnel  // or the loop
	needTables  // a flow names the table of another stage
	needReplies // from the controller
	needMACBindings
	needLoop
	needCopies // a rule of the chain has a clone
	needEgress
	needEgressState // an egress rule tests the connection
	needNormal
	needFlood
	needTransport     // a rule tests what a later fragment does not show
	needLabel         // a rule uses the core's bits of ct_label
	needInnerTracking // a logical datapath recirculates
	needEvents
	needRuleMeters
	numNeeds = iota

	needSecondZone needs = 1 << numNeeds
	needReassembly       = needSecondZone << 1
)

const tunnelFields fs.Fields = 1<<fs.TunID | 1<<fs.TunSrc | 1<<fs.TunDst

var admittedBit = fs.V(1 << lang.AdmittedBit)

func isCoreLabel(mask fs.Value) bool { return !mask.Shr(labelShiftAt).IsZero() }

func needsOf(s conflict.Settled) (n needs) {
	when := func(condition bool, need needs) {
		if condition {
			n |= need
		}
	}
	a := s.Does
	when(a.Meter != lang.Meter{}, needRuleMeters)
	when(s.Entry != nil && s.Logs, needEvents)
	when(a.Script.Has(lang.OpCall, lang.OpTrack, lang.OpTranslate), needTables)
	when(a.Script.Has(lang.OpMake, lang.OpDHCP, lang.OpBind), needReplies)
	when(a.Script.Has(lang.OpLookUp, lang.OpBind), needMACBindings)
	when(hashing(a) != nil, needGroup)
	when(a.Script.Has(lang.OpEach), needEach)
	for _, b := range s.Match {
		when(isMirrored(b.Get(fs.EthType), fs.EthType) || isMirrored(b.Get(fs.IPProto), fs.IPProto), needMirror)
	}
	if s.Place != nil && s.Place.IsInner() && s.Place.Stage != lang.ZoneStage {
		when(a.Script.Has(lang.OpTrack, lang.OpTranslate), needInnerTracking)
		return n // A logical datapath does its own tracking.
	}
	when(s.Match.Fields()&tunnelFields != 0, needTunnel)
	when(slices.Contains(namesIn(s), loopPort), needTunnel|needLoop)
	when(a.Tracks || s.Match.Fields()&lang.ConnectionFields != 0, needTracking)
	if s.Place != nil && s.Place.Egress {
		n |= needEgress
		when(s.Match.Fields()&lang.ConnectionFields != 0, needEgressState)
	}
	when(a.End == lang.Normal || a.Script.Has(lang.OpNormal), needNormal)
	when(a.End == lang.Flood || a.Script.Has(lang.OpFlood), needFlood)
	when(s.Entry != nil && s.Learns && !s.Quiet && a.End != lang.Next, needNormal|needFlood) // for what may be learnt
	when(testsTransport(s), needTransport)
	when(a.Commit != nil, needCommits)
	when(a.Commit != nil && a.Commit.Helper != 0, needHelper)
	when(a.Script.Has(lang.OpClone), needCopies)
	when(a.Commit != nil && isCoreLabel(a.Commit.Label.Mask), needLabel)
	for _, b := range s.Match {
		when(!b.Get(fs.CtMark).Known().Mask.And(admittedBit).IsZero(), needAdmission)
		if b.Fields().Has(fs.CtLabel) {
			when(slices.ContainsFunc(fs.CtLabel.Patterns(b.Get(fs.CtLabel)), func(p fs.Pattern) bool { return isCoreLabel(p.Mask) }), needLabel)
		}
	}
	for e := range allEdits(a) {
		when(tunnelFields.Has(e.Dst.Field) || tunnelFields.Has(e.Src.Field), needTunnel)
		when(e.Op == fs.Copy && e.Src.Field == fs.CtMark && e.Src.Offset == lang.AdmittedBit, needAdmission)
		when(e.Op == fs.Copy && e.Src.Field == fs.CtLabel && isCoreLabel(e.Src.Mask()), needLabel)
	}
	if c := a.Choice; c != nil {
		n |= needTag
		when(c.Kind == lang.Select, needSelect)
		when(c.Kind == lang.DNAT, needDNAT)
		when(c.Kind != lang.Select && !c.IPv6, needUndo4)
		when(c.Kind != lang.Select && c.IPv6, needUndo6)
	}
	return n
}

func (s *stage) needs() (n needs) {
	for i, count := range s.uses {
		if count > 0 {
			n |= 1 << i
		}
	}
	return n
}
