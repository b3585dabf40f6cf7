package router

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/flowpact/flowpact/module"
)

const memoFormat = "%s %q %d %q"

func (at location) memo() string { return fmt.Sprintf(memoFormat, at.mac, at.port, at.key, at.host) }

func locationIn(memo string) (at location, ok bool) {
	var mac, host string
	_, err := fmt.Sscanf(memo, memoFormat, &mac, &at.port, &at.key, &host)
	at.host, _ = netip.ParseAddr(host) // Only a tunnel has one.
	ok = err == nil && at.mac.UnmarshalText([]byte(mac)) == nil
	return at, ok
}

// Recover implements [module.Recoverer].
func (x *reactor) Recover(rules []module.Learnt) {
	resolvers := map[string]*resolver{}
	probers := map[string]*prober{}
	for _, a := range x.agents {
		for _, route := range a.prober.routes {
			probers[route.id] = a.prober
		}
		for id := range a.resolver.lookups {
			resolvers[id] = a.resolver
		}
	}
	now := time.Now()
	for _, rule := range rules {
		if p := probers[rule.Refines]; p != nil {
			p.recover(rule)
		} else if r := resolvers[rule.Refines]; r == nil || !r.recover(rule, now) {
			x.announcer.sw.Forget(rule.Key)
		}
	}
}

// recover takes a rule's neighbour back, if it can still be where it was. It is asked for again a lifetime later.
func (r *resolver) recover(rule module.Learnt, now time.Time) bool {
	via := r.lookups[rule.Refines]
	address, err := netip.ParseAddr(strings.TrimPrefix(rule.Key, via.id+" "))
	at, located := locationIn(rule.Memo)
	if at.vlan = via.on.vlan; err != nil || !located || !via.on.reaches(at.outPort) {
		return false
	}
	h := host{via.on.name, address}
	n := r.neighbors[h]
	if n == nil {
		r.makeRoom()
		n = &neighbor{confirmed: now, learnt: map[string]time.Time{}}
		r.place(h, n, at)
		r.expireLater(h, n, now)
	}
	if n.location == at {
		n.learnt[via.id] = now
	}
	return n.location == at
}
