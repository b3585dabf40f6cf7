package ofctl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// An actionContext is the part of a match that the meaning of its actions depends on.
type actionContext struct {
	protocol protocol
	matched  fs.Fields
	untagged bool
}

type actionsKey struct {
	text    string
	context actionContext
	printed bool
}

// Limits on one flow's actions. No message to a switch holds more.
const (
	maxNesting = 100
	maxSteps   = 1024
)

type actionReader struct {
	*Parser
	actionContext
	*actionList
	actions  *Actions
	depth    int
	reframed bool // an action changed the protocol, so the match no longer tells it
}

func (p *Parser) parseActions(text string, context actionContext) *Actions {
	key := actionsKey{text, context, p.printed}
	if a := p.actions[key]; a != nil {
		return a
	}
	r := actionReader{Parser: p, actionContext: context, actionList: new(actionList), actions: new(Actions)}
	a := r.actions
	if err := r.readAll(text); err != nil {
		a = unknownActions()
		a.Jumps, a.problems = r.actions.Jumps, []Problem{problemOf(err)}
		// The tables that it names are led to, whatever state the packet is in.
		for _, m := range jumpTarget.FindAllStringSubmatch(text, maxSteps) {
			if table, err := parseTable(m[1]); err == nil {
				a.Jumps = append(a.Jumps, Jump{table, a.Steps})
			}
		}
	} else {
		a.Steps = r.steps
		r.normalise(a)
	}
	p.actions[key] = a
	return a
}

var jumpTarget = regexp.MustCompile(`(?:goto_table:|resubmit\([^,()]*,|table=)(\w+)`)

func (r *actionReader) readAll(text string) error {
	switch open := strings.Count(text, "(") - strings.Count(text, ")"); {
	case strings.ContainsAny(text, "${"):
		return unknownf("variable in the actions")
	case open < 0:
		return errors.New("the parentheses in the actions do not pair up")
	case open > 0 && r.printed:
		return unknownf("end of the actions, which are cut short")
	case open > 0:
		text += strings.Repeat(")", open)
		r.actions.problems = append(r.actions.problems, Problem{Fault: Surprising, Message: "a parenthesis is left open; ovs-ofctl closes it at the end of the flow"})
	}
	if err := r.readList(text); err != nil {
		return err
	}
	if len(r.actions.Clauses) > 0 && (len(r.effects) > len(r.actions.Clauses) || len(r.steps) > 0) {
		return errors.New("conjunction cannot be combined with other actions")
	}
	return nil
}

func (r *actionReader) readList(text string) error {
	count, drops := 0, false
	for name, argument := range pairs(text) {
		if len(r.steps) > maxSteps || len(r.actions.Jumps) > maxSteps || r.edits() > maxSteps {
			return unknownf("effect of more than %d actions", maxSteps)
		}
		count++
		if strings.EqualFold(name, "drop") {
			drops = true
		} else if err := r.read(name, argument); err != nil {
			return err
		}
	}
	// A switch prints "meter:1,drop" and the like, though it would not read them.
	if drops && count > 1 && !r.printed {
		return errors.New("drop cannot be combined with other actions")
	}
	return nil
}

func (r *actionReader) edits() int {
	if len(r.steps) == 0 {
		return 0
	}
	return len(r.steps[len(r.steps)-1].Edits)
}

// readNested reads a list whose edits do not outlast it.
func (r *actionReader) readNested(text string, steps lang.Script) (*actionList, error) {
	if r.depth == maxNesting {
		return nil, fmt.Errorf("actions are nested more than %d deep", maxNesting)
	}
	inner, exits := *r, r.actions.Exits
	inner.actionList, inner.depth = &actionList{steps: steps}, r.depth+1
	err := inner.readList(text)
	r.actions.Exits = exits
	return inner.actionList, err
}

