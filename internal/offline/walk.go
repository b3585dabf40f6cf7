package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A certainty says how a walker decides what the dump does not show.
type certainty uint8

const (
	// perhaps lets a packet through whenever there is doubt. If a walker then finds no packet,
	// that proves that there is none.
	perhaps certainty = iota
	// surely stops a packet whenever there is doubt. A packet that a walker then finds is a
	// witness.
	surely
)

// A goal is the set of packets that a walker looks for at some point of the pipeline.
type goal struct {
	box fs.Box
	// If was is not nil, the packet must have been in it before some flow edited the fields in
	// rewritten.
	was       fs.Box
	rewritten fs.Fields
}

func (g goal) in(b fs.Box) goal {
	g.box = b
	return g
}

// A source looks for a packet of a goal that gets to some point of the pipeline. It leaves the
// packet in the walker's path.
type source func(goal) bool

// A path records how the packet that a walker found goes through the tables.
type path struct {
	start      *table
	entry, now fs.Packet
	// tracked holds the packet as each ct(table=) on the path passed it on.
	tracked  []*fs.Packet
	rewriter *rule // the flow that made the edit which the goal asked for
}

// A walker follows packets through a pipeline, and leaves the search for a witness to
// [fs.Search]. The engine walks its chain forwards, but a dump's tables can loop and call each
// other, so this walker goes backwards from a flow to a root. It narrows the goal by each match
// and edit that it passes, and then takes one packet forwards again to see whether a higher
// flow takes it.
type walker struct {
	fs.Search
	*pipeline
	path
	want certainty
	// shownOnly restricts the walker to the paths and the packets that the file shows. A
	// walker that looks for a witness always sets it.
	shownOnly bool
	// coarse, if set, answers the same questions for a few fields only, so that it can reuse
	// its answers. When it finds no packet, this walker need not look.
	coarse *walker
	// A coarse walker looks only at the fields in focus, the registers and metadata. It keeps
	// its answers in memo.
	focus fs.Fields
	memo  map[memoKey]bool

	// unreachable holds, for each table, boxes of which no packet arrives there.
	unreachable map[*table][]fs.Box
	// open is the stack of arrivals that the walker is looking for. loop is the index of the
	// first one that it has met a second time.
	open []arrival
	loop int
	// calls counts the subroutines that the walker is inside.
	calls int
}

type memoKey struct {
	at    *table
	focus fs.Fields
	box   fs.Digest
}

type arrival struct {
	at *table
	goal
}

const (
	maxHops        = 512 // tables on one path
	maxCalls       = 64  // nested subroutines, which is the switch's limit
	shallow        = 2   // tables this near to a root need no coarse check
	maxUnreachable = 32  // boxes remembered for a table
	// lookupsPerProbe converts flows looked at into units of the budget.
	lookupsPerProbe = 16
)

func newWalker(p *pipeline, want certainty) *walker {
	return &walker{pipeline: p, want: want, unreachable: map[*table][]fs.Box{}}
}

// newShownWalkers returns a walker of each certainty that keeps to what the file shows.
func newShownWalkers(p *pipeline) (doubtful, sure *walker) {
	doubtful, sure = newWalker(p, perhaps), newWalker(p, surely)
	coarse := newWalker(p, perhaps)
	coarse.memo = map[memoKey]bool{}
	doubtful.coarse, sure.coarse = coarse, coarse
	doubtful.shownOnly, sure.shownOnly, coarse.shownOnly = true, true, true
	return doubtful, sure
}

func (w *walker) giveUp() { w.Budget = -1 }

