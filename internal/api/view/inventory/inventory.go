// Package inventory tells what a switch's rules cost and carry, a page at a time.
//
// To lay out a chain or read a switch takes a pass over all of its flows. So both
// are kept while someone is looking, and any number of readers cost what one does.
package inventory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

const (
	// A reading stands for restFactor times as long as it took, so that watching takes
	// little of a switch's time. It stands for minRest at least.
	minRest    = 500 * time.Millisecond
	restFactor = 10
	// keptFor is how long a switch's cache outlasts its last reader.
	keptFor = time.Minute
)

// An Inventory is safe for concurrent use.
type Inventory struct {
	policy func() *policy.Policy
	fleet  *fleet.Fleet

	mu     sync.Mutex
	caches map[string]*cache

	watching  sync.Mutex
	watchedIn weak.Pointer[policy.Policy]
	watched   map[watchedKey]*Watched
}

// A cache holds what is known of one switch, or of a chain that none runs.
type cache struct {
	expiry *time.Timer

	mu      sync.Mutex
	policy  *policy.Policy
	listing *listing
	traffic *traffic
	// due is when the counters may be read again.
	due time.Time
}

// New returns an inventory of a fleet's switches.
func New(live func() *policy.Policy, switches *fleet.Fleet) *Inventory {
	return &Inventory{policy: live, fleet: switches, caches: map[string]*cache{}}
}

// A view is a chain with the traffic of one switch.
type view struct {
	// id is empty if no switch is known.
	id string
	*listing
	traffic *traffic
}

// choose returns the chain that a selector means, with its switch if that is known. It prefers one that is connected,
// and before any is known the first chain that has a transaction.
func (inv *Inventory) choose(p *policy.Policy, selector string) (*policy.Chain, *policy.Switch, error) {
	switches, _ := p.FindSwitches(selector) // FindChain has the same to say of a wrong name.
	if len(switches) > 0 {
		sw := switches[max(0, slices.IndexFunc(switches, func(sw policy.Switch) bool { return inv.fleet.Datapath(sw.ID) != nil }))]
		return p.ChainOf(sw), &sw, nil
	} else if selector == "" {
		return p.Chains()[max(0, slices.IndexFunc(p.Chains(), func(c *policy.Chain) bool { return len(c.Entries) > 0 }))], nil, nil
	}
	chain, err := p.FindChain(selector)
	return chain, nil, err
}

func (inv *Inventory) viewOf(ctx context.Context, p *policy.Policy, selector string) (view, error) {
	chain, sw, err := inv.choose(p, selector)
	if err != nil {
		return view{}, err
	} else if sw == nil {
		s := inv.cacheOf(chain.Name())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refresh(p, chain, selector)
		return view{listing: s.listing, traffic: &traffic{}}, nil
	}

	id := policy.FormatID(sw.ID)
	s := inv.cacheOf(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh(p, chain, id)
	if start := time.Now(); start.After(s.due) || inv.fleet.Datapath(sw.ID) == nil {
		// A reader who types on gives up each request, and the next would start over.
		switch tables, err := inv.fleet.Tables(context.WithoutCancel(ctx), sw.ID); {
		case errors.Is(err, ofconn.ErrDisconnected):
			s.traffic, s.due = &traffic{}, time.Time{}
		case err != nil:
			return view{}, err
		default:
			s.traffic = sum(s.listing, tables)
			s.due = time.Now().Add(max(minRest, restFactor*time.Since(start)))
		}
	}
	return view{id, s.listing, s.traffic}, nil
}

func (inv *Inventory) cacheOf(name string) *cache {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	s := inv.caches[name]
	if s == nil {
		s = &cache{expiry: time.AfterFunc(keptFor, func() {
			inv.mu.Lock()
			defer inv.mu.Unlock()
			delete(inv.caches, name)
		})}
		inv.caches[name] = s
	}
	s.expiry.Reset(keptFor)
	return s
}

// refresh lists the chain anew if it has changed. With links, so may its findings have.
func (s *cache) refresh(p *policy.Policy, chain *policy.Chain, selector string) {
	if s.listing == nil || s.listing.program != chain.Program || s.policy != p && len(p.PathFindings())+len(s.policy.PathFindings()) > 0 {
		s.listing, s.due = list(chain.Program, append(pathFindings(p, selector), chain.Findings()...)), time.Time{}
	}
	s.policy = p
}

// pathFindings returns the findings over links that stand on a switch.
func pathFindings(p *policy.Policy, selector string) []conflict.Finding {
	node := p.FindNode(selector)
	return slices.DeleteFunc(slices.Clone(p.PathFindings()), func(f conflict.Finding) bool { return node == nil || f.On != node.Name })
}
