package ovn_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/ovn"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/internal/testing/ovntest"
	"github.com/flowpact/flowpact/module"
)

const heading = `Datapath: "sw0" (0a1b2c3d-0000-4000-8000-000000000001)  Pipeline: ingress` + "\n"

// listing makes one table of flows written "PRIORITY: MATCH => ACTIONS". The first is on line 2.
func listing(flows ...string) string {
	text := heading
	for _, flow := range flows {
		priority, rest, _ := strings.Cut(flow, ": ")
		match, actions, _ := strings.Cut(rest, " => ")
		text += fmt.Sprintf("  table=8 (ls_in_acl          ), priority=%-5s, match=(%s), action=(%s)\n", priority, match, actions)
	}
	return text
}

func check(t *testing.T, text string) *client.Report {
	t.Helper()
	require.Equal(t, paste.Listing, paste.FormatOf([]byte(text)))
	report, err := ovn.Check("f", []byte(text))
	require.NoError(t, err)
	return report
}

// conflicts lists all findings but the notes on opaque names, as "LINE KIND BY...".
func conflicts(report *client.Report) (found []string) {
	for _, f := range report.Findings {
		if f.Kind == offline.Undecided && f.Severity == client.SeverityNote {
			continue
		}
		text := fmt.Sprint(f.Sources[0].Line, " ", f.Kind)
		for _, by := range f.Sources[1:] {
			text += fmt.Sprint(" ", by.Line)
		}
		found = append(found, text)
	}
	return found
}

func TestFindings(t *testing.T) {
	for name, c := range map[string]struct {
		flows []string
		want  string
	}{
		"an exception":    {[]string{"9: tcp.dst == 22 => drop;", "1: ip => next;"}, ""},
		"hidden":          {[]string{"9: ip => next;", "1: tcp.dst == 22 => drop;"}, "3 shadowing 2"},
		"hidden by two":   {[]string{"9: ip4 => next;", "8: ip6 => next;", "1: tcp => drop;"}, "4 shadowing 2 3"},
		"not needed":      {[]string{"9: ip => /* drop */", "1: tcp => drop;"}, "3 redundancy 2"},
		"a tie":           {[]string{"9: ip4 => next;", "9: tcp => drop;"}, "3 intersection 2"},
		"a tie inside":    {[]string{"9: ip => next;", "9: tcp => drop;"}, "3 intersection 2"},
		"a harmless tie":  {[]string{"9: ip4 => next;", "9: tcp => next(9);"}, ""},
		"narrowing edits": {[]string{"9: 1 => ip.ttl--; newer(); next;", "1: arp => drop;"}, ""},

		"opaque actions hide":     {[]string{"9: ip => reg0[1] = newer(); next;", "1: tcp => next;"}, "3 shadowing 2"},
		"the same opaque actions": {[]string{"9: ip4 => newer;", "9: tcp => newer;"}, ""},
		"newer forms": {[]string{
			"9: tcp => ct_next(dnat);", "9: udp => ct_snat(10.0.0.1,1-3000);", "9: igmp => igmp;", "9: arp => next(pipeline=ingress,table=40);",
			`9: sctp => ct_lb(backends=10.0.0.1:80; hash_fields="ip_src");`,
		}, ""},

		"two sets may differ":        {[]string{"9: ip4.src == $a => next;", "9: ip4.src == $b => drop;"}, ""},
		"a set hides nothing else":   {[]string{"9: ip4.src == $a => next;", "1: ip4.src == 10.0.0.1 => drop;"}, ""},
		"nor does its negation":      {[]string{"9: !(ip4.src == $a) => next;", "1: ip4.src == $a => drop;"}, ""},
		"nor an unknown symbol":      {[]string{"9: ip && newer.bit == 1 => next;", "9: ip && newer.bit == 0 => drop;", "1: tcp => drop;"}, ""},
		"a group hides itself":       {[]string{"9: ip && (inport == @g) => next;", "1: inport == @g && tcp => drop;"}, "3 shadowing 2"},
		"a group ties with itself":   {[]string{"9: inport == @g => next;", "9: inport == @g && tcp => drop;"}, "3 intersection 2"},
		"a set has its prerequisite": {[]string{"9: ip4 => next;", "1: ip4.src == $a => drop;"}, "3 shadowing 2"},
		"the known alternative":      {[]string{"9: tcp || newer => next;", "1: tcp.dst == 22 => drop;"}, "3 shadowing 2"},
		"a function":                 {[]string{`9: tcp && is_chassis_resident("a)&&") => next;`, "1: tcp => drop;"}, ""},

		"too wide":                {[]string{"9: tcp.dst == 65536 => next;"}, "2 invalid"},
		"too wide, after opaque":  {[]string{"9: newer && tcp.dst == 65536 => next;"}, "2 invalid"},
		"mixed, after opaque":     {[]string{"9: newer && tcp || udp => next;"}, "2 invalid"},
		"unpaired, after opaque":  {[]string{"9: newer && (tcp => next;"}, "2 invalid"},
		"nothing, after opaque":   {[]string{"9: newer && => next;"}, "2 invalid"},
		"read-only, after opaque": {[]string{"9: ip => newer; eth.type = 1; next;"}, "2 invalid"},
		"more after a drop":       {[]string{"9: ip => drop; next;"}, "2 invalid"},
		"an open brace":           {[]string{"9: ip => clone { next;", "1: arp => next;"}, "2 invalid"},
		"too high a priority":     {[]string{"65536: ip => next;"}, "2 invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			report := check(t, listing(c.flows...))
			assert.Equal(t, len(c.flows), report.Rules)
			assert.Equal(t, c.want, strings.Join(conflicts(report), "; "), "%+v", report.Findings)
		})
	}
}

