package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"flowpact": func() { flowpact.Main() }})
}

type testKey struct{}

// TestScripts runs testdata/*.txtar. Set UPDATE=1 to rewrite the files that they compare output with.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") == "1",
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			env.Values[siteKey{}] = new(*ovstest.Bridge)
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, ".state"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// No script may reach a controller that it has not started.
			env.Setenv("FLOWPACT_SERVER", "unset://")
			env.Setenv("OVS_RUNDIR", env.WorkDir) // Nor may it reach the host's own switch.
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "witness": witness, "await-server": awaitServer,
			"bridge": bridge, "await-switch": awaitSwitch, "unquote-file": unquoteFile,
			"site": site, "connect": connect, "await": await,
		},
	})
}

func test(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

// exits CODE COMMAND... runs a command that must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// witness sets $WITNESS to that of the first finding in the last JSON output.
func witness(ts *testscript.TestScript, _ bool, _ []string) {
	var report client.Report
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &report))
	ts.Setenv("WITNESS", report.Findings[0].Witness)
}

// await-server waits for a controller to leave its token, and sets $FLOWPACT_SERVER.
func awaitServer(ts *testscript.TestScript, _ bool, _ []string) {
	var tokens []string
	ovstest.WaitFor(test(ts), "flowpact serve", func() bool {
		tokens, _ = filepath.Glob(filepath.Join(ts.Getenv("XDG_STATE_HOME"), "flowpact", "servers", "*.token"))
		return len(tokens) > 0
	})
	ts.Setenv("FLOWPACT_SERVER", strings.Replace(strings.TrimSuffix(filepath.Base(tokens[0]), ".token"), "-", ":", 1))
}

// bridge starts edge-1, with the ports p1 and p2 and room for 8 flows in each
// table, and sets $OPENFLOW to where it looks for its controller.
func bridge(ts *testscript.TestScript, _ bool, _ []string) {
	lab := ovstest.Start(test(ts))
	b := lab.Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Description: "edge-1", Ports: []string{"p1", "p2"}})
	limit := []string{"--id=@t", "create", "Flow_Table", "flow_limit=8", "overflow_policy=refuse", "--", "set", "Bridge", b.Name}
	for table := range 254 {
		limit = append(limit, "flow_tables:"+strconv.Itoa(table)+"=@t")
	}
	lab.Vsctl(limit...)
	ts.Setenv("OPENFLOW", "unix:"+lab.Path("openflow"))
	ts.Setenv("OVS_RUNDIR", lab.Path(""))
	b.Connect(ts.Getenv("OPENFLOW"))
}

type siteKey struct{}

// site starts a bridge with the ports lan and srv, and sets $OPENFLOW as bridge does.
func site(ts *testscript.TestScript, _ bool, _ []string) {
	lab := ovstest.Start(test(ts))
	b := lab.Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Description: "edge-1", Ports: []string{"lan", "srv"}})
	*ts.Value(siteKey{}).(**ovstest.Bridge) = b
	ts.Setenv("OVS_RUNDIR", lab.Path(""))
	ts.Setenv("OPENFLOW", "unix:"+lab.Path("openflow"))
	b.Connect(ts.Getenv("OPENFLOW"))
}

var sourcePorts atomic.Uint32

// connect SOURCE PORT sends a SYN from the site's lan, which must reach its server.
func connect(ts *testscript.TestScript, fails bool, args []string) {
	port, err := strconv.Atoi(args[1])
	ts.Check(err)
	from, to := ovstest.NewHost("02:00:00:00:00:01", args[0]), ovstest.NewHost("02:00:00:00:00:02", "10.0.1.2")
	left := (*ts.Value(siteKey{}).(**ovstest.Bridge)).Send("lan", ovstest.TCP(from, to, uint16(40000+sourcePorts.Add(1)), uint16(port), ovstest.SYN))
	if ports := ovstest.Ports(left); slices.Contains(ports, "srv") == fails {
		ts.Fatalf("it left by %v", ports)
	}
}

// await PATTERN COMMAND... runs a command until its output matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	ovstest.WaitFor(test(ts), args[0], func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile("(?m)"+args[0]).MatchString(ts.ReadFile("stdout"))
	})
}

// await-switch waits until a switch is in sync.
func awaitSwitch(ts *testscript.TestScript, _ bool, _ []string) {
	ovstest.WaitFor(test(ts), "the switch", func() bool {
		ts.Check(ts.Exec("flowpact", "switches", "--json"))
		return strings.Contains(ts.ReadFile("stdout"), `"in_sync": true`)
	})
}

// unquote-file FILE TEXT writes text that has Go's escapes.
func unquoteFile(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
