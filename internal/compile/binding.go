package compile

import (
	"maps"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// Switch is what a program needs to know of one switch.
type Switch struct {
	// ID is its datapath id.
	ID uint64
	// Interfaces are in order of number.
	Interfaces []switchport.Interface
	// Zone and Zone+1 are its conntrack zones. Bridges of one ovs-vswitchd must not share them.
	Zone uint16
	// Zones gives the first zone of such a pair for each key of [Program.Zones].
	Zones map[string]uint16
	// MACTable is as the chain asks for it.
	MACTable module.MACTable
}

// A Binding ties the names in a program to the ports of one switch. It never changes.
type Binding struct {
	// Flows are those that only this switch has.
	Flows []wire.Flow
	// Missing lists the names in rules that no port has. Output to them has no flow, and so drops.
	Missing []string
	// Closed lists the interfaces that let nothing in, because their cut names leave it unclear
	// whether rules mean them.
	Closed []switchport.Interface
	// Absorbed lists the members that rules name although they name the bond too.
	// Their packets come in by the bond.
	Absorbed []switchport.Interface
	// Blind says that the flows switch frames themselves, and know nothing of the bridge's VLANs and bonds.
	Blind bool
	// Unswitched lists the interfaces that those flows leave out, as they cannot stack tags.
	Unswitched []switchport.Interface

	zone  uint16
	ports map[fs.Value]*boundPort
	// inPorts maps each interface's number to the port that its packets come in by.
	inPorts map[uint32]*boundPort
}

// A boundPort is an interface or a bond.
type boundPort struct {
	name string
	// id is its value in the port registers.
	id      uint32
	named   bool
	members []switchport.Interface
}

// Bind returns the binding of a program to a switch.
func (p *Program) Bind(sw Switch) *Binding {
	b := &Binding{zone: sw.Zone, ports: map[fs.Value]*boundPort{}, inPorts: map[uint32]*boundPort{}}
	ports, spareID := switchport.Ports(sw.Interfaces), uint32(firstPortID+MaxPorts)
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		value := fs.PortValue(name)
		port := &boundPort{name: name, members: ports[name]}
		switch port.id, port.named = p.ports.ids[value]; {
		case port.named:
		case port.isBond():
			spareID-- // The ids of names count up from the other end.
			port.id = spareID
		default:
			port.id = port.members[0].Number & 0xffff
		}
		b.ports[value] = port
	}
	guarded := false
	for value := range p.ports.ids {
		if guarded = guarded || lang.IsSwitchPort(value); lang.IsSwitchPort(value) && b.ports[value] == nil {
			b.Missing = append(b.Missing, fs.PortName(value))
		}
	}
	slices.Sort(b.Missing)
	b.findInPorts(sw.Interfaces)
	if len(p.stages) > 0 {
		b.Flows = slices.Concat(p.zoneFlows(sw), b.ingressFlows(sw, guarded), b.deliveryFlows(), b.bondFlows(sw.Interfaces, p.needs), p.switchingFlows(b, sw))
	}
	return b
}

func (b *Binding) port(name string) *boundPort { return b.ports[fs.PortValue(name)] }

func (b *Binding) findInPorts(interfaces []switchport.Interface) {
	// A name that OpenFlow has cut may be that of a missing port, and a rule may name a port by its cut name.
	cutMissing, missing := map[string]bool{}, map[string]bool{}
	for _, name := range b.Missing {
		cutMissing[switchport.OpenFlowName(name)], missing[name] = true, true
	}
	for _, i := range interfaces {
		own, bond := b.port(i.Name), b.port(i.Bond.Name)
		switch {
		case bond != nil && (bond.named || !slices.ContainsFunc(bond.members, b.isNamed)):
			if b.inPorts[i.Number] = bond; own != bond && b.isNamed(i) {
				b.Absorbed = append(b.Absorbed, i)
			}
		case !b.isNamed(i) && (i.MaybeCut && cutMissing[i.Name] || missing[switchport.OpenFlowName(i.Name)]):
			b.Closed = append(b.Closed, i)
		case own != nil:
			b.inPorts[i.Number] = own
		default: // The interface shares its name with another, and no rule uses that name.
			b.inPorts[i.Number] = &boundPort{name: i.Name, id: i.Number, members: []switchport.Interface{i}}
		}
	}
}

