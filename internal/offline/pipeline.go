package offline

import (
	"fmt"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A pipeline is the tables of one switch, and how they lead to each other.
type pipeline struct {
	state  fs.Fields // the fields that are zero in a new packet
	tables []*table  // in the order of the file
	named  map[ofctl.Table]*table
	stages []ofctl.Table // see [ofctl.Parser.Stages]

	hasNames   bool // some table goes by a name
	tracks     bool // some flow matches ct_state
	translates bool // see [ofctl.Actions]
	reinjects  bool
	// commits lists, for ct_mark and ct_label, the bits that each commit may set.
	commits map[fs.Field][]fs.Value
}

// A call stands for all the subroutine calls from one table to another.
type call struct{ from, to *table }

func newPipeline(rules []*rule, parser *ofctl.Parser) (*pipeline, error) {
	p := &pipeline{state: parser.State(), stages: parser.Stages(), named: map[ofctl.Table]*table{}, commits: map[fs.Field][]fs.Value{}}
	widenPorts(rules)
	for _, r := range rules {
		r.table = p.table(r.Table)
		r.table.rules = append(r.table.rules, r)
		for _, learn := range r.Actions.Learns {
			p.table(learn.Table).learned |= learn.Writes
		}
		p.noteCommits(r.Actions.Commits)
		p.tracks = p.tracks || r.may.Fields().Has(ofctl.CtState)
		p.translates = p.translates || r.Actions.Translates
		p.reinjects = p.reinjects || r.Actions.Reinjects
		if len(p.tables) > MaxTables {
			return nil, fmt.Errorf("line %d: more than %d tables", r.place.Line, MaxTables)
		}
	}
	for _, t := range p.tables {
		t.buildIndex()
	}
	p.findWrites()
	successors := p.successors()
	p.findRoots(successors)
	p.findUpstream(successors)
	p.indexEdges()
	p.findOpenings()
	return p, nil
}

// maxCommits bounds the marks and labels that a witness is chosen from.
const maxCommits = 256

func (p *pipeline) noteCommits(commits []fs.Edits) {
	for _, edits := range commits {
		var after fs.Packet
		for _, e := range edits {
			set := e.To.Value
			if e.Op == fs.Copy {
				set = e.Dst.Mask()
			}
			after[e.Dst.Field] = after[e.Dst.Field].Or(set)
		}
		for f := range edits.Written().All() {
			if known := p.commits[f]; len(known) < maxCommits && !slices.Contains(known, after[f]) {
				p.commits[f] = append(known, after[f])
			}
		}
	}
}

func (p *pipeline) table(name ofctl.Table) *table {
	if p.named[name] == nil {
		p.named[name] = &table{name: name, depth: -1}
		p.tables = append(p.tables, p.named[name])
		_, numbered := name.Number()
		p.hasNames = p.hasNames || !numbered
	}
	return p.named[name]
}

// callee returns the table that a step of a flow in t calls, or nil if the file lacks it.
func (p *pipeline) callee(t *table, call *lang.Step) *table {
	return p.named[t.target(p.stages[call.Stage])]
}

// written returns the fields that a step of a flow in t may change.
func (p *pipeline) written(t *table, step *lang.Step) fs.Fields {
	switch {
	case step.Op == lang.OpTrack && p.translates:
		return step.Unknown | ofctl.Addresses
	case step.Op != lang.OpCall:
		return step.Written()
	}
	if callee := p.callee(t, step); callee != nil {
		return callee.writes
	}
	return ofctl.Anything
}

// findWrites finds the fields that each table may write before it returns to a caller.
func (p *pipeline) findWrites() {
	callers := map[*table][]*table{}
	seen := map[call]bool{}
	for _, t := range p.tables {
		t.writes |= t.learned
		for _, r := range t.rules {
			t.exits = t.exits || r.Actions.Exits
			for i := range r.Actions.Steps {
				step := &r.Actions.Steps[i]
				t.writes |= p.written(t, step)
				if step.Op != lang.OpCall {
					continue
				}
				if c := (call{t, p.callee(t, step)}); !seen[c] {
					seen[c], callers[c.to] = true, append(callers[c.to], t)
				}
			}
		}
	}
	for queue := slices.Clone(p.tables); len(queue) > 0; queue = queue[1:] {
		callee := queue[0]
		for _, t := range callers[callee] {
			if callee.writes&^t.writes != 0 || callee.exits && !t.exits {
				t.writes, t.exits, queue = t.writes|callee.writes, t.exits || callee.exits, append(queue, t)
			}
		}
	}
}

// successors returns the tables that each table leads to, with the fields that may be written
// in between.
func (p *pipeline) successors() map[*table]map[*table]fs.Fields {
	successors := map[*table]map[*table]fs.Fields{}
	for _, t := range p.tables {
		successors[t] = map[*table]fs.Fields{}
		for _, r := range t.rules {
			for _, jump := range r.Actions.Jumps {
				if to := p.named[t.target(jump.Table)]; to != nil {
					written := successors[t][to]
					for i := range jump.After {
						written |= p.written(t, &jump.After[i])
					}
					successors[t][to] = written
				}
			}
		}
	}
	return successors
}

// findRoots chooses the tables where packets start: table 0, each table that nothing leads to,
// and one table of each loop that those do not reach.
func (p *pipeline) findRoots(successors map[*table]map[*table]fs.Fields) {
	start := func(root *table) {
		root.root, root.depth = true, 0
		for queue := []*table{root}; len(queue) > 0; queue = queue[1:] {
			for to := range successors[queue[0]] {
				if to.depth < 0 {
					to.depth, queue = queue[0].depth+1, append(queue, to)
				}
			}
		}
	}
	ledTo := map[*table]bool{}
	// State that no flow sets must come from somewhere that the file does not show.
	zero := fs.FieldsOf(ofctl.InnerVLAN)
	for from, next := range successors {
		zero |= from.writes
		for to, written := range next {
			ledTo[to], zero = ledTo[to] || to != from, zero|written
		}
	}
	if first := p.named[ofctl.FirstTable]; first != nil {
		start(first)
		for f := range (zero & p.state).All() {
			first.entry = first.entry.Set(f, fs.Only(fs.Value{}))
		}
	}
	for _, t := range p.tables {
		t.orphan = t.depth < 0
	}
	for _, inLoop := range []bool{false, true} {
		for _, t := range p.tables {
			if t.depth < 0 && ledTo[t] == inLoop {
				start(t)
			}
		}
	}
}

func (p *pipeline) findUpstream(successors map[*table]map[*table]fs.Fields) {
	for queue := slices.Clone(p.tables); len(queue) > 0; queue = queue[1:] {
		for to, written := range successors[queue[0]] {
			if written |= queue[0].upstream; written&^to.upstream != 0 {
				to.upstream, queue = to.upstream|written, append(queue, to)
			}
		}
	}
}

// findOpenings notes the tables that packets may reach through a group, an unknown action or a
// table that is not in the file.
func (p *pipeline) findOpenings() {
	const anyTable = -1
	ports := map[int][]fs.Span{} // by the number of the table that they get past
	leave := func(r *rule, past ofctl.Table) {
		n, numbered := past.Number()
		if !numbered {
			n = anyTable
		}
		port := r.may.Get(fs.InPort)
		if (r.table.upstream | r.table.writes).Has(fs.InPort) {
			port = fs.InPort.Domain()
		}
		spans, _ := port.Spans()
		ports[n] = append(ports[n], spans...)
	}
	for _, t := range p.tables {
		for _, r := range t.rules {
			if r.Actions.Escapes {
				leave(r, t.name)
			}
			for _, jump := range r.Actions.Jumps {
				if p.named[t.target(jump.Table)] == nil {
					leave(r, jump.Table)
				}
			}
		}
	}
	for past, spans := range ports {
		set := fs.FromSpans(spans)
		for _, t := range p.tables {
			if n, numbered := t.name.Number(); !numbered || n > past {
				t.openTo, _ = set.Hull(t.openTo)
			}
		}
	}
}
