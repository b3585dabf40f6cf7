//go:build tempest

// Package tempest_test runs OpenStack's own tests of the networking API against a
// controller on loopback. "make test-tempest" installs them and runs it.
package tempest_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var only = flag.String("only", "", "run only the tempest tests whose names match this regular expression")

// python is Debian's interpreter, which finds Debian's packages whatever is first on the PATH.
const python = "/usr/bin/python3"

// A result is a line that run.py writes.
type result struct {
	Name string
	// Outcome is pass, fail or skip.
	Outcome string
	// Detail is the traceback of a failure, or the reason for a skip.
	Detail string
}

func TestTempest(t *testing.T) {
	known := knownFailures(t)
	// A router's ports are ACTIVE only on a switch, which must also accept every change that the tests make.
	lab, c := ovstest.Start(t), e2e.Start(t)
	c.Attach(lab.Bridge("br-int", ovstest.BridgeOptions{Ports: []string{"uplink"}}))

	counts := map[string]int{}
	for _, r := range run(t, configure(t, c)) {
		cause, listed := known[r.Name]
		delete(known, r.Name)
		counts[r.Outcome]++
		switch {
		case r.Outcome == "fail" && !listed:
			t.Errorf("%s fails:\n%s", r.Name, r.Detail)
		case r.Outcome != "fail" && listed:
			t.Errorf("%s no longer fails (%s): remove it from %q in known-failures.yaml", r.Name, r.Outcome, cause)
		}
	}
	for name := range known {
		if regexp.MustCompile(*only).MatchString(name) {
			t.Errorf("known-failures.yaml lists %s, which did not run", name)
		}
	}
	t.Logf("%d pass, %d fail, %d are skipped", counts["pass"], counts["fail"], counts["skip"])
	require.Positive(t, counts["pass"]+counts["fail"], "no test ran")
}

// knownFailures returns the cause of each test that is expected to fail.
func knownFailures(t *testing.T) map[string]string {
	text, err := os.ReadFile("known-failures.yaml")
	require.NoError(t, err)
	var byCause map[string][]string
	require.NoError(t, yaml.Unmarshal(text, &byCause))
	causes := map[string]string{}
	for cause, names := range byCause {
		for _, name := range names {
			causes[name] = cause
		}
	}
	return causes
}

// configure makes the external network that tempest expects, and returns a directory with its tempest.conf.
func configure(t *testing.T, c *e2e.Controller) (dir string) {
	api := neutrontest.New(t, c)
	public := api.Create("networks", `"name": "public", "router:external": true, "provider:physical_network": "uplink"`)
	api.Create("subnets", `"network_id": %q, "cidr": "203.0.113.0/24", "ip_version": 4, "enable_dhcp": false`, public)
	var extensions []string
	for _, extension := range api.List("extensions", "") {
		extensions = append(extensions, extension.Text("alias"))
	}
	accounts, err := filepath.Abs("accounts.yaml")
	require.NoError(t, err)

	dir = t.TempDir()
	var conf bytes.Buffer
	require.NoError(t, template.Must(template.ParseFiles("tempest.conf")).Execute(&conf, struct{ Dir, Accounts, Keystone, Public, Extensions string }{
		dir, accounts, startKeystone(t, c), public.String(), strings.Join(extensions, ","),
	}))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tempest.conf"), conf.Bytes(), 0o600))
	return dir
}

func run(t *testing.T, dir string) (results []result) {
	script, err := filepath.Abs("run.py")
	require.NoError(t, err)
	path := filepath.Join(dir, "results.json")
	cmd := exec.CommandContext(t.Context(), python, script, path, *only)
	// The developer's own cloud and proxy must stay out of it.
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TEMPEST_CONFIG_DIR=" + dir}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)

	lines, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(lines) {
		var r result
		require.NoError(t, json.Unmarshal(line, &r))
		results = append(results, r)
	}
	return results
}
