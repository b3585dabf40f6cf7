package ovstest

import (
	"fmt"
	"slices"
	"strings"
)

// BridgeOptions describes a new bridge. Every field is optional.
type BridgeOptions struct {
	DatapathID  uint64
	Description string
	// Ports are numbered from 1. Their names must be unique in the lab.
	Ports []string
}

// Bridge is an OpenFlow 1.3 switch in a Lab. It starts with no flows.
type Bridge struct {
	Name string

	lab      *Lab
	ports    []*port
	lastPort uint32
}

// Bridge adds a bridge.
func (l *Lab) Bridge(name string, options BridgeOptions) *Bridge {
	l.t.Helper()
	b := &Bridge{Name: name, lab: l}
	args := []string{
		"add-br", name, "--", "set", "Bridge", name,
		"datapath_type=dummy", "protocols=OpenFlow13", "fail_mode=secure", "other_config:disable-in-band=true",
	}
	if options.DatapathID != 0 {
		args = append(args, fmt.Sprintf("other_config:datapath-id=%016x", options.DatapathID))
	}
	if options.Description != "" {
		args = append(args, fmt.Sprintf("other_config:dp-desc=%q", options.Description))
	}
	for _, port := range options.Ports {
		args = append(args, b.newPort(port)...)
	}
	l.Vsctl(args...)
	return b
}

// newPort records a port and returns the ovs-vsctl arguments that create it.
func (b *Bridge) newPort(name string) []string {
	return append([]string{"--", "add-port", b.Name, name}, b.newInterface(name)...)
}

func (b *Bridge) newInterface(name string) []string {
	b.lastPort++
	p := &port{name: name, number: b.lastPort, capture: b.lab.Path(fmt.Sprintf("%s.%d.pcap", b.Name, b.lastPort))}
	b.ports = append(b.ports, p)
	return []string{
		"--", "set", "Interface", name,
		"type=dummy", fmt.Sprint("ofport_request=", p.number), fmt.Sprintf("options:tx_pcap=%q", p.capture),
	}
}

// AddPort adds a port and returns its number, which no port has had before. More
// arguments of ovs-vsctl may follow, from a "--" on, to be part of the same change.
func (b *Bridge) AddPort(name string, more ...string) uint32 {
	b.lab.t.Helper()
	b.lab.Vsctl(append(b.newPort(name), more...)...)
	return b.lastPort
}

// AddBond adds a bond of two members, with settings such as "bond_mode=balance-slb".
func (b *Bridge) AddBond(name, first, second string, settings ...string) {
	b.lab.t.Helper()
	b.lab.Vsctl(slices.Concat([]string{"add-bond", b.Name, name, first, second}, settings, b.newInterface(first), b.newInterface(second))...)
}

// DelPort deletes a port.
func (b *Bridge) DelPort(name string) {
	b.lab.t.Helper()
	b.lab.Vsctl("del-port", b.Name, name)
	b.ports = slices.DeleteFunc(b.ports, func(p *port) bool { return p.name == name })
}

// PortNumber returns the OpenFlow number of a port.
func (b *Bridge) PortNumber(name string) uint32 {
	b.lab.t.Helper()
	i := slices.IndexFunc(b.ports, func(p *port) bool { return p.name == name })
	if i < 0 {
		b.lab.t.Fatalf("bridge %s has no port %s", b.Name, name)
	}
	return b.ports[i].number
}

// Connect points the bridge at controllers, such as "tcp:127.0.0.1:6653" or
// "unix:PATH", and does not wait for the connection. A lost one is retried
// every second. A bridge that had no controller loses its flows and groups.
func (b *Bridge) Connect(targets ...string) {
	b.lab.t.Helper()
	var args, ids []string
	for i, target := range targets {
		if strings.HasPrefix(target, "unix:") && !strings.HasPrefix(target, "unix:"+b.lab.dir+"/") {
			b.lab.t.Fatalf("Open vSwitch connects only to sockets in its own directory; take the path of %s from Lab.Path", target)
		}
		ids = append(ids, fmt.Sprint("@c", i))
		args = append(args, "--id="+ids[i], "create", "Controller", fmt.Sprintf("target=%q", target), "max_backoff=1000", "connection_mode=out-of-band", "--")
	}
	b.lab.Vsctl(append(args, "set", "Bridge", b.Name, "controller="+strings.Join(ids, ","))...)
}

// Disconnect points the bridge at a controller that never answers, so that it keeps its flows.
func (b *Bridge) Disconnect() {
	b.lab.t.Helper()
	b.Connect("unix:" + b.lab.Path("nobody"))
}

// Ofctl runs "ovs-ofctl COMMAND BRIDGE ARGS..." and returns its output.
func (b *Bridge) Ofctl(command string, args ...string) string {
	b.lab.t.Helper()
	fixed := []string{"-O", "OpenFlow13", "--timeout=60", "-vsyslog:off", command, "unix:" + b.lab.Path(b.Name+".mgmt")}
	return b.lab.run("ovs-ofctl", append(fixed, args...)...)
}

// Flows returns the flows as ovs-ofctl prints them, without counters, sorted.
func (b *Bridge) Flows() []string {
	b.lab.t.Helper()
	return sortedLines(b.Ofctl("dump-flows", "--no-stats"))
}

// Groups returns the groups as ovs-ofctl prints them, sorted.
func (b *Bridge) Groups() []string {
	b.lab.t.Helper()
	return sortedLines(b.Ofctl("dump-groups"))
}

// Meters returns the meters as ovs-ofctl prints them, each on one line, sorted.
func (b *Bridge) Meters() []string {
	b.lab.t.Helper()
	var meters []string
	for _, meter := range strings.Split(b.Ofctl("dump-meters"), "meter=")[1:] {
		meters = append(meters, "meter="+strings.Join(strings.Fields(meter), " "))
	}
	slices.Sort(meters)
	return meters
}

func sortedLines(dump string) []string {
	var lines []string
	for line := range strings.Lines(dump) {
		if !strings.HasPrefix(line, "OFPST_") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	slices.Sort(lines)
	return lines
}
