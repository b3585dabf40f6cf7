package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A reader does what the manual says, in a copy of the examples and with an Open vSwitch of its own.
type reader struct {
	t   *testing.T
	lab *ovstest.Lab
	dir string
	env []string
	// adapt fits a command to the reader's own switch and controller.
	adapt *strings.Replacer
}

func newReader(t *testing.T) *reader {
	t.Parallel()
	r := &reader{t: t, lab: ovstest.Start(t), dir: t.TempDir()}
	require.NoError(t, os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS(filepath.Join(checkout, "examples"))))
	r.env = append(r.lab.Env(), "PATH="+os.Getenv("PATH"), "HOME="+r.dir, "FLOWPACT_SERVER=unset://", "GORACE=atexit_sleep_ms=0")
	r.adapt = strings.NewReplacer("sudo ", "", "tcp:127.0.0.1:6653", r.openflow())
	return r
}

func (r *reader) openflow() string { return "unix:" + r.lab.Path("openflow") }

// harmless keeps a page's commands for the system, such as systemctl, from ever being run.
var harmless = regexp.MustCompile(`^(exec )?(flowpact|ovs-ofctl|ovs-vsctl|sed|echo) `)

func (r *reader) shell(line string) *exec.Cmd {
	line = r.adapt.Replace(line)
	require.Regexp(r.t, harmless, line)
	command := exec.Command("bash", "-o", "pipefail", "-c", line)
	command.Dir, command.Env = r.dir, r.env
	return command
}

// run returns the output of a command that must succeed.
func (r *reader) run(line string) string {
	output, err := r.shell(line).CombinedOutput()
	require.NoError(r.t, err, "%s\n%s", line, output)
	return string(output)
}

func (r *reader) serve() {
	command := r.shell("exec flowpact serve --api 127.0.0.1:0 --openflow " + r.openflow())
	command.Stderr = r.t.Output()
	require.NoError(r.t, command.Start())
	r.t.Cleanup(func() {
		require.NoError(r.t, command.Process.Signal(os.Interrupt))
		require.NoError(r.t, command.Wait())
	})
	var tokens []string
	pattern := filepath.Join(r.dir, ".local/state/flowpact/servers/*.token")
	ovstest.WaitFor(r.t, "flowpact serve", func() bool {
		tokens, _ = filepath.Glob(pattern)
		return len(tokens) > 0
	})
	r.env = append(r.env, "FLOWPACT_SERVER="+strings.Replace(strings.TrimSuffix(filepath.Base(tokens[0]), ".token"), "-", ":", 1))
}

func (r *reader) awaitSwitches(text string) {
	ovstest.WaitFor(r.t, text, func() bool { return strings.Contains(r.run("flowpact switches --json"), text) })
}

var namedFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)

// follow takes the blocks under a heading in order. It saves one that starts with a file's
// name, compares a transcript with what happens, and runs the commands of any other.
func (r *reader) follow(page, heading string) {
	blocks := blocksOf(readPage(r.t, page))
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.heading != heading })
	require.NotEmpty(r.t, blocks, "%s has no code under %q", page, heading)
	for _, b := range blocks {
		if name := namedFile.FindStringSubmatch(b.text); name != nil {
			require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name[1]), []byte(b.text), 0o600))
		} else if strings.HasPrefix(b.text, "$ ") {
			r.replay(page, b.text)
		} else if b.language == "sh" || b.language == "" {
			r.runAll(b.text)
		}
	}
}

func (r *reader) runAll(script string) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", "")) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "make"): // The tests of packaging and of the demo run these.
		case strings.HasPrefix(line, "flowpact serve &"):
			r.serve()
		case line == "":
		default:
			r.run(line)
		}
	}
}

// replay lets a transcript leave lines out.
func (r *reader) replay(page, transcript string) {
	for _, exchange := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(exchange, "\n")
		output, _ := r.shell(line).CombinedOutput() // It may show a failure.
		rest := strings.Split(string(output), "\n")
		for want := range strings.Lines(shown) {
			at := slices.Index(rest, strings.TrimSuffix(want, "\n"))
			require.GreaterOrEqual(r.t, at, 0, "%s shows\n%s\nbut %s prints\n%s", page, want, line, output)
			rest = rest[at+1:]
		}
	}
}

// existingBridge makes br0 as a user has it: with no controller.
func (r *reader) existingBridge() *ovstest.Bridge {
	bridge := r.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"eth1", "eth2"}})
	r.lab.Vsctl("clear", "Bridge", "br0", "protocols", "fail_mode")
	return bridge
}

