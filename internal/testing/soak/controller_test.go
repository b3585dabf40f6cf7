package soak

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	// asProgram makes the test binary be flowpact.
	asProgram = "FLOWPACT_TEST_AS_PROGRAM"
	token     = "soak"
)

// A controller is a process of flowpact, which is reached only through proxies.
type controller struct {
	*client.Client
	// api carries the requests of clients and of other controllers.
	api *proxy
	// openFlow has a cable for each switch, and etcd one to each member.
	openFlow, etcd []*proxy

	t       *testing.T
	dir     string
	args    []string
	process *os.Process
	exited  chan error
}

func newController(t *testing.T, switches int, members []*etcdtest.Member) *controller {
	api, openFlow := freeAddress(t), freeAddress(t)
	c := &controller{t: t, dir: t.TempDir(), api: startProxy(t, api)}
	c.args = []string{
		"serve", "--state", c.dir, "--api", api, "--openflow", "tcp:" + openFlow,
		"--history", "2000", "--update-grace", "10ms",
		"--sweep-interval", "24h", // A sweep would mend what the audit is there to find.
	}
	for range switches {
		c.openFlow = append(c.openFlow, startProxy(t, openFlow))
	}
	var endpoints []string
	for i, member := range members {
		c.etcd = append(c.etcd, startProxy(t, member.Address))
		endpoints = append(endpoints, c.etcd[i].address)
	}
	if endpoints != nil {
		c.args = append(c.args, "--store", "etcd://"+strings.Join(endpoints, ","), "--advertise", c.api.address)
	}
	require.NoError(t, server.WriteToken(filepath.Join(c.dir, server.TokenName), token))

	var err error
	c.Client, err = client.New(c.api.address, token)
	require.NoError(t, err)
	c.HTTP = &http.Client{Transport: &http.Transport{}, Timeout: patience}
	t.Cleanup(func() {
		if t.Failed() {
			log := c.log()
			t.Logf("the log of controller %s ends:\n%s", c.api.address, log[max(len(log)-8000, 0):])
		}
		c.HTTP.CloseIdleConnections()
		c.kill()
	})
	return c
}

// start does nothing to a controller that is running, and does not wait for one to serve.
func (c *controller) start() {
	if c.process != nil {
		return
	}
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(c.t, err)
	command := ovstest.Command(os.Args[0], c.args...)
	command.Env = []string{asProgram + "=1", "XDG_STATE_HOME=" + c.dir, "OVS_RUNDIR=" + c.dir, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	command.Stderr = log
	require.NoError(c.t, errors.Join(command.Start(), log.Close()))
	c.api.set(weather{})
	exited := make(chan error, 1)
	c.process, c.exited = command.Process, exited
	go func() { exited <- command.Wait() }()
}

func (c *controller) log() string {
	text, _ := os.ReadFile(filepath.Join(c.dir, "log"))
	return string(text)
}

// signal leaves a process that has ended to tend.
func (c *controller) signal(signal syscall.Signal) {
	if c.process != nil {
		_ = c.process.Signal(signal)
	}
}

func (c *controller) kill() {
	if c.process != nil {
		c.signal(syscall.SIGKILL)
		c.reap(<-c.exited)
	}
}

// tend starts a controller again if it has ended, as a service manager would.
func (c *controller) tend() {
	select {
	case err := <-c.exited:
		c.reap(err)
		c.start()
	default:
	}
}

// reap fails the test if the process has crashed. It may give up only as it starts, for want of etcd.
func (c *controller) reap(err error) {
	c.process, c.exited = nil, nil
	c.api.set(weather{refusing: true}) // As its own port does, so that a follower knows that it has passed nothing on.
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return
	}
	log := strings.TrimSpace(c.log())
	if last := log[strings.LastIndexByte(log, '\n')+1:]; !strings.Contains(last, "the store is unavailable") && !strings.Contains(last, "context canceled") {
		c.t.Fatalf("controller %s ended by itself: %v", c.api.address, err)
	}
}

func (c *controller) backUp(ctx context.Context) ([]byte, error) {
	body, err := c.Backup(ctx)
	if err != nil {
		return nil, err
	}
	file, err := io.ReadAll(body)
	return file, errors.Join(err, body.Close())
}

// peek returns a page that needs no token, or nothing if the controller does not answer soon.
func (c *controller) peek(path string) string {
	response, err := (&http.Client{Transport: c.HTTP.Transport, Timeout: 2 * time.Second}).Get("http://" + c.api.address + path)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func (c *controller) isUp() bool { return c.peek("/healthz") != "" }

func (c *controller) leads() bool {
	return strings.Contains(c.peek("/metrics"), "\nflowpact_leader 1\n")
}
