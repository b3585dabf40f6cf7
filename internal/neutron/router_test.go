package neutron_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

func action(router object, name string) string { return "routers/" + router.String() + "/" + name }

func TestRouterInterfaces(t *testing.T) {
	a := start(t)
	b := a.Base("")
	add, remove := action(b.Router, "add_router_interface"), action(b.Router, "remove_router_interface")
	other := a.Create("networks", "")
	subnet := a.Subnet(other, "10.1.0.0/24")
	port := a.Port(other, "10.1.0.9")

	a.refuses(badRequest, "PUT", add, `{}`)
	a.refuses(badRequest, "PUT", add, `{"subnet_id": %q, "port_id": %q}`, subnet, port)
	a.refuses(badRequest, "PUT", add, `{"subnet_id": %q}`, a.Create("subnets", `"network_id": %q, "ip_version": 4, "cidr": "10.2.0.0/24", "gateway_ip": null`, other))
	a.refuses(badRequest, "PUT", add, `{"subnet_id": %q}`, b.Subnet)
	a.refuses(badRequest, "PUT", add, `{"port_id": %q}`, b.A)
	a.refuses(badRequest, "PUT", add, `{"subnet_id": %q}`, a.Subnet(other, "10.0.0.0/25"))
	a.refuses(badRequest, "PUT", add, `{"subnet_id": %q}`, a.Subnet(other, "203.0.113.0/28"))
	a.refuses(badRequest, "PUT", add, `{"port_id": %q}`, a.Create("ports", `"network_id": %q, "fixed_ips": []`, other))
	a.refuses("409 PortInUse", "PUT", add, `{"port_id": %q}`, a.Create("ports", `"network_id": %q, "device_id": "vm"`, other))
	a.refuses("404 SubnetNotFound", "PUT", add, `{"subnet_id": %q}`, unknownID)
	a.refuses("404 RouterInterfaceNotFound", "PUT", remove, `{"port_id": %q}`, port)
	a.refuses("404 RouterInterfaceNotFoundForSubnet", "PUT", remove, `{"subnet_id": %q}`, subnet)

	added := a.Must(200, "PUT", add, `{"port_id": %q}`, port)
	a.has(added, `"id": %q, "project_id": "admin", "port_id": %q, "network_id": %q, "subnet_id": %[4]q, "subnet_ids": [%[4]q]`, b.Router, port, other, subnet)
	a.has(a.Get("ports", port), `"device_id": %q, "device_owner": "network:router_interface", "security_groups": []`, b.Router)
	a.noRemove("409 ServicePortInUse", "ports", port)
	a.noUpdate("409 ServicePortInUse", "ports", port, `"device_id": ""`)
	a.noRemove("409 RouterInUse", "routers", b.Router)
	assert.Equal(t, added, a.Must(200, "PUT", remove, `{"port_id": %q, "subnet_id": %q}`, port, subnet))
	a.refuses("404 PortNotFound", "GET", "ports/"+port.String(), "")

	a.Update("floatingips", b.F, `"port_id": %q`, b.A)
	a.refuses("409 RouterInterfaceInUseByFloatingIP", "PUT", remove, `{"subnet_id": %q}`, b.Subnet)
	a.Update("floatingips", b.F, `"port_id": null`)
	rule := a.Create(neutrontest.Forwardings(b.F), "%s", forward("tcp", "22", b.A, "22"))
	a.refuses("409 RouterInterfaceInUseByFloatingIP", "PUT", remove, `{"subnet_id": %q}`, b.Subnet)
	a.Remove(neutrontest.Forwardings(b.F), rule)
	a.Must(200, "PUT", remove, `{"subnet_id": %q}`, b.Subnet)
	a.Remove("routers", b.Router)
	assert.Empty(t, a.List("ports", "device_id="+b.Router.String()))
}

