package router

import (
	"fmt"
	"time"

	"github.com/flowpact/flowpact/module"
)

const (
	// An announcement is made twice, in case one is lost.
	announcements    = 2
	announceInterval = time.Second
	// advertInterval is well within the lifetime that a router advertisement gives.
	advertInterval = 200 * time.Second
)

// A herald says unasked what neighbours must know: that an address has appeared
// or moved to this host, and that there is a router.
type herald struct {
	sw    module.Switch
	cries []*cry
}

// A cry is a frame that is sent more than once.
type cry struct {
	frame []byte
	to    []way
	// epoch differs after an uplink has been down, since the network may have forgotten.
	epoch    uint64
	interval time.Duration
	// left is how many more times it is sent, or below zero for ever.
	left int
	last time.Time
}

func (c *cry) key() string { return fmt.Sprintf("%x %v %d", c.frame, c.to, c.epoch) }

func newHerald(sw module.Switch, instances []*instance) *herald {
	h := &herald{sw: sw}
	for _, r := range instances {
		for _, p := range r.presences {
			for _, c := range p.claims {
				if !c.announced {
					continue
				}
				for _, address := range c.addresses {
					h.cries = append(h.cries, &cry{
						frame: announcement(c.mac, address), to: p.flood, epoch: p.since, interval: announceInterval, left: announcements,
					})
				}
			}
			if p.advert != nil && r.isGateway {
				h.cries = append(h.cries, &cry{frame: p.routerAdvertisement(), to: p.flood, interval: advertInterval, left: -1})
			}
		}
	}
	if h.cries != nil {
		sw.After(0, h.start) // by then it has inherited
	}
	return h
}

// inherit keeps it from repeating what has been said.
func (h *herald) inherit(previous *herald) {
	said := make(map[string]*cry, len(previous.cries))
	for _, c := range previous.cries {
		said[c.key()] = c
	}
	for _, c := range h.cries {
		if before := said[c.key()]; before != nil {
			c.left, c.last = before.left, before.last
		}
	}
}

func (h *herald) start() {
	for _, c := range h.cries {
		if c.last.IsZero() {
			h.utter(c)
		} else {
			h.repeat(c, time.Until(c.last.Add(c.interval)))
		}
	}
}

func (h *herald) utter(c *cry) {
	send(h.sw, c.frame, c.to...)
	c.left, c.last = max(c.left-1, -1), time.Now()
	h.repeat(c, c.interval)
}

func (h *herald) repeat(c *cry, wait time.Duration) {
	if c.left != 0 {
		h.sw.After(wait, func() { h.utter(c) })
	}
}
