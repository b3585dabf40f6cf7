package neutron_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const groups, rules = "security-groups", "security-group-rules"

func TestSecurityGroups(t *testing.T) {
	a := start(t)
	listed := a.List(groups, "")
	require.Len(t, listed, 1)
	fallback := listed[0]
	assert.Equal(t, []string{"egress", "egress", "ingress", "ingress"}, column(fallback.List("security_group_rules"), "direction"))
	assert.Equal(t, []string{"<nil>", "<nil>", fallback.String(), fallback.String()}, column(fallback.List("security_group_rules"), "remote_group_id"))
	a.noCreate("409 SecurityGroupDefaultAlreadyExists", groups, `"name": "DeFault"`)
	a.noUpdate("409 SecurityGroupCannotUpdateDefault", groups, fallback, `"name": "other"`)

	web := a.Create(groups, `"name": "web", "project_id": "p"`)
	a.has(web, `"stateful": true, "shared": false`)
	assert.Equal(t, []string{"IPv4", "IPv6"}, column(web.List("security_group_rules"), "ethertype"))
	assert.ElementsMatch(t, a.List(rules, "security_group_id="+web.String()), web.List("security_group_rules"))
	assert.ElementsMatch(t, []string{"admin", "p"}, column(a.List(groups, "name=default"), "project_id"))
	a.noUpdate("409 SecurityGroupDefaultAlreadyExists", groups, web, `"name": "default"`)

	naming := a.Create(rules, `"security_group_id": %q, "direction": "ingress", "remote_group_id": %q`, fallback, web)
	a.has(a.Get(groups, fallback), `"revision_number": 2`)
	port := a.Create("ports", `"network_id": %q, "security_groups": [%q]`, a.Create("networks", ""), web)
	a.noRemove("409 SecurityGroupInUse", groups, web)
	a.noUpdate("409 SecurityGroupInUse", groups, web, `"stateful": false`)
	a.Remove("ports", port)
	a.Update(groups, web, `"stateful": false`)
	a.Remove(groups, web)
	a.refuses("404 SecurityGroupRuleNotFound", "GET", rules+"/"+naming.String(), "")
	assert.Len(t, a.List(rules, ""), 8)
}

