// Package openstack_test drives the Neutron API with the openstack CLI and gophercloud.
package openstack_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/portforwarding"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// example holds the script and the export that the manual shows.
const example = "../../examples/neutron/"

// silence is how long to wait for an answer that must not come.
const silence = 300 * time.Millisecond

// TestSetup builds a cloud with the real clients, and connects to it from outside.
func TestSetup(t *testing.T) {
	ovstest.Need(t, "openstack")
	lab := netlab.Start(t)
	sw, public := lab.Switch("sw"), lab.Segment("public")
	sw.Uplink("uplink", public)
	outside := public.Host("outside", netlab.HostOptions{Addresses: []string{"203.0.113.1/24"}})
	for name, n := range map[string]string{"web": "11", "db": "12"} {
		host := sw.Host(name, name, netlab.HostOptions{MAC: "fa:16:3e:00:00:" + n, Addresses: []string{"10.0.0." + n + "/24"}, Gateways: []string{"10.0.0.1"}})
		for _, port := range []uint16{22, 80, 81, 8004} {
			host.Serve("tcp", port)
		}
	}
	c := e2e.Start(t)
	lab.Attach(c)

	script := exec.CommandContext(t.Context(), example+"setup.sh")
	// The developer's own cloud and proxy must stay out of it.
	script.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "FLOWPACT_SERVER=" + c.URL, "FLOWPACT_TOKEN=" + c.Server.Token()}
	output, err := script.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, `\| web +\|.*10\.0\.0\.11.*\| ACTIVE \|`, string(output))

	export, err := os.ReadFile(example + "forwardings.csv")
	require.NoError(t, err)
	imported, err := c.Client.ImportPortForwardings(t.Context(), "forwardings.csv", export)
	require.NoError(t, err)
	require.Equal(t, 1, imported.Created)

	cloud := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{HTTPClient: *c.Client.HTTP}, Endpoint: c.URL + "/", ResourceBase: c.URL + "/v2.0/"}
	cloud.SetToken(c.Server.Token())
	addRange(t, cloud)

	reaches := func(address, server string) {
		t.Helper()
		greeting, err := outside.Ask("tcp", address, netlab.Patience)
		require.NoError(t, err, address)
		assert.Equal(t, server+" from 203.0.113.1", fmt.Sprint(greeting.Server, " from ", greeting.Client), address)
	}
	reachesNobody := func(address string) {
		t.Helper()
		_, err := outside.Ask("tcp", address, silence)
		assert.Error(t, err, address)
	}
	reaches("203.0.113.11:80", "web")
	reaches("203.0.113.10:2222", "db")
	reaches("203.0.113.10:9004", "db")
	reaches("203.0.113.10:8083", "db")
	reachesNobody("203.0.113.10:9003") // Forwarded, to a port that nothing listens on.
	reachesNobody("203.0.113.10:80")
	reachesNobody("203.0.113.11:81") // The security group does not allow it.

	router := all(t, routers.List(cloud, routers.ListOpts{Name: "edge"}), routers.ExtractRouters)[0]
	setUp := func(up bool) {
		require.NoError(t, routers.Update(t.Context(), cloud, router.ID, routers.UpdateOpts{AdminStateUp: &up}).Err)
	}
	setUp(false)
	sw.Appctl("revalidator/wait")
	reachesNobody("203.0.113.10:2222")
	setUp(true)
	reaches("203.0.113.10:2222", "db")
}

// addRange forwards 9000:9009 to db, which Debian's CLI is too old to ask for.
func addRange(t *testing.T, cloud *gophercloud.ServiceClient) {
	floating := all(t, floatingips.List(cloud, floatingips.ListOpts{FloatingIP: "203.0.113.10"}), floatingips.ExtractFloatingIPs)[0]
	db := all(t, ports.List(cloud, ports.ListOpts{FixedIPs: []ports.FixedIPOpts{{IPAddress: "10.0.0.12"}}}), ports.ExtractPorts)[0]
	rule := portforwarding.CreateOpts{
		Protocol: "tcp", ExternalPortRange: "9000:9009", InternalPortRange: "7000:7009", InternalPortID: db.ID, InternalIPAddress: "10.0.0.12",
	}
	created, err := portforwarding.Create(t.Context(), cloud, floating.ID, rule).Extract()
	require.NoError(t, err)
	err = portforwarding.Create(t.Context(), cloud, floating.ID, rule).Err
	require.True(t, gophercloud.ResponseCodeIs(err, http.StatusBadRequest), "%v", err)
	require.NoError(t, portforwarding.Update(t.Context(), cloud, floating.ID, created.ID, portforwarding.UpdateOpts{InternalPortRange: "8000:8009"}).Err)

	var listed []string
	byPort := portforwarding.ListOpts{Limit: 1, SortKey: "external_port_range", SortDir: "asc"}
	for _, rule := range all(t, portforwarding.List(cloud, byPort, floating.ID), portforwarding.ExtractPortForwardings) {
		listed = append(listed, rule.ExternalPortRange+">"+rule.InternalPortRange)
	}
	require.Equal(t, "2222:2222>22:22 8080:8083>80:80 9000:9009>8000:8009", strings.Join(listed, " "))
}

func all[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) (items []T) {
	t.Helper()
	require.NoError(t, pager.EachPage(t.Context(), func(_ context.Context, page pagination.Page) (bool, error) {
		more, err := extract(page)
		items = slices.Concat(items, more)
		return true, err
	}))
	require.NotEmpty(t, items)
	return items
}