func TestWhatOnlyOVNTakesIsAWarning(t *testing.T) {
	for _, match := range []string{"ip4.src == 10.0.0.1/24", "443 <= tcp.dst <= 80", "ip6.src == 10.0.0.1", "reg0[0..1] == 4", "arp.op == 256"} {
		report := check(t, listing("9: eth.mcast && "+match+" => next;"))
		require.Equal(t, []string{"2 invalid"}, conflicts(report), match)
		assert.Equal(t, client.SeverityWarning, report.Findings[0].Severity, match)
	}
}

func TestWitnessNamesLongPorts(t *testing.T) {
	const port = `inport == "0a1b2c3d-0000-4000-8000-000000000002"`
	report := check(t, listing("9: "+port+" => next;", "9: tcp.dst == 22 => drop;"))
	require.Len(t, report.Findings, 1)
	assert.Equal(t, client.SeverityWarning, report.Findings[0].Severity)
	assert.Contains(t, report.Findings[0].Witness, port+" && tcp.dst == 22")
}

func TestEachOpaqueNameIsToldOnce(t *testing.T) {
	report := check(t, listing("9: ip4.src == $a && ip4.dst == $a => log(); newer;", "8: arp && newest => log(); next;", "7: ip6.src == $a => next;"))
	var notes []string
	for _, f := range report.Findings {
		notes = append(notes, fmt.Sprint(f.Rule, " ", f.Message))
	}
	assert.Equal(t, []string{
		"f:2 $a is opaque in 2 flows: a listing does not give its members",
		"f:2 log is opaque in 2 flows: flowpact does not run it",
		"f:2 newer is opaque in 1 flow: flowpact does not run it",
		"f:3 newest is opaque in 1 flow: flowpact does not know it",
	}, notes)
}

func TestManyOpaqueTestsAreNotConfused(t *testing.T) {
	var flows []string
	for i := range 700 {
		flows = append(flows, fmt.Sprintf("%d: inport == @g%d => reg0 = %[2]d; next;", 1000-i, i))
	}
	assert.Equal(t, []string{"642 undecided"}, conflicts(check(t, listing(flows...))))
}

func fold(text string, width int, atSpaces bool) (folded string) {
	for line := range strings.Lines(text) {
		for len(line) > width+1 {
			cut, skip := width, 0
			if atSpaces {
				cut, skip = strings.LastIndexByte(line[:width], ' '), 1
			}
			folded, line = folded+line[:cut]+"\n", line[cut+skip:]
		}
		folded += line
	}
	return folded
}

