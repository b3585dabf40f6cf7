package netlab

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	// Bridge is the name of each switch's OpenFlow bridge.
	Bridge = "br-int"
	// underlayBridge holds the address of a userspace switch's tunnel.
	underlayBridge = "br-phy"
)

// DatapathType returns the datapath_type of the lab's bridges.
func DatapathType() string {
	if ovstest.OnKernel() {
		return "system"
	}
	return "netdev"
}

// A Switch is an Open vSwitch of its own. Its tools find it when they are run in
// its namespace.
type Switch struct {
	*Namespace
	// ID is the datapath id, as 16 hex digits. The switch's description is its name.
	ID string
	// TunnelAddress is set by Tunnel.
	TunnelAddress netip.Addr

	number int
	dir    string
	daemon *Process
	relay  *relay
}

// Switch adds one with no port and no flow.
func (l *Lab) Switch(name string) *Switch {
	l.t.Helper()
	s := &Switch{Namespace: l.Namespace(name).quiet(), number: len(l.switches) + 1, dir: l.path(l.unique("ovs"))}
	s.ID = fmt.Sprintf("%016x", s.number)
	l.switches = append(l.switches, s)
	require.NoError(l.t, os.Mkdir(s.dir, 0o700))
	s.env = []string{"OVS_RUNDIR=" + s.dir, "OVS_LOGDIR=" + s.dir, "OVS_DBDIR=" + s.dir, "OVS_SYSCONFDIR=" + s.dir}

	s.Run("ovsdb-tool", "create", s.file("conf.db"))
	s.Spawn("ovsdb-server", s.file("conf.db"), "--remote=punix:"+s.file("db.sock"), "-vsyslog:off", "-vconsole:warn")
	s.waitForSocket("db.sock")
	// With no room for cached flows, every packet meets the current tables.
	s.Vsctl("--no-wait", "init", "--", "set", "Open_vSwitch", ".", "other_config:flow-limit=0",
		"other_config:n-handler-threads=1", "other_config:n-revalidator-threads=1")
	s.startDaemon()
	s.Vsctl("add-br", Bridge, "--", "set", "Bridge", Bridge, "datapath_type="+DatapathType(), "protocols=OpenFlow13", "fail_mode=secure",
		"other_config:disable-in-band=true", "other_config:datapath-id="+s.ID, fmt.Sprintf("other_config:dp-desc=%q", name))
	return s
}

func (s *Switch) file(name string) string { return filepath.Join(s.dir, name) }

func (s *Switch) startDaemon() {
	s.lab.t.Helper()
	args := []string{"--pidfile", "--unixctl=" + s.file("vswitchd.ctl"), "-vsyslog:off", "-vconsole:warn", "-vofproto_dpif_upcall:console:err"}
	if !ovstest.OnKernel() {
		args = append(args, "--disable-system")
	}
	s.daemon = s.Spawn("ovs-vswitchd", args...)
	s.waitForSocket("vswitchd.ctl")
}

// Crash kills the switch, which stops forwarding and loses its flows and connections.
func (s *Switch) Crash() {
	s.lab.t.Helper()
	s.daemon.Stop()
	if ovstest.OnKernel() {
		s.Run("ovs-dpctl", "flush-conntrack")
		s.Run("ovs-dpctl", "del-dp", "ovs-system")
	}
}

// CacheFlows lets the datapath keep flows, as it does outside tests. It then
// follows a change only after "revalidator/wait".
func (s *Switch) CacheFlows() {
	s.lab.t.Helper()
	s.Vsctl("remove", "Open_vSwitch", ".", "other_config", "flow-limit")
}

// Freeze halts the switch as it is, with its connections open, until Thaw.
func (s *Switch) Freeze() { ovstest.Pause(s.lab.t, s.daemon.process) }

// Thaw lets a frozen switch go on.
func (s *Switch) Thaw() { require.NoError(s.lab.t, s.daemon.process.Signal(syscall.SIGCONT)) }

// Boot starts a switch again after Crash, with the ports and controller that it had.
func (s *Switch) Boot() {
	s.lab.t.Helper()
	s.startDaemon()
	s.waitForSocket(Bridge + ".mgmt")
	if s.TunnelAddress.IsValid() && !ovstest.OnKernel() {
		s.joinUnderlay()
	}
}

