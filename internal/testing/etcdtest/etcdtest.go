// Package etcdtest runs a private etcd on loopback. Its methods fail the test on any error.
package etcdtest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// Options are those of a cluster. The zero value is one member without TLS.
type Options struct {
	Members int
	// Authority, if set, signs the members' certificates, and clients need one of it too.
	Authority *certtest.Authority
	// Flags go to each member.
	Flags []string
}

// A Cluster is stopped when its test ends.
type Cluster struct {
	Members []*Member

	health *http.Client
	scheme string
}

// A Member is one process of etcd, with its data.
type Member struct {
	// Address is the HOST:PORT for clients. A restart keeps it.
	Address string

	t       testing.TB
	args    []string
	log     string
	process *exec.Cmd
}

// Start starts a cluster, and waits until it serves.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	ovstest.Need(t, "etcd")
	transport := &http.Transport{DisableKeepAlives: true}
	c, dir := &Cluster{health: &http.Client{Transport: transport}, scheme: "http://"}, t.TempDir()
	common := options.Flags
	if a := options.Authority; a != nil {
		own := a.Issue("etcd")
		common = append([]string{"--cert-file", own.Cert, "--key-file", own.Key, "--trusted-ca-file", a.File, "--client-cert-auth"}, common...)
		c.scheme, transport.TLSClientConfig = "https://", a.Client()
	}
	var peers []string
	for i := range max(options.Members, 1) {
		name, address, peer := fmt.Sprint("member", i), FreeAddress(t), "http://"+FreeAddress(t)
		peers = append(peers, name+"="+peer)
		c.Members = append(c.Members, &Member{Address: address, t: t, log: filepath.Join(dir, name+".log"), args: append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name),
			"--listen-client-urls", c.scheme + address, "--advertise-client-urls", c.scheme + address,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}, common...)})
	}
	for _, m := range c.Members {
		m.args = append(m.args, "--initial-cluster", strings.Join(peers, ","))
		t.Cleanup(func() {
			m.Kill()
			if log, err := os.ReadFile(m.log); err == nil && t.Failed() {
				t.Logf("%s ends:\n%s", filepath.Base(m.log), log[max(len(log)-2000, 0):])
			}
		})
		m.Restart()
	}
	c.Wait()
	return c
}

// FreeAddress returns an address on loopback for a process that may restart. Its
// port is below those that the kernel hands out, so no connection takes it meanwhile.
func FreeAddress(t testing.TB) (address string) {
	t.Helper()
	ovstest.WaitFor(t, "a free port", func() bool {
		address = fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))
		l, err := net.Listen("tcp", address)
		return err == nil && l.Close() == nil
	})
	return address
}

// URL returns the cluster as "flowpact serve --store" takes it.
func (c *Cluster) URL() string {
	var addresses []string
	for _, m := range c.Members {
		addresses = append(addresses, m.Address)
	}
	return "etcd://" + strings.Join(addresses, ",")
}

// Wait waits until each running member serves, which takes a majority, and none that is paused.
func (c *Cluster) Wait() {
	for _, m := range c.Members {
		m.t.Helper()
		ovstest.WaitFor(m.t, "etcd at "+m.Address, func() bool { return m.process == nil || c.serves(m) })
	}
}

func (c *Cluster) serves(m *Member) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.scheme+m.Address+"/health", nil)
	require.NoError(m.t, err)
	response, err := c.health.Do(request)
	if err != nil {
		return false
	}
	body, _ := io.ReadAll(response.Body)
	return response.Body.Close() == nil && strings.Contains(string(body), `"true"`)
}

// Kill ends the member as a crash would, if it is running.
func (m *Member) Kill() {
	if m.process != nil {
		_ = m.process.Process.Kill() // It may have ended by itself.
		_ = m.process.Wait()
		m.process = nil
	}
}

// Restart kills the member and starts it on its data. It does not wait: see [Cluster.Wait].
func (m *Member) Restart() {
	m.t.Helper()
	m.Kill()
	log, err := os.OpenFile(m.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(m.t, err)
	process := exec.Command("etcd", m.args...)
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, ovstest.DieWithParent()
	process.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH} // And none of the user's ETCD_ settings.
	require.NoError(m.t, process.Start())
	m.process = process
	require.NoError(m.t, log.Close())
}

// Pause freezes the member with its connections open.
func (m *Member) Pause() { ovstest.Pause(m.t, m.process.Process) }

// Resume ends a pause.
func (m *Member) Resume() { require.NoError(m.t, m.process.Process.Signal(syscall.SIGCONT)) }
