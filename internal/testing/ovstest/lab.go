// Package ovstest runs a private Open vSwitch for tests.
//
// A Lab uses the dummy datapath in a directory of its own: it needs no root,
// creates no network device and never meets a system switch. Its methods fail
// the test on any error, so they belong on the test's goroutine.
package ovstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Lab is one ovsdb-server and one ovs-vswitchd.
type Lab struct {
	t       testing.TB
	dir     string
	control net.Conn // to ovs-vswitchd, as ovs-appctl would connect
	replies *json.Decoder
	stops   map[string]func() // by the name of the daemon
}

// Start starts a lab that is stopped when the test ends. It calls Need, and skips
// the test in a run that is for the kernel's datapath.
func Start(t testing.TB) *Lab {
	t.Helper()
	if OnKernel() {
		t.Skip("this test is for the dummy datapath")
	}
	Need(t, "ovsdb-tool", "ovsdb-server", "ovs-vswitchd", "ovs-vsctl", "ovs-ofctl")
	// Not t.TempDir: that holds the test's name, and socket paths must be short.
	dir, err := os.MkdirTemp("", "ovs")
	require.NoError(t, err)
	l := &Lab{t: t, dir: dir, stops: map[string]func(){}}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })

	l.run("ovsdb-tool", "create", l.Path("conf.db"))
	l.startDatabase()
	// With no room for cached flows every packet meets the current tables, and
	// is counted at once. Otherwise the cache would lag behind each change.
	l.Vsctl("--no-wait", "init", "--", "set", "Open_vSwitch", ".", "other_config:flow-limit=0",
		"other_config:n-handler-threads=1", "other_config:n-revalidator-threads=1")

	l.startSwitch()
	t.Cleanup(func() { _ = l.control.Close() })
	return l
}

// RestartDatabase kills ovsdb-server and starts it again, with further flags.
func (l *Lab) RestartDatabase(flags ...string) {
	l.t.Helper()
	l.stops["ovsdb-server"]()
	l.startDatabase(flags...)
}

func (l *Lab) startDatabase(flags ...string) {
	args := append([]string{l.Path("conf.db"), "--remote=punix:" + l.Path("db.sock")}, flags...)
	require.NoError(l.t, l.daemon("ovsdb-server", l.Path("db.sock"), args...).Close())
}

// RestartSwitch kills ovs-vswitchd and starts it again, with its bridges and no flows.
func (l *Lab) RestartSwitch() {
	l.t.Helper()
	l.stops["ovs-vswitchd"]()
	require.NoError(l.t, l.control.Close())
	l.startSwitch()
	l.Vsctl("set", "Open_vSwitch", ".", "external_ids:started="+fmt.Sprint(time.Now().UnixNano())) // waits for the bridges
}

func (l *Lab) startSwitch() {
	l.control = l.daemon("ovs-vswitchd", l.Path("ovs-vswitchd.ctl"), "unix:"+l.Path("db.sock"),
		"--enable-dummy=override", "--disable-system", "--disable-system-route")
	l.replies = json.NewDecoder(l.control)
}

// Path returns a path in the lab's directory, short enough for a socket.
func (l *Lab) Path(name string) string { return filepath.Join(l.dir, name) }

// Env returns the variables that point Open vSwitch's tools at the lab.
func (l *Lab) Env() []string {
	return []string{"OVS_RUNDIR=" + l.dir, "OVS_LOGDIR=" + l.dir, "OVS_DBDIR=" + l.dir, "OVS_SYSCONFDIR=" + l.dir}
}

func (l *Lab) command(tool string, args ...string) *exec.Cmd {
	cmd := exec.Command(findTool(tool), args...)
	cmd.Env = append(os.Environ(), l.Env()...)
	cmd.SysProcAttr = DieWithParent()
	return cmd
}

// daemon starts a program and returns a connection to socket once it listens there.
func (l *Lab) daemon(name, socket string, args ...string) net.Conn {
	l.t.Helper()
	log, err := os.Create(l.Path(name + ".log"))
	require.NoError(l.t, err)
	cmd := l.command(name, append(args, "--pidfile", "--unixctl="+l.Path(name+".ctl"), "-vsyslog:off")...)
	cmd.Stderr = log
	require.NoError(l.t, cmd.Start())
	require.NoError(l.t, log.Close())
	require.NoError(l.t, os.Symlink(name+".ctl", l.Path(fmt.Sprintf("%s.%d.ctl", name, cmd.Process.Pid)))) // where an installed one listens

	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // being killed is its normal end
		close(exited)
	}()
	stop := func() {
		_ = cmd.Process.Kill()
		<-exited
	}
	l.stops[name] = stop
	l.t.Cleanup(func() {
		if stop(); l.t.Failed() {
			l.showLog(log.Name())
		}
	})

	var conn net.Conn
	WaitFor(l.t, name+" to start", func() bool {
		select {
		case <-exited:
			l.t.Fatalf("%s stopped: %v", name, cmd.ProcessState)
		default:
		}
		conn, err = net.Dial("unix", socket)
		return err == nil
	})
	return conn
}

// showLog adds a daemon's last complaints to the output of a failed test.
func (l *Lab) showLog(path string) {
	const maxLines = 20
	text, err := os.ReadFile(path)
	require.NoError(l.t, err)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if !strings.Contains(line, "|INFO|") && !strings.Contains(line, "flow limit") {
			lines = append(lines, line)
		}
	}
	if len(lines) > 0 {
		l.t.Logf("%s:\n%s", filepath.Base(path), strings.Join(lines[max(0, len(lines)-maxLines):], ""))
	}
}

func (l *Lab) run(tool string, args ...string) string {
	l.t.Helper()
	var stderr bytes.Buffer
	cmd := l.command(tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(l.t, err, "%s %s: %s", tool, strings.Join(args, " "), &stderr)
	return strings.TrimSpace(string(out))
}

// Vsctl runs ovs-vsctl and returns its output, once the switch has made the change.
func (l *Lab) Vsctl(args ...string) string {
	l.t.Helper()
	return l.run("ovs-vsctl", append([]string{"--db=unix:" + l.Path("db.sock"), "--timeout=60", "-vsyslog:off"}, args...)...)
}

// A call is a command for ovs-vswitchd.
type call struct {
	ID     int      `json:"id"`
	Method string   `json:"method"`
	Params []string `json:"params"`
}

// Appctl runs an ovs-appctl command in ovs-vswitchd and returns its output. It
// speaks the JSON-RPC itself, as a process for each packet would be too slow.
func (l *Lab) Appctl(command string, args ...string) string {
	l.t.Helper()
	request := call{Method: command, Params: append([]string{}, args...)}
	var reply struct {
		Result string `json:"result"`
		Error  string `json:"error"`
	}
	require.NoError(l.t, l.control.SetDeadline(time.Now().Add(timeout)))
	require.NoError(l.t, json.NewEncoder(l.control).Encode(request))
	require.NoError(l.t, l.replies.Decode(&reply))
	require.Empty(l.t, reply.Error, "ovs-appctl %s %s", command, args)
	return strings.TrimSpace(reply.Result)
}