// passes reports whether a new TCP connection crosses br0.
func passes(bridge *ovstest.Bridge, port uint16) bool {
	a, b := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	return slices.Contains(ovstest.Ports(bridge.Send("eth1", ovstest.TCP(a, b, 40000, port, ovstest.SYN))), "eth2")
}

func TestANewUserFollowsTheREADME(t *testing.T) {
	r := newReader(t)
	bridge := r.existingBridge()
	before := bridge.Flows()
	r.follow("README.md", "Try it")

	r.follow("README.md", "Attach a bridge")
	require.Contains(t, r.run("flowpact switches --json"), `"in_sync": true`)
	require.True(t, passes(bridge, 80))
	require.True(t, passes(bridge, 23))

	r.follow("README.md", "Add a firewall")
	require.True(t, passes(bridge, 80))
	require.False(t, passes(bridge, 23))

	r.follow("README.md", "Go back")
	require.Equal(t, before, bridge.Flows())

	r.dir = filepath.Join(r.dir, "examples/web-cluster")
	r.follow("README.md", "flowpact")
}

func TestABridgeWithFlowsOfItsOwnIsAttachedOnlyByForce(t *testing.T) {
	r := newReader(t)
	bridge := r.existingBridge()
	bridge.Ofctl("add-flow", "priority=9,tcp,tp_dst=80,actions=drop")
	r.serve()
	refused := r.shell("flowpact attach br0")
	output, _ := refused.CombinedOutput()
	require.Equal(t, 1, refused.ProcessState.ExitCode())
	require.Contains(t, string(output), "error: br0 would lose 1 flow of its own, such as priority=9,tcp,tp_dst=80 actions=drop\n")
	require.False(t, passes(bridge, 80))

	r.run("flowpact attach --force br0")
	r.follow("docs/switches.md", "Attaching a bridge")
	require.True(t, passes(bridge, 80))
	r.follow("docs/switches.md", "Detaching a bridge")
	require.False(t, passes(bridge, 80))
}

func TestTheTranscriptsOfTheCommandLineAreTrue(t *testing.T) {
	r := newReader(t)
	r.serve()
	for _, heading := range []string{"A rejection", "A plan", "A trace", "In CI"} {
		r.follow("docs/cli.md", heading)
	}
	r.follow("docs/documents.md", "In an editor")
}

func TestAnOperatorFollowsTheManual(t *testing.T) {
	r := newReader(t)
	r.serve()
	r.follow("docs/operations.md", "Tokens")
	require.Contains(t, r.run("flowpact token list"), "web-team")

	r.run("flowpact apply -f examples/l2/l2.yaml")
	r.run("flowpact apply -f examples/web-cluster/firewall.yaml")
	r.adapt = strings.NewReplacer(" 41", " 1", " 42", " 2")
	r.follow("docs/operations.md", "History and rollback")
	require.NotContains(t, r.run("flowpact list"), "firewall")
}

func TestTheGuideToDynamicSets(t *testing.T) {
	r := newReader(t)
	r.serve()
	r.follow("docs/dynamic-sets.md", "Dynamic sets")
	_, action, _ := strings.Cut(blocksOf(readPage(t, "docs/dynamic-sets.md"))[2].text, "actionban = ")
	r.run(strings.NewReplacer("<ip>", "2001:db8::7", "<bantime>", "600").Replace(action))
	require.Regexp(t, `^SET.*\nbans/banned +198.51.100.0/24 .*\nbans/banned +2001:db8::7 .*\n$`, r.run("flowpact member list"))
}

func TestTheLogicalNetworkOfTheManualIsTraced(t *testing.T) {
	r := newReader(t)
	const page = "docs/modules/logical.md"
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "lab.yaml"), []byte(blocksOf(readPage(t, page))[0].text), 0o600))
	r.follow(page, "Tracing")
}

func TestABridgeOfAnotherControllerIsAdopted(t *testing.T) {
	r := newReader(t)
	r.serve()
	r.run("flowpact apply -f examples/l2/l2.yaml")
	bridge := r.lab.Bridge("br0", ovstest.BridgeOptions{Description: "edge-1", Ports: []string{"eth1", "eth2"}})
	bridge.Connect("unix:" + r.lab.Path("former"))
	bridge.Ofctl("add-flow", "ip,actions=drop")

	r.follow("docs/switches.md", "Connecting by hand")
	r.awaitSwitches(`"foreign_flows": 1`)
	require.Contains(t, r.run("flowpact switches"), "not adopted")
	require.False(t, passes(bridge, 80))
	r.follow("docs/switches.md", "Adopting a switch")
	require.True(t, passes(bridge, 80))
}
