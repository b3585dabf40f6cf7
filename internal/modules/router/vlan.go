package router

import (
	"encoding/binary"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// A vlan is the tag of an interface's frames, or 0 if they have none.
type vlan uint16

// A taggedPort is one VLAN of a port.
type taggedPort struct {
	name module.PortName
	vlan vlan
}

const (
	vlanTCI module.Field[uint32] = "vlan.tci"
	vlanID  module.Field[uint32] = "vlan.vid"

	tagPresent = 0x1000
	// A tag stands after the two MACs, and starts with this type.
	tagAt, tagSize, tagType = 12, 4, 0x8100
)

func (v vlan) match() module.Match {
	if v == 0 {
		return module.Not(module.Tagged)
	}
	return vlanID.Is(uint32(v))
}

func (v vlan) set() module.Actions {
	if v == 0 {
		return vlanTCI.Set(0)
	}
	return vlanTCI.Set(tagPresent | uint32(v))
}

// tagOn tells an interface's frames from those of others on one of its ports.
func (d *document) tagOn(l *iface, port module.PortName) module.Match {
	if slices.ContainsFunc(d.ifaces, func(other *iface) bool { return other != l && d.hasPort(other, port) }) {
		return l.vlan.match()
	}
	return module.Always
}

// tag returns an untagged frame as it leaves by the port.
func (w outPort) tag(frame []byte) []byte {
	if w.vlan == 0 || len(frame) < tagAt {
		return frame
	}
	return slices.Concat(frame[:tagAt], binary.BigEndian.AppendUint32(nil, tagType<<16|uint32(w.vlan)), frame[tagAt:])
}

func untag(frame []byte) []byte {
	if len(frame) < ethernetHeader+tagSize || binary.BigEndian.Uint16(frame[tagAt:]) != tagType {
		return frame
	}
	return slices.Concat(frame[:tagAt], frame[tagAt+tagSize:])
}
