package ovstest_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	alice  = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	bob    = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	alice6 = ovstest.NewHost("02:00:00:00:00:01", "fd00::1")
	bob6   = ovstest.NewHost("02:00:00:00:00:02", "fd00::2")
)

func newBridge(t testing.TB) *ovstest.Bridge {
	t.Helper()
	return ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3"}})
}

func TestSendReturnsWhatLeft(t *testing.T) {
	br := newBridge(t)
	frame := ovstest.UDP(alice, bob, 1000, 53, []byte("query"))
	assert.Empty(t, br.Flows())
	assert.Empty(t, br.Send("p1", frame))

	br.Ofctl("add-flow", "udp actions=output:3,set_field:10.0.0.9->ip_dst,output:2")
	rewritten := ovstest.UDP(alice, ovstest.NewHost("02:00:00:00:00:02", "10.0.0.9"), 1000, 53, []byte("query"))
	assert.Equal(t, []ovstest.Output{{Port: "p2", Frame: rewritten}, {Port: "p3", Frame: frame}}, br.Send("p1", frame))
	assert.Contains(t, br.Ofctl("dump-flows"), "n_packets=1,")
}

func TestSendMeetsTheCurrentFlows(t *testing.T) {
	br := newBridge(t)
	frame := ovstest.TCP(alice, bob, 1000, 80, ovstest.SYN)
	br.Ofctl("add-flow", "ip actions=ct(table=1)")
	for i := range 30 {
		port := 2 + i%2
		br.Ofctl("add-flow", fmt.Sprint("table=1 actions=output:", port))
		for range 30 {
			require.Equal(t, []string{fmt.Sprint("p", port)}, ovstest.Ports(br.Send("p1", frame)))
		}
	}
}

func TestFramesSatisfyTheConnectionTracker(t *testing.T) {
	br := newBridge(t)
	for _, ip := range []string{"ip", "ipv6"} {
		br.Ofctl("add-flow", ip+" actions=ct(table=1)")
		br.Ofctl("add-flow", "table=1,ct_state=+new-inv,"+ip+" actions=ct(commit),output:2")
	}
	br.Ofctl("add-flow", "table=1,ct_state=+est-new-inv actions=output:3")

	for name, frames := range map[string][][]byte{
		"tcp": {
			ovstest.TCP(alice, bob, 1000, 80, ovstest.SYN),
			ovstest.TCP(bob, alice, 80, 1000, ovstest.SYN|ovstest.ACK),
			ovstest.TCP(alice, bob, 1000, 80, ovstest.ACK),
		},
		"tcp6":  {ovstest.TCP(alice6, bob6, 1000, 80, ovstest.SYN), ovstest.TCP(bob6, alice6, 80, 1000, ovstest.SYN|ovstest.ACK)},
		"udp":   {ovstest.UDP(alice, bob, 1000, 53, nil), ovstest.UDP(bob, alice, 53, 1000, nil)},
		"udp6":  {ovstest.UDP(alice6, bob6, 1000, 53, nil), ovstest.UDP(bob6, alice6, 53, 1000, nil)},
		"icmp":  {ovstest.ICMP(alice, bob, 8, 0), ovstest.ICMP(bob, alice, 0, 0)},
		"icmp6": {ovstest.ICMP(alice6, bob6, 128, 0), ovstest.ICMP(bob6, alice6, 129, 0)},
	} {
		assert.Equal(t, []string{"p2"}, ovstest.Ports(br.Send("p1", frames[0])), "%s is new", name)
		for _, frame := range frames[1:] {
			assert.Equal(t, []string{"p3"}, ovstest.Ports(br.Send("p1", frame)), "%s is established", name)
		}
	}
}

func TestARPFrames(t *testing.T) {
	br := newBridge(t)
	br.Ofctl("add-flow", "arp,arp_op=1,eth_dst=ff:ff:ff:ff:ff:ff,arp_spa=10.0.0.1,arp_tpa=10.0.0.2 actions=output:2")
	br.Ofctl("add-flow", "arp,arp_op=2,arp_sha=02:00:00:00:00:02,arp_tha=02:00:00:00:00:01 actions=output:1")
	assert.Equal(t, []string{"p2"}, ovstest.Ports(br.Send("p1", ovstest.ARPRequest(alice, bob.IP))))
	assert.Equal(t, []string{"p1"}, ovstest.Ports(br.Send("p2", ovstest.ARPReply(bob, alice))))
}

func TestPortsComeAndGo(t *testing.T) {
	br := newBridge(t)
	br.Ofctl("add-flow", "actions=ALL")
	br.DelPort("p2")
	assert.EqualValues(t, 4, br.AddPort("p2"))
	assert.EqualValues(t, 4, br.PortNumber("p2"))
	assert.Equal(t, []string{"p3", "p2"}, ovstest.Ports(br.Send("p1", ovstest.ICMP(alice, bob, 8, 0))))
}

func TestWaitSeesFramesFromAController(t *testing.T) {
	br := newBridge(t)
	frame := ovstest.ICMP(alice, bob, 8, 0)
	br.Ofctl("packet-out", "in_port=controller packet="+hex.EncodeToString(frame)+" actions=output:3")
	assert.Equal(t, []ovstest.Output{{Port: "p3", Frame: frame}}, br.Wait(1))
	assert.Empty(t, br.Outputs())
}

func TestLabLeavesNothingBehind(t *testing.T) {
	var dir string
	var pids []int
	t.Run("lab", func(t *testing.T) {
		lab := ovstest.Start(t)
		dir = lab.Path("")
		for _, name := range []string{"ovsdb-server.pid", "ovs-vswitchd.pid"} {
			text, err := os.ReadFile(lab.Path(name))
			require.NoError(t, err)
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			require.NoError(t, err)
			pids = append(pids, pid)
		}
	})
	assert.NoDirExists(t, dir)
	for _, pid := range pids {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}

func BenchmarkSend(b *testing.B) {
	br := newBridge(b)
	br.Ofctl("add-flow", "actions=output:2")
	frame := ovstest.TCP(alice, bob, 1000, 80, ovstest.SYN)
	for b.Loop() {
		require.Len(b, br.Send("p1", frame), 1)
	}
}