// implausible holds the packets that would make a confusing witness: those that are untracked
// or invalid but have a connection's fields, and those that are tracked but not IP.
var implausible = func() (m fs.Match) {
	loose := fs.Box{{Field: ofctl.CtState, Set: fs.Of(0, fs.CtTrk|fs.CtInv)}}
	for f := range (ofctl.Tracked &^ fs.FieldsOf(ofctl.CtState) &^ fs.FieldsOf(ofctl.CtZone)).All() {
		m = append(m, loose.Set(f, fs.Range(fs.V(1), fs.Ones(f.Width()))))
	}
	notIP := fs.EthType.Domain().Minus(ipTypes)[0]
	return append(m,
		fs.Box{{Field: ofctl.CtState, Set: fs.Of(0)}, {Field: ofctl.CtZone, Set: fs.Range(fs.V(1), fs.Ones(128))}},
		fs.Box{{Field: fs.EthType, Set: notIP}, {Field: ofctl.CtState, Set: ofctl.TrackedStates}})
}()

var ipTypes = fs.Of(fs.EthIP4, fs.EthIP6)

// pick sets p to a packet of b.
func (w *walker) pick(b fs.Box, p *fs.Packet) bool {
	if w.shownOnly {
		return w.Outside(fs.Match{b}, implausible, p)
	}
	return w.Outside(fs.Match{b}, nil, p)
}

// anyPacket returns the source for a table that is judged alone, where any packet may start.
func (w *walker) anyPacket(t *table) source {
	return func(g goal) bool {
		if g.was != nil || !w.pick(g.box, &w.now) {
			return false
		}
		w.start, w.entry, w.tracked, w.rewriter = t, w.now, nil, nil
		return true
	}
}

// arrivals returns the source of the packets that the pipeline brings to a table.
func (w *walker) arrivals(t *table) source {
	return func(g goal) bool {
		if w.memo != nil {
			return w.mayArrive(t, g.box) && w.anyPacket(t)(g)
		}
		if w.coarse != nil && t.depth > shallow {
			w.coarse.Budget = w.Budget
			possible := w.coarse.mayArrive(t, g.box)
			if w.Budget = w.coarse.Budget; !possible {
				return false
			}
		}
		return w.arrives(t, g)
	}
}

// mayArrive is the coarse walker's answer to whether a packet of b arrives at t.
func (w *walker) mayArrive(t *table, b fs.Box) bool {
	b = b.Free(^(w.focus | fs.Registers | fs.FieldsOf(ofctl.Metadata)))
	key := memoKey{t, w.focus, fs.Match{b}.Digest()}
	if found, known := w.memo[key]; known {
		return found
	}
	outer := w.loop
	w.loop = len(w.open)
	found := w.arrives(t, goal{box: b})
	if found || !w.Exhausted() && w.loop == len(w.open) {
		w.memo[key] = found
	}
	w.loop = min(outer, w.loop)
	return found
}

func (w *walker) arrives(t *table, g goal) bool {
	if b, ok := g.box.Intersect(t.entry); t.root && ok && w.anyPacket(t)(g.in(b)) {
		return true
	}
	if !w.shownOnly && (w.reinjects || t.openTo.Overlaps(g.box.Get(fs.InPort))) {
		return w.anyPacket(t)(g)
	}
	if t.edges.Len() == 0 || slices.ContainsFunc(w.unreachable[t], func(b fs.Box) bool { return b.Contains(g.box) }) {
		return false
	}
	// A loop cannot bring the first such packet to the table, so the walker need not follow
	// it.
	if i := slices.IndexFunc(w.open, func(a arrival) bool {
		return a.at == t && (a.was == nil || g.was != nil) && a.box.Contains(g.box)
	}); i >= 0 {
		w.loop = min(w.loop, i)
		return false
	}
	if len(w.open) == maxHops {
		w.giveUp()
		return false
	}
	depth, outer := len(w.open), w.loop
	w.open, w.loop = append(w.open, arrival{t, g}), depth
	found := w.byEdge(t, g)
	if !found && !w.Exhausted() && w.loop == depth && g.was == nil {
		known := w.unreachable[t]
		w.unreachable[t] = append(known[max(0, len(known)-maxUnreachable):], g.box)
	}
	w.open, w.loop = w.open[:depth], min(outer, w.loop)
	return found
}