// setters are the actions that set one field.
var setters = map[string]string{
	"mod_dl_src": "dl_src", "mod_dl_dst": "dl_dst", "mod_nw_src": "nw_src", "mod_nw_dst": "nw_dst",
	"mod_nw_tos": "nw_tos", "mod_nw_ecn": "nw_ecn", "mod_nw_ttl": "nw_ttl", "set_nw_ttl": "nw_ttl",
	"mod_tp_src": "tp_src", "mod_tp_dst": "tp_dst", "set_tunnel": "tun_id", "set_tunnel64": "tun_id",
	"mod_vlan_vid": "dl_vlan", "set_vlan_vid": "dl_vlan", "mod_vlan_pcp": "dl_vlan_pcp", "set_vlan_pcp": "dl_vlan_pcp",
	"set_mpls_label": "mpls_label", "set_mpls_tc": "mpls_tc", "set_mpls_ttl": "mpls_ttl", "write_metadata": "metadata",
}

func (r *actionReader) read(name, argument string) error {
	verb := strings.ToLower(name)
	if field, ok := setters[verb]; ok {
		return r.set(fieldNamed[field].whole(), argument)
	}
	switch verb {
	case "output":
		return r.output(argument)
	case "controller":
		r.controller(argument)
	case "goto_table":
		return r.resubmit("," + argument)
	case "resubmit":
		return r.resubmit(argument)
	case "ct":
		return r.conntrack(argument)
	case "ct_clear":
		r.does(effect{text: verb})
		r.untrack()
	case "conjunction":
		return r.conjunction(argument)
	case "clone":
		inner, err := r.readNested(argument, slices.Clone(r.steps))
		if err == nil {
			r.nest(verb, inner)
		}
		return err
	case "write_actions":
		return r.writeActions(argument)
	case "apply_actions":
		return nil
	case "learn":
		return r.learn(argument)
	case "note":
	case "exit":
		r.does(effect{text: verb})
		r.actions.Exits = true
	case "group":
		r.does(effect{text: verb + canonical(argument)})
		r.actions.Escapes = true
	case "enqueue", "set_queue", "pop_queue", "meter", "sample", "fin_timeout", "bundle", "output_trunc", "output_reg",
		"clear_actions", "debug_recirc", "debug_slow":
		r.does(effect{text: verb + canonical(argument)})
	default:
		if known, err := r.readEdit(verb, argument); known {
			return err
		}
		if argument == "" && r.isPort(name) {
			return r.output(name)
		}
		return unknownf("action %q", name)
	}
	return nil
}

var word = regexp.MustCompile(`\w+(\[\])?`)

// canonical normalises the numbers and field names in arguments that are not read further.
func canonical(arguments string) string {
	return "(" + word.ReplaceAllStringFunc(strings.ReplaceAll(arguments, " ", ""), func(w string) string {
		if f := fieldNamed[strings.TrimSuffix(w, "[]")]; f != nil {
			return f.name
		}
		if n, err := strconv.ParseUint(w, 0, 64); err == nil {
			return strconv.FormatUint(n, 10)
		}
		return w
	}) + ")"
}

func (r *actionReader) output(to string) error {
	port := canonicalPort(to)
	switch {
	case port == "":
		return errors.New("output names no port")
	case port == "CONTROLLER":
		r.controller("")
	case port == "TABLE":
		return r.resubmit(",0")
	case kindOfPort(port) == NamedPort && (strings.ContainsAny(port, "[=") || fieldNamed[port] != nil):
		r.does(effect{text: "output" + canonical(port), commutes: true})
	default:
		r.does(effect{text: "output", to: reference{port: port}, commutes: true})
	}
	return nil
}

func (r *actionReader) controller(arguments string) {
	var options []string
	for key, value := range pairs(arguments) {
		if value == "" && key != "" && isDigit(key[0]) {
			key, value = "max_len", key
		}
		switch option := key + "=" + value; option {
		case "max_len=65535", "reason=action", "id=0":
		default:
			options = append(options, option)
		}
		// A controller that gets userdata or a paused packet may put the packet back in any
		// table.
		r.actions.Reinjects = r.actions.Reinjects || key == "userdata" || key == "pause"
		if key == "pause" {
			r.clobber(Anything)
		}
	}
	slices.Sort(options)
	r.does(effect{text: "controller(" + strings.Join(options, ",") + ")", commutes: true})
}

