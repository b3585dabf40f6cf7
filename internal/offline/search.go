package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A certainty says which way a search decides what it cannot know.
type certainty uint8

const (
	// perhaps lets a packet through on any doubt, so its "no" is a proof.
	perhaps certainty = iota
	// surely stops it, so the packet that it finds is a witness.
	surely
)

// A goal is the packets wanted at some point of the pipeline.
type goal struct {
	box fs.Box
	// was, if not nil, is where the packet must have been before an edit to the
	// fields in rewritten.
	was       fs.Box
	rewritten fs.Fields
}

func (g goal) in(b fs.Box) goal {
	g.box = b
	return g
}

// A source looks for a packet that gets to some point, and leaves it in the trail.
type source func(goal) bool

// A trail is the way of the packet that a search found.
type trail struct {
	start      *table
	entry, now fs.Packet
	// tracked is the packet as each ct(table=) on the way passed it on.
	tracked  []*fs.Packet
	rewriter *rule // made the edit that the goal asked for
}

// A search works backwards from a flow to a root. It narrows a box by each match
// and edit on the way, takes one packet of it forwards again, and splits the box
// only around a flow that turns out to take that packet.
type search struct {
	fs.Search
	*pipeline
	trail
	want certainty
	// shownOnly keeps to the ways and the packets that the file shows. A witness always does.
	shownOnly bool
	// guide, if set, answers the same questions for a few fields alone, so that
	// its answers repeat. Its "no" saves a long search.
	guide *search
	// A guide looks at the fields in focus and the pipeline's own, and keeps its answers.
	focus    fs.Fields
	sketched map[sketch]bool

	// barren remembers boxes of which no packet arrives at a table.
	barren map[*table][]fs.Box
	// open is the arrivals being looked for, and loop the first that was met again.
	open []arrival
	loop int
	// calls is how deep in subroutines the search is.
	calls int
}

type sketch struct {
	at    *table
	focus fs.Fields
	box   fs.Digest
}

type arrival struct {
	at *table
	goal
}

const (
	maxHops   = 512 // tables on one way
	maxCalls  = 64  // as in the switch
	shallow   = 2   // tables this near a root need no guide
	maxBarren = 32  // boxes remembered for a table
	// lookupsPerProbe converts flows looked at into units of the budget.
	lookupsPerProbe = 16
)

func newSearch(p *pipeline, want certainty) *search {
	return &search{pipeline: p, want: want, barren: map[*table][]fs.Box{}}
}

// newShownSearches returns a search of each kind that keeps to what the file shows.
func newShownSearches(p *pipeline) (doubtful, sure *search) {
	doubtful, sure = newSearch(p, perhaps), newSearch(p, surely)
	guide := newSearch(p, perhaps)
	guide.sketched = map[sketch]bool{}
	doubtful.guide, sure.guide = guide, guide
	doubtful.shownOnly, sure.shownOnly, guide.shownOnly = true, true, true
	return doubtful, sure
}

func (s *search) giveUp() { s.Budget = -1 }

// implausible holds what no witness should be: untracked or invalid with a
// connection's fields, or tracked and not IP.
var implausible = func() (m fs.Match) {
	loose := fs.Box{{Field: ofctl.CtState, Set: fs.Of(0, fs.CtTrk|fs.CtInv)}}
	for f := range (ofctl.Tracked &^ only(ofctl.CtState) &^ only(ofctl.CtZone)).All() {
		m = append(m, loose.Set(f, fs.Range(fs.V(1), fs.Ones(f.Width()))))
	}
	notIP := fs.EthType.Domain().Minus(ipTypes)[0]
	return append(m,
		fs.Box{{Field: ofctl.CtState, Set: fs.Of(0)}, {Field: ofctl.CtZone, Set: fs.Range(fs.V(1), fs.Ones(128))}},
		fs.Box{{Field: fs.EthType, Set: notIP}, {Field: ofctl.CtState, Set: ofctl.TrackedStates}})
}()

var ipTypes = fs.Of(fs.EthIP4, fs.EthIP6)

// pick sets p to a packet of b.
func (s *search) pick(b fs.Box, p *fs.Packet) bool {
	if s.shownOnly {
		return s.Outside(fs.Match{b}, implausible, p)
	}
	return s.Outside(fs.Match{b}, nil, p)
}

// anyPacket is the source of a table that is judged alone.
func (s *search) anyPacket(t *table) source {
	return func(g goal) bool {
		if g.was != nil || !s.pick(g.box, &s.now) {
			return false
		}
		s.start, s.entry, s.tracked, s.rewriter = t, s.now, nil, nil
		return true
	}
}

// arrivals is the source of the packets that the pipeline brings to a table.
func (s *search) arrivals(t *table) source {
	return func(g goal) bool {
		if s.sketched != nil {
			return s.sketch(t, g.box) && s.anyPacket(t)(g)
		}
		if s.guide != nil && t.depth > shallow {
			s.guide.Budget = s.Budget
			possible := s.guide.sketch(t, g.box)
			if s.Budget = s.guide.Budget; !possible {
				return false
			}
		}
		return s.arrives(t, g)
	}
}

func (s *search) sketch(t *table, b fs.Box) bool {
	b = b.Free(^(s.focus | fs.Registers | only(ofctl.Metadata)))
	key := sketch{t, s.focus, fs.Match{b}.Digest()}
	if found, known := s.sketched[key]; known {
		return found
	}
	outer := s.loop
	s.loop = len(s.open)
	found := s.arrives(t, goal{box: b})
	if found || !s.Exhausted() && s.loop == len(s.open) {
		s.sketched[key] = found
	}
	s.loop = min(outer, s.loop)
	return found
}

