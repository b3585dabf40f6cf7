package netlab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A Namespace is a network stack in which a test runs programs and opens sockets.
type Namespace struct {
	Name string

	lab  *Lab
	file *os.File
	env  []string
}

// Namespace adds one that has only a loopback device.
func (l *Lab) Namespace(name string) *Namespace {
	l.t.Helper()
	file, err := newNamespace()
	require.NoError(l.t, err)
	l.t.Cleanup(func() { require.NoError(l.t, file.Close()) })
	n := &Namespace{Name: name, lab: l, file: file}
	n.IP("link set lo up")
	return n
}

// Do calls f inside the namespace. Sockets and processes that f makes stay
// there, but goroutines that it starts are outside.
func (n *Namespace) Do(f func() error) error { return inNamespace(n.file, f) }

// path is how "ip link ... netns" names the namespace.
func (n *Namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

func (n *Namespace) command(program string, args ...string) *exec.Cmd {
	cmd := ovstest.Command(program, args...)
	cmd.Env = append(os.Environ(), n.env...)
	return cmd
}

// Try runs a program and returns its standard output. An error holds both outputs.
func (n *Namespace) Try(program string, args ...string) (string, error) {
	return n.output(n.command(program, args...))
}

func (n *Namespace) output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := n.Do(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("%s: %s: %w\n%s%s", n.Name, cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

// Run is Try for a program that must succeed.
func (n *Namespace) Run(program string, args ...string) string {
	n.lab.t.Helper()
	out, err := n.Try(program, args...)
	require.NoError(n.lab.t, err)
	return out
}

// IP runs commands of ip(8), such as "route add default via 10.0.0.1".
func (n *Namespace) IP(commands ...string) string {
	n.lab.t.Helper()
	cmd := n.command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	out, err := n.output(cmd)
	require.NoError(n.lab.t, err, "%q", commands)
	return out
}

// Sysctl sets a key such as "net.ipv4.ip_forward".
func (n *Namespace) Sysctl(key, value string) {
	n.lab.t.Helper()
	require.NoError(n.lab.t, n.Do(func() error {
		return os.WriteFile("/proc/sys/"+strings.ReplaceAll(key, ".", "/"), []byte(value), 0)
	}))
}

// A Process is a program left running in a [Namespace].
type Process struct {
	// Stop kills it and waits for its end. The end of the test does so too.
	Stop    func()
	log     string
	process *os.Process
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log) // gone only once the test has ended
	return string(text)
}

// Spawn starts a program. A failed test shows the end of its output.
func (n *Namespace) Spawn(program string, args ...string) *Process {
	t := n.lab.t
	t.Helper()
	log, err := os.Create(n.lab.path(n.lab.unique("log")))
	require.NoError(t, err)
	cmd := n.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, n.Do(cmd.Start))
	require.NoError(t, log.Close())
	p := &Process{log: log.Name(), process: cmd.Process, Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // being killed is its normal end
	})}
	t.Cleanup(func() {
		p.Stop()
		if output := p.Output(); t.Failed() && output != "" {
			t.Logf("%s on %s:\n%s", program, n.Name, output[max(0, len(output)-2000):])
		}
	})
	return p
}

// quiet keeps the kernel of a namespace that only forwards from sending IPv6 of its own.
func (n *Namespace) quiet() *Namespace {
	n.lab.t.Helper()
	n.Sysctl("net.ipv6.conf.default.disable_ipv6", "1")
	return n
}
