package neutron_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

// forward returns the attributes of a port forwarding.
func forward(protocol, external string, port object, internal string) string {
	return fmt.Sprintf(`"protocol": %q, "external_port_range": %q, "internal_port_range": %q, %s`, protocol, external, internal, towards(port))
}

func towards(port object) string {
	return fmt.Sprintf(`"internal_port_id": %q, "internal_ip_address": %q`, port, port.Address())
}

func TestFloatingIPs(t *testing.T) {
	a := start(t)
	b := a.Base("")
	a.has(b.F, `"floating_ip_address": "203.0.113.10", "port_id": null, "fixed_ip_address": null, "router_id": null, "status": "DOWN", "port_forwardings": []`)
	on := `"floating_network_id": "` + b.External.String() + `", `
	g := a.Create("floatingips", on+`"subnet_id": %q, "port_id": %q`, b.ExternalSubnet, b.A)
	a.has(g, `"floating_ip_address": "203.0.113.101", "port_id": %q, "fixed_ip_address": "10.0.0.11", "router_id": %q`, b.A, b.Router)
	assert.NotContains(t, g, "subnet_id")
	a.has(a.Update("floatingips", g, `"description": "d"`), `"port_id": %q, "router_id": %q`, b.A, b.Router)
	a.noRemove("409 ServicePortInUse", "ports", a.List("ports", "device_owner=network:floatingip&device_id="+g.String())[0])

	apart := a.Create("networks", "")
	a.Subnet(apart, "10.7.0.0/24")
	a.noCreate(badRequest, "floatingips", `"floating_network_id": %q`, apart)
	a.noCreate(badRequest, "floatingips", `"floating_network_id": %q`, a.Create("networks", `"router:external": true`))
	a.noCreate("409 IpAddressAlreadyAllocated", "floatingips", "%s", on+`"floating_ip_address": "203.0.113.10"`)
	a.noCreate(badRequest, "floatingips", "%s", on+`"fixed_ip_address": "10.0.0.12"`)
	a.noUpdate(badRequest, "floatingips", b.F, `"port_id": %q, "fixed_ip_address": "10.0.0.13"`, b.B)
	a.noUpdate(malformed, "floatingips", b.F, `"floating_ip_address": "203.0.113.11"`)
	a.noUpdate("404 ExternalGatewayForFloatingIPNotFound", "floatingips", b.F, `"port_id": %q`, a.Port(apart, "10.7.0.5"))
	a.noUpdate("409 FloatingIPPortAlreadyAssociated", "floatingips", b.F, `"port_id": %q`, b.A)
	a.noUpdate(badRequest, "ports", b.A, `"fixed_ips": [{"ip_address": "10.0.0.21"}]`)
	a.Update("ports", b.A, `"fixed_ips": [{"ip_address": "10.0.0.21"}, {"ip_address": "10.0.0.11"}]`)
	a.noUpdate(badRequest, "floatingips", b.F, `"port_id": %q`, b.A)
	a.Update("floatingips", b.F, `"port_id": %q, "fixed_ip_address": "10.0.0.21"`, b.A)

	a.has(a.Update("floatingips", g, `"port_id": %q`, b.B), `"fixed_ip_address": "10.0.0.12"`)
	const free = `"port_id": null, "fixed_ip_address": null, "router_id": null`
	a.has(a.Update("floatingips", g, `"port_id": null`), free)
	a.Remove("ports", b.A)
	a.has(a.Get("floatingips", b.F), free)
}

