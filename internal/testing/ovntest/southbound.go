// Package ovntest runs OVN's own tools on a private southbound database, as an
// oracle for tests. Its methods fail the test on any error.
package ovntest

import (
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

	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// A Southbound is a database with an ovn-trace that has read it.
type Southbound struct {
	t      testing.TB
	dir    string
	tracer *rpc
}

// Start stores a transaction's datapaths, sets and port groups.
func Start(t testing.TB, txn *module.Transaction) *Southbound {
	t.Helper()
	ovstest.Need(t, "ovsdb-tool", "ovsdb-server", "ovn-sbctl", "ovn-trace", "ovn-northd")
	// Not t.TempDir: that holds the test's name, and socket paths must be short.
	dir, err := os.MkdirTemp("", "ovn")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	s := &Southbound{t: t, dir: dir}

	prefix := filepath.Dir(filepath.Dir(ovstest.Tool("ovn-northd")))
	s.run("ovsdb-tool", "create", s.path("sb.db"), filepath.Join(prefix, "share/ovn/ovn-sb.ovsschema"))
	server := s.command("ovsdb-server", s.path("sb.db"), "--remote=punix:"+s.path("sb.sock"))
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait() // being killed is its normal end
	})
	var results []struct{ Error, Details string }
	s.connect("sb.sock").call(&results, "transact", append([]any{"OVN_Southbound"}, inserts(txn)...)...)
	for _, result := range results {
		require.Empty(t, result.Error, result.Details)
	}

	// It takes commands only once detached, and reads the database only once.
	s.run("ovn-trace", "--db=unix:"+s.path("sb.sock"), "--detach", "--no-friendly-names",
		"--unixctl="+s.path("ovn-trace.ctl"), "--log-file="+s.path("ovn-trace.log"))
	s.tracer = s.connect("ovn-trace.ctl")
	t.Cleanup(func() { s.tracer.call(nil, "exit") })
	return s
}

func (s *Southbound) connect(socket string) *rpc {
	s.t.Helper()
	r := &rpc{t: s.t}
	ovstest.WaitFor(s.t, socket, func() bool {
		conn, err := net.Dial("unix", s.path(socket))
		r.conn = conn
		return err == nil
	})
	s.t.Cleanup(func() { _ = r.conn.Close() })
	r.replies = json.NewDecoder(r.conn)
	return r
}

// Trace returns what ovn-trace prints with an option such as "--minimal".
func (s *Southbound) Trace(option, datapath, packet string) (text string) {
	s.t.Helper()
	s.tracer.call(&text, "trace", option, datapath, packet)
	return text
}

// Complaints returns what ovn-trace has logged, such as flows that it refused.
func (s *Southbound) Complaints() string {
	s.t.Helper()
	text, err := os.ReadFile(s.path("ovn-trace.log"))
	require.NoError(s.t, err)
	return string(text)
}

// Sbctl runs ovn-sbctl and returns its output.
func (s *Southbound) Sbctl(args ...string) string {
	s.t.Helper()
	return s.run("ovn-sbctl", append([]string{"--db=unix:" + s.path("sb.sock"), "--timeout=60"}, args...)...)
}

func (s *Southbound) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Southbound) command(tool string, args ...string) *exec.Cmd {
	cmd := ovstest.Command(tool, append([]string{"-vsyslog:off"}, args...)...)
	cmd.Env = append(os.Environ(), "OVS_RUNDIR="+s.dir, "OVN_RUNDIR="+s.dir)
	return cmd
}

func (s *Southbound) run(tool string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(s.t, err, "%s: %s", cmd, &stderr)
	return string(out)
}

// An rpc speaks the JSON-RPC of ovsdb-server and ovs-appctl.
type rpc struct {
	t       testing.TB
	conn    net.Conn
	replies *json.Decoder
}

func (r *rpc) call(result any, method string, params ...any) {
	r.t.Helper()
	require.NoError(r.t, r.conn.SetDeadline(time.Now().Add(time.Minute)))
	require.NoError(r.t, json.NewEncoder(r.conn).Encode(map[string]any{"id": 0, "method": method, "params": append([]any{}, params...)}))
	reply := struct{ Result, Error any }{Result: result}
	require.NoError(r.t, r.replies.Decode(&reply))
	require.Nil(r.t, reply.Error, "%.200s", fmt.Sprint(method, params))
}
