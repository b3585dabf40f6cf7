package module

import (
	"fmt"
	"net/netip"
)

// A Service adds a function to routers, such as a firewall. A router's document
// names it under "services". It is a [Module] so that it enters the controller
// as any other does; [NewService] makes one that is nothing more.
type Service interface {
	Module

	// Observe reads the service's part of one router's document. An error refuses
	// the document. The paths of [SpecError]s start at that part.
	Observe(Spec) (Observer, error)
}

// NewService returns a service whose part of a document decodes into an S.
func NewService[S any](name string, observe func(S) (Observer, error)) Service {
	return typedService[S]{name, observe}
}

type typedService[S any] struct {
	name    string
	observe func(S) (Observer, error)
}

func (s typedService[S]) Name() string { return s.name }

func (s typedService[S]) Build(Spec) (*Transaction, error) {
	return nil, fmt.Errorf(`%s is a service: name it under "services" in a router's document`, s.name)
}

func (s typedService[S]) Observe(raw Spec) (Observer, error) {
	var spec S
	if err := raw.Decode(&spec); err != nil {
		return nil, err
	}
	return s.observe(spec)
}

// An Observer is told of a router as it is put together on a switch, in the order
// of these methods. Embed [Unconcerned], and write only those that matter.
//
// A router is put together anew whenever it or the fabric changes. So there is no
// event for a removal, and none can be late or lost: what a service does not ask
// for again is gone. Like [Module.Build], the methods must have no side effect.
//
// A [SpecError] refuses the document. After any other error, or a panic, the router
// runs without all that the service asked for, and its status says why.
type Observer interface {
	RouterAdded(Router) error
	// InterfaceAdded is called for each interface, the gateway's included.
	InterfaceAdded(Router, RouterInterface) error
	// GatewayActive is called only on the switch that does the router's SNAT.
	GatewayActive(Router, RouterInterface) error
	FloatingIPAdded(Router, FloatingIP) error
}

// Unconcerned is an [Observer] that does nothing.
type Unconcerned struct{}

// RouterAdded does nothing.
func (Unconcerned) RouterAdded(Router) error { return nil }

// InterfaceAdded does nothing.
func (Unconcerned) InterfaceAdded(Router, RouterInterface) error { return nil }

// GatewayActive does nothing.
func (Unconcerned) GatewayActive(Router, RouterInterface) error { return nil }

// FloatingIPAdded does nothing.
func (Unconcerned) FloatingIPAdded(Router, FloatingIP) error { return nil }

// A RouterInterface is a router's presence on one network.
type RouterInterface struct {
	Name string
	MAC  MAC
	// Addresses have the prefix lengths of their subnets.
	Addresses []netip.Prefix
	// Gateway says that it leads outside.
	Gateway bool
}

// A FloatingIP is an outside address of a router.
type FloatingIP struct {
	Address netip.Addr
	// Fixed is the address that it stands for, unless it only forwards ports.
	Fixed netip.Addr
}

// Router is all that an [Observer] may do to a router, during one call. Ids need
// be unique only within the service. Where a method takes the names of interfaces,
// none means all of them.
type Router interface {
	// Interfaces lists them all, the gateway's included.
	Interfaces() []RouterInterface

	// AddRoute sends a prefix to a neighbour.
	AddRoute(to netip.Prefix, via netip.Addr) error
	// Exempt keeps SNAT and floating IPs from changing the source of packets to a prefix.
	Exempt(to netip.Prefix)
	// AddNAT translates the destination of the connections of a match that come in by some interfaces.
	AddNAT(id string, match Match, to Endpoint, interfaces ...string) error
	// AddFilter runs a transaction's rules, which may only drop or pass, on what is
	// routed from or to some interfaces. They see inside addresses.
	AddFilter(filter *Transaction, interfaces ...string) error
	// Open gives the packets of a match that are sent to the router's MAC on some
	// interfaces to serve, in place of routing them. Serve must not block.
	Open(id string, match Match, serve func(Request), interfaces ...string) error
	// Listen is Open for frames that are broadcast too. It gets those that no Answer takes.
	Listen(id string, match Match, serve func(Request), interfaces ...string) error
	// Answer runs edits on the frames of a match that are broadcast, or sent to the
	// router's MAC, on some interfaces. If they set [Answered] the frame goes back to
	// its sender, and otherwise it is dropped.
	Answer(id string, match Match, edits Actions, interfaces ...string) error
}

// Answered is the bit that the edits of [Router.Answer] set.
const Answered Field[uint32] = "reg9[1]"

// A Request is a packet that came to what a service has opened.
type Request struct {
	Interface RouterInterface
	// Frame is the whole Ethernet frame.
	Frame []byte
	// Sender is who it counts against, and Live the router's document.
	Sender Sender
	Live   Live
	// Reply sends a frame back the way that the request came. Any goroutine may call it, at any time.
	Reply func(frame []byte) error
}
