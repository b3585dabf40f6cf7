package neutron_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

const (
	oldLayout = "floatingip_id,external_port,internal_neutron_port_id,protocol,socket,standard_attr_id\n" +
		"FIP,8443,PORT,tcp,10.0.0.11:443,41\n" +
		"FIP,53,PORT,udp,10.0.0.11:5353,42\n"
	newLayout = "floatingip_id,internal_neutron_port_id,protocol,internal_ip_address,internal_port_start,internal_port_end,external_port_start,external_port_end\n" +
		"FIP,PORT,tcp,10.0.0.11,443,443,8443,8443\n" +
		"FIP,PORT,udp,10.0.0.11,5353,5353,53,53\n"
)

// An importer loads files in which FIP and PORT stand for the ids of F and A.
type importer struct {
	api
	ids         *strings.Replacer
	forwardings string
}

func newImporter(t *testing.T) importer {
	a := start(t)
	b := a.Base("")
	return importer{a, strings.NewReplacer("FIP", b.F.String(), "PORT", b.A.String()), neutrontest.Forwardings(b.F)}
}

func (i importer) load(text string) (*client.Import, error) {
	return i.Client.ImportPortForwardings(i.t.Context(), "export", []byte(i.ids.Replace(text)))
}

func (i importer) rules() (rules []string) {
	for _, f := range i.List(i.forwardings, "sort_key=protocol&sort_dir=asc") {
		rules = append(rules, fmt.Sprint(f["protocol"], " ", f["external_port_range"], " ", f["internal_ip_address"], " ", f["internal_port_range"]))
	}
	return rules
}

func TestExportsAsPeopleSaveThem(t *testing.T) {
	i := newImporter(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(i.ids.Replace(newLayout))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"old layout":  oldLayout,
		"new layout":  newLayout,
		"Windows":     "\ufeff" + strings.ReplaceAll(strings.TrimSpace(oldLayout), "\n", "\r\n"),
		"UTF-16":      utf16,
		"mysql -B":    strings.ReplaceAll(newLayout, ",", "\t"),
		"spreadsheet": "Forwardings;;\n\n" + strings.NewReplacer(",", ";", "8443", "8.443", "tcp", "TCP").Replace(newLayout) + ";;;;\n",
		"mysql": `+---+
| floating_ip_address | protocol | external_port | socket         |
+---+
| 203.0.113.10        | tcp      |          8443 | 10.0.0.11:443  |
| 203.0.113.10        | udp      |            53 | 10.0.0.11:5353 |
+---+
2 rows in set (0.00 sec)`,
		"JSON": `{"portforwardings": [
			{"floatingip_id": "FIP", "protocol": "tcp", "external_port": 8443, "socket": "10.0.0.11:443"},
			{"floatingip_id": "FIP", "protocol": "udp", "external_port": null, "external_port_start": "53", "external_port_end": 53,
				"internal_ip_address": "10.0.0.11", "internal_port_start": 5353, "internal_port_end": 5353}]}`,
	} {
		for _, created := range []int{2, 0} { // The second time repeats it.
			result, err := i.load(text)
			require.NoError(t, err, name)
			assert.Equal(t, [2]int{created, 2 - created}, [2]int{result.Created, result.Unchanged}, name)
			assert.Equal(t, []string{"tcp 8443:8443 10.0.0.11 443:443", "udp 53:53 10.0.0.11 5353:5353"}, i.rules(), name)
		}
		for _, f := range i.List(i.forwardings, "") {
			i.Remove(i.forwardings, f)
		}
	}
}

func TestAnImportNamesEachBadRowAndLoadsNone(t *testing.T) {
	i := newImporter(t)
	text, lines := newLayout+"FIP,PORT,tcp,10.0.0.11,8000,8009,9000,9009\n", 4
	bad := [][2]string{
		{"FIP,PORT,tcp,10.0.0.11,80,80,9009,9012", "(line 4)"},
		{"FIP,PORT,tcp,10.0.0.11,90,93,9200,9200", "the internal range must be as long"},
		{"FIP,PORT,icmp,10.0.0.11,1,1,1,1", `"icmp" cannot be forwarded`},
		{"FIP,PORT,tcp,10.0.0.11,2,2,70000,70000", `"70000" is not a port`},
		{"FIP,PORT,tcp,10.0.0.11,3,3,8.000,8.000", "could be 8 or 8000"},
		{"FIP,PORT,tcp,10.0.0.12,4,4,4,4", "10.0.0.12"},
		{unknownID + ",PORT,tcp,10.0.0.11,5,5,5,5", unknownID},
		{"FIP,PORT,tcp", "the row has 3 cells, and the header 8"},
	}
	for _, row := range bad {
		text += row[0] + "\n"
	}
	_, err := i.load(text)
	var problem *client.Error
	require.ErrorAs(t, err, &problem)
	require.Len(t, problem.Mistakes, len(bad))
	for n, mistake := range problem.Mistakes {
		assert.Equal(t, lines+1+n, mistake.Line)
		assert.Contains(t, mistake.Message, bad[n][1])
	}
	assert.Empty(t, i.rules())
}
