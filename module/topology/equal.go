package topology

import (
	"reflect"
	"slices"
)

// Equal reports whether two topologies say the same. Either may be nil.
func (t *Topology) Equal(other *Topology) bool {
	if t == nil || other == nil || len(t.Ports) != len(other.Ports) {
		return t == other
	}
	// Ports are too many for reflection.
	for i := range t.Ports {
		if p, q := &t.Ports[i], &other.Ports[i]; !p.EqualButGroups(q) || !slices.Equal(p.Groups, q.Groups) {
			return false
		}
	}
	a, b := *t, *other
	a.Ports, b.Ports = nil, nil
	return reflect.DeepEqual(a, b)
}

// EqualButGroups reports whether two ports differ in no more than their groups.
func (p *Port) EqualButGroups(q *Port) bool {
	return p.ID == q.ID && p.Network == q.Network && p.Interface == q.Interface && p.MAC == q.MAC &&
		p.Disabled == q.Disabled && p.Device == q.Device && p.Project == q.Project && p.Secured == q.Secured &&
		slices.Equal(p.Addresses, q.Addresses) && slices.Equal(p.Pairs, q.Pairs)
}
