package switchd

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/switchport"
)

// Interfaces returns those that a switch has now. While its database cannot be
// read, they are taken to be as they were last known.
func Interfaces(sw *ofconn.Switch, databases *ovsdb.Directory, lastKnown []switchport.Interface) []switchport.Interface {
	var reported []switchport.Interface
	for _, port := range sw.Ports() {
		reported = append(reported, switchport.Interface{Number: port.Number, Name: port.Name, Up: port.Up})
	}
	if bridge, err := databases.Switch(sw.ID()); err == nil {
		return switchport.Describe(reported, bridge.Interfaces, true)
	}
	return switchport.Describe(reported, lastKnown, false)
}

// PortsChanged has the switch's ports bound to their names again.
func (d *Datapath) PortsChanged() { d.portsChanged.raise() }

func (d *Datapath) followPorts() {
	old := d.view.Load()
	interfaces := Interfaces(d.sw, d.config.Databases, old.interfaces)
	if slices.Equal(interfaces, old.interfaces) {
		return
	}
	s := d.prepare(old.chain, interfaces, true)
	var err error
	if d.Behind() == nil {
		err = d.sw.Apply(d.life, s.delta(&s.local))
	}
	d.switchTo(s)
	if err != nil {
		d.fallBehind(err)
	}
	for _, name := range wentDown(old.interfaces, interfaces) {
		for _, r := range s.view.reactors {
			r.tellPortDown(name)
		}
	}
}

// wentDown names the ports that have lost their link or left.
func wentDown(before, after []switchport.Interface) (names []string) {
	now := switchport.Ports(after)
	for name, was := range switchport.Ports(before) {
		is := now[name]
		stays := slices.ContainsFunc(was, func(i switchport.Interface) bool {
			return slices.ContainsFunc(is, func(other switchport.Interface) bool { return other.Number == i.Number })
		})
		if !stays || switchport.IsUp(was) && !switchport.IsUp(is) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Interfaces returns those that the switch's flows were last bound to.
func (d *Datapath) Interfaces() []switchport.Interface { return d.view.Load().interfaces }

// Output returns the actions that send a packet out of a port, past the chain.
func (d *Datapath) Output(port string) (wire.Actions, error) {
	actions, present := d.view.Load().binding.Output(port)
	if !present {
		return "", fmt.Errorf("the switch has no port %q", port)
	}
	return actions, nil
}

// MissingPorts returns the names in the chain's rules that not exactly one port has.
func (d *Datapath) MissingPorts() []string { return d.view.Load().binding.Missing }

// EdgeFlows counts the flows that fit the chain to this switch's ports and zones.
func (d *Datapath) EdgeFlows() int {
	v := d.view.Load()
	return len(v.edge) + len(v.epoch)
}

// Recirculations is [compile.Program.Recirculations] for the switch's chain.
func (d *Datapath) Recirculations() (all, some int) {
	return d.view.Load().chain.Program.Recirculations()
}
