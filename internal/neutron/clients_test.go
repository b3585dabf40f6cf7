package neutron_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

// These tests hold what OpenStack's own API tests rely on. "make test-tempest" runs those.

func TestRefusalsHaveTheWordsThatClientsLookFor(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	a.Subnet(network, "10.0.0.0/24")
	a.Port(network, "10.0.0.5")
	assert.Contains(t, a.noCreate(invalid, "subnets", `"network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/28"`, network), "overlaps with another subnet")
	assert.Contains(t, a.refuses("409 NetworkInUse", "DELETE", "networks/"+network.String(), ""), "There are one or more ports still in use on the network")
	assert.Equal(t, "'project_id' and 'tenant_id' do not match", a.noCreate(malformed, "networks", `"project_id": "a", "tenant_id": "b"`))

	group := a.Create(groups, "")
	for _, e := range []struct{ given, kind, words string }{
		{`"protocol": "tcp", "port_range_min": -16, "port_range_max": 80`, "InvalidPortValue", "Invalid value for port -16"},
		{`"protocol": "tcp", "port_range_min": 0, "port_range_max": 80`, "InvalidPortValue", "Invalid value for port 0"},
		{`"protocol": "tcp", "port_range_min": 80, "port_range_max": 79`, "InvalidPortRange", "port_range_min must be <= port_range_max"},
		{`"protocol": "icmp", "port_range_min": 300, "port_range_max": 1`, "InvalidIcmpValue", "Invalid value for ICMP type"},
		{`"protocol": "icmp", "port_range_min": 1, "port_range_max": 256`, "InvalidIcmpValue", "Invalid value for ICMP code"},
		{`"protocol": "icmp", "port_range_max": 6`, "MissingIcmpType", "ICMP type (port-range-min) is missing"},
		{`"remote_ip_prefix": "fd00::/64"`, "RuleParameterConflict", "Conflicting value ethertype"},
	} {
		assert.Contains(t, a.noCreate("400 SecurityGroup"+e.kind, rules, `"security_group_id": %q, "direction": "ingress", %s`, group, e.given), e.words)
	}
}

func TestAnEmptyUpdateDisassociatesAFloatingIP(t *testing.T) {
	a := start(t)
	b := a.Base("")
	a.Update("floatingips", b.F, `"port_id": %q`, b.A)
	a.has(a.Update("floatingips", b.F, `"description": "d"`), `"port_id": %q`, b.A)
	a.has(a.Update("floatingips", b.F, ""), `"port_id": null, "fixed_ip_address": null, "router_id": null, "description": "d"`)

	a.Create(neutrontest.Forwardings(b.F), "%s", forward("tcp", "22", b.A, "22"))
	forwarding := a.Get("floatingips", b.F)
	assert.Equal(t, forwarding, a.Update("floatingips", b.F, ""), "port forwardings stay")
}

func TestItemsOfABulkRequestMayHaveEnvelopes(t *testing.T) {
	a := start(t)
	for _, collection := range []string{groups, "networks", "routers", "address-groups"} {
		many := strings.ReplaceAll(collection, "-", "_")
		one := strings.TrimSuffix(many, "s")
		made := a.Must(201, "POST", collection, `{%q: [{%q: {"name": "wrapped"}}, {"name": "bare"}]}`, many, one).List(many)
		assert.Equal(t, []string{"wrapped", "bare"}, column(made, "name"))
		assert.NotContains(t, made[0], one)
		for _, item := range []string{`null`, `[]`, `{}, "name": "beside"`} {
			a.refuses(malformed, "POST", collection, `{%q: [{%q: %s}]}`, many, one, item)
		}
	}
}

func TestAddressesOfARoutersInterfaceCanBeUpdated(t *testing.T) {
	a := start(t)
	b := a.Base("")
	port := a.List("ports", "network_id="+b.Network.String()+"&device_id="+b.Router.String())[0]
	const at = `"fixed_ips": [{"ip_address": %q}]`
	assert.Equal(t, port, a.Update("ports", port, `"fixed_ips": [{"subnet_id": %q}]`, b.Subnet))
	assert.Equal(t, "10.0.0.254", a.Update("ports", port, at, "10.0.0.254").Address())
	a.Port(b.Network, "10.0.0.1")

	a.noUpdate("409 IpAddressAlreadyAllocated", "ports", port, at, b.A.Address())
	a.noUpdate(badRequest, "ports", port, `"fixed_ips": []`)
	a.noUpdate(badRequest, "ports", port, `"fixed_ips": [{"ip_address": "10.0.0.2"}, {"ip_address": "10.0.0.3"}]`)
	a.Subnet(b.Network, "203.0.113.0/28")
	a.noUpdate(badRequest, "ports", port, at, "203.0.113.2")

	a.Subnet(b.Network, "10.1.0.0/24")
	a.Update("routers", b.Router, `"routes": [{"destination": "10.9.0.0/16", "nexthop": "10.0.0.7"}]`)
	a.noUpdate("400 InvalidRoutes", "ports", port, at, "10.0.0.7")
	a.noUpdate("409 RouterInterfaceInUseByRoute", "ports", port, at, "10.1.0.1")
	a.Update("routers", b.Router, `"routes": []`)
	a.Update("floatingips", b.F, `"port_id": %q`, b.A)
	a.noUpdate("409 RouterInterfaceInUseByFloatingIP", "ports", port, at, "10.1.0.1")
	a.Update("floatingips", b.F, `"port_id": null`)
	assert.Equal(t, "10.1.0.1", a.Update("ports", port, at, "10.1.0.1").Address())
	a.noUpdate("404 ExternalGatewayForFloatingIPNotFound", "floatingips", b.F, `"port_id": %q`, b.A)
}

