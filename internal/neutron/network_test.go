package neutron_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNetworks(t *testing.T) {
	a := start(t)
	network := a.Create("networks", `"provider:segmentation_id": 2`)
	a.has(network, `"name": "", "admin_state_up": true, "shared": false, "router:external": false, "port_security_enabled": true, "mtu": 1442,
		"provider:network_type": "geneve", "provider:physical_network": null, "provider:segmentation_id": 2, "status": "ACTIVE", "subnets": []`)
	a.has(a.Create("networks", `"provider:physical_network": "eth1"`), `"provider:network_type": "flat", "provider:segmentation_id": null, "mtu": 1500`)
	a.has(a.Create("networks", ""), `"provider:segmentation_id": 3`)
	a.noCreate("409 TunnelIdInUse", "networks", `"provider:segmentation_id": 2`)
	a.noCreate("409 FlatNetworkInUse", "networks", `"provider:physical_network": "eth1"`)
	a.noCreate(invalid, "networks", `"provider:network_type": "flat"`)
	a.noCreate(invalid, "networks", `"provider:network_type": "vlan", "provider:physical_network": "eth2", "provider:segmentation_id": 9`)
	a.noCreate(invalid, "networks", `"mtu": 67`)

	subnet := a.Subnet(network, "10.0.0.0/24")
	a.has(a.Get("networks", network), `"subnets": [%q], "revision_number": 2`, subnet)
	port := a.Port(network, "10.0.0.5")
	a.Create("ports", `"network_id": %q, "device_owner": "network:dhcp"`, network)
	a.noRemove("409 NetworkInUse", "networks", network)
	a.noRemove("409 SubnetInUse", "subnets", subnet)
	a.Remove("ports", port)
	a.Remove("networks", network)
	assert.Empty(t, a.List("subnets", ""))
	assert.Empty(t, a.List("ports", ""))
}

func TestSubnets(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	on := `"network_id": "` + network.String() + `", "ip_version": 4, `
	subnet := a.Subnet(network, "10.0.0.7/24")
	a.has(subnet, `"cidr": "10.0.0.0/24", "gateway_ip": "10.0.0.1", "allocation_pools": [{"start": "10.0.0.2", "end": "10.0.0.254"}], "enable_dhcp": true,
		"dns_nameservers": [], "host_routes": [], "ipv6_ra_mode": null, "ipv6_address_mode": null, "subnetpool_id": null`)
	a.has(a.Create("subnets", on+`"cidr": "10.1.0.0/30", "gateway_ip": null`), `"gateway_ip": null, "allocation_pools": [{"start": "10.1.0.1", "end": "10.1.0.2"}]`)
	a.has(a.Create("subnets", on+`"cidr": "10.2.0.0/29", "gateway_ip": "10.2.0.3"`),
		`"allocation_pools": [{"start": "10.2.0.1", "end": "10.2.0.2"}, {"start": "10.2.0.4", "end": "10.2.0.6"}]`)
	a.has(a.Create("subnets", on+`"cidr": "10.3.0.0/31", "enable_dhcp": false`), `"gateway_ip": "10.3.0.0", "allocation_pools": [{"start": "10.3.0.1", "end": "10.3.0.1"}]`)
	a.Subnet(a.Create("networks", ""), "10.0.0.0/24")

	const fresh = `"cidr": "10.9.0.0/24", `
	pools := func(ends ...string) string {
		var list []string
		for i := 0; i < len(ends); i += 2 {
			list = append(list, `{"start": "`+ends[i]+`", "end": "`+ends[i+1]+`"}`)
		}
		return fresh + `"allocation_pools": [` + strings.Join(list, ",") + `]`
	}
	for attributes, want := range map[string]string{
		`"cidr": "10.0.0.128/25"`: invalid,
		`"cidr": "0.0.0.0/0"`:     invalid,
		`"cidr": "10.9.0.0/31"`:   invalid,
		`"cidr": "fd00::/64"`:     invalid,
		`"cidr": "224.1.0.0/24"`:  invalid,
		`"cidr": "10.9.0.0"`:      malformed,
		`"name": "no cidr"`:       badRequest,

		fresh + `"gateway_ip": "10.9.0.255"`:                      invalid,
		fresh + `"ipv6_ra_mode": "slaac"`:                         invalid,
		fresh + `"dns_nameservers": ["fd00::1"]`:                  invalid,
		fresh + `"dns_nameservers": ["a.example"]`:                malformed,
		fresh + `"host_routes": [{"destination": "10.8.0.0/24"}]`: malformed,

		pools("10.9.0.9", "10.9.0.5"):                          "400 InvalidAllocationPool",
		pools("fd00::1", "fd00::2"):                            "400 InvalidAllocationPool",
		pools("10.9.0.9", "10.9.0.255"):                        "400 OutOfBoundsAllocationPool",
		pools("10.9.0.9", "10.9.0.20", "10.9.0.2", "10.9.0.9"): "409 OverlappingAllocationPools",
		pools("10.9.0.1", "10.9.0.9"):                          "409 GatewayConflictWithAllocationPools",
	} {
		a.noCreate(want, "subnets", "%s", on+attributes)
	}
	a.noCreate("404 NetworkNotFound", "subnets", fresh+`"network_id": %q, "ip_version": 4`, unknownID)
	a.noUpdate(malformed, "subnets", subnet, `"cidr": "10.0.0.0/23"`)
	a.noUpdate("409 GatewayConflictWithAllocationPools", "subnets", subnet, `"gateway_ip": "10.0.0.9"`)
	a.Join(a.Create("routers", ""), subnet)
	a.noUpdate("409 GatewayIpInUse", "subnets", subnet, `"gateway_ip": null`)
}

