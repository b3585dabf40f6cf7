package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
)

// neutronTenants makes each tenant by the Neutron API. Its ports have port security and a group, which OVN's do not.
type neutronTenants struct {
	*controller
	tenantsJob
	external, group   string
	networks, routers []string
	// added are the first tenant's further ports.
	added []string
}

func (j tenantsJob) inNeutron(b *bridge) tenantsSystem {
	n := &neutronTenants{controller: b.control(), tenantsJob: j}
	n.external = n.createOne("networks", `{"router:external": true, "provider:network_type": "flat", "provider:physical_network": "uplink"}`)
	n.createOne("subnets", fmt.Sprintf(`{"network_id": %q, "ip_version": 4, "cidr": "100.64.0.0/16", "enable_dhcp": false}`, n.external))
	n.group = n.createOne("security-groups", `{"name": "web"}`)
	n.createOne("security-group-rules", fmt.Sprintf(`{"security_group_id": %q, "direction": "ingress", "protocol": "tcp", "port_range_min": 80, "port_range_max": 80}`, n.group))
	return n
}

func (c *controller) createOne(collection, item string) string {
	return c.create(collection, 1, func(int) string { return item })[0]
}

func (n *neutronTenants) applyAll() float64 {
	return timed(func() {
		n.networks = n.create("networks", n.tenants, func(int) string { return "{}" })
		subnets := n.create("subnets", n.tenants, func(t int) string {
			return fmt.Sprintf(`{"network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/24"}`, n.networks[t])
		})
		ports := n.create("ports", n.tenants*portsPerTenant, func(i int) string { return n.port(i/portsPerTenant, i%portsPerTenant) })
		n.routers = n.create("routers", n.tenants, func(t int) string {
			return fmt.Sprintf(`{"external_gateway_info": {"network_id": %q, "external_fixed_ips": [{"ip_address": "%v"}]}}`, n.external, outerAddress(2*t))
		})
		n.together(n.tenants, func(t int) error {
			_, err := n.request(http.MethodPut, "/v2.0/routers/"+n.routers[t]+"/add_router_interface", fmt.Sprintf(`{"subnet_id": %q}`, subnets[t]))
			return err
		})
		n.create("floatingips", n.tenants, func(t int) string { return n.floatingIP(outerAddress(2*t+1), ports[t*portsPerTenant]) })
	})
}

func (n *neutronTenants) port(tenant, k int) string {
	mac := host(tenantAddress(k)).MAC
	mac[2], mac[3] = mac[2]+byte(tenant>>8), byte(tenant)
	return fmt.Sprintf(`{"network_id": %q, "mac_address": "%v", "fixed_ips": [{"ip_address": "%v"}], "security_groups": [%q], "binding:profile": {"interface": %q}}`,
		n.networks[tenant], mac, tenantAddress(k), n.group, tenantPort(tenant, k))
}

func (n *neutronTenants) floatingIP(address netip.Addr, port string) string {
	return fmt.Sprintf(`{"floating_network_id": %q, "floating_ip_address": "%v", "port_id": %q}`, n.external, address, port)
}

func (n *neutronTenants) addPort(k int) float64 {
	return timed(func() { n.added = append(n.added, n.createOne("ports", n.port(0, k))) })
}

func (n *neutronTenants) addFloatingIP(k int) float64 {
	return timed(func() { n.createOne("floatingips", n.floatingIP(n.newFloatingIP(k), n.added[k])) })
}

func (n *neutronTenants) outerMAC() net.HardwareAddr {
	reply, err := n.request(http.MethodGet, "/v2.0/ports?device_owner=network:router_gateway&device_id="+n.routers[0], "")
	require.NoError(n.t, err)
	var found struct {
		Ports []struct {
			MAC module.MAC `json:"mac_address"`
		}
	}
	require.NoError(n.t, json.Unmarshal(reply, &found))
	require.Len(n.t, found.Ports, 1)
	return found.Ports[0].MAC[:]
}
