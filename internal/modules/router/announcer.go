package router

import (
	"fmt"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

const (
	// An announcement is made twice, in case one is lost.
	announcements    = 2
	announceInterval = time.Second
	// advertInterval is well within the lifetime that a router advertisement gives.
	advertInterval = 200 * time.Second
)

// An announcer sends gratuitous ARP and unsolicited advertisements. They tell neighbours that an address has appeared
// or moved to this host, and that there is a router.
type announcer struct {
	sw     module.Switch
	frames []*repeatedFrame
}

// A repeatedFrame is sent at an interval.
type repeatedFrame struct {
	frame []byte
	to    []outPort
	// epoch differs after an uplink has been down, since the network may have forgotten.
	epoch    uint64
	interval time.Duration
	// left is how many more times it is sent, or below zero for ever.
	left int
	last time.Time
}

func (c *repeatedFrame) key() string { return fmt.Sprintf("%x %v %d", c.frame, c.to, c.epoch) }

func newAnnouncer(sw module.Switch, instances []*instance) *announcer {
	a := &announcer{sw: sw}
	for _, r := range instances {
		for _, p := range r.local {
			for _, c := range p.claims {
				if !c.announced {
					continue
				}
				for _, address := range c.addresses {
					a.frames = append(a.frames, &repeatedFrame{
						frame: frames.Announcement(frames.Host{MAC: c.mac, Addr: address}, true), to: p.flood, epoch: p.since, interval: announceInterval, left: announcements,
					})
				}
			}
			if p.advert != nil && r.isGateway {
				a.frames = append(a.frames, &repeatedFrame{frame: p.routerAdvertisement(), to: p.flood, interval: advertInterval, left: -1})
			}
		}
	}
	if a.frames != nil {
		sw.After(0, a.start) // This runs after inherit.
	}
	return a
}

// inherit keeps a new announcer from sending again what the previous one has sent.
func (a *announcer) inherit(previous *announcer) {
	sent := make(map[string]*repeatedFrame, len(previous.frames))
	for _, c := range previous.frames {
		sent[c.key()] = c
	}
	for _, c := range a.frames {
		if before := sent[c.key()]; before != nil {
			c.left, c.last = before.left, before.last
		}
	}
}

func (a *announcer) start() {
	for _, c := range a.frames {
		if c.last.IsZero() {
			a.transmit(c)
		} else {
			a.repeat(c, time.Until(c.last.Add(c.interval)))
		}
	}
}

func (a *announcer) transmit(c *repeatedFrame) {
	send(a.sw, c.frame, c.to...)
	c.left, c.last = max(c.left-1, -1), time.Now()
	a.repeat(c, c.interval)
}

func (a *announcer) repeat(c *repeatedFrame, wait time.Duration) {
	if c.left != 0 {
		a.sw.After(wait, func() { a.transmit(c) })
	}
}
