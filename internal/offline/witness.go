package offline

import (
	"fmt"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// witness writes the packet of a path in the rule language. It has the headers that it entered
// with, and the last state that connection tracking gave it. Fields that the language has no
// name for go in a comment.
func (j *judge) witness(found *path, also fs.Fields) string {
	p := found.entry
	if len(found.tracked) > 0 && also&ofctl.Tracked != 0 {
		for f := range (ofctl.Tracked & (also | fs.FieldsOf(ofctl.CtState))).All() {
			p[f] = found.tracked[len(found.tracked)-1][f]
		}
	}
	var remarks []string
	if found.start.name != ofctl.FirstTable {
		remarks = append(remarks, "table="+string(found.start.name))
	}
	expressed := p
	if state := p[ofctl.CtState]; !state.IsZero() {
		expressed[fs.CtState], also = state, also.With(fs.CtState)
	} else if also.Has(ofctl.CtState) {
		remarks = append(remarks, "untracked")
	}
	for _, a := range j.parser.Assignments(&p, also) {
		if !isExpressible(a.Field, &p) {
			remarks, expressed[a.Field], also = append(remarks, a.String()), a.Field.Usual(), also&^fs.FieldsOf(a.Field)
		}
	}
	text := lang.FormatPacket(&expressed, also&^j.state|also&fs.FieldsOf(fs.CtState))
	if remarks != nil {
		text += " /* " + strings.ReplaceAll(strings.Join(remarks, ", "), "*/", "* /") + " */"
	}
	return text
}

// isExpressible reports whether the rule language can give a field the value that it has in p.
func isExpressible(f fs.Field, p *fs.Packet) bool {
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

// traceCommand returns the command that traces the packet of a path on a real switch.
func (j *judge) traceCommand(found *path, at *table, also fs.Fields) string {
	start, packet, tracked := found.start, &found.entry, found.tracked
	// A trace can be told the state of a connection, but not its mark or
	// addresses, and it goes on after ct(table=) only if it began in table 0.
	if found.rewriter == nil && slices.ContainsFunc(tracked, hasConnectionData) || len(tracked) > 0 && start.name != ofctl.FirstTable {
		start, packet, tracked = at, &found.now, nil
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
