package offline

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	bookkeeping = regexp.MustCompile(`\b(?:duration|n_\w+|\w+_age|\w+_timeout)=[\w.]+,? ?|^cookie=\w+,? ?`)
	tableName   = regexp.MustCompile(`^table=([A-Za-z]\w*),|(\w+\(main_table\))`)
	portName    = regexp.MustCompile(`(?:in_port=|output:)"([\w-]+)"`)
	groupID     = regexp.MustCompile(`group:(\d+)`)
	flowHit     = regexp.MustCompile(`(?m)^ *\d+\. .*cookie (0x[0-9a-f]+)$`)
)

// A replica is a file's flows on a real switch, each with its line as its cookie.
type replica struct {
	lab    *ovstest.Lab
	bridge *ovstest.Bridge
	tables *strings.Replacer // gives names their numbers
}

func replicate(t *testing.T, lab *ovstest.Lab, bridge *ovstest.Bridge, text string, leaveOut ...int) replica {
	switches := paste.Read([]byte(text))
	require.Len(t, switches, 1)
	var names, ports []string
	var flows strings.Builder
	for _, e := range switches[0].Entries {
		flow := strings.Replace(bookkeeping.ReplaceAllString(e.Text, ""), "table_id=", "table=", 1)
		for _, m := range tableName.FindAllStringSubmatch(flow, -1) {
			if !slices.Contains(names, m[1]+m[2]) {
				names = append(names, m[1]+m[2])
			}
		}
		for _, m := range portName.FindAllStringSubmatch(flow, -1) {
			if !slices.Contains(ports, m[1]) {
				ports = append(ports, m[1])
				bridge.AddPort(m[1])
			}
		}
		for _, m := range groupID.FindAllStringSubmatch(flow, -1) {
			bridge.Ofctl("mod-group", "--may-create", "group_id="+m[1]+",type=all")
		}
		if !slices.Contains(leaveOut, e.Line) && !strings.Contains(flow, "table=254") {
			fmt.Fprintf(&flows, "cookie=%d,%s\n", e.Line, flow)
		}
	}
	numbers := []string{"meter:256,", "", "note:b'redir_test',", ""}
	for i, name := range names {
		for _, end := range []string{",", ")", "\n"} {
			for _, start := range []string{"=", ":", ","} {
				numbers = append(numbers, start+name+end, start+strconv.Itoa(i+1)+end)
			}
		}
	}
	r := replica{lab, bridge, strings.NewReplacer(numbers...)}
	file := filepath.Join(t.TempDir(), "flows")
	require.NoError(t, os.WriteFile(file, []byte(r.tables.Replace(flows.String())), 0o600))
	lab.Vsctl("set", "bridge", bridge.Name, "protocols=OpenFlow10,OpenFlow13")
	bridge.Ofctl("add-tlv-map", "{class=0x102,type=0x80,len=4}->tun_metadata0")
	// Only OpenFlow 1.0 strips a tag that the match does not ask for.
	version := "OpenFlow13"
	if strings.Contains(text, "strip_vlan") && !strings.Contains(text, "push_vlan") {
		version = "OpenFlow10"
	}
	bridge.Ofctl("add-flows", "-O", version, file)
	return r
}

// trace runs the command that a finding advises, and returns the lines that its packet hits.
func (r replica) trace(t *testing.T, f client.Finding) (hit []int, output string) {
	_, command, _ := strings.Cut(f.Advice[len(f.Advice)-1], "ovs-appctl ")
	words, err := shlex.Split(r.tables.Replace(command))
	require.NoError(t, err)
	words[1] = r.bridge.Name
	output = r.lab.Appctl(words[0], words[1:]...)
	for _, m := range flowHit.FindAllStringSubmatch(output, -1) {
		line, err := strconv.ParseInt(m[1], 0, 32)
		require.NoError(t, err)
		hit = append(hit, int(line))
	}
	return hit, command + "\n" + output
}

