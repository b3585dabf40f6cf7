package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A bridge is the one bridge of a private Open vSwitch with the dummy datapath.
// Both sides of a comparison get the same.
type bridge struct {
	*ovstest.Bridge
	t   *trial
	lab *ovstest.Lab
	// connections counts those that have been opened.
	connections uint16
}

// startLab starts a switch with the stock settings, in place of those that suit tests.
func (t *trial) startLab() *ovstest.Lab {
	lab := ovstest.Start(t)
	lab.Vsctl("clear", "Open_vSwitch", ".", "other_config")
	return lab
}

// startBridge makes one with some ports whose frames are captured.
func (t *trial) startBridge(captured ...string) *bridge {
	lab := t.startLab()
	b := &bridge{Bridge: lab.Bridge("br-int", ovstest.BridgeOptions{Ports: captured}), t: t, lab: lab}
	lab.Vsctl("set", "Bridge", b.Name, "protocols=OpenFlow13,OpenFlow15")
	return b
}

// batch is how many ports one command deals with.
const batch = 500

// plug adds those of some ports that the bridge lacks, and names all for OVN.
func (b *bridge) plug(ports ...string) {
	for some := range slices.Chunk(ports, batch) {
		var args []string
		for _, port := range some {
			args = append(args, "--", "--may-exist", "add-port", b.Name, port, "--", "set", "Interface", port, "type=dummy", "external_ids:iface-id="+port)
		}
		b.lab.Vsctl(args...)
	}
}

// command is one of Open vSwitch's or OVN's, for this switch.
func (b *bridge) command(program string, args ...string) *exec.Cmd {
	cmd := ovstest.Command(program, append([]string{"-vsyslog:off"}, args...)...)
	dir := b.lab.Path("")
	cmd.Env = slices.Concat(os.Environ(), b.lab.Env(), []string{
		"OVN_RUNDIR=" + dir, "OVN_LOGDIR=" + dir, "OVN_DBDIR=" + dir, "OVN_SYSCONFDIR=" + dir, "OVN_NB_DAEMON=",
		"OVN_NB_DB=unix:" + b.lab.Path("nb.sock"), "OVN_SB_DB=unix:" + b.lab.Path("sb.sock"),
	})
	return cmd
}

// bundle times an ovs-ofctl command that makes one bundle, and looks up no names.
func (b *bridge) bundle(command, argument string) float64 {
	return b.t.execute(b.command("ovs-ofctl", "-O", "OpenFlow13", "--no-names", "--bundle", command, "unix:"+b.lab.Path(b.Name+".mgmt"), argument))
}

// count returns how many flows are at least as narrow as a match.
func (b *bridge) count(match string) float64 {
	return b.t.numberAfter("flow_count=", b.Ofctl("dump-aggregate", "--no-names", match))
}

// A size is what a bridge holds.
type size struct{ flows, groups float64 }

func (b *bridge) size() size { return size{b.count(""), float64(len(b.Groups()))} }

var destinationPort = regexp.MustCompile(`tp_dst=(\d+)`)

// tcpPorts returns the destination ports that flows name.
func (b *bridge) tcpPorts() map[string]bool {
	ports := map[string]bool{}
	for _, found := range destinationPort.FindAllStringSubmatch(b.Ofctl("dump-flows", "--no-names", "tcp"), -1) {
		ports[found[1]] = true
	}
	return ports
}

var source = regexp.MustCompile(`nw_src=([\d.]+)(/\d+\b)?`)

// countFrom returns how many flows name an address as a source, alone or in a part of its /24.
func (b *bridge) countFrom(address netip.Addr) (n int) {
	around := netip.PrefixFrom(address, 24).Masked()
	for _, found := range source.FindAllStringSubmatch(b.Ofctl("dump-flows", "--no-names", "ip,nw_src="+around.String()), -1) {
		if prefix, err := netip.ParsePrefix(found[1] + found[2]); found[1] == address.String() || err == nil && prefix.Contains(address) {
			n++
		}
	}
	return n
}

// host is the machine with an IPv4 address, of which its MAC is made.
func host(address netip.Addr) ovstest.Host {
	return ovstest.Host{MAC: append(net.HardwareAddr{0x0a, 0}, address.AsSlice()...), IP: address}
}

// connect sends a SYN, and tells where it left and for what: "p0 10.0.0.1:80", or "" if it was dropped.
func (b *bridge) connect(port string, from, to ovstest.Host, toPort int) string {
	var ways []string
	for _, output := range b.syn(port, from, to, toPort) {
		ways = append(ways, fmt.Sprint(output.port, " ", output.to))
	}
	return strings.Join(ways, ", ")
}

// A delivery is a SYN as it has left the switch.
type delivery struct {
	port, mac string
	to        netip.AddrPort
}

// syn opens a new connection.
func (b *bridge) syn(port string, from, to ovstest.Host, toPort int) (deliveries []delivery) {
	b.lab.Appctl("revalidator/purge")
	b.connections++
	for _, output := range b.Send(port, ovstest.TCP(from, to, 1024+b.connections, uint16(toPort), ovstest.SYN)) {
		packet := output.Packet()
		if tcp, is := packet.TransportLayer().(*layers.TCP); is {
			address, _ := netip.AddrFromSlice(packet.NetworkLayer().NetworkFlow().Dst().Raw())
			deliveries = append(deliveries, delivery{output.Port, packet.LinkLayer().LinkFlow().Dst().String(), netip.AddrPortFrom(address, uint16(tcp.DstPort))})
		}
	}
	return deliveries
}

// nth returns the address that is n after another.
func nth(base string, n int) netip.Addr {
	bytes := netip.MustParseAddr(base).As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+uint32(n))
	return netip.AddrFrom4(bytes)
}

// growth makes a change, and returns its time and what it added. The switch must not change
// again while settle runs, or the change had not been committed when its time was taken.
func (b *bridge) growth(change func() float64, settle func()) (took float64, added size) {
	settle()
	before := b.size()
	took = change()
	after := b.size()
	settle()
	require.Equal(b.t, after, b.size(), "the switch went on changing after the change was reported as done")
	return took, size{after.flows - before.flows, after.groups - before.groups}
}
