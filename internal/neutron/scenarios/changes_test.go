package scenarios_test

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

// A talker keeps sending from one UDP socket, so its connection outlives each change.
type talker struct {
	*site
	conn      net.Conn
	listeners map[string]net.Conn
	// due gives the machine that each text was for.
	due map[string]string
}

func (s *site) talk(from *netlab.Host, to, port string) *talker {
	return &talker{s, s.dial(from, "udp", to), map[string]net.Conn{
		"a": s.a.ListenUDP(port).(net.Conn), "b": s.b.ListenUDP(port).(net.Conn),
	}, map[string]string{}}
}

// heardBy asserts that the next datagram gets to a machine, or with "" to none.
func (k *talker) heardBy(name, after string) {
	k.t.Helper()
	k.settle()
	k.due[after] = name
	_, _ = k.conn.Write([]byte(after)) // This takes the error that an ICMP message may have left.
	k.write(k.conn, after)
	if name != "" {
		for got := ""; got != after; {
			require.NoError(k.t, k.listeners[name].SetReadDeadline(time.Now().Add(netlab.Patience)))
			data := make([]byte, 100)
			n, err := k.listeners[name].Read(data)
			require.NoError(k.t, err, after)
			got = string(data[:n])
		}
		return
	}
	for name, listener := range k.listeners {
		require.NoError(k.t, listener.SetReadDeadline(time.Now().Add(refusal)))
		data := make([]byte, 100)
		n, err := listener.Read(data)
		for err == nil && k.due[string(data[:n])] == name { // The second datagram of an earlier step.
			n, err = listener.Read(data)
		}
		assert.Error(k.t, err, "after %s, %s got %q", after, name, data[:n])
	}
}

func TestALiveFlowFollowsItsForwarding(t *testing.T) {
	s := newSite(t, "")
	s.open()
	forwardings := neutrontest.Forwardings(s.F)
	k := s.talk(s.outside, "203.0.113.10:5004", ":6004")
	require.Equal(t, "201", s.forward("tcp", "22", s.C, "22"))
	k.heardBy("", "nothing")

	require.Equal(t, "201", s.forward("udp", "5000:5009", s.A, "6000:6009"))
	k.heardBy("a", "its creation")
	rule := s.List(forwardings, "protocol=udp")[0]
	s.Update(forwardings, rule, `"internal_port_id": %q, "internal_ip_address": "10.0.0.12"`, s.B)
	k.heardBy("b", "a new target")
	s.Update(forwardings, rule, `"external_port_range": "5005:5014"`)
	k.heardBy("", "a new range")
	s.Update(forwardings, rule, `"external_port_range": "5000:5009"`)
	k.heardBy("b", "the old range")
	s.Remove(forwardings, rule)
	k.heardBy("", "its removal")
}

func TestALiveFlowFollowsItsFloatingIP(t *testing.T) {
	s := newSite(t, `"distributed": true`)
	s.open()
	k := s.talk(s.outside, "203.0.113.10:5000", ":5000")
	s.Update("floatingips", s.F, `"port_id": %q`, s.A)
	k.heardBy("a", "association")
	s.Update("floatingips", s.F, `"port_id": %q`, s.B)
	k.heardBy("b", "a move")
	s.Update("ports", s.B, `"admin_state_up": false`)
	k.heardBy("", "the port's going down")
	s.Update("ports", s.B, `"admin_state_up": true`)
	k.heardBy("b", "the port's return")
	s.Remove("ports", s.B)
	k.heardBy("", "the port's deletion")
}

