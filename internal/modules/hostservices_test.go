package modules_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/module/moduletest"
)

func TestRouterServesDHCPAndMetadata(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.URL.Path, r.Header["X-Instance-Id"], r.Header["X-Tenant-Id"], r.Header["X-Forwarded-For"])
	}))
	defer upstream.Close()
	lab, c := netlab.Start(t), e2e.Start(t)
	sw := lab.Switch("sw")
	machine := sw.Host("machine", "h1", netlab.HostOptions{MAC: "02:00:00:00:00:01"})
	neighbour := sw.Host("neighbour", "h2", netlab.HostOptions{Addresses: []string{"10.0.0.1/24"}, Gateways: []string{"10.0.0.254"}})
	lab.Attach(c)
	report := c.Apply(routerDoc(fmt.Sprintf(`services: {
  dhcp: {hosts: {mac: "02:00:00:00:00:01", address: 10.0.0.1}, dns: 192.0.2.53, mtu: 1400,
    routes: [{to: 172.16.0.0/12, via: 10.0.0.9}, {to: 192.168.0.0/16, via: 10.0.1.9}]},
  metadata: {address: 198.51.100.77, upstream: %q, instances: {id: vm, project: demo, address: 10.0.0.1, port: h1}}}`, upstream.URL)))
	assert.Empty(t, moduletest.Problems(report))

	lease, err := machine.DHCP(netlab.Patience)
	require.NoError(t, err)
	assert.Subset(t, lease, netlab.Lease{
		"ip": "10.0.0.1", "mask": "24", "dns": "192.0.2.53", "mtu": "1400", "staticroutes": "172.16.0.0/12 10.0.0.9 0.0.0.0/0 10.0.0.254",
		"opt61": "01020000000001", // The client identifier comes back.
	})
	response, err := machine.HTTP(netlab.Patience).Get("http://198.51.100.77/latest")
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, "/latest[vm] [demo] [10.0.0.1]", string(body))

	_, err = neighbour.Dial("tcp", "198.51.100.77:80", 300*time.Millisecond)
	assert.Error(t, err, "the address is right and the port is not")
}

func TestMistakesInDHCPAndMetadata(t *testing.T) {
	const mac = `mac: "02:00:00:00:00:01"`
	proxy := func(keys string) string {
		return "metadata: {address: 198.51.100.77, upstream: 'http://127.0.0.1:1', instances: [" + keys + "]}"
	}
	for services, want := range map[string]string{
		"dhcp: {hosts: {address: 10.5.0.1, " + mac + "}}":                                     "services.dhcp.hosts[0].address: 10.5.0.1 is in no subnet",
		"dhcp: {hosts: {address: 10.0.0.254, " + mac + "}}":                                   "is not free for a host of 10.0.0.0/24",
		"dhcp: {hosts: {address: 10.0.0.255, " + mac + "}}":                                   "is not free for a host",
		"dhcp: {hosts: {address: 'fd00::1', " + mac + "}}":                                    "is not an IPv4 address",
		"dhcp: {hosts: [{address: 10.0.0.1, " + mac + "}, {address: 10.0.0.2, " + mac + "}]}": "hosts[0] has 02:00:00:00:00:01 already",
		"dhcp: {hosts: [], routes: {to: 10.8.0.0/16, via: 10.5.0.1}}":                         "routes[0].via: 10.5.0.1 is in no subnet",

		"metadata: {address: 198.51.100.77, upstream: nova, instances: []}":           `the metadata upstream "nova" is not a URL`,
		"metadata: {address: 'fd00::9', upstream: 'http://127.0.0.1', instances: []}": "is not an IPv4 address and port",
		proxy("{id: a, address: 10.5.0.1}"):                                           "instances[0].address: 10.5.0.1 is in no IPv4 subnet",
		proxy(`{id: "a\r\nX: y", address: 10.0.0.1}`):                                 "control character",
		proxy("{id: a, address: 10.0.0.1}, {id: b, address: 10.0.0.1}"):               "instances[0] has 10.0.0.1 already",
	} {
		_, err := moduletest.Check(routerDoc("services: {" + services + "}"))
		assert.ErrorContains(t, err, want)
	}
}
