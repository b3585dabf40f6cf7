package deploy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

const (
	routes = `{name: routes, module: flows, priority: 100, rules: [{match: ip4.dst == 10.0.0.2, actions: outport = "p2"; output;}]}`
	detour = `{name: detour, module: flows, priority: 50, rules: [{match: ip4.src == 10.0.0.1, actions: outport = "p1"; output;}]}`
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func get(t *testing.T, address string) []byte {
	t.Helper()
	response, err := http.Get(address)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", address, body)
	return body
}

func promtool(t *testing.T, input []byte, args ...string) {
	t.Helper()
	ovstest.Need(t, "promtool")
	cmd := ovstest.Command("promtool", args...)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// busyController is healthy, and has something for every metric.
func busyController(t *testing.T) *e2e.Controller {
	reporter := module.New("reporter", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{Source: func(_ context.Context, r module.Runtime) error {
			err := r.Grant(module.Lease{Address: netip.MustParseAddr("10.0.1.9"), MAC: module.MAC{2}, Expires: time.Now().Add(time.Hour)})
			r.Count("dhcp_pool_exhausted", 0)
			r.SetGauge("ready", 1)
			return err
		}}, nil
	})
	lab, c := netlab.Start(t), e2e.Start(t, reporter)
	lab.Switch("sw").Host("server", "p3", netlab.HostOptions{Addresses: []string{"10.0.1.1/24"}}).Serve("tcp", 80)
	lab.Attach(c)
	c.Apply(`
- {name: own, module: reporter, priority: 400}
- {name: fw, module: firewall, priority: 300, spec: {default: allow, dynamic_sets: {bad: {within: 192.0.2.0/24}}, rules: {id: ban, action: deny, from: $bad}}}
- {name: web, module: lb, priority: 200, spec: {health: {source: 10.0.1.253, ports: p3}, services: {vip: 10.0.9.9, port: 80, backends: 10.0.1.1}}}
- {name: servers, module: flows, priority: 150, after: web, rules: [{match: ip4.dst == 10.0.1.1 && inport == "p4", actions: outport = "p3"; output;},
    {match: inport == "p3", actions: outport = "p4"; output;, override: true}]}`)
	ovstest.WaitFor(t, "the probes and the source", func() bool {
		exposed := string(get(t, c.URL+"/metrics"))
		return strings.Contains(exposed, "flowpact_module_value{") && regexp.MustCompile(`flowpact_backend_up\{.*\} 1`).MatchString(exposed)
	})
	return c
}

func TestEachAlertFiresWhenItShould(t *testing.T) {
	t.Parallel()
	promtool(t, nil, "check", "rules", "--lint-fatal", "alerts.yaml")
	promtool(t, nil, "test", "rules", "testdata/alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "alerts.yaml"), -1) {
		assert.Contains(t, read(t, "testdata/alerts_test.yaml"), strconv.Quote(alert[1]))
		assert.Contains(t, read(t, "../docs/metrics.md"), "`"+alert[1]+"`")
	}
}

func TestMetricsKeepToTheConventionsAndTheManual(t *testing.T) {
	t.Parallel()
	exposed := get(t, busyController(t).URL+"/metrics")
	promtool(t, exposed, "check", "metrics")
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	assert.ElementsMatch(t, names(`# TYPE (flowpact_\w+)`, string(exposed)), names("`(flowpact_\\w+)`", read(t, "../docs/metrics.md")))
}

func TestPrometheusEvaluatesEveryQuery(t *testing.T) {
	t.Parallel()
	c := busyController(t)
	p := startPrometheus(t, c.Server.APIAddr().String())

	// Rates need samples from before the changes.
	p.waitFor(`flowpact_switches_connected == 1`)
	c.Apply(routes)
	report, err := c.Try(detour)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	p.waitFor(`increase(flowpact_rules_rejected_total{module="flows", kind="intersection"}[5m]) > 0`)
	p.waitFor(`increase(flowpact_changes_total{outcome="rejected"}[5m]) > 0`)

	// A misspelt name or label is no error to Prometheus: it selects nothing.
	selector := regexp.MustCompile(`\b(?:up|(?:flowpact|process)_\w+)\b(?:\{[^}]*\})?`)
	selectsSomething := func(query string) {
		selectors := selector.FindAllString(query, -1)
		require.NotEmpty(t, selectors, query)
		for _, each := range selectors {
			assert.NotEmpty(t, p.query(each), "%s, in %s", each, query)
		}
	}

	alerts := p.evaluatedAlerts()
	require.Len(t, alerts, strings.Count(read(t, "alerts.yaml"), "- alert:"))
	for _, alert := range alerts {
		assert.Equal(t, "ok", alert.Health, alert.Name)
		assert.Empty(t, p.query(alert.Query), "%s, on a healthy controller", alert.Name)
		selectsSomething(alert.Query)
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "grafana.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			selectsSomething(variable.Query)
		}
	}
	variables := strings.NewReplacer("$job", "flowpact", "$__rate_interval", "5m", "$__interval", "5m", "$__range", "1h")
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			query := variables.Replace(target.Expr)
			selectsSomething(query)
			samples := p.query(query)
			require.NotEmpty(t, samples, query)
			for _, sample := range samples {
				assert.NotEqual(t, "NaN", sample.Value[1], query)
				for _, label := range regexp.MustCompile(`\{\{(\w+)\}\}`).FindAllStringSubmatch(target.LegendFormat, -1) {
					assert.Contains(t, sample.Metric, label[1], "the legend of %s", query)
				}
			}
		}
	}
}