func TestAddressesOfPorts(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	on := `"network_id": "` + network.String() + `", `
	small, second := a.Subnet(network, "10.0.0.0/30"), a.Subnet(network, "10.1.0.0/24")
	first := a.Create("ports", on+`"mac_address": "FA:16:3E:00:00:01"`)
	a.has(first, `"mac_address": "fa:16:3e:00:00:01", "fixed_ips": [{"subnet_id": %q, "ip_address": "10.0.0.2"}], "name": "", "admin_state_up": true, "device_id": "",
		"device_owner": "", "binding:host_id": "", "binding:vif_type": "unbound", "status": "DOWN", "allowed_address_pairs": [], "port_security_enabled": true`, small)
	next := a.Create("ports", on+`"binding:host_id": "h"`)
	assert.Equal(t, "10.1.0.2", next.Address(), "the next subnet serves when one is full")
	assert.Regexp(t, "^fa:16:3e:", next["mac_address"])
	a.has(a.Create("ports", on+`"fixed_ips": []`), `"fixed_ips": []`)

	a.noCreate("400 InvalidIpForSubnet", "ports", on+`"fixed_ips": [{"subnet_id": %q, "ip_address": "10.1.0.9"}]`, small)
	a.noCreate("400 InvalidIpForSubnet", "ports", on+`"fixed_ips": [{"subnet_id": %q, "ip_address": "10.1.0.255"}]`, second)
	a.noCreate("400 InvalidIpForNetwork", "ports", "%s", on+`"fixed_ips": [{"ip_address": "10.9.0.9"}]`)
	a.noCreate("409 IpAddressAlreadyAllocated", "ports", "%s", on+`"fixed_ips": [{"ip_address": "10.0.0.2"}]`)
	a.noCreate("409 IpAddressGenerationFailure", "ports", on+`"fixed_ips": [{"subnet_id": %q}]`, small)
	a.noCreate("409 MacAddressInUse", "ports", "%s", on+`"mac_address": "fa:16:3e:00:00:01"`)
	a.noCreate(malformed, "ports", "%s", on+`"mac_address": "01:00:5e:00:00:01"`)
	a.noCreate(invalid, "ports", "%s", on+`"fixed_ips": [{}]`)
	a.noCreate(invalid, "ports", "%s", on+`"fixed_ips": [{"ip_address": "10.1.0.9"}, {"ip_address": "10.1.0.9"}]`)
	a.Create("ports", `"network_id": %q, "mac_address": "fa:16:3e:00:00:01"`, a.Create("networks", ""))

	// It keeps what it has where it names only the subnet, and a named address is not picked first.
	next = a.Update("ports", next, `"fixed_ips": [{"subnet_id": %[1]q}, {"subnet_id": %[1]q}, {"ip_address": "10.1.0.3"}]`, second)
	assert.Equal(t, []string{"10.1.0.2", "10.1.0.4", "10.1.0.3"}, column(next.List("fixed_ips"), "ip_address"))
	for query, want := range map[string][]object{
		"fixed_ips=ip_address=10.1.0.4": {next}, "binding:host_id=h": {next}, "fixed_ips=subnet_id=" + small.String(): {first},
		"fixed_ips=ip_address_substr=1.0.3": {next}, "fixed_ips=ip_address=10.1.0.4&fixed_ips=subnet_id=" + small.String(): nil,
	} {
		assert.Equal(t, want, a.List("ports", query), query)
	}

	slaac := a.Create("subnets", on+`"ip_version": 6, "cidr": "fd00::/64", "ipv6_address_mode": "slaac"`)
	assert.Equal(t, []string{"10.0.0.2", "fd00::f816:3eff:fe00:1"}, column(a.Get("ports", first).List("fixed_ips"), "ip_address"))
	assert.Equal(t, []string{"10.0.0.2", "fd00::f816:3eff:fe00:2"}, column(a.Update("ports", first, `"mac_address": "fa:16:3e:00:00:02"`).List("fixed_ips"), "ip_address"))
	a.Remove("subnets", slaac)
	assert.Len(t, a.Get("ports", first).List("fixed_ips"), 1)
}