func TestAFlowLivesWhileAnyRuleAdmitsIt(t *testing.T) {
	s := newSite(t, "")
	senders, first, second := s.group(s.C), s.group(), s.group()
	s.Update("ports", s.A, `"security_groups": [%q, %q]`, first, second)
	addresses := s.Create("address-groups", `"addresses": ["10.0.0.8/29", "10.0.0.13/32"]`)
	edit := func(action, address string) {
		s.Must(http.StatusOK, http.MethodPut, "address-groups/"+addresses.String()+"/"+action, `{"addresses": [%q]}`, address)
	}
	twin := s.allow(first, "udp", 5000, `"remote_group_id": %q`, senders)
	s.allow(second, "udp", 5000, `"remote_group_id": %q`, senders)
	s.allow(first, "udp", 5000, `"remote_address_group_id": %q`, addresses)
	k := s.talk(s.c, "10.0.0.11:5000", ":5000")
	k.heardBy("a", "three rules")

	s.Remove("security-group-rules", twin)
	edit("remove_addresses", "10.0.0.13/32")
	k.heardBy("a", "two rules")
	own := s.group(s.C)
	s.Remove("security-groups", senders)
	k.heardBy("a", "one prefix")
	edit("remove_addresses", "10.0.0.8/29")
	k.heardBy("", "none")
	s.Update("ports", s.A, `"security_groups": [], "port_security_enabled": false`)
	k.heardBy("a", "no port security")

	for _, egress := range own.List("security_group_rules") {
		s.Remove("security-group-rules", egress)
	}
	k.heardBy("", "no egress rule")
}

func TestAMemberIsFollowedToItsNewAddress(t *testing.T) {
	s := newSite(t, "")
	s.allow(s.group(s.A), "tcp", 80, `"remote_group_id": %q`, s.group(s.B))
	s.a.Serve("tcp", 80)
	s.reaches(s.b, "tcp", "10.0.0.11:80", "a")

	s.Update("ports", s.B, `"fixed_ips": [{"ip_address": "10.0.0.22"}]`)
	s.Update("ports", s.C, `"fixed_ips": [{"ip_address": "10.0.0.12"}]`)
	s.misses(s.b, "10.0.0.11:80")
	s.b.IP("address flush dev eth0", "address add 10.0.0.22/24 dev eth0")
	s.c.IP("address flush dev eth0", "address add 10.0.0.12/24 dev eth0")
	s.reaches(s.b, "tcp", "10.0.0.11:80", "a")
	s.misses(s.c, "10.0.0.11:80")
}

func TestTheGatewayChanges(t *testing.T) {
	s := newSite(t, "")
	s.outside.IP("route add 10.0.0.0/24 via 203.0.113.150")
	s.outside.Serve("tcp", 80)
	for _, step := range [][2]string{
		{`"external_fixed_ips": [{"ip_address": "203.0.113.150"}]`, "203.0.113.150"},
		{`"enable_snat": false`, "10.0.0.11"},
		{`"external_fixed_ips": [{"ip_address": "203.0.113.151"}]`, "203.0.113.151"},
	} {
		s.Update("routers", s.Router, `"external_gateway_info": {"network_id": %q, `+step[0]+`}`, s.External)
		greeting, err := s.a.Ask("tcp", "203.0.113.2:80", netlab.Patience)
		require.NoError(t, err, step[0])
		assert.Equal(t, step[1], greeting.Client.String())
	}
}

func TestARoutersPortTakesANewAddress(t *testing.T) {
	s := newSite(t, "")
	s.outside.Serve("tcp", 80)
	s.reaches(s.a, "tcp", "203.0.113.2:80", "outside")

	ports := s.List("ports", "sort_key=device_owner&sort_dir=asc&device_id="+s.Router.String())
	gateway, inside := ports[0], ports[1]
	s.Update("ports", gateway, `"fixed_ips": [{"ip_address": "203.0.113.5"}]`)
	s.Update("ports", inside, `"fixed_ips": [{"ip_address": "10.0.0.254"}]`)
	s.b.IP("route replace default via 10.0.0.254")
	s.settle()
	greeting, err := s.b.Ask("tcp", "203.0.113.2:80", netlab.Patience)
	require.NoError(t, err)
	assert.Equal(t, "203.0.113.5", greeting.Client.String())
	s.misses(s.c, "203.0.113.2:80") // It still asks for the old address.
}
