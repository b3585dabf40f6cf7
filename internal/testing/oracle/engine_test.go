package oracle_test

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/modules/flows"
	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// This file carries documents to the engine, and its answers back.

// transactionOf takes d the way that a user's file goes.
func transactionOf(t require.TestingT, d oracle.Document) *conflict.Transaction {
	registry, err := build.NewRegistry(flows.Module())
	require.NoError(t, err)
	read, err := document.Read(d.Name+".yaml", []byte(oracle.YAML(d)))
	require.NoError(t, err)
	built, err := registry.Build(read[0])
	require.NoError(t, err)
	return built.Transaction
}

// admitAll judges the documents from scratch.
func admitAll(t require.TestingT, docs documents) (*conflict.Chain, conflict.Verdict) {
	var all conflict.Change
	for _, d := range docs {
		all.Put = append(all.Put, transactionOf(t, d))
	}
	return conflict.New().Admit(all)
}

// forEngine returns the change as the engine takes it.
func (c change) forEngine(t require.TestingT, live documents) conflict.Change {
	converted := conflict.Change{Delete: c.delete}
	for _, d := range c.put {
		txn := transactionOf(t, d)
		if edit, ok := delta(live, d, txn); ok && c.asDelta {
			converted.Edits = append(converted.Edits, edit)
		} else {
			converted.Put = append(converted.Put, txn)
		}
	}
	return converted
}

// delta returns the edit that makes d of its live version, if one rule more or
// less is all the difference.
func delta(live documents, d oracle.Document, txn *conflict.Transaction) (conflict.Edit, bool) {
	at := live.index(d.Name)
	if at < 0 {
		return conflict.Edit{}, false
	}
	if gone := extraRule(live[at], d); gone >= 0 {
		return conflict.Edit{Txn: d.Name, Remove: []string{live[at].Rules[gone].ID}}, true
	}
	added := extraRule(d, live[at])
	if added < 0 {
		return conflict.Edit{}, false
	}
	insertion := conflict.Insertion{Rule: txn.Rules[added]}
	for _, next := range slices.Backward(d.Rules[added+1:]) {
		if next.Stage == insertion.Rule.Stage && next.Priority == insertion.Rule.Priority {
			insertion.Before = next.ID
		}
	}
	return conflict.Edit{Txn: d.Name, Insert: []conflict.Insertion{insertion}}, true
}

// extraRule returns the index of the rule without which longer is shorter, or -1.
func extraRule(longer, shorter oracle.Document) int {
	for i := range longer.Rules {
		without := longer
		without.Rules = slices.Delete(slices.Clone(longer.Rules), i, i+1)
		if oracle.YAML(withSets(without)) == oracle.YAML(shorter) {
			return i
		}
	}
	return -1
}

// numbers pairs the fields that hold plain numbers.
var numbers = []struct {
	oracle oracle.Field
	engine fs.Field
}{
	{oracle.EthType, fs.EthType}, {oracle.Proto, fs.IPProto}, {oracle.TTL, fs.IPTTL},
	{oracle.Src, fs.IP4Src}, {oracle.Dst, fs.IP4Dst}, {oracle.SrcPort, fs.SrcPort}, {oracle.DstPort, fs.DstPort},
	{oracle.Reg0, fs.Reg0}, {oracle.Reg1, fs.Reg0 + 1}, {oracle.Reg2, fs.Reg0 + 2},
}

// toEngine converts a packet that is entering the chain.
func toEngine(from oracle.Packet) (p fs.Packet) {
	for _, f := range numbers {
		p[f.engine] = fs.V(uint64(from[f.oracle]))
	}
	p[fs.InPort], p[fs.CtState] = fs.PortValue(oracle.Ports[from[oracle.InPort]]), fs.CtState.Usual()
	return p
}

func fromEngine(from *fs.Packet) (p oracle.Packet) {
	for _, f := range numbers {
		p[f.oracle] = uint32(from[f.engine].Lo)
	}
	p[oracle.Loopback] = uint32(from[fs.Flags].Lo & lang.FlagLoopback)
	p[oracle.InPort], p[oracle.OutPort] = portOf(fs.PortName(from[fs.InPort])), portOf(fs.PortName(from[fs.OutPort]))
	return p.Real()
}

// packetOf reads a packet that the engine wrote.
func packetOf(t require.TestingT, text string) oracle.Packet {
	p, err := lang.ParsePacket(text)
	require.NoError(t, err, "reading the packet %q", text)
	return fromEngine(&p)
}

func portOf(name string) uint32 {
	if port := slices.Index(oracle.Ports, name); port >= 0 {
		return uint32(port)
	}
	return uint32(len(oracle.Ports) - 1)
}

// fateOf reads the end of a trace.
func fateOf(t require.TestingT, end, port, packet string) oracle.Fate {
	if oracle.End(end) == oracle.Drop {
		return oracle.Fate{End: oracle.Drop}
	}
	return oracle.Fate{End: oracle.End(end), Port: port, Headers: packetOf(t, packet).Headers()}
}

func summary(f conflict.Finding) string {
	return fmt.Sprintf("%s %s %v %s", f.Severity, f.Kind, f.Rule, f.Resolution)
}

// engineSummaries leaves out the notes on merged rules, as the oracle does not
// count flows. That merging changes no fate is tested by [requireSettledFates].
func engineSummaries(findings []conflict.Finding) []string {
	lines := []string{}
	for _, f := range findings {
		if f.Resolution != conflict.Merged {
			lines = append(lines, summary(f))
		}
	}
	slices.Sort(lines)
	return lines
}