func TestPortSecurity(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	on := `"network_id": "` + network.String() + `", `
	port := a.Create("ports", on+`"allowed_address_pairs": [{"ip_address": "10.0.0.9"}, {"ip_address": "10.1.0.0/24", "mac_address": "02:00:00:00:00:01"}]`)
	group := a.List("security-groups", "name=default")[0]
	a.has(port, `"security_groups": [%q], "allowed_address_pairs": [{"ip_address": "10.0.0.9", "mac_address": %q}, {"ip_address": "10.1.0.0/24", "mac_address": "02:00:00:00:00:01"}]`,
		group, port["mac_address"])
	a.has(a.Create("ports", on+`"security_groups": []`), `"security_groups": [], "port_security_enabled": true`)
	a.has(a.Create("ports", on+`"device_owner": "network:probe"`), `"security_groups": [], "port_security_enabled": false`)
	a.has(a.Create("ports", `"network_id": %q`, a.Create("networks", `"port_security_enabled": false`)), `"security_groups": [], "port_security_enabled": false`)
	assert.Equal(t, []object{port}, a.List("ports", "security_groups="+group.String()))

	a.noCreate("400 PortSecurityAndIPRequiredForSecurityGroups", "ports", on+`"port_security_enabled": false, "security_groups": [%q]`, group)
	a.noCreate("404 SecurityGroupNotFound", "ports", on+`"security_groups": [%q]`, unknownID)
	a.noUpdate("409 PortSecurityPortHasSecurityGroup", "ports", port, `"port_security_enabled": false`)
	a.noUpdate("409 AddressPairAndPortSecurityRequired", "ports", port, `"port_security_enabled": false, "security_groups": []`)
	a.noUpdate("400 AllowedAddressPairsMissingIP", "ports", port, `"allowed_address_pairs": [{"mac_address": "02:00:00:00:00:01"}]`)
	a.noUpdate("400 DuplicateAddressPairInRequest", "ports", port, `"allowed_address_pairs": [{"ip_address": "10.0.0.9"}, {"ip_address": "10.0.0.9"}]`)
	a.noUpdate("400 AllowedAddressPairExhausted", "ports", port, `"allowed_address_pairs": [%s{"ip_address": "10.0.0.9"}]`, strings.Repeat(`{"ip_address": "10.0.0.9"},`, 10))
	a.noUpdate("409 SecurityGroupConflict", "ports", port, `"security_groups": [%q, %q]`, group, a.Create("security-groups", `"stateful": false`))
	assert.Equal(t, port, a.Get("ports", port))

	a.Update("ports", port, `"binding:profile": {"interface": "vm1", "note": [1]}`)
	a.noCreate("409 InterfaceInUse", "ports", "%s", on+`"binding:profile": {"interface": "vm1"}`)
	a.noCreate("409 InterfaceInUse", "networks", `"provider:physical_network": "vm1"`)
	a.Create("ports", "%s", on+`"binding:profile": {"interface": "longer-than-openflow-knows"}`)
	a.noCreate(malformed, "ports", "%s", on+`"binding:profile": {"interface": "`+strings.Repeat("p", 256)+`"}`)
	a.noCreate(malformed, "ports", "%s", on+`"binding:profile": {"interface": 1}`)
}
