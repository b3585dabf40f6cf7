package tenant

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/modules/secgroup"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A baseChain is a host's transactions without the rules of groups. It is most of
// their text, and the most frequent changes leave it as it is.
type baseChain struct {
	topology     *topology.Topology
	fabric       module.Fabric
	layout       *network.Layout
	host         string
	transactions [steps]*module.Transaction
	security     *secgroup.PortSecurity
	routers      router.Part
}

// baseChains holds the latest base chain of each host.
type baseChains struct {
	mu     sync.Mutex
	byHost map[string]*baseChain
}

// latest returns that of a host, or else an empty one.
func (ws *baseChains) latest(here module.Host) *baseChain {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return cmp.Or(ws.byHost[here.ID], &baseChain{})
}

func (ws *baseChains) keep(w *baseChain) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byHost == nil {
		ws.byHost = map[string]*baseChain{}
	}
	if w.host != "" {
		maps.DeleteFunc(ws.byHost, func(id string, old *baseChain) bool {
			return id != "" && !old.fabric.Same(w.fabric) && !slices.ContainsFunc(w.fabric.Hosts, func(host module.Host) bool { return host.ID == id })
		})
	}
	ws.byHost[w.host] = w
}

// fits reports whether t differs from the base chain's topology only in the rules of
// groups, and in the groups of ports that are not here.
func (w *baseChain) fits(t *topology.Topology, here module.Host, fabric module.Fabric) bool {
	old := w.topology
	if old == nil || !w.fabric.Same(fabric) || len(old.Ports) != len(t.Ports) {
		return false
	}
	for i := range t.Ports {
		a, b := &old.Ports[i], &t.Ports[i]
		if !a.EqualButGroups(b) {
			return false
		}
		if !slices.Equal(a.Groups, b.Groups) && w.layout.IsOn(a.ID, here) {
			return false
		}
	}
	return slices.EqualFunc(old.Groups, t.Groups, func(a, b topology.SecurityGroup) bool { return a.ID == b.ID && a.Stateless == b.Stateless }) &&
		reflect.DeepEqual(old.Networks, t.Networks) && reflect.DeepEqual(old.Routers, t.Routers)
}