func TestShapesAndOverlapsOfForwardings(t *testing.T) {
	a := start(t)
	b := a.Base("")
	rules := neutrontest.Forwardings(b.F)
	add := func(attributes string) object { return a.Create(rules, "%s", attributes) }

	single := add(`"protocol": "tcp", "external_port": 5353, "internal_port": 53, ` + towards(b.A))
	assert.Equal(t, object{
		"id": single.String(), "description": "", "protocol": "tcp", "internal_port_id": b.A.String(), "internal_ip_address": "10.0.0.11",
		"external_port": 5353.0, "internal_port": 53.0, "external_port_range": "5353:5353", "internal_port_range": "53:53",
	}, single)
	add(forward("udp", "5353", b.A, "53"))
	a.noCreate(badRequest, rules, "%s", forward("tcp", "5353", b.B, "53"))

	shifted := add(forward("tcp", "9000:9009", b.A, "8000:8009"))
	a.has(shifted, `"external_port": null, "internal_port": null, "external_port_range": "9000:9009", "internal_port_range": "8000:8009"`)
	a.noCreate(badRequest, rules, "%s", forward("tcp", "9009:9012", b.B, "7000:7003"))
	add(forward("tcp", "9010:9013", b.B, "7000:7003"))
	many := add(`"protocol": "tcp", "external_port_range": "9100:9103", "internal_port": 80, ` + towards(b.B))
	a.has(many, `"external_port": null, "internal_port": 80, "internal_port_range": "80:80"`)
	for _, ports := range [][2]string{{"9200", "90:93"}, {"9300:9303", "100:102"}, {"8990:9000", "1"}, {"1:65535", "1"}, {"9005", "1"}, {"1:2", "7003:7004"}} {
		a.noCreate(badRequest, rules, "%s", forward("tcp", ports[0], b.B, ports[1]))
	}
	other := neutrontest.Forwardings(a.Create("floatingips", `"floating_network_id": %q`, b.External))
	a.noCreate(badRequest, other, "%s", forward("tcp", "1", b.A, "8005"))
	a.Create(other, "%s", forward("sctp", "65535", b.A, "8005"))

	a.noUpdate(badRequest, rules, shifted, `"external_port_range": "9000:9005"`)
	a.noUpdate(badRequest, rules, shifted, `"external_port_range": "9001:9010"`)
	a.noUpdate(badRequest, rules, shifted, `"external_port": 9000`)
	a.noUpdate(badRequest, rules, shifted, `"internal_ip_address": "10.0.0.12"`)
	a.has(a.Update(rules, shifted, `"internal_port_range": "8005:8014"`), `"internal_port_range": "8005:8014", "external_port_range": "9000:9009"`)
	a.has(a.Update(rules, single, `"external_port_range": "10000:10001"`), `"external_port": null, "internal_port": 53`)

	for query, want := range map[string][]string{
		"sort_key=external_port&sort_dir=asc":                     {"5353:5353", "9000:9009", "9010:9013", "9100:9103", "10000:10001"},
		"sort_key=external_port_range&sort_dir=desc&protocol=tcp": {"10000:10001", "9100:9103", "9010:9013", "9000:9009"},
		"external_port=5353":                                      {"5353:5353"}, "external_port_range=5353": {"5353:5353"}, "external_port=9000": nil,
		"external_port_range=9000:9009": {"9000:9009"}, "external_port_range=9000:9008": nil,
	} {
		assert.Equal(t, want, column(a.List(rules, query), "external_port_range"), query)
	}
	for _, query := range []string{"internal_port=80", "internal_port_range=80:80", "internal_ip_address=10.0.0.11"} {
		a.refuses(malformed, "GET", rules+"?"+query, "")
	}
	assert.Contains(t, a.Get("floatingips", b.F).List("port_forwardings"),
		object{"id": many.String(), "protocol": "tcp", "internal_ip_address": "10.0.0.12", "internal_port_id": b.B.String(), "internal_port": 80.0})
	a.refuses("404 PortForwardingNotFound", "GET", other+"/"+many.String(), "")
	a.noUpdate("404 PortForwardingNotFound", other, many, "")
	a.noRemove("404 PortForwardingNotFound", other, many)
}

