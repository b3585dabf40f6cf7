package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

func TestTCPAndUDPShareAPortNumber(t *testing.T) {
	s := newSite(t, "")
	s.open()
	s.a.Serve("tcp", 53)
	s.a.Serve("udp", 53)
	require.Equal(t, "201", s.forward("tcp", "5353", s.A, "53"))
	assert.Equal(t, "201", s.forward("udp", "5353", s.A, "53"))
	assert.Equal(t, "400 BadRequest", s.forward("tcp", "5353", s.B, "53"))
	s.reaches(s.outside, "tcp", "203.0.113.10:5353", "a")
	s.reaches(s.outside, "udp", "203.0.113.10:5353", "a")
}

func TestRangeShapesAndEdges(t *testing.T) {
	s := newSite(t, "")
	s.open()
	require.Equal(t, "201", s.forward("tcp", "9000:9009", s.A, "8000:8009"))
	assert.Equal(t, "400 BadRequest", s.forward("tcp", "9009:9012", s.B, "7000:7003"))
	assert.Equal(t, "201", s.forward("tcp", "9010:9013", s.B, "7000:7003"))
	assert.Equal(t, "201", s.forward("tcp", "9100:9103", s.B, "80"))
	assert.Equal(t, "400 BadRequest", s.forward("tcp", "9200", s.B, "90:93"))
	assert.Equal(t, "400 BadRequest", s.forward("tcp", "9300:9303", s.B, "100:102"))

	s.a.Serve("tcp", 8004)
	s.reaches(s.outside, "tcp", "203.0.113.10:9004", "a")
	s.b.Serve("tcp", 7000)
	s.reaches(s.outside, "tcp", "203.0.113.10:9010", "b")
	s.b.Serve("tcp", 80)
	for port := 9100; port <= 9103; port++ {
		s.reaches(s.outside, "tcp", fmt.Sprint("203.0.113.10:", port), "b")
	}
	s.misses(s.outside, "203.0.113.10:8999")
	s.misses(s.outside, "203.0.113.10:9104")
}

func TestAPortHasAFloatingIPOrForwardings(t *testing.T) {
	s := newSite(t, `"distributed": true`)
	s.open()
	g := s.Create("floatingips", `"floating_network_id": %q, "port_id": %q`, s.External, s.A)
	h := s.Create("floatingips", `"floating_network_id": %q`, s.External)
	require.Equal(t, "201", s.forward("tcp", "2222", s.B, "22"))

	assert.Equal(t, "409 PortHasBindingFloatingIP", s.forward("tcp", "2223", s.A, "22"))
	assert.Equal(t, "400 PortHasPortForwarding",
		s.Do(http.MethodPut, "floatingips/"+h.String(), neutrontest.Wrap("floatingips", `"port_id": %q`), s.B).Outcome())
	s.a.Serve("tcp", 22)
	s.b.Serve("tcp", 22)
	s.reaches(s.outside, "tcp", g.Text("floating_ip_address")+":22", "a")
	s.reaches(s.outside, "tcp", "203.0.113.10:2222", "b")
}

func TestForwardingsReturnWithTheRouter(t *testing.T) {
	s := newSite(t, "")
	s.open()
	s.a.Serve("tcp", 22)
	require.Equal(t, "201", s.forward("tcp", "2222", s.A, "22"))
	s.reaches(s.outside, "tcp", "203.0.113.10:2222", "a")
	s.Update("routers", s.Router, `"admin_state_up": false`)
	s.misses(s.outside, "203.0.113.10:2222")
	s.Update("routers", s.Router, `"admin_state_up": true`)
	s.reaches(s.outside, "tcp", "203.0.113.10:2222", "a")
}

func TestGroupsFilterWhatIsForwarded(t *testing.T) {
	s := newSite(t, "")
	s.allow(s.group(s.A), "tcp", 22, `"remote_ip_prefix": "203.0.113.2/32"`)
	s.a.Serve("tcp", 22)
	s.a.Serve("tcp", 23)
	require.Equal(t, "201", s.forward("tcp", "2222:2223", s.A, "22:23"))
	s.reaches(s.outside, "tcp", "203.0.113.10:2222", "a")
	s.misses(s.outside, "203.0.113.10:2223")

	s.outside.Serve("tcp", 80)
	s.reaches(s.a, "tcp", "203.0.113.2:80", "outside")
}