func TestAddressesOfARoutersGatewayCanBeUpdated(t *testing.T) {
	a := start(t)
	b := a.Base("")
	port := a.List("ports", "device_owner=network:router_gateway")[0]
	const at = `"fixed_ips": [{"ip_address": %q}]`
	a.Update("ports", port, at, "203.0.113.5")
	a.has(a.Get("routers", b.Router).Object("external_gateway_info"), `"external_fixed_ips": [{"subnet_id": %q, "ip_address": "203.0.113.5"}]`, b.ExternalSubnet)
	a.noUpdate(badRequest, "ports", port, at, "203.0.113.1")
	a.Update("floatingips", b.F, `"port_id": %q`, b.A)
	a.noUpdate("409 RouterExternalGatewayInUseByFloatingIp", "ports", port, `"fixed_ips": []`)
	a.noUpdate("409 ServicePortInUse", "ports", a.List("ports", "device_id="+b.F.String())[0], at, "203.0.113.6")
}

func TestListsRefuseRepeatsAndBareAddresses(t *testing.T) {
	a := start(t)
	network, group := a.Create("networks", ""), a.Create(groups, "")
	a.noCreate(malformed, "ports", `"network_id": %q, "security_groups": [%[2]q, %[2]q]`, network, group)
	a.noUpdate(malformed, "ports", a.Create("ports", `"network_id": %q`, network), `"security_groups": [%q, %q]`, group, strings.ToUpper(group.String()))
	a.noCreate(malformed, "address-groups", `"addresses": ["10.0.0.0/24", "10.0.0.0/24"]`)
	assert.Contains(t, a.noCreate(malformed, "address-groups", `"addresses": ["10.20.30.40"]`), "10.20.30.40/32")
	assert.Contains(t, a.noCreate(malformed, "address-groups", `"addresses": ["fd00::1"]`), "fd00::1/128")
}

func TestARuleThatNamesAGroupByOtherTextGets404(t *testing.T) {
	a := start(t)
	in := `"direction": "ingress", "security_group_id": "` + a.Create(groups, "").String() + `", `
	a.noCreate("404 SecurityGroupNotFound", rules, `"direction": "ingress", "security_group_id": "web"`)
	for attribute, kind := range map[string]string{"remote_group_id": "SecurityGroup", "remote_address_group_id": "AddressGroup"} {
		a.noCreate("404 "+kind+"NotFound", rules, in+`%q: "web"`, attribute)
		a.noCreate(malformed, rules, in+`%q: ""`, attribute)
		a.noCreate(malformed, rules, in+`%q: 5`, attribute)
	}
}

func TestAnExternalNetworkTakesItsUnusedFloatingIPsWithIt(t *testing.T) {
	a := start(t)
	b := a.Base("")
	a.noRemove("409 NetworkInUse", "networks", b.External)
	a.Update("routers", b.Router, `"external_gateway_info": null`)
	require.Len(t, a.List("floatingips", ""), 1)
	a.Remove("networks", b.External)
	assert.Empty(t, a.List("floatingips", ""))
	assert.Empty(t, a.List("ports", "network_id="+b.External.String()))
}

func TestSubnetsAreFilteredByWhetherTheirNetworkIsShared(t *testing.T) {
	a := start(t)
	shared, private := a.Subnet(a.Create("networks", `"shared": true`), "10.0.0.0/24"), a.Subnet(a.Create("networks", ""), "10.0.0.0/24")
	assert.Equal(t, []object{shared}, a.List("subnets", "shared=True"))
	assert.Equal(t, []object{private}, a.List("subnets", "shared=False"))
	assert.NotContains(t, shared, "shared")
	a.noUpdate(malformed, "subnets", private, `"shared": true`)
}

func TestAnEmptyPageLinksBack(t *testing.T) {
	a := start(t)
	first, last := a.Create("networks", `"name": "a"`), a.Create("networks", `"name": "b"`)
	for query, want := range map[string]struct {
		rel    string
		target object
	}{
		"marker=" + last.String():                    {"previous", last},
		"page_reverse=True&marker=" + first.String(): {"next", first},
	} {
		page := a.Must(200, "GET", "networks?limit=1&sort_key=name&sort_dir=asc&"+query, "")
		require.Empty(t, page.List("networks"))
		links := page.List("networks_links")
		require.Equal(t, []string{want.rel}, column(links, "rel"))
		assert.Equal(t, []object{want.target}, a.Must(200, "GET", strings.TrimPrefix(links[0].Text("href"), a.URL+"/v2.0/"), "").List("networks"))
	}
}