func TestSecurityGroupRules(t *testing.T) {
	a := start(t)
	group := a.Create(groups, "")
	in := `"security_group_id": "` + group.String() + `", "direction": "ingress", `
	for given, want := range map[string]string{
		`"protocol": "any"`: `"protocol": null, "ethertype": "IPv4", "port_range_min": null, "remote_ip_prefix": null, "normalized_cidr": null, "remote_group_id": null`,
		`"protocol": 47`:    `"protocol": "47"`,
		`"protocol": 0`:     `"protocol": "0"`,
		`"protocol": "TCP", "port_range_min": 1, "port_range_max": 65535`:     `"protocol": "tcp", "port_range_min": null, "port_range_max": null`,
		`"protocol": "udplite", "port_range_min": "80", "port_range_max": 90`: `"port_range_min": 80, "port_range_max": 90`,
		`"protocol": "icmp", "port_range_min": 0, "port_range_max": 0`:        `"port_range_min": 0, "port_range_max": 0`,
		`"protocol": "icmp", "port_range_min": 0`:                             `"port_range_min": 0, "port_range_max": null`,
		`"protocol": "icmp", "ethertype": "ipv6"`:                             `"protocol": "ipv6-icmp", "ethertype": "IPv6"`,
		`"protocol": 1, "ethertype": "IPv6", "port_range_min": 128`:           `"protocol": "58"`,
		`"remote_ip_prefix": "10.0.0.7/24"`:                                   `"remote_ip_prefix": "10.0.0.7/24", "normalized_cidr": "10.0.0.0/24"`,
		`"remote_ip_prefix": "10.0.0.7"`:                                      `"remote_ip_prefix": "10.0.0.7/32"`,
	} {
		a.has(a.Create(rules, "%s", in+given), "%s", want)
	}
	for given, want := range map[string]string{
		`"protocol": "quic"`:                       "400 SecurityGroupRuleInvalidProtocol",
		`"protocol": 256`:                          "400 SecurityGroupRuleInvalidProtocol",
		`"port_range_min": 1, "port_range_max": 2`: "400 SecurityGroupProtocolRequiredWithPorts",
		`"protocol": "gre", "port_range_min": 1, "port_range_max": 2`:     "400 SecurityGroupInvalidProtocolForPort",
		`"protocol": "tcp", "port_range_min": 0, "port_range_max": 2`:     "400 SecurityGroupInvalidPortValue",
		`"protocol": "tcp", "port_range_min": 1, "port_range_max": 65536`: "400 SecurityGroupInvalidPortValue",
		`"protocol": "tcp", "port_range_min": 3, "port_range_max": 2`:     "400 SecurityGroupInvalidPortRange",
		`"protocol": "tcp", "port_range_min": 3`:                          "400 SecurityGroupInvalidPortRange",
		`"protocol": "icmp", "port_range_min": 256`:                       "400 SecurityGroupInvalidIcmpValue",
		`"protocol": "icmp", "port_range_max": 0`:                         "400 SecurityGroupMissingIcmpType",
		`"ethertype": "ARP"`:                "400 SecurityGroupRuleInvalidEtherType",
		`"protocol": "ipv6-icmp"`:           "400 SecurityGroupEthertypeConflictWithProtocol",
		`"remote_ip_prefix": "::/0"`:        "400 SecurityGroupRuleParameterConflict",
		`"remote_ip_prefix": "10.0.0.0/33"`: "400 InvalidCIDR",
		`"remote_ip_prefix": "10.0.0.0/8", "remote_group_id": "` + unknownID + `"`: "400 SecurityGroupMultipleRemoteEntites", // Neutron spells it so.
		`"remote_group_id": "` + unknownID + `"`:                                   "404 SecurityGroupNotFound",
		`"remote_address_group_id": "` + unknownID + `"`:                           "404 AddressGroupNotFound",
		`"remote_ip_prefix": "0.0.0.0/0", "description": "all again"`:              "409 SecurityGroupRuleExists",
	} {
		a.noCreate(want, rules, "%s", in+given)
	}
	gre := a.List(rules, "protocol=47")[0]
	assert.Contains(t, a.noCreate("409 SecurityGroupRuleExists", rules, "%s", in+`"protocol": "gre"`), gre.String())
	a.noUpdate(malformed, rules, gre, `"description": "d"`)
	a.noCreate(malformed, rules, `"security_group_id": %q, "direction": "in"`, group)
	a.noCreate("404 SecurityGroupNotFound", rules, `"security_group_id": %q, "direction": "ingress"`, unknownID)
	a.refuses("409 DuplicateSecurityGroupRuleInPost", "POST", rules, `{"security_group_rules": [{%[1]s "protocol": "udp"}, {%[1]s "protocol": 17}]}`, in)
	a.refuses("400 SecurityGroupNotSingleGroupRules", "POST", rules,
		`{"security_group_rules": [{%s "protocol": "udp"}, {"security_group_id": %q, "direction": "ingress"}]}`, in, a.Create(groups, ""))
}

func TestAddressGroups(t *testing.T) {
	a := start(t)
	group := a.Create("address-groups", `"addresses": ["10.0.0.7/24", "10.0.0.0/24", "fd00::1/128"]`)
	a.has(group, `"addresses": ["10.0.0.0/24", "fd00::1/128"]`)
	path := "address-groups/" + group.String()
	a.Must(200, "PUT", path+"/add_addresses", `{"addresses": ["10.1.0.1"]}`)
	a.has(a.Must(200, "PUT", path+"/remove_addresses", `{"addresses": ["fd00::1/128"]}`).Object("address_group"), `"addresses": ["10.0.0.0/24", "10.1.0.1/32"]`)
	a.refuses("400 AddressesAlreadyExist", "PUT", path+"/add_addresses", `{"addresses": ["10.2.0.0/24", "10.1.0.1/32"]}`)
	a.refuses("404 AddressesNotFound", "PUT", path+"/remove_addresses", `{"addresses": ["10.0.0.0/24", "10.2.0.0/24"]}`)
	for _, body := range []string{`{}`, `{"addresses": ["here"]}`, `{"addresses": [null]}`} {
		a.refuses(malformed, "PUT", path+"/add_addresses", "%s", body)
	}
	a.noUpdate(malformed, "address-groups", group, `"addresses": []`)
	rule := a.Create(rules, `"security_group_id": %q, "direction": "egress", "remote_address_group_id": %q`, a.Create(groups, ""), group)
	a.noRemove("409 AddressGroupInUse", "address-groups", group)
	a.Remove(rules, rule)
	a.Remove("address-groups", group)
}
