package traffic_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// Both bridges track each packet. The first of each connection visits the controller, for its backend and for its neighbour.
func TestNoPacketIsLostAcrossAPatchPort(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1, 2)
	target := strings.TrimSpace(s.sw.Vsctl("get-controller", netlab.Bridge))
	s.sw.Vsctl("add-br", "inner", "--", "set", "Bridge", "inner", "datapath_type="+netlab.DatapathType(), "fail_mode=secure",
		"other_config:disable-in-band=true", "--", "set-controller", "inner", target,
		"--", "add-port", "inner", "up", "--", "set", "Interface", "up", "type=patch", "options:peer=down",
		"--", "add-port", netlab.Bridge, "down", "--", "set", "Interface", "down", "type=patch", "options:peer=up",
		"--", "del-port", "s1", "--", "add-port", "inner", "s1")
	ovstest.WaitFor(t, "the second bridge", func() bool {
		list, err := s.controller.Client.Switches(t.Context())
		require.NoError(t, err)
		return len(list.Switches) == 2 && !slices.ContainsFunc(list.Switches, func(sw client.Switch) bool { return !sw.InSync })
	})
	outer := func(d document) document {
		return document{d.name, strings.Replace(d.text, "spec:", "switches: sw, spec:", 1)}
	}
	s.run(doc("firewall", 300, "default: deny, rules: {action: allow, protocol: udp, ports: 514}"),
		outer(balancer("method: round-robin", "10.0.1.1, 10.0.1.2")), outer(router("down", isolated)), l2)

	for _, backend := range []string{"10.0.1.1:514", "10.0.1.2:514"} {
		conn, server := dialUDP(t, c, "10.0.9.9:514"), s1.ListenUDP(backend)
		deliver(t, conn, server, []byte("request"))
		_, err := server.WriteTo([]byte("reply"), conn.LocalAddr())
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(netlab.Patience)))
		_, err = conn.Read(make([]byte, 100))
		require.NoError(t, err)
	}
}