func (r *actionReader) jump(to Table, after lang.Script) {
	if !r.actions.Exits {
		r.actions.Jumps = append(r.actions.Jumps, Jump{to, slices.Clip(after)})
	}
}

// ThisTable stands for the flow's own table, as the target of a jump or a call.
const ThisTable Table = ""

// stage returns the number by which a step calls a table.
func (p *Parser) stage(t Table) int {
	n, known := p.stageOf[t]
	if !known {
		n, p.stages = len(p.stages), append(p.stages, t)
		p.stageOf[t] = n
	}
	return n
}

// Stages returns the tables that the flows read so far call, indexed by [lang.Step.Stage].
func (p *Parser) Stages() []Table { return p.stages }

func (r *actionReader) resubmit(arguments string) (err error) {
	port, name, _ := strings.Cut(arguments, ",")
	port, table := canonicalPort(strings.TrimSpace(port)), ThisTable
	if name != "" || port == "" {
		if table, err = parseTable(name); err != nil {
			return err
		}
	}
	if port != "" && port != "IN_PORT" {
		// The port replaces in_port for one lookup only.
		r.does(effect{text: "as", to: reference{port: port}})
		r.clobber(fs.FieldsOf(fs.InPort))
	}
	r.does(effect{text: "resubmit", to: reference{table: table}})
	r.jump(table, r.steps)
	r.steps = append(r.steps, lang.Step{Op: lang.OpCall, Stage: r.stage(table)})
	return nil
}

var clauseSyntax = regexp.MustCompile(`^\s*(\w+)\s*,\s*(\d+)\s*/\s*(\d+)\s*$`)

func (r *actionReader) conjunction(arguments string) error {
	if m := clauseSyntax.FindStringSubmatch(arguments); m != nil {
		id, err := strconv.ParseUint(m[1], 0, 32)
		index, _ := strconv.Atoi(m[2])
		count, _ := strconv.Atoi(m[3])
		if err == nil && 1 <= index && index <= count && 2 <= count && count <= 64 {
			r.actions.Clauses = append(r.actions.Clauses, Clause{uint32(id), index, count})
			r.does(effect{text: fmt.Sprintf("conjunction(%d,%d/%d)", id, index, count), commutes: true})
			return nil
		}
	}
	return fmt.Errorf("conjunction(%s) is not of the form conjunction(id,k/n), with k up to n and n from 2 to 64", arguments)
}

// writeActions reads actions that run when the pipeline ends, so that no table sees them.
func (r *actionReader) writeActions(list string) error {
	inner, err := r.readNested(list, opaque(Anything))
	if err == nil {
		r.nest("write_actions", inner)
	}
	return err
}

func (r *actionReader) learn(arguments string) (err error) {
	learn := Learn{Table: "1"}
	for key, value := range pairs(arguments) {
		switch key {
		case "table":
			learn.Table, err = parseTable(value)
		case "load":
			var written fs.Fields
			written, err = r.destination(value)
			learn.Writes |= written
		case "result_dst":
			err = r.overwrite(value)
		}
		if err != nil {
			return err
		}
	}
	r.actions.Learns = append(r.actions.Learns, learn)
	r.does(effect{text: "learn" + canonical(arguments)})
	return nil
}

// require notes an action that the switch refuses for lack of a protocol in the match.
func (r *actionReader) require(action string, needs prerequisite) {
	if !r.reframed && !r.protocol.meets(needs) {
		r.actions.problems = append(r.actions.problems, Problem{
			Fault:   Malformed,
			Message: fmt.Sprintf("%s needs %s in the match", action, needs),
			Advice:  fmt.Sprintf("add %s to the match", needs),
		})
	}
}