func (b *Binding) isNamed(i switchport.Interface) bool {
	port := b.port(i.Name)
	return port != nil && port.named
}

// InPort returns the name of the port that an interface's packets come in by.
func (b *Binding) InPort(number uint32) (name string, known bool) {
	if port := b.inPorts[number]; port != nil {
		return port.name, true
	}
	return "", false
}

// Output returns the actions that send a packet straight out of a port, without running the chain.
func (b *Binding) Output(name string) (actions wire.Actions, present bool) {
	if port := b.port(name); port != nil {
		return port.output(), true
	}
	return "", false
}

func useZones(first uint16) wire.Actions {
	return wire.Set(regZones, wire.Uint(uint64(first+1)<<16|uint64(first)))
}

func (p *Program) zoneFlows(sw Switch) (l flowList) {
	for _, name := range slices.SortedFunc(maps.Keys(p.ports.ids), fs.Value.Compare) {
		if first, ok := sw.Zones[lang.Name(name)]; ok && lang.IsZone(name) {
			l.add(tableZones, 1, useZones(first), 0, wire.Exact(regArgument, wire.Uint(uint64(p.ports.ids[name]))))
		}
	}
	return l
}

// ingressFlows give each packet the id of its input port. Once rules name ports, a
// number that the controller has not seen lets nothing in: it may be one of those
// ports, plugged in again while the controller was away.
func (b *Binding) ingressFlows(sw Switch, guarded bool) (l flowList) {
	byNumber := wire.Move(wire.InPort16, 0, regInPort, 0, 16) + useZones(sw.Zone)
	if guarded {
		l.add(tableIngress, priorityMiss, "", 0)
		l.add(tableIngress, 1, byNumber, tableTrack, wire.Exact(wire.InPort16, wire.Uint(noPort))) // packets from the loop port
	} else {
		l.add(tableIngress, priorityMiss, byNumber, tableTrack)
	}
	l[0].Cookie = sw.ID
	for _, i := range sw.Interfaces {
		if port := b.inPorts[i.Number]; port != nil && (guarded || port.isBond()) {
			enter := wire.Set(regInPort, wire.Uint(uint64(port.id))) + port.markBackup() + useZones(sw.Zone)
			l.add(tableIngress, 1, enter, tableTrack, inPort(i.Number))
		}
	}
	return l
}

// MadeFor returns the datapath id that a switch had when it was given a flow. Only the ingress
// table's miss flow records the id. A bridge keeps its flows when its id changes.
func MadeFor(f wire.Flow) (id uint64, records bool) {
	return f.Cookie, f.Table == tableIngress && f.Priority == priorityMiss && f.Match == "" && f.Cookie != 0
}

func inPort(number uint32) wire.Term { return wire.Exact(wire.InPort, wire.Uint(uint64(number))) }

func toPort(id uint32) wire.Term { return wire.Exact(regOutPort, wire.Uint(uint64(id))) }

func (b *Binding) deliveryFlows() (l flowList) {
	for _, value := range slices.SortedFunc(maps.Keys(b.ports), fs.Value.Compare) {
		switch port := b.ports[value]; {
		case port.isBond():
			l.add(tableDeliver, 1, wire.Resubmit(tableAdmit)+wire.Resubmit(tableBonds), 0, toPort(port.id))
		case port.named:
			l.add(tableDeliver, 1, wire.Resubmit(tableAdmit)+port.output(), 0, toPort(port.id))
		}
	}
	return l
}