// Vsctl runs ovs-vsctl and returns its output, once the switch has made the change.
func (s *Switch) Vsctl(args ...string) string {
	s.lab.t.Helper()
	return s.Run("ovs-vsctl", append([]string{"--timeout=60", "-vsyslog:off"}, args...)...)
}

// Ofctl runs "ovs-ofctl COMMAND BRIDGE ARGS..." and returns its output.
func (s *Switch) Ofctl(command string, args ...string) string {
	s.lab.t.Helper()
	return s.Run("ovs-ofctl", append([]string{"-O", "OpenFlow13", "--timeout=60", "-vsyslog:off", command, Bridge}, args...)...)
}

// Appctl runs an ovs-appctl command, such as "dpctl/dump-conntrack".
func (s *Switch) Appctl(args ...string) string {
	s.lab.t.Helper()
	return s.Run("ovs-appctl", append([]string{"--timeout=60", "-t", s.file("vswitchd.ctl")}, args...)...)
}

// Host adds a host, plugged into a new port.
func (s *Switch) Host(name, port string, options HostOptions) *Host {
	s.lab.t.Helper()
	h := s.host(name, port, options)
	s.Plug(h)
	return h
}

// Unplug removes a host's port from the switch.
func (s *Switch) Unplug(h *Host) {
	s.lab.t.Helper()
	s.Vsctl("del-port", Bridge, h.port)
}

// Plug gives an unplugged host its port again, on this switch or on another.
func (s *Switch) Plug(h *Host) {
	s.lab.t.Helper()
	if h.at != s.Namespace {
		h.at.IP("link set dev " + h.port + " netns " + s.path())
		h.at = s.Namespace
	}
	// The kernel sees the port's frames too, and must not answer them.
	s.IP("link set dev " + h.port + " arp off up")
	s.Vsctl("add-port", Bridge, h.port)
}

// Uplink adds a port that leads to a segment.
func (s *Switch) Uplink(port string, segment *Segment) {
	s.lab.t.Helper()
	segment.join(s.Namespace, port)
	s.Vsctl("add-port", Bridge, port)
}

// Tunnel adds a flow-based port of the kind "geneve" or "vxlan", which reaches
// the tunnels of the lab's other switches, and returns its address.
func (s *Switch) Tunnel(port, kind string) netip.Addr {
	s.lab.t.Helper()
	if s.lab.underlay == nil {
		s.lab.underlay = s.lab.Segment("underlay")
	}
	s.TunnelAddress = netip.AddrFrom4([4]byte{198, 18, 0, byte(s.number)})
	s.lab.underlay.join(s.Namespace, "underlay")
	s.Vsctl("add-port", Bridge, port, "--", "set", "Interface", port, "type="+kind, "options:remote_ip=flow", "options:key=flow")
	if ovstest.OnKernel() {
		s.IP("link set dev underlay arp on", "address add "+netip.PrefixFrom(s.TunnelAddress, 24).String()+" dev underlay")
		return s.TunnelAddress
	}
	s.Vsctl("add-br", underlayBridge, "--", "set", "Bridge", underlayBridge, "datapath_type=netdev",
		fmt.Sprintf("other_config:hwaddr=%q", s.underlayMAC()), "--", "add-port", underlayBridge, "underlay")
	s.joinUnderlay()
	return s.TunnelAddress
}

func (s *Switch) underlayMAC() string { return fmt.Sprintf("02:fe:00:00:00:%02x", s.number) }

// joinUnderlay also tells the switches of each other, as one drops the packet
// that makes it ask for a neighbour.
func (s *Switch) joinUnderlay() {
	s.lab.t.Helper()
	s.waitForSocket(underlayBridge + ".mgmt")
	prefix := netip.PrefixFrom(s.TunnelAddress, 24).String()
	s.IP("address replace "+prefix+" dev "+underlayBridge, "link set dev "+underlayBridge+" up")
	s.waitForRoute()
	for _, other := range s.lab.switches {
		if other != s && other.TunnelAddress.IsValid() && other.listens("vswitchd.ctl") {
			s.Appctl("tnl/neigh/set", underlayBridge, other.TunnelAddress.String(), other.underlayMAC())
			other.Appctl("tnl/neigh/set", underlayBridge, s.TunnelAddress.String(), s.underlayMAC())
		}
	}
}