func (w *walker) byEdge(t *table, g goal) bool {
	for class := broadEdge; class <= costlyEdge; class <<= 1 {
		if w.anyEdge(t.edges, g.box, class, func(e edge) bool {
			from := e.from.table
			if w.shownOnly && from.orphan && !t.orphan || !w.after(e.from, e.steps, g, w.arrivals(from)) {
				return false
			}
			e.from.reached = e.from.reached || !w.shownOnly
			return true
		}) {
			return true
		}
	}
	return false
}

// anyEdge calls try for each edge that may bring a packet of b, until try succeeds.
func (w *walker) anyEdge(edges fs.Index[*edgeGroup], b fs.Box, classes fs.Class, try func(edge) bool) (found bool) {
	edges.Overlapping(b, classes, func(entry *fs.Entry[*edgeGroup]) bool {
		for _, e := range *entry.Item {
			if !w.Spend(1) {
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
func (w *walker) hits(r *rule, g goal, from source) bool {
	return w.inside(r, g.box, func(b fs.Box) bool {
		if r.excused && !w.shownOnly {
			return w.anyPacket(r.table)(g.in(b))
		}
		return w.passes(r.table, func(other *rule) bool { return other.compare(r) > 0 }, g.in(b), from)
	})
}

// inside calls try for each part of b that r matches, until try succeeds.
func (w *walker) inside(r *rule, b fs.Box, try func(fs.Box) bool) bool {
	own, ok := r.box(w.want)
	if !ok {
		return false
	}
	if b, ok = b.Intersect(own); !ok {
		return false
	}
	if c := r.conjunction; c != nil {
		return c.possible && b.Overlaps(c.hull) && w.insideClauses(c.clauses, b, try)
	}
	return try(b)
}

func (w *walker) insideClauses(clauses [][]*rule, b fs.Box, try func(fs.Box) bool) bool {
	if len(clauses) == 0 {
		return try(b)
	}
	for i, r := range clauses[0] {
		if i%lookupsPerProbe == 0 && !w.Spend(1) {
			break
		}
		if w.inside(r, b, func(part fs.Box) bool { return w.insideClauses(clauses[1:], part, try) }) {
			return true
		}
	}
	return false
}

// passes looks for a packet of a goal that gets past every flow of t for which stops is true.
func (w *walker) passes(t *table, stops func(*rule) bool, g goal, from source) bool {
	b := g.box
	if w.tracks && !b.Fields().Has(ofctl.CtState) {
		b = b.Set(ofctl.CtState, ofctl.CtStates)
	}
	return w.Find(b, new(fs.Packet), func(p *fs.Packet, b fs.Box) (fs.Obstacle, bool) {
		if o, taken := w.obstacle(t, stops, p, b); taken {
			return o, true
		}
		if !from(g.in(b)) {
			return fs.Obstacle{}, true
		}
		if !b.Has(&w.now) {
			w.giveUp() // an edit made a value that its field cannot have
			return fs.Obstacle{}, true
		}
		if w.now == *p {
			return fs.Obstacle{}, false
		}
		return w.obstacle(t, stops, &w.now, b)
	})
}

// obstacle looks at the first few flows that take p, and returns the one that cuts b into the
// fewest pieces.
func (w *walker) obstacle(t *table, stops func(*rule) bool, p *fs.Packet, b fs.Box) (o fs.Obstacle, taken bool) {
	const choices = 8
	widest, seen := fs.Widest[*rule]{Within: b}, 0
	work := t.takers(p, w.want, (w.Budget+1)*lookupsPerProbe, func(r *rule, around fs.Box) bool {
		if !stops(r) {
			return true
		}
		seen++
		return widest.Offer(r, around) && seen < choices
	})
	if !w.Spend(work / lookupsPerProbe) {
		return fs.Obstacle{}, true // the lookup was cut short
	}
	return fs.Obstacle{Box: widest.Box}, widest.Found
}