func TestListingsAsPeoplePasteThem(t *testing.T) {
	one := listing(
		`100: inport == "a-port" && ip4.dst == {10.0.0.1, 10.0.0.2} => eth.dst = 02:00:00:00:00:01; /* why */ next;`,
		`50: inport == "a-port" && ip4.dst == 10.0.0.2 && tcp.dst == 22 => drop;`,
		"0: 1 => next;")
	clean := one + one
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	pasted := map[string]string{
		"clean":       clean,
		"windows":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf-16":      utf16,
		"prompts":     "$ ovn-sbctl lflow-list\n" + one + "root@host:~# ovn-sbctl lflow-list sw0\n" + one + "$ \n",
		"quoted":      "> " + strings.ReplaceAll(clean, "\n", "\n> "),
		"no headings": strings.ReplaceAll(clean, heading, ""),
		"--ovs":       strings.ReplaceAll(clean, ")\n", ")\n    table=16 priority=100,metadata=0x1 actions=resubmit(,17)\n"),
		"no stages":   strings.ReplaceAll(clean, " (ls_in_acl          )", ""),
		"no numbers":  strings.ReplaceAll(clean, "table=8 ", "table=??"),
		"comments":    clean + "# table=8 (ls_in_acl), priority=1, match=(1), action=(drop;)\n",
	}
	for width := 60; width < 140; width += 3 {
		pasted[fmt.Sprint("terminal ", width)], pasted[fmt.Sprint("mail ", width)] = fold(clean, width, false), fold(clean, width, true)
	}
	for name, text := range pasted {
		report := check(t, text)
		assert.Equal(t, 6, report.Rules, name)
		if assert.Len(t, report.Findings, 2, name) {
			for _, f := range report.Findings {
				assert.Equal(t, offline.Shadowing, f.Kind, name)
				assert.Contains(t, f.Sources[0].Flow, "priority=50", name)
			}
		}
	}
}

func TestCutListing(t *testing.T) {
	whole := listing("9: tcp => next;", "1: ip => reg0 = 1; next;")
	for end := strings.LastIndex(whole, "(ls_in") + 1; end < len(whole)-1; end++ {
		assert.Equal(t, []string{"3 invalid"}, conflicts(check(t, whole[:end])), whole[:end])
	}
	_, err := ovn.Check("f", []byte(heading))
	assert.ErrorIs(t, err, ovn.ErrNoFlows)
	assert.Equal(t, paste.Dump, paste.FormatOf([]byte("table=0, priority=1,ip actions=drop\n")))
}

func TestWhatOVNPrints(t *testing.T) {
	flows := []module.LogicalFlow{
		{Pipeline: module.Ingress, Table: 12, Stage: "a_stage_with_a_very_long_name", Priority: 65535, Match: "ip4 // all of it\n|| ip6", Actions: "next;"},
		{Pipeline: module.Ingress, Table: 12, Stage: "a_stage_with_a_very_long_name", Match: `tcp && inport == ")"`, Actions: ""},
		{Pipeline: module.Egress, Table: 12, Match: "1", Actions: `clone { outport = ""; next(pipeline=ingress, table=0); }; // back`},
	}
	ovn := ovntest.Start(t, &module.Transaction{Datapaths: []module.Datapath{{Name: "one", Flows: flows}, {Flows: flows}}})
	for _, args := range [][]string{{"lflow-list"}, {"--uuid", "lflow-list"}, {"--vflows", "dump-flows"}} {
		text := ovn.Sbctl(args...)
		report := check(t, text)
		assert.Equal(t, 6, report.Rules, text)
		require.Len(t, report.Findings, 2, text)
		for _, f := range report.Findings {
			assert.Equal(t, offline.Shadowing, f.Kind)
			assert.Contains(t, strings.Split(text, "\n")[f.Sources[0].Line-1], "match=(tcp")
		}
	}
}

func TestNorthdsFlowsHaveNoError(t *testing.T) {
	text, err := os.ReadFile("../../../../shared/data/ovn/lflows.txt")
	if err != nil {
		t.Skip(err)
	}
	report := check(t, string(text))
	assert.Equal(t, strings.Count(string(text), "match=("), report.Rules)
	for _, f := range report.Findings {
		assert.NotEqual(t, client.SeverityError, f.Severity, "%s: %s", f.Rule, f.Message)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(listing("9: (ip4.src == $a || newer) && !(tcp) => log(); clone { next; };", `9: inport == "p" /* c */ => ct_next(dnat);`))
	f.Fuzz(func(t *testing.T, text string) {
		report, err := ovn.Check("f", []byte(text))
		if err != nil {
			require.Nil(t, report)
			return
		}
		for _, finding := range report.Findings {
			require.Positive(t, finding.Sources[0].Line)
			require.True(t, finding.Kind == offline.Invalid || finding.Severity != client.SeverityError, "%+v", finding)
		}
	})
}
