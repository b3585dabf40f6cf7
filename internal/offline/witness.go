package offline

import (
	"fmt"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// witness writes the packet of a trail in the rule language: as it entered, in
// the state that connection tracking gave it last. What the language has no name
// for goes in a comment.
func (j *judge) witness(t *trail, also fs.Fields) string {
	p := t.entry
	if len(t.tracked) > 0 && also&ofctl.Tracked != 0 {
		for f := range (ofctl.Tracked & (also | only(ofctl.CtState))).All() {
			p[f] = t.tracked[len(t.tracked)-1][f]
		}
	}
	var remarks []string
	if t.start.name != ofctl.FirstTable {
		remarks = append(remarks, "table="+string(t.start.name))
	}
	spoken := p
	if state := p[ofctl.CtState]; !state.IsZero() {
		spoken[fs.CtState], also = state, also.With(fs.CtState)
	} else if also.Has(ofctl.CtState) {
		remarks = append(remarks, "untracked")
	}
	for _, a := range j.parser.Assignments(&p, also) {
		if !isSpoken(a.Field, &p) {
			remarks, spoken[a.Field], also = append(remarks, a.String()), a.Field.Usual(), also&^only(a.Field)
		}
	}
	text := lang.FormatPacket(&spoken, also&^j.state|also&only(fs.CtState))
	if remarks != nil {
		text += " /* " + strings.ReplaceAll(strings.Join(remarks, ", "), "*/", "* /") + " */"
	}
	return text
}

// isSpoken reports whether the rule language can give a field the value it has in p.
func isSpoken(f fs.Field, p *fs.Packet) bool {
	switch {
	case f == fs.CtMark:
		return p[f].Len() <= lang.MarkBits
	case fs.ARPOp <= f && f <= fs.ARPTha:
		return p[fs.EthType] == fs.V(fs.EthARP)
	case fs.CtSrc <= f && f <= fs.CtDstPort:
		return false
	}
	return f < fs.Reg0+lang.RuleRegisters || f == ofctl.CtState
}

// traceCommand returns the command that shows the packet of a trail on a real switch.
func (j *judge) traceCommand(t *trail, at *table, also fs.Fields) string {
	start, packet, tracked := t.start, &t.entry, t.tracked
	// A trace can be told the state of a connection, but not its mark or
	// addresses, and it goes on after ct(table=) only if it began in table 0.
	if t.rewriter == nil && slices.ContainsFunc(tracked, hasConnectionData) || len(tracked) > 0 && start.name != ofctl.FirstTable {
		start, packet, tracked = at, &t.now, nil
	}
	var terms []string
	for _, a := range j.parser.Assignments(packet, also) {
		terms = append(terms, a.String())
	}
	arguments := j.bridge + " " + shellQuoted(strings.Join(terms, ","))
	for _, state := range tracked {
		arguments += " --ct-next " + ofctl.FormatState(state[ofctl.CtState])
	}
	if start.name == ofctl.FirstTable {
		return "ovs-appctl ofproto/trace " + arguments
	}
	return fmt.Sprintf("ovs-appctl ofproto/trace-packet-out %s %s", arguments, shellQuoted("resubmit(,"+string(start.name)+")"))
}

func hasConnectionData(p *fs.Packet) bool {
	for f := fs.CtMark; f <= fs.CtDstPort; f++ {
		if !p[f].IsZero() {
			return true
		}
	}
	return false
}

func shellQuoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
