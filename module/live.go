package module

import (
	"log/slog"
	"net/netip"
	"time"
)

// MaxMembers is how many members one dynamic set may have.
const MaxMembers = 1 << 18

// A DynamicSet is a set of IP addresses and prefixes that changes without a revision. Its
// rules are judged once, for any members. The members outlast a restart and a failover.
type DynamicSet struct {
	// Within holds the prefixes that every member must lie in.
	Within []netip.Prefix
	Origin Path
}

// A Member is an address or a prefix in a [DynamicSet].
type Member struct {
	Prefix netip.Prefix
	// Expires is zero for a member that stays.
	Expires time.Time
}

// A Lease is an address that a host has for a time.
type Lease struct {
	Address netip.Addr
	MAC     MAC
	// Hostname is what the host calls itself, if anything.
	Hostname string
	Expires  time.Time
}

// Live is a document while it is live. Its source and its reactors on all switches share what
// it holds. Any goroutine may use it. Once its source or reactor has ended, it changes nothing.
type Live interface {
	// Add puts members into a dynamic set for a time, or for good if that is zero. A member that is there gets
	// the new time. It returns once they are stored and in force. If they would break an expectation,
	// none is added, and the error is a [Rejection].
	Add(set string, life time.Duration, members ...netip.Prefix) error
	// Remove takes members out of a dynamic set, if they are in it.
	Remove(set string, members ...netip.Prefix) error
	// Members lists those of a dynamic set, in order.
	Members(set string) []Member

	// Grant stores a lease until it expires. It fails if another MAC address has the lease.
	Grant(Lease) error
	// Release ends the lease of an address, unless another MAC address has it by now.
	Release(Lease) error
	// Leases lists the document's, by address.
	Leases() []Lease

	// SetStatus replaces the lines that the operator is shown beside [Transaction.Status].
	SetStatus(lines ...string)
	// SetGauge sets a metric, and Count adds to one. A document has up to 64, whose names are letters, digits and _.
	SetGauge(name string, value float64)
	Count(name string, by uint64)
	// Event puts a line among the events of rules. It may be about an address.
	Event(message string, about netip.Addr)
}

// Runtime is what a [Transaction.Source] may do.
type Runtime interface {
	Live
	// Apply creates or replaces the documents of a YAML or JSON text, and deletes others, as one change. It is judged as any
	// is, with the rights of the token that wrote the source's document. After a conflict the error is a [Rejection].
	Apply(documents string, deleted ...string) error
	// Go runs a function beside the source. A panic in it ends the source, where in a bare goroutine it would end the controller.
	// The source is done once all of them have returned.
	Go(func())
	// Log is tagged with the transaction.
	Log() *slog.Logger
}

// An Inspector is a [Reactor] that tells "flowpact show" and the metrics what it knows.
type Inspector interface {
	Reactor
	// Inspect is called in turn with the reactor's other methods.
	Inspect() Inspection
}

// An Inspection is what a reactor knows on its switch.
type Inspection struct {
	Neighbors []Neighbor
	Backends  []BackendHealth
}

// BackendHealth is the verdict of the probes on one backend of a rule that balances.
type BackendHealth struct {
	Rule string
	// Backend is written as it is in the rule's choice, such as "10.0.1.1:80".
	Backend string
	Alive   bool
}