// A prometheus is a server on loopback that scrapes one controller, and has the alerts loaded.
type prometheus struct {
	t   *testing.T
	api string
}

func startPrometheus(t *testing.T, target string) prometheus {
	t.Helper()
	ovstest.Need(t, "prometheus")
	dir := t.TempDir()
	rules, err := filepath.Abs("alerts.yaml")
	require.NoError(t, err)
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: flowpact, static_configs: [{targets: [%q]}]}]`, rules, target)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)

	cmd := ovstest.Command("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr = dir, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait() // It reports the signal.
		if t.Failed() {
			t.Logf("prometheus:\n%s", read(t, log.Name()))
		}
		assert.NoError(t, log.Close())
	})
	var address []string
	ovstest.WaitFor(t, "prometheus to be ready", func() bool {
		text := read(t, log.Name())
		address = regexp.MustCompile(`msg="Listening on".* address=(\S+)`).FindStringSubmatch(text)
		return address != nil && strings.Contains(text, "Server is ready")
	})
	return prometheus{t, "http://" + address[1] + "/api/v1/"}
}

type sample struct {
	Metric map[string]string
	// Value is a time and a number as text.
	Value [2]any
}

func (p prometheus) query(query string) []sample {
	p.t.Helper()
	var reply struct{ Data struct{ Result []sample } }
	require.NoError(p.t, json.Unmarshal(get(p.t, p.api+"query?query="+url.QueryEscape(query)), &reply))
	return reply.Data.Result
}

func (p prometheus) waitFor(query string) {
	p.t.Helper()
	ovstest.WaitFor(p.t, query, func() bool { return len(p.query(query)) > 0 })
}

type alert struct{ Name, Query, Health string }

func (p prometheus) evaluatedAlerts() (alerts []alert) {
	p.t.Helper()
	ovstest.WaitFor(p.t, "the alerts to be evaluated", func() bool {
		var reply struct {
			Data struct{ Groups []struct{ Rules []alert } }
		}
		require.NoError(p.t, json.Unmarshal(get(p.t, p.api+"rules"), &reply))
		require.Len(p.t, reply.Data.Groups, 1)
		alerts = reply.Data.Groups[0].Rules
		return !slices.ContainsFunc(alerts, func(a alert) bool { return a.Health == "unknown" })
	})
	return alerts
}
