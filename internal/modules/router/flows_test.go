package router_test

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

var (
	flowLine = regexp.MustCompile(`table=(\d+), (?:priority=\d+,?)?(.*)`)
	tableRef = regexp.MustCompile(`(goto_table:|table=|resubmit\(,)(\d+)`)
	portID   = regexp.MustCompile(`in_port=(\d+) actions=set_field:(0x[0-9a-f]+)->reg14`)
	// serials are the numbers that the compiler hands out: of a rule, a conjunction, a zone, a group or a translating stage.
	serials = regexp.MustCompile(`(userdata=|conj_id=|conjunction\(|group:|meter_id=|ct_mark=|ct_label=|reg1[12]=)[0-9a-fx.]+` +
		`|[0-9a-fx]+(->(?:reg1[123]|NXM_NX_REG1[123]|NXM_NX_CT_MARK\[24))`)
	portRef = regexp.MustCompile(`(reg1[45]=)(0x1[0-9a-f]{4})|(0x1[0-9a-f]{4})(->reg1[45])`)
)

// timelessFlows reads a switch's flows, less what depends on the order of past changes.
//
// The compiler keeps its numbers so that a change touches few flows. So a table is
// known here by its rank, a port by its OpenFlow number, and priorities and serials
// are left out, as are learnt flows and those that only bridge a gap between tables.
// Every match and every action stays.
func timelessFlows(sw *netlab.Switch) []string {
	dump := sw.Ofctl("dump-flows", "--no-stats", "--no-names")
	ports := map[string]string{}
	for _, found := range portID.FindAllStringSubmatch(dump, -1) {
		ports[found[2]] = "port" + found[1]
	}
	byTable := map[int][]string{}
	for line := range strings.Lines(dump) {
		if !strings.Contains(line, "table=") || strings.Index(line, "table=") > strings.Index(line, "actions=") {
			line = "table=0, " + regexp.MustCompile(`cookie=\w+, `).ReplaceAllString(strings.TrimSpace(line), "")
		}
		found := flowLine.FindStringSubmatch(line)
		if strings.Contains(line, "idle_timeout") || strings.HasPrefix(found[2], " actions=goto_table:") {
			continue
		}
		table, _ := strconv.Atoi(found[1])
		byTable[table] = append(byTable[table], found[2])
	}
	tables := slices.Sorted(maps.Keys(byTable))
	var flows []string
	for rank, table := range tables {
		for _, flow := range byTable[table] {
			flow = tableRef.ReplaceAllStringFunc(flow, func(ref string) string {
				found := tableRef.FindStringSubmatch(ref)
				target, _ := strconv.Atoi(found[2])
				next, _ := slices.BinarySearch(tables, target)
				return found[1] + "#" + strconv.Itoa(next)
			})
			flow = portRef.ReplaceAllStringFunc(flow, func(ref string) string {
				found := portRef.FindStringSubmatch(ref)
				return found[1] + ports[found[2]+found[3]] + found[4]
			})
			flows = append(flows, "#"+strconv.Itoa(rank)+" "+serials.ReplaceAllString(flow, "${1}N${2}"))
		}
	}
	slices.Sort(flows)
	return flows
}

func (f *fabric) timelessFlows() (flows []string) {
	for _, name := range slices.Sorted(maps.Keys(f.switches)) {
		for _, flow := range timelessFlows(f.switches[name]) {
			flows = append(flows, name+" "+flow)
		}
	}
	return flows
}