func (s *search) arrives(t *table, g goal) bool {
	if b, ok := g.box.Intersect(t.entry); t.root && ok && s.anyPacket(t)(g.in(b)) {
		return true
	}
	if !s.shownOnly && (s.reinjects || t.openTo.Overlaps(g.box.Get(fs.InPort))) {
		return s.anyPacket(t)(g)
	}
	if t.edges.Len() == 0 || slices.ContainsFunc(s.barren[t], func(b fs.Box) bool { return b.Contains(g.box) }) {
		return false
	}
	// If such a packet arrives by way of a loop, one arrived before it.
	if i := slices.IndexFunc(s.open, func(a arrival) bool {
		return a.at == t && (a.was == nil || g.was != nil) && a.box.Contains(g.box)
	}); i >= 0 {
		s.loop = min(s.loop, i)
		return false
	}
	if len(s.open) == maxHops {
		s.giveUp()
		return false
	}
	depth, outer := len(s.open), s.loop
	s.open, s.loop = append(s.open, arrival{t, g}), depth
	found := s.byEdge(t, g)
	if !found && !s.Exhausted() && s.loop == depth && g.was == nil {
		known := s.barren[t]
		s.barren[t] = append(known[max(0, len(known)-maxBarren):], g.box)
	}
	s.open, s.loop = s.open[:depth], min(outer, s.loop)
	return found
}

func (s *search) byEdge(t *table, g goal) bool {
	for class := broadEdge; class <= costlyEdge; class <<= 1 {
		if s.anyEdge(t.edges, g.box, class, func(e edge) bool {
			from := e.from.table
			if s.shownOnly && from.orphan && !t.orphan || !s.after(e.from, e.steps, g, s.arrivals(from)) {
				return false
			}
			e.from.reached = e.from.reached || !s.shownOnly
			return true
		}) {
			return true
		}
	}
	return false
}

// anyEdge tries the edges that may bring a packet of b, until one succeeds.
func (s *search) anyEdge(edges fs.Index[*bunch], b fs.Box, classes fs.Class, try func(edge) bool) (found bool) {
	edges.Overlapping(b, classes, func(entry *fs.Entry[*bunch]) bool {
		for _, e := range *entry.Item {
			if !s.Spend(1) {
				return false
			}
			if found = try(e); found {
				return false
			}
		}
		return true
	})
	return found
}

// hits looks for a packet that hits r.
func (s *search) hits(r *rule, g goal, from source) bool {
	return s.inside(r, g.box, func(b fs.Box) bool {
		if r.excused && !s.shownOnly {
			return s.anyPacket(r.table)(g.in(b))
		}
		return s.passes(r.table, func(other *rule) bool { return other.compare(r) > 0 }, g.in(b), from)
	})
}

// inside tries the parts of b that r matches, until try succeeds.
func (s *search) inside(r *rule, b fs.Box, try func(fs.Box) bool) bool {
	own, ok := r.box(s.want)
	if !ok {
		return false
	}
	if b, ok = b.Intersect(own); !ok {
		return false
	}
	if c := r.conjunction; c != nil {
		return c.possible && b.Overlaps(c.hull) && s.insideClauses(c.clauses, b, try)
	}
	return try(b)
}

func (s *search) insideClauses(clauses [][]*rule, b fs.Box, try func(fs.Box) bool) bool {
	if len(clauses) == 0 {
		return try(b)
	}
	for i, r := range clauses[0] {
		if i%lookupsPerProbe == 0 && !s.Spend(1) {
			break
		}
		if s.inside(r, b, func(part fs.Box) bool { return s.insideClauses(clauses[1:], part, try) }) {
			return true
		}
	}
	return false
}

// passes looks for a packet that no flow of t takes for which stops is true.
func (s *search) passes(t *table, stops func(*rule) bool, g goal, from source) bool {
	b := g.box
	if s.tracks && !b.Fields().Has(ofctl.CtState) {
		b = b.Set(ofctl.CtState, ofctl.CtStates)
	}
	return s.Find(b, new(fs.Packet), func(p *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
		if o, taken := s.obstacle(t, stops, p, b); taken {
			return o, true
		}
		if !from(g.in(b)) {
			return fs.Obstacle{}, true
		}
		if !b.Has(&s.now) {
			s.giveUp() // an edit made a value that its field cannot have
			return fs.Obstacle{}, true
		}
		if s.now == *p {
			return fs.Obstacle{}, false
		}
		return s.obstacle(t, stops, &s.now, b)
	})
}

// obstacle returns, of the first few flows that take p, the one that splits b least.
func (s *search) obstacle(t *table, stops func(*rule) bool, p *fs.Packet, b fs.Box) (o fs.Obstacle, taken bool) {
	const choices = 8
	fewest, seen := 0, 0
	work := t.takers(p, s.want, (s.Budget+1)*lookupsPerProbe, func(r *rule, around fs.Box) bool {
		if !stops(r) {
			return true
		}
		if cuts := around.Cuts(b); !taken || cuts < fewest {
			o.Box, taken, fewest = around, true, cuts
		}
		seen++
		return fewest > 0 && seen < choices
	})
	if !s.Spend(work / lookupsPerProbe) {
		return fs.Obstacle{}, true // the lookup was cut short
	}
	return o, taken
}
