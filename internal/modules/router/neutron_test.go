package router_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

// A project is the router of examples/fabric, made through the Neutron API. Its
// ports have a security group.
type project struct {
	*fabric
	api                *neutrontest.API
	router             neutrontest.Object
	floating, forwards neutrontest.Object
	webPort            neutrontest.Object
}

func newProject(t *testing.T, routerType string) *project {
	p := &project{fabric: newFabric(t, "geneve")}
	a := neutrontest.New(t, p.controller)
	p.api, p.status = a, "neutron-routing"

	public := a.Create("networks", `"router:external": true, "provider:physical_network": "public"`)
	a.Subnet(public, "203.0.113.0/24")
	a.Create("subnets", `"network_id": %q, "cidr": "2001:db8::/64", "ip_version": 6, "gateway_ip": "2001:db8::1"`, public)
	p.router = a.Create("routers", `%s, "external_gateway_info": {"network_id": %q,
		"external_fixed_ips": [{"ip_address": %q}, {"ip_address": "2001:db8::2"}]}`, flagsOf(routerType), public, gatewayIP)

	group := a.Create("security-groups", `"name": "servers"`)
	for _, rule := range []string{`"protocol": "tcp"`, `"protocol": "udp", "port_range_min": 53, "port_range_max": 53`,
		`"protocol": "tcp", "ethertype": "IPv6"`, `"protocol": "icmp", "remote_group_id": "` + group.String() + `"`} {
		a.Create("security-group-rules", `"security_group_id": %q, "direction": "ingress", %s`, group, rule)
	}
	ports := map[string]neutrontest.Object{}
	for i, machines := range []map[string]int{{"web": 10}, {"app": 20, "db": 30}} {
		network := a.Create("networks", ``)
		a.Join(p.router, a.Subnet(network, fmt.Sprintf("10.0.%d.0/24", i+1)))
		a.Join(p.router, a.Create("subnets", `"network_id": %q, "cidr": "fd00:%d::/64", "ip_version": 6, "gateway_ip": "fd00:%[2]d::1"`, network, i+1))
		for name, host := range machines {
			ports[name] = a.Create("ports", `"network_id": %q, "mac_address": %q, "binding:profile": {"interface": %q}, "security_groups": [%q],
				"fixed_ips": [{"ip_address": "10.0.%[5]d.%[6]d"}, {"ip_address": "fd00:%[5]d::%[6]d"}]`, network, macOf(name), name, group, i+1, host)
		}
	}
	p.webPort = ports["web"]
	p.floating = a.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": %q, "port_id": %q`, public, floatingIP, p.webPort)
	p.forwards = a.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": %q`, public, forwardingIP)
	a.Create(neutrontest.Forwardings(p.forwards), `"protocol": "tcp", "external_port_range": "9000:9009",
		"internal_port_range": "8000:8009", "internal_port_id": %q, "internal_ip_address": %q`, ports["app"], appIP)
	return p
}

func flagsOf(routerType string) string {
	return fmt.Sprintf(`"distributed": %t, "ha": %t`, strings.HasPrefix(routerType, "distributed"), strings.HasSuffix(routerType, "ha"))
}

// become changes the router's type, which Neutron allows only while it is down.
func (p *project) become(routerType string) {
	p.api.Update("routers", p.router, `"admin_state_up": false`)
	p.api.Update("routers", p.router, "%s", flagsOf(routerType))
	p.api.Update("routers", p.router, `"admin_state_up": true`)
}

// interfaces returns the ids and addresses of the router's inside ports, and their owners.
func (p *project) interfaces() (ports, owners []string) {
	for _, port := range p.api.List("ports", "device_id="+p.router.String()) {
		if owner := port.Text("device_owner"); strings.Contains(owner, "interface") {
			ports, owners = append(ports, port.String()+" "+port.Address()), append(owners, owner)
		}
	}
	return ports, slices.Compact(owners)
}

func TestTypesOfANeutronRouter(t *testing.T) {
	t.Parallel()
	p := newProject(t, "legacy")
	before, _ := p.interfaces()
	require.NotEmpty(t, before)
	for _, step := range [][2]string{
		{"ha", "network:ha_router_replicated_interface"},
		{"distributed", "network:router_interface_distributed"},
		{"distributed-ha", "network:router_interface_distributed"},
		{"legacy", "network:router_interface"},
	} {
		p.become(step[0])
		ports, owners := p.interfaces()
		assert.Equal(t, before, ports)
		assert.Equal(t, step[1:], owners)
		p.checkType(step[0])
		assert.Equal(t, p.active().Name, p.api.Get("routers", p.router).Text("active_host"))
	}
	p.misses(p.world, forwardingIP+":9010")

	t.Log("of two overlapping subnets that are attached at once, one is routed")
	var subnets [2]neutrontest.Object
	for i, cidr := range []string{"10.5.0.0/24", "10.5.0.0/25"} {
		subnets[i] = p.api.Subnet(p.api.Create("networks", ``), cidr)
	}
	var statuses [2]int
	var calls sync.WaitGroup
	for i, subnet := range subnets {
		calls.Go(func() {
			statuses[i] = p.api.Do(http.MethodPut, "routers/"+p.router.String()+"/add_router_interface", `{"subnet_id": %q}`, subnet).Status
		})
	}
	calls.Wait()
	assert.ElementsMatch(t, []int{http.StatusOK, http.StatusBadRequest}, statuses)
	after, _ := p.interfaces()
	assert.Len(t, after, len(before)+1)
	require.NoError(t, p.db.Ping("10.5.0.1", netlab.Patience))
}

func TestFailoverOfANeutronRouter(t *testing.T) {
	t.Parallel()
	p := newProject(t, "distributed-ha")
	p.checkFailover()

	t.Log("a switch restarts")
	p.switches["compute"].Crash()
	p.switches["compute"].Boot()
	p.lab.Attach(p.controller)
	p.carriesAll()
	assert.Error(t, p.world.Ping(floatingIP, 0), "the security group admits ICMP only from its members")

	t.Log("a floating IP leaves a port, and comes back")
	s := p.stream(p.web, p.world, farIP)
	p.api.Update("floatingips", p.floating, `"port_id": null`)
	s.flows(1)
	p.reaches(p.web, "tcp", farIP+":80", "world", gatewayIP)
	p.api.Update("floatingips", p.floating, `"port_id": %q`, p.webPort)
	s.flows(1)
	p.reaches(p.web, "tcp", farIP+":80", "world", floatingIP)
}