func TestRefusalsOfForwardings(t *testing.T) {
	a := start(t)
	b := a.Base("")
	rules := neutrontest.Forwardings(b.F)
	for _, ports := range []string{"0", "65536", "90:80", "80:", "1:2:3", "80-90", "", "+80"} {
		a.noCreate(malformed, rules, "%s", forward("tcp", ports, b.A, "80"))
	}
	for outside, want := range map[string]string{
		`"external_port": 0`: malformed, `"external_port": 65536`: malformed, `"external_port_range": 80`: malformed, `"description": ""`: malformed,
		`"external_port": 80, "external_port_range": "80"`: badRequest,
	} {
		a.noCreate(want, rules, `"protocol": "tcp", "internal_port": 80, %s, %s`, outside, towards(b.A))
	}
	for protocol, want := range map[string]string{"TCP": malformed, "6": malformed, "icmp": malformed, "dccp": malformed, "quic": invalid} {
		assert.Contains(t, a.noCreate(want, rules, "%s", forward(protocol, "80", b.A, "80")), protocol)
	}
	const ports = `"protocol": "tcp", "external_port": 80, "internal_port": 80, `
	a.noCreate(malformed, rules, ports+`"internal_port_id": %q`, b.A)
	a.noCreate("404 FloatingIPNotFound", neutrontest.Forwardings(object{"id": unknownID}), ports+"%s", towards(b.A))
	a.refuses("404 FloatingIPNotFound", "GET", neutrontest.Forwardings(object{"id": unknownID}), "")
	a.noCreate("404 PortNotFound", rules, ports+`"internal_port_id": %q, "internal_ip_address": "10.0.0.11"`, unknownID)
	a.noCreate(badRequest, rules, ports+`"internal_port_id": %q, "internal_ip_address": "10.0.0.12"`, b.A)

	apart := a.Create("networks", "")
	subnet := a.Subnet(apart, "10.7.0.0/24")
	far := a.Port(apart, "10.7.0.5")
	a.noCreate(badRequest, rules, ports+"%s", towards(far))
	second := a.Create("routers", `"external_gateway_info": {"network_id": %q}`, b.External)
	a.Join(second, subnet)
	rule := a.Create(rules, "%s", forward("tcp", "2222", b.B, "22"))
	a.has(a.Get("floatingips", b.F), `"router_id": %q, "port_id": null`, b.Router)
	a.noCreate(badRequest, rules, ports+"%s", towards(far))
	a.noUpdate("409 FipInUseByPortForwarding", "floatingips", b.F, `"port_id": %q`, b.C)
	a.noRemove("409 FipInUseByPortForwarding", "floatingips", b.F)
	a.has(a.Update("floatingips", b.F, `"port_id": null`), `"router_id": %q`, b.Router)

	a.Update(rules, rule, "%s", towards(far))
	a.has(a.Get("floatingips", b.F), `"router_id": %q`, second)
	a.Update("ports", far, `"fixed_ips": [{"ip_address": "10.7.0.6"}]`)
	a.has(a.Get("floatingips", b.F), `"router_id": null, "port_forwardings": []`)
	a.Create(rules, "%s", forward("tcp", "1", b.C, "1"))
	a.Create(rules, "%s", forward("tcp", "2", b.C, "2"))
	a.Remove("ports", b.C)
	a.has(a.Get("floatingips", b.F), `"router_id": null, "port_forwardings": []`)
}

func TestAPortHasAFloatingIPOrForwardings(t *testing.T) {
	for distributed, want := range map[bool]string{true: "400 PortHasPortForwarding", false: "201"} {
		t.Run(fmt.Sprint("distributed=", distributed), func(t *testing.T) {
			a := start(t)
			b := a.Base(fmt.Sprintf(`"distributed": %t`, distributed))
			g := a.Create("floatingips", `"floating_network_id": %q, "port_id": %q`, b.External, b.A)
			a.Create(neutrontest.Forwardings(b.F), "%s", forward("tcp", "2222", b.B, "22"))
			a.noCreate("409 PortHasBindingFloatingIP", neutrontest.Forwardings(b.F), "%s", forward("tcp", "80", b.A, "80"))
			a.noCreate("409 FloatingIPPortAlreadyAssociated", neutrontest.Forwardings(g), "%s", forward("tcp", "80", b.C, "80"))
			assert.Equal(t, want, a.Do("POST", "floatingips", `{"floatingip": {"floating_network_id": %q, "port_id": %q}}`, b.External, b.B).Outcome())
		})
	}
}
