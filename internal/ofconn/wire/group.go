package wire

import (
	"fmt"
	"slices"
	"strings"
)

// MaxGroupID is the last id that a group may have.
const MaxGroupID = 0xffffff00

const (
	groupModSize = 16 // without buckets
	bucketSize   = 16 // without actions
)

// Group is a select group: the switch hashes each packet's addresses and ports
// to one of the buckets.
type Group struct {
	ID      uint32
	Buckets []Bucket
	// All gives each bucket a copy of the packet instead. Those have no weight.
	All bool
}

// Bucket is one choice of a Group, taken in proportion to its Weight.
type Bucket struct {
	Weight  uint16
	Actions Actions
	// WatchesController has it taken only while the switch is connected to a controller.
	WatchesController bool
}

// Equal reports whether the groups have the same id and the same buckets in
// the same order.
func (g Group) Equal(other Group) bool {
	return g.ID == other.ID && g.All == other.All && slices.Equal(g.Buckets, other.Buckets)
}

// Size returns the size of the message that adds g.
func (g Group) Size() int {
	size := groupModSize
	for _, bucket := range g.Buckets {
		size += bucketSize + len(bucket.Actions)
	}
	return size
}

// Check reports why g cannot be installed, if it cannot.
func (g Group) Check() error {
	if size := g.Size(); size > MaxSize {
		return fmt.Errorf("group %d with %d buckets is %w: %d bytes, and the limit is %d",
			g.ID, len(g.Buckets), ErrTooLarge, size, MaxSize)
	}
	return nil
}

// String returns g as "ovs-ofctl add-group" takes it.
func (g Group) String() string {
	var s strings.Builder
	if g.All {
		fmt.Fprintf(&s, "group_id=%d,type=all", g.ID)
		for _, bucket := range g.Buckets {
			fmt.Fprintf(&s, ",bucket=actions=%s", bucket.Actions)
		}
		return s.String()
	}
	fmt.Fprintf(&s, "group_id=%d,type=select", g.ID)
	for _, bucket := range g.Buckets {
		fmt.Fprintf(&s, ",bucket=weight:%d", bucket.Weight)
		if bucket.WatchesController {
			s.WriteString(",watch_port:CONTROLLER")
		}
		fmt.Fprintf(&s, ",actions=%s", bucket.Actions)
	}
	return s.String()
}
