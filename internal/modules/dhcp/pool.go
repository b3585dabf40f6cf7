package dhcp

import (
	"hash/fnv"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
)

const (
	// maxPool is how many addresses one subnet's pools may have.
	maxPool = 1 << 16
	// Each port gets a fair share of so many requests a second, and of so many that wait for the store.
	requestsPerSecond = 100
	maxWaiting        = 32
	// declinedFor is how long an address is withheld once a client has found it in use.
	declinedFor = 10 * time.Minute
)

// A pool leases the spare addresses of one interface.
//
// An offer stores nothing, so no flood of discovers can drain it. Two clients may then be offered one address: the second is refused, and asks again.
type pool struct {
	leaseTime time.Duration
	// addresses are in order, and subnets has the options of each that they lie in.
	addresses []netip.Addr
	subnets   []Options

	mu      sync.Mutex
	rate    *fair.Rate[module.Sender]
	waiting *fair.Pool[module.Sender]
}

func newPool(leaseTime time.Duration) *pool {
	return &pool{leaseTime: leaseTime, rate: fair.NewRate[module.Sender](requestsPerSecond), waiting: fair.NewPool[module.Sender](maxWaiting)}
}

// serve answers in a goroutine, as a lease is stored before it is acknowledged.
func (p *pool) serve(request module.Request) {
	m, valid := readMessage(request.Frame)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !valid || !p.rate.Allow(request.Sender, time.Now()) || !p.waiting.Take(request.Sender, 1) {
		return
	}
	go func() {
		if frame := p.answer(m, request); frame != nil {
			_ = request.Reply(frame) // The client asks again.
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting.Give(request.Sender, 1)
	}()
}

func (p *pool) has(address netip.Addr) bool {
	_, found := slices.BinarySearchFunc(p.addresses, address, netip.Addr.Compare)
	return found
}

// optionsFor returns those of an address's subnet, or else of the first.
func (p *pool) optionsFor(address netip.Addr) Options {
	return p.subnets[max(0, slices.IndexFunc(p.subnets, func(o Options) bool { return o.Prefix.Contains(address) }))]
}

// answer returns nil if a message calls for none.
func (p *pool) answer(m message, request module.Request) []byte {
	live, holders := request.Live, map[netip.Addr]module.MAC{}
	var own netip.Addr
	for _, lease := range live.Leases() {
		if holders[lease.Address] = lease.MAC; lease.MAC == m.mac && p.optionsFor(lease.Address).Prefix.Contains(lease.Address) {
			own = lease.Address
		}
	}
	isFree := func(address netip.Addr) bool {
		holder, taken := holders[address]
		return p.has(address) && (!taken || holder == m.mac)
	}
	reply := func(kind layers.DHCPMsgType, address netip.Addr) []byte {
		return m.reply(kind, request.Interface.MAC, address, p.optionsFor(address), p.leaseTime)
	}
	if m.server.IsValid() && !slices.ContainsFunc(p.subnets, func(o Options) bool { return o.Gateway == m.server }) {
		return nil // It has chosen another server.
	}
	switch m.kind {
	case layers.DHCPMsgTypeDiscover:
		if address, found := p.choose(m, own, isFree); found {
			return reply(layers.DHCPMsgTypeOffer, address)
		}
		live.Count("dhcp_pool_exhausted", 1)
	case layers.DHCPMsgTypeRequest:
		if !isFree(m.address) {
			return reply(layers.DHCPMsgTypeNak, m.address)
		}
		if live.Grant(module.Lease{Address: m.address, MAC: m.mac, Hostname: m.hostname, Expires: time.Now().Add(p.leaseTime)}) != nil {
			return nil // Its next request finds out whether another has been quicker.
		}
		if own.IsValid() && own != m.address {
			_ = live.Release(module.Lease{Address: own, MAC: m.mac}) // Or else it expires.
		}
		return reply(layers.DHCPMsgTypeAck, m.address)
	case layers.DHCPMsgTypeInform:
		return reply(layers.DHCPMsgTypeAck, m.address)
	case layers.DHCPMsgTypeRelease, layers.DHCPMsgTypeDecline:
		if own.IsValid() && own == m.address && live.Release(module.Lease{Address: own, MAC: m.mac}) == nil && m.kind == layers.DHCPMsgTypeDecline {
			_ = live.Grant(module.Lease{Address: own, Expires: time.Now().Add(declinedFor)}) // Or else the next client declines it.
			live.Event("a DHCP client has found its address in use", own)
		}
	}
	return nil
}

// choose starts at a place that follows from the MAC address, so a host that returns after its lease has ended mostly gets the same.
func (p *pool) choose(m message, own netip.Addr, isFree func(netip.Addr) bool) (netip.Addr, bool) {
	for _, address := range []netip.Addr{own, m.address} {
		if isFree(address) {
			return address, true
		}
	}
	hash := fnv.New32a()
	hash.Write(m.mac[:])
	first := int(hash.Sum32() % uint32(len(p.addresses)))
	for i := range p.addresses {
		if address := p.addresses[(first+i)%len(p.addresses)]; isFree(address) {
			return address, true
		}
	}
	return netip.Addr{}, false
}
