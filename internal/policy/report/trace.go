package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Tracing is what to trace, and what is known beside the policy.
type Tracing struct {
	client.TraceRequest
	// Findings are marked in a trace of their witness. Without a packet, the first that has one is traced.
	Findings []client.Finding
	// Learnt, if set, returns what the switch with a name has learnt, or nil.
	Learnt func(onSwitch string) trace.Learnt
	// InDefaultChain takes a trace that names no switch to be for those that no document names, even if chains differ.
	InDefaultChain bool
	// Members, if set, knows those of dynamic sets.
	Members trace.Members
}

// Trace follows a packet and its replies through the chain of a switch, and on over links and tunnels.
func Trace(signal halt.Signal, p *policy.Policy, t Tracing) (*client.Trace, error) {
	if err := t.choosePacket(); err != nil {
		return nil, err
	}
	var chain *policy.Chain
	start := p.FindNode(t.Switch)
	if start == nil {
		var err error
		if t.Switch == "" && t.InDefaultChain {
			chain = p.Chains()[0]
		} else if chain, err = p.FindChain(t.Switch); err != nil {
			return nil, err
		}
		start = &conflict.Node{Chain: chain.Rules}
	}
	live := start.Live(signal, t.Members, func(n *conflict.Node) trace.Learnt {
		if t.Learnt == nil {
			return nil
		}
		return t.Learnt(cmp.Or(n.Name, t.Switch))
	})
	traced, err := live.Trace(t.Packet)
	if err != nil {
		return nil, &document.Error{Message: "packet: " + packetMistake(t.Packet, err)}
	}
	reply := &client.Trace{Packet: traced.Packet, Addressed: traced.Addressed, Switches: client.Scope{start.Name}, Ways: convert(traced.Paths, leg)}
	if chain != nil {
		reply.Switches, reply.Hint = scope(p, chain.Scopes), hint(live, chain, t.Packet, traced)
	}
	for _, f := range t.Findings {
		if f.Severity != client.SeverityNote && samePacket(f.Witness, t.Packet) {
			mark(reply.Ways, f)
		}
	}
	return reply, nil
}

func (t *Tracing) choosePacket() error {
	if t.Packet != "" {
		return nil
	}
	at := slices.IndexFunc(t.Findings, func(f client.Finding) bool { return f.Severity != client.SeverityNote && f.Witness != "" })
	if at < 0 {
		return &document.Error{Message: "give a packet to trace: there is no error or warning with a witness"}
	}
	f := t.Findings[at]
	t.Packet, t.Switch = f.Witness, cmp.Or(t.Switch, f.Enters, SwitchOf(f))
	return nil
}

// SwitchOf names a switch that a finding holds on, unless it holds on those that no document names.
func SwitchOf(f client.Finding) string {
	if len(f.Switches) == 0 || f.Switches[0] == client.OtherSwitches {
		return ""
	}
	return f.Switches[0]
}

func samePacket(a, b string) bool {
	x, err := lang.ParsePacket(a)
	y, other := lang.ParsePacket(b)
	return a != "" && err == nil && other == nil && x == y
}

// mark puts a finding on the step at which it goes wrong: the last one with a rule that causes it, or else with its own rule, or else the last of all.
func mark(ways []client.Way, f client.Finding) {
	var steps []*client.Step
	for _, w := range ways {
		for i := range w.Steps {
			steps = append(steps, &w.Steps[i])
		}
		for i := 0; w.Reply != nil && i < len(w.Reply.Ways); i++ {
			for k := range w.Reply.Ways[i].Steps {
				steps = append(steps, &w.Reply.Ways[i].Steps[k])
			}
		}
	}
	for _, rule := range append(slices.Clip(f.By), f.Rule, "") {
		for _, s := range slices.Backward(steps) {
			if rule == "" || s.Rule != nil && s.Rule.Name == rule && (rule != f.Rule || len(f.By) > 0) {
				s.Finding = cmp.Or(s.Finding, f.Message)
				return
			}
		}
	}
}

func leg(l pact.Leg) client.Way {
	w := way(l.Path)
	if r := l.Reply; r != nil {
		w.Reply = &client.Reply{Packet: r.Packet, Assumed: r.Assumed, Ways: convert(r.Paths, way)}
	}
	return w
}

func packetMistake(packet string, err error) string {
	if syntax, ok := errors.AsType[*lang.Error](err); ok {
		return fmt.Sprintf("column %d: %s", syntax.Column, build.Describe(syntax, packet))
	}
	return err.Error()
}

func way(w trace.Path) client.Way {
	return client.Way{End: w.End, Port: w.Port, Reason: w.Reason, Refusal: w.IsRefusal, Packet: w.Packet, Switch: w.Switch, Steps: convert(w.Hops, step)}
}

func step(s trace.Hop) client.Step {
	out := client.Step{
		Switch: s.Switch, Transaction: s.Txn.Name, Stage: max(s.Stage, 0), Edits: s.Edits, Note: s.Note,
		Rule: optionalRule(conflict.Ref{Txn: s.Txn, Rule: s.Rule}), Datapath: s.Datapath, StageName: s.StageName,
	}
	out.Pipeline, out.Table = pipelineOf(s.Stage, s.Egress)
	return out
}
