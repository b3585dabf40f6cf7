package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// ownFlow stands for the owner of a flow that serves no rule.
const ownFlow = "(flowpact)"

// Transactions writes a table of transactions.
func (p Printer) Transactions(list *client.TransactionList) {
	defer p.trials(list.Trials)
	defer p.switchDocuments(list.SwitchDocuments)
	if len(list.Transactions) == 0 {
		p.Line("There are no transactions, so switches drop every packet.")
		return
	}
	rows := [][]string{{"NAME", "MODULE", "PRIORITY", "SWITCHES", "RULES", "REVISION", "FINDINGS"}}
	for _, txn := range list.Transactions {
		rows = append(rows, []string{
			txn.Name, txn.Module, strconv.Itoa(txn.Priority), cmp.Or(p.names(txn.Switches), "all"),
			strconv.Itoa(txn.Rules), strconv.FormatUint(txn.Revision, 10),
			cmp.Or(tally(txn.Errors, txn.Warnings, txn.Notes), "none"),
		})
	}
	p.table("", rows)
	sets := map[string][]string{}
	for _, txn := range list.Transactions {
		if txn.Set != "" {
			sets[txn.Set] = append(sets[txn.Set], txn.Name)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(sets)) {
		p.Line("the set %s has %s", set, p.names(sets[set]))
	}
	for _, txn := range list.Transactions {
		if txn.Audit {
			p.in(yellow).Line(`%s is in audit mode and drops nothing; "flowpact events" shows what it would`, txn.Name)
		}
		for _, line := range txn.Status {
			p.Line("%s: %s", txn.Name, line)
		}
		if txn.Errors > 0 {
			p.in(red).Line(`%s has %s standing; "flowpact explain %[1]s" says why`, txn.Name, count(txn.Errors, "error"))
		}
	}
}

func (p Printer) switchDocuments(documents []client.SwitchDocument) {
	if len(documents) == 0 {
		return
	}
	rows := [][]string{{"SWITCH DOCUMENT", "SWITCH", "TUNNEL", "UPLINKS", "GATEWAY", "REVISION"}}
	for _, doc := range documents {
		rows = append(rows, slices.Concat([]string{doc.Name, doc.Switch}, role(doc.Role), []string{strconv.FormatUint(doc.Revision, 10)}))
	}
	p.Line("")
	p.table("", rows)
	for _, doc := range documents {
		p.links(doc.Name, doc.Role)
	}
}

func (p Printer) links(from string, r client.Role) {
	for _, port := range slices.Sorted(maps.Keys(r.Links)) {
		p.Line("link: port %s of %s leads to port %s of %s", port, from, r.Links[port].Port, r.Links[port].Switch)
	}
}

// role returns the cells for the tunnel, the uplinks and the gateway.
func role(r client.Role) []string {
	tunnel := "-"
	if r.Tunnel != nil {
		tunnel = fmt.Sprintf("%s (%s)", r.Tunnel.Address, r.Tunnel.Port)
	}
	var uplinks []string
	for _, network := range slices.Sorted(maps.Keys(r.Uplinks)) {
		uplinks = append(uplinks, network+"="+r.Uplinks[network])
	}
	return []string{tunnel, cmp.Or(strings.Join(uplinks, ","), "-"), choose(r.Gateway, "yes", "no")}
}

// Owned writes what stands in for the document of a transaction that has none.
func (p Printer) Owned(txn *client.TransactionDetail) {
	p.Line("# %s has no document: %s makes it of its resources.", txn.Name, txn.Owner)
	p.Line("# module %s, priority %d, %s, revision %d", txn.Module, txn.Priority, count(txn.Rules, "rule"), txn.Revision)
	for _, line := range txn.Status {
		p.Line("# %s", line)
	}
}

// Switches writes a table of switches, and then what needs attention.
func (p Printer) Switches(list *client.SwitchList) {
	if len(list.Switches) == 0 {
		p.Line(`No switch has connected yet; "flowpact attach BRIDGE" attaches one.`)
		return
	}
	rows := [][]string{{"DATAPATH ID", "DESCRIPTION", "STATE", "PORTS", "CHAIN"}}
	described := slices.ContainsFunc(list.Switches, func(sw client.Switch) bool { return sw.Name != "" })
	if described {
		rows[0] = slices.Insert(rows[0], 2, "NAME", "TUNNEL", "UPLINKS", "GATEWAY")
	}
	for _, sw := range list.Switches {
		state, ports := "away", "-"
		if sw.ForeignFlows > 0 {
			state = "not adopted"
		} else if sw.Connected {
			state, ports = choose(sw.InSync, "connected", "connected, behind"), strconv.Itoa(len(sw.Ports))
		}
		chain := cmp.Or(strings.Join(sw.Chain, " > "), "empty: drops every packet")
		row := []string{sw.ID, cmp.Or(sw.Description, "-"), state + choose(sw.Dead, ", dead", ""), ports, chain}
		if described {
			row = slices.Insert(row, 2, append([]string{cmp.Or(sw.Name, "-")}, role(sw.Role)...)...)
		}
		rows = append(rows, row)
	}
	p.table("", rows)
	for _, sw := range list.Switches {
		p.links(sw.Name, sw.Role)
	}
	for _, sw := range list.Switches {
		name := switchName(sw.ID, sw.Description)
		if sw.ForeignFlows > 0 {
			p.in(yellow).Line("switch %s: %s", name, sw.Reason)
		} else if sw.Connected && !sw.InSync {
			p.in(yellow).Line("switch %s has yet to catch up: %s", name, sw.Reason)
		}
		p.missingPorts(name, sw.MissingPorts)
		p.switchProblems(name, sw.Problems)
	}
	p.unknownSwitches(list.UnknownSwitches)
}

func (p Printer) switchProblems(sw string, problems []client.SwitchProblem) {
	for _, problem := range problems {
		p.diagnostic("switch "+sw, problem.Severity, problem.Message)
		p.Line("  to fix: %s", problem.Advice)
	}
}

func (p Printer) missingPorts(sw string, ports []string) {
	if len(ports) > 0 {
		p.in(yellow).Line("switch %s lacks ports that rules name, and drops what is sent to them: %s", sw, p.names(ports))
	}
}

func (p Printer) unknownSwitches(selectors []string) {
	if len(selectors) > 0 {
		p.in(yellow).Line("documents name switches that have never connected: %s", p.names(selectors))
	}
}

// Flows writes a table of flows for each switch.
func (p Printer) Flows(list *client.FlowList) {
	if len(list.Flows) == 0 {
		p.Line(`No flows; "flowpact switches" shows what is connected, and what each runs.`)
	}
	p.flows("", list.Flows)
}

func (p Printer) flows(indent string, flows []client.Flow) {
	for len(flows) > 0 {
		sw := flows[0].Switch
		end := slices.IndexFunc(flows, func(f client.Flow) bool { return f.Switch != sw })
		if end < 0 {
			end = len(flows)
		}
		if sw != "" {
			p.Line("%sswitch %s: %s", indent, sw, count(end, "flow"))
		}
		rows := [][]string{{"RULES", "REFS", "PACKETS", "BYTES", "FLOW"}}
		for _, flow := range flows[:end] {
			rows = append(rows, p.flow(flow))
		}
		p.table(indent, rows)
		flows = flows[end:]
	}
}

func (p Printer) flow(flow client.Flow) []string {
	rules, references, packets, bytes := ownFlow, "-", "-", "-"
	if len(flow.Rules) > 0 {
		rules, references = p.names(flow.Rules), strconv.Itoa(flow.References)
	}
	if flow.Learnt != "" {
		rules += fmt.Sprintf(" (learnt: %s)", flow.Learnt)
	}
	if flow.Switch != "" {
		packets, bytes = strconv.FormatUint(flow.Packets, 10), strconv.FormatUint(flow.Bytes, 10)
	}
	return []string{rules, references, packets, bytes, flow.Flow}
}