// confirm shows on a real switch that the witness of each error does what the finding says.
func confirm(t *testing.T, text string, findings []client.Finding) {
	// Lines that are refused, or that later ones put in the same place, are left out.
	var refused []int
	for _, f := range findings {
		if strings.HasPrefix(f.Message, "repeats") {
			refused = append(refused, f.Sources[1].Line)
		}
		if strings.HasPrefix(f.Message, "the switch refuses") || strings.HasPrefix(f.Message, "unknown") {
			refused = append(refused, f.Sources[0].Line)
		}
	}
	findings = slices.DeleteFunc(slices.Clone(findings), func(f client.Finding) bool { return f.Severity != client.SeverityError || f.Witness == "" })
	if len(findings) == 0 {
		return
	}
	lab := ovstest.Start(t)
	hits := func(f client.Finding, leaveOut ...int) (hit []int, output string) {
		bridge := lab.Bridge("br0", ovstest.BridgeOptions{})
		defer lab.Vsctl("del-br", bridge.Name)
		return replicate(t, lab, bridge, text, append(leaveOut, refused...)...).trace(t, f)
	}
	for _, f := range findings {
		hit, output := hits(f)
		switch line := f.Sources[0].Line; {
		case f.Kind == Invalid:
			assert.Contains(t, hit, line, output)
		case f.Kind == Intersection:
			// Whichever the switch picks, the other takes the packet when it is gone.
			pair := []int{line, f.Sources[1].Line}
			if !slices.Contains(hit, line) {
				slices.Reverse(pair)
			}
			assert.Contains(t, hit, pair[0], output)
			hit, output = hits(f, pair[0])
			assert.Contains(t, hit, pair[1], output)
		case strings.Contains(f.Message, "complete conjunction"):
			// A trace names no clause. Without the higher flow, the packet gets to the conjunction, but only by this one.
			assert.Contains(t, hit, f.Sources[1].Line, output)
			freed, output := hits(f, f.Sources[1].Line)
			if assert.Len(t, freed, 1, output) {
				assert.Contains(t, strings.Split(text, "\n")[freed[0]-1], "conj_id=", output)
			}
			hit, output = hits(f, f.Sources[1].Line, line)
			assert.NotEqual(t, freed, hit, output)
		case strings.Contains(f.Sources[0].Flow, "actions=conjunction"):
			// A trace names no clause, but the lost one leads to another flow.
			var later []int
			for i, other := range strings.Split(text, "\n")[line:] {
				if match, _, _ := paste.CutActions(f.Sources[0].Flow); strings.HasPrefix(other, match+"actions") {
					later = append(later, line+i+1)
				}
			}
			if restored, _ := hits(f, later...); strings.Contains(text, "conj_id="+regexp.MustCompile(`\((\d+)`).FindStringSubmatch(f.Sources[0].Flow)[1]) {
				assert.NotEqual(t, hit, restored, output)
			}
		default:
			assert.NotContains(t, hit, line, output)
			assert.Contains(t, hit, f.Sources[1].Line, output)
		}
	}
}

func TestWitnessesOnASwitch(t *testing.T) {
	for name, text := range samples(t) {
		if !strings.Contains(text, "del-flows") && !strings.HasPrefix(name, "newer-switch/") {
			t.Run(name, func(t *testing.T) { confirm(t, text, mustCheck(t, text).Findings) })
		}
	}
}

// TestRealDumps reads dumps of other projects, which are kept beside the checkout.
func TestRealDumps(t *testing.T) {
	for _, dump := range []struct {
		name   string
		flows  int
		errors []int
	}{
		{"dumps/alcor-terminal", 24, nil},
		{"dumps/antrea-1.0", 91, []int{42}},
		{"dumps/antrea-named-tables", 167, []int{78, 95, 121, 122, 156}},
		{"dumps/faucet-tutorial", 26, nil},
		{"dumps/magma-access-ipv6", 38, nil},
		{"dumps/magma-redirect", 21, []int{2}},
		{"dumps/magma-restart", 33, nil},
		{"dumps/neutron-br-int", 110, []int{26}},
		{"dumps/neutron-br-int-appctl", 114, []int{25}},
		{"dumps/neutron-dvr-br-tun", 39, nil},
		{"dumps/neutron-firewall-doc", 128, []int{50, 52, 58, 59, 118, 120}},
		{"dumps/neutron-firewall-logging", 26, []int{2, 5, 10, 15, 18, 23}},
		{"dumps/neutron-ovn-2016", 107, []int{39, 40, 42, 43, 44, 73, 89, 90, 91, 92, 94}},
		{"dumps/ovn-kubernetes-breth0", 22, nil},
		{"ovn/br-int", 1126, []int{77, 79, 118, 119}},
	} {
		t.Run(dump.name, func(t *testing.T) {
			data, err := os.ReadFile("../../../shared/data/" + dump.name + ".flows")
			if os.IsNotExist(err) {
				t.Skip("no ../shared beside the checkout")
			}
			require.NoError(t, err)
			report := mustCheck(t, string(data))
			assert.Equal(t, dump.flows, report.Rules)
			var errors []int
			for _, f := range report.Findings {
				if f.Severity == client.SeverityError {
					errors = append(errors, f.Sources[0].Line)
				}
				assert.NotRegexp(t, "unknown (field|action)", f.Message)
			}
			assert.Equal(t, dump.errors, errors)
			confirm(t, string(data), report.Findings)
		})
	}
}