func TestGatewaysAndRoutes(t *testing.T) {
	a := start(t)
	b := a.Base("")
	a.has(b.Router, `"admin_state_up": true, "status": "ACTIVE", "distributed": false, "ha": false, "routes": [], "external_gateway_info":
		{"network_id": %q, "enable_snat": true, "external_fixed_ips": [{"subnet_id": %q, "ip_address": "203.0.113.100"}]}`, b.External, b.ExternalSubnet)
	gateway := func(attributes string) string {
		return `"external_gateway_info": {"network_id": "` + b.External.String() + `", ` + attributes + `}`
	}
	a.has(a.Update("routers", b.Router, "%s", gateway(`"enable_snat": false`)).Object("external_gateway_info"),
		`"enable_snat": false, "external_fixed_ips": [{"subnet_id": %q, "ip_address": "203.0.113.100"}]`, b.ExternalSubnet)
	a.has(a.Update("routers", b.Router, "%s", gateway(`"external_fixed_ips": [{"ip_address": "203.0.113.5"}]`)).Object("external_gateway_info"),
		`"enable_snat": true, "external_fixed_ips": [{"subnet_id": %q, "ip_address": "203.0.113.5"}]`, b.ExternalSubnet)
	a.noUpdate(badRequest, "routers", b.Router, "%s", gateway(`"external_fixed_ips": [{"ip_address": "203.0.113.1"}]`))
	a.noUpdate(badRequest, "routers", b.Router, `"external_gateway_info": {"network_id": %q}`, b.Network)
	a.noUpdate(malformed, "routers", b.Router, `"external_gateway_info": {"enable_snat": true}`)
	a.noUpdate("409 ExternalNetworkInUse", "networks", b.External, `"router:external": false`)
	a.noCreate(malformed, "routers", `"routes": []`)

	const one, two = `{"destination": "10.9.0.0/16", "nexthop": "10.0.0.7"}`, `{"destination": "10.9.0.0/16", "nexthop": "203.0.113.7"}`
	a.has(a.Update("routers", b.Router, `"routes": [`+one+`]`), `"routes": [`+one+`]`)
	for range 2 {
		a.has(a.Must(200, "PUT", action(b.Router, "add_extraroutes"), `{"router": {"routes": [`+two+`]}}`).Object("router"), `"routes": [`+one+`,`+two+`]`)
	}
	for _, hop := range []string{"10.5.0.7", "10.0.0.1", "203.0.113.5"} {
		a.noUpdate("400 InvalidRoutes", "routers", b.Router, `"routes": [{"destination": "10.9.0.0/16", "nexthop": %q}]`, hop)
	}
	a.noUpdate(malformed, "routers", b.Router, `"routes": [{"destination": "10.9.0.1/16", "nexthop": "10.0.0.7"}]`)
	a.noUpdate("400 InvalidRoutes", "routers", b.Router, `"external_gateway_info": {}`)
	a.refuses("409 RouterInterfaceInUseByRoute", "PUT", action(b.Router, "remove_router_interface"), `{"subnet_id": %q}`, b.Subnet)
	for range 2 {
		a.has(a.Must(200, "PUT", action(b.Router, "remove_extraroutes"), `{"router": {"routes": [`+two+`]}}`).Object("router"), `"routes": [`+one+`]`)
	}

	a.Update("floatingips", b.F, `"port_id": %q`, b.A)
	a.noUpdate("409 RouterExternalGatewayInUseByFloatingIp", "routers", b.Router, `"external_gateway_info": null`)
	a.noUpdate("409 RouterExternalGatewayInUseByFloatingIp", "routers", b.Router, `"external_gateway_info": {"network_id": %q}`, a.Create("networks", `"router:external": true`))
	a.Remove("floatingips", b.F)
	a.has(a.Update("routers", b.Router, `"external_gateway_info": {}`), `"external_gateway_info": null`)
	assert.Empty(t, a.List("ports", "network_id="+b.External.String()))
}

func TestTypeChangesRelabelTheInterfaces(t *testing.T) {
	a := start(t)
	b := a.Base("")
	a.Update("routers", b.Router, `"distributed": false, "ha": false`)
	a.noUpdate(badRequest, "routers", b.Router, `"ha": true`)
	a.noUpdate(badRequest, "routers", b.Router, `"distributed": true, "admin_state_up": false`)
	a.Update("routers", b.Router, `"ha": true, "admin_state_up": false`)
	a.noUpdate(badRequest, "routers", b.Router, `"distributed": true, "admin_state_up": true`)

	query := "network_id=" + b.Network.String() + "&device_id=" + b.Router.String()
	before := a.List("ports", query)[0]
	for _, step := range []struct {
		distributed, ha bool
		owner           string
	}{
		{false, true, "ha_router_replicated_interface"}, {true, false, "router_interface_distributed"}, {false, true, "ha_router_replicated_interface"},
		{false, false, "router_interface"}, {true, true, "router_interface_distributed"},
	} {
		a.Update("routers", b.Router, `"distributed": %t, "ha": %t`, step.distributed, step.ha)
		ports := a.List("ports", query)
		require.Len(t, ports, 1)
		a.has(ports[0], `"id": %q, "mac_address": %q, "device_owner": "network:%s"`, before, before["mac_address"], step.owner)
		assert.Equal(t, "10.0.0.1", ports[0].Address())
	}
}

func TestOverlappingSubnetsAttachedAtOnce(t *testing.T) {
	a := start(t)
	router := a.Create("routers", "")
	subnets := []object{a.Subnet(a.Create("networks", ""), "10.5.0.0/24"), a.Subnet(a.Create("networks", ""), "10.5.0.0/25")}
	for range 10 {
		outcomes := make([]string, len(subnets))
		var calls sync.WaitGroup
		for i, subnet := range subnets {
			calls.Go(func() {
				outcomes[i] = a.Do("PUT", action(router, "add_router_interface"), `{"subnet_id": %q}`, subnet).Outcome()
			})
		}
		calls.Wait()
		require.ElementsMatch(t, []string{"200", badRequest}, outcomes)
		ports := a.List("ports", "")
		require.Len(t, ports, 1)
		a.Must(200, "PUT", action(router, "remove_router_interface"), `{"port_id": %q}`, ports[0])
	}
}
