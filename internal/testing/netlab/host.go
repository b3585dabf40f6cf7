package netlab

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// HostOptions describes a host's eth0. Every field is optional.
type HostOptions struct {
	MAC string
	// Addresses have prefix lengths, as in "10.0.0.5/24".
	Addresses []string
	// Gateways gives a default route for each family.
	Gateways []string
	MTU      int
}

// A Host is a namespace with a device, eth0, at one end of a cable.
type Host struct {
	*Namespace

	// The cable's other end is the device port in the namespace at.
	port string
	at   *Namespace
}

// host makes a host whose cable ends in a new device of n.
func (n *Namespace) host(name, port string, options HostOptions) *Host {
	n.lab.t.Helper()
	h := &Host{Namespace: n.lab.Namespace(name), port: port, at: n}
	h.Sysctl("net.ipv6.conf.default.accept_dad", "0") // addresses are usable at once
	n.cable(port, h.Namespace, "eth0")
	if !ovstest.OnKernel() {
		// The userspace datapath does not complete checksums that a sender left undone.
		h.Run("ethtool", "--offload", "eth0", "tx", "off")
	}

	link := "link set eth0"
	if options.MAC != "" {
		link += " address " + options.MAC
	}
	if options.MTU != 0 {
		link += fmt.Sprint(" mtu ", options.MTU)
	}
	commands := []string{link + " up"}
	for _, address := range options.Addresses {
		commands = append(commands, "address add "+address+" dev eth0")
	}
	for _, gateway := range options.Gateways {
		commands = append(commands, "route add default via "+gateway+" dev eth0")
	}
	h.IP(commands...)
	return h
}

// cable joins two namespaces by a veth pair. The far end is left down.
func (n *Namespace) cable(device string, far *Namespace, farDevice string) {
	n.lab.t.Helper()
	n.IP(fmt.Sprintf("link add name %s up type veth peer name %s netns %s", device, farDevice, far.path()))
}

// Ping sends echo requests until one is answered, or the timeout, rounded up to
// seconds, has passed.
func (n *Namespace) Ping(address string, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; {
		_, err := n.Try("busybox", "ping", "-c", "1", "-W", "1", address)
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// A Lease holds DHCP options by udhcpc's names: ip, mask (a length), router, dns,
// mtu, lease, serverid, domain, staticroutes and so on.
type Lease map[string]string

// leaseScript is called by udhcpc with the lease in lower-case variables.
const leaseScript = "#!/bin/sh\n[ \"$1\" != bound ] || env | sed -n 's/^[a-z]/lease &/p'\n"

// DHCP gets a lease with BusyBox's client, and gives eth0 its address, MTU and routes.
func (h *Host) DHCP(timeout time.Duration) (Lease, error) {
	h.lab.t.Helper()
	script := h.lab.path(h.lab.unique("lease"))
	// Written by a child, since a fork elsewhere could keep our descriptor open and the script busy.
	h.Run("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, script, leaseScript)
	cmd := h.command("busybox", "udhcpc", "-i", "eth0", "-f", "-q", "-n", "-s", script, "-O", "mtu", "-O", "staticroutes",
		"-T", "1", "-t", fmt.Sprint(max(1, int(timeout.Seconds()))))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	out, err := h.output(cmd)
	if err != nil {
		return nil, err
	}
	lease := Lease{}
	for line := range strings.Lines(out) {
		if option, ok := strings.CutPrefix(strings.TrimSpace(line), "lease "); ok {
			name, value, _ := strings.Cut(option, "=")
			lease[name] = value
		}
	}
	require.NotEmpty(h.lab.t, lease["ip"], "udhcpc succeeded without an address: %s", out)
	h.IP(lease.commands()...)
	return lease, nil
}

func (l Lease) commands() []string {
	commands := []string{"address replace " + l["ip"] + "/" + l["mask"] + " dev eth0"}
	if l["mtu"] != "" {
		commands = append(commands, "link set eth0 mtu "+l["mtu"])
	}
	// By RFC 3442, classless routes take the place of the router option.
	routes := strings.Fields(l["staticroutes"])
	if routers := strings.Fields(l["router"]); len(routes) == 0 && len(routers) > 0 {
		routes = []string{"default", routers[0]}
	}
	for ; len(routes) >= 2; routes = routes[2:] {
		commands = append(commands, "route replace "+routes[0]+" via "+routes[1]+" dev eth0")
	}
	return commands
}
