package server_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	files := server.TLSFiles{Cert: "cert", Key: "key", CA: "ca"}
	for want, configs := range map[string][]server.Config{
		"": {
			{OpenFlow: "tcp:127.0.0.2:1", API: "[::1]:1"},
			{OpenFlow: "unix:/run/of", API: "localhost:1"},
			{OpenFlow: "tcp::1", API: ":1", Insecure: true},
			{OpenFlow: "ssl::1", OpenFlowTLS: files, API: ":1", APITLS: files},
		},
		"--insecure": {
			{OpenFlow: "tcp::1", API: "127.0.0.1:1"},
			{OpenFlow: "tcp:192.0.2.1:1", API: ":1", APITLS: files},
			{OpenFlow: "ssl::1", OpenFlowTLS: files, API: "0.0.0.0:1"},
			{OpenFlow: "unix:/run/of", API: "localhost.example:1"},
		},
		"--openflow-ca": {
			{OpenFlow: "ssl::1", OpenFlowTLS: server.TLSFiles{Cert: "cert", Key: "key"}, API: "127.0.0.1:1", Insecure: true},
			{OpenFlow: "tcp:127.0.0.1:1", OpenFlowTLS: files, API: "127.0.0.1:1"},
		},
	} {
		for _, config := range configs {
			if want == "" {
				require.NoError(t, config.Check())
			} else {
				require.ErrorContains(t, config.Check(), want)
			}
		}
	}
}

func TestClientTrustsOnlyItsAuthority(t *testing.T) {
	authority := certtest.New(t)
	p := startProcess(t, authority)
	t.Setenv("FLOWPACT_TOKEN", p.token())
	ask := func(server, ca string) error {
		t.Setenv("FLOWPACT_SERVER", server)
		t.Setenv("FLOWPACT_CA", ca)
		c, err := client.FromEnvironment()
		if err == nil {
			defer c.HTTP.CloseIdleConnections()
			_, err = c.Transactions(t.Context())
		}
		return err
	}
	text, err := os.ReadFile(authority.File)
	require.NoError(t, err)
	fromWindows := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(fromWindows, []byte("\ufeff"+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\r\n")), 0o600))

	require.NoError(t, ask(p.api, authority.File))
	require.NoError(t, ask("https://"+p.api, fromWindows))
	require.ErrorAs(t, ask(p.api, certtest.New(t).File), new(*tls.CertificateVerificationError))
	require.ErrorContains(t, ask(p.api, ""), "https://")
	require.ErrorContains(t, ask(p.api, filepath.Join(p.dir, "log")), "no certificate")
}

func TestSwitchNeedsACertificateOfTheAuthority(t *testing.T) {
	t.Parallel()
	authority, c := certtest.New(t), e2e.Start(t)
	own := authority.Issue("controller")
	c.Config.OpenFlow, c.Config.OpenFlowTLS = "ssl:127.0.0.1:0", server.TLSFiles{Cert: own.Cert, Key: own.Key, CA: authority.File}
	c.Restart()
	c.Apply(route(2, "p2"))
	with := func(files certtest.Files) *ovstest.Bridge {
		lab := ovstest.Start(t)
		lab.Vsctl("set-ssl", files.Key, files.Cert, authority.File)
		return newBridge(lab)
	}

	stranger := with(certtest.New(t).Issue("switch"))
	stranger.Connect(c.Server.OpenFlowAddr())
	ovstest.WaitFor(t, "the refusal", func() bool { return strings.Contains(c.Log(), "certificate") })
	require.Zero(t, c.Metric("flowpact_switches_connected"))

	bridge := with(authority.Issue("switch"))
	c.Attach(bridge)
	require.Equal(t, []string{"p2"}, leaves(bridge, 2))
	require.Empty(t, leaves(stranger, 2))
}

func TestSilentClientsHoldTheConnectionsOnlyForAWhile(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", c.Server.APIAddr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	ask := func(header string) int {
		conn := dial()
		go func() {
			_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: a\r\nX: "+header+"\r\nConnection: close\r\n\r\n")
		}()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		return response.StatusCode
	}
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, ask(strings.Repeat("x", 70<<10)))

	began := time.Now()
	for range server.MaxConnections {
		dial()
	}
	require.Equal(t, http.StatusOK, ask("one too many"))
	require.Greater(t, time.Since(began), 9*time.Second, "it waits until the first of them has timed out")
}
