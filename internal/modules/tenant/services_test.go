package tenant_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/module/topology"
)

func TestDHCPNeedsNoRouter(t *testing.T) {
	t.Parallel()
	lab, c := netlab.Start(t), newCloud(t, tenant.Settings{})
	sw := lab.Switch("host")
	c.Groups = []topology.SecurityGroup{{ID: "mute"}}
	machines := map[string]*netlab.Host{}
	for _, m := range []machine{c.add("red", "red", "10.0.0.5", "mute"), c.add("blue", "blue", "10.0.0.5"), c.add("grey", "grey", "10.0.0.5")} {
		machines[m.name] = sw.Host(m.name, m.name, netlab.HostOptions{MAC: m.MAC.String()})
	}
	c.network("red").MTU, c.network("red").Subnets = 1442, []topology.Subnet{{
		Prefix: prefix("10.0.0.0/24"), Gateway: addr("10.0.0.1"), DHCP: true,
		DNS:    []netip.Addr{addr("192.0.2.53"), addr("192.0.2.54")},
		Routes: []topology.Route{{To: prefix("172.16.0.0/12"), Via: addr("10.0.0.9")}},
	}}
	c.network("blue").Subnets = []topology.Subnet{{Prefix: prefix("10.0.0.0/28"), DHCP: true}}
	c.network("grey").Subnets = []topology.Subnet{{Prefix: prefix("10.0.0.0/24")}}
	lab.Attach(c.controller)
	c.apply()

	lease, err := machines["red"].DHCP(netlab.Patience)
	require.NoError(t, err)
	assert.Subset(t, lease, netlab.Lease{
		"ip": "10.0.0.5", "mask": "24", "router": "10.0.0.1", "dns": "192.0.2.53 192.0.2.54", "mtu": "1442",
		"staticroutes": "172.16.0.0/12 10.0.0.9 0.0.0.0/0 10.0.0.1",
	})
	assert.Regexp(t, "^01[0-9a-f]{12}$", lease["opt61"], "the client identifier comes back")
	lease, err = machines["blue"].DHCP(netlab.Patience)
	require.NoError(t, err)
	assert.Subset(t, lease, netlab.Lease{"ip": "10.0.0.5", "mask": "28"})
	assert.Empty(t, lease["router"])
	_, err = machines["grey"].DHCP(refusal)
	assert.Error(t, err, "its subnet has DHCP off")
}

func TestMetadataKnowsWhoAsks(t *testing.T) {
	t.Parallel()
	const address, secret = "198.51.100.77:80", "shared secret"
	userData := strings.Repeat("0123456789", 20000)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/user-data" {
			_, _ = io.WriteString(w, userData)
		} else {
			_ = json.NewEncoder(w).Encode(r.Header)
		}
	}))
	defer upstream.Close()
	target, err := url.Parse(upstream.URL)
	require.NoError(t, err)

	lab := netlab.Start(t)
	c := newCloud(t, tenant.Settings{Metadata: tenant.Metadata{Address: netip.MustParseAddrPort(address), Upstream: target, Secret: secret}})
	sw := lab.Switch("host")
	c.group("closed")
	machines := map[string]*netlab.Host{}
	for _, m := range []machine{c.add("red", "red", "10.0.0.5", "closed"), c.add("blue", "blue", "10.0.0.5"), c.add("spare", "blue", "10.0.0.6")} {
		machines[m.name] = sw.Host(m.name, m.name, netlab.HostOptions{MAC: m.MAC.String()})
	}
	for _, name := range []string{"red", "blue"} {
		c.port(name).Device, c.port(name).Project = name+"-vm", name+"-project"
		c.network(name).Subnets = []topology.Subnet{{Prefix: prefix("10.0.0.0/24"), DHCP: true}}
	}
	lab.Attach(c.controller)
	c.apply()
	for _, m := range machines {
		_, err := m.DHCP(netlab.Patience) // for the route to the proxy
		require.NoError(t, err)
	}

	// Ask sends the head of a request, and returns what finishes it.
	ask := func(name, path, headers string) func() (int, []byte) {
		conn, err := machines[name].Dial("tcp", address, netlab.Patience)
		require.NoError(t, err)
		_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: metadata\r\n%s", path, headers)
		require.NoError(t, err)
		return func() (int, []byte) {
			_, err := io.WriteString(conn, "\r\n")
			require.NoError(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.NoError(t, conn.Close())
			return response.StatusCode, body
		}
	}
	const claims = "X-Instance-ID: other\r\nX_Instance_ID: other\r\nX-Tenant-ID: other\r\nX-Forwarded-For: 10.9.9.9\r\n" +
		"X-Metadata-Provider: other\r\nConnection: X-Instance-ID-Signature\r\nUser-Agent: test\r\n"
	pending := map[string]func() (int, []byte){"red": ask("red", "/headers", claims), "blue": ask("blue", "/headers", claims)}

	status, _ := ask("spare", "/headers", claims)()
	assert.Equal(t, http.StatusNotFound, status, "a port of no device")
	c.port("spare").Device, c.port("spare").Project = "spare-vm", "spare-project"
	c.apply() // the open connections outlive it
	status, body := ask("spare", "/user-data", "")()
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, sha256.Sum256([]byte(userData)), sha256.Sum256(body))

	for name, finish := range pending {
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write([]byte(name + "-vm"))
		_, body := finish()
		assert.JSONEq(t, fmt.Sprintf(`{"X-Instance-Id": ["%s-vm"], "X-Tenant-Id": ["%[1]s-project"], "X-Instance-Id-Signature": [%q],
			"X-Forwarded-For": ["10.0.0.5"], "User-Agent": ["test"], "Connection": ["close"]}`, name, hex.EncodeToString(signature.Sum(nil))), string(body))
	}
	status, _ = ask("red", "/a/%2e%2e/b", "")()
	assert.Equal(t, http.StatusBadRequest, status)
	for range 40 { // more than may be open at once
		status, _ = ask("red", "/", "")()
		require.Equal(t, http.StatusOK, status)
	}
}
