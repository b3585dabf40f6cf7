package router

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// Attached is a service as one router has it.
type Attached struct {
	Name     string
	Observer module.Observer
}

// extras is what services have asked of an instance.
type extras struct {
	addedRoutes  []route
	exempt       []netip.Prefix
	translations []translation
	openings     []opening
	answers      []answer
	filters      []filterRule
	filterStages int
	sets         map[string][]string
	// failures says which services the instance runs without.
	failures []string
}

// A scope is some of a router's interfaces, or (nil) all.
type scope []*iface

func (s scope) on(l *iface) bool { return s == nil || slices.Contains(s, l) }

type translation struct {
	scope
	id     string
	origin module.Path
	match  module.Match
	to     module.Endpoint
}

type opening struct {
	scope
	id    string
	match module.Match
	serve func(module.Request)
	// listener names the service, if it takes broadcasts too.
	listener string
}

type answer struct {
	scope
	service string
	id      string
	match   module.Match
	edits   module.Actions
}

type filterRule struct {
	scope
	module.Rule
}

// notify tells the services of the instance. A service that fails loses all that it
// asked for, and affects no other. The result holds the mistakes that services found in the document.
func (r *instance) notify() error {
	var mistakes []error
	for _, service := range r.services {
		before := r.extras
		h := &handle{r, service.Name, module.Path("services").Key(service.Name)}
		err := h.replay(service.Observer)
		if err == nil {
			continue
		}
		r.extras = before
		r.failures = append(r.failures, fmt.Sprintf("service %s failed: %v", service.Name, err))
		if _, inSpec := errors.AsType[*module.SpecError](err); inSpec {
			mistakes = append(mistakes, under(h.origin, err))
		}
	}
	return errors.Join(mistakes...)
}

// under moves the paths of a service's errors to its part of the document.
func under(root module.Path, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, under(root, err))
		}
		return errors.Join(errs...)
	}
	if inSpec, ok := errors.AsType[*module.SpecError](err); ok {
		return &module.SpecError{Path: within(root, inSpec.Path), Err: inSpec.Err}
	}
	return err
}

func within(root, path module.Path) module.Path {
	if path == "" {
		return root
	}
	return root.Key(string(path))
}

// answerRules serves the requests that services answer on one interface. It adds the rules
// that edit a request to l, and returns those of stageAnswer, which send it back.
func (r *instance) answerRules(l *ruleList, p *localInterface) []module.Rule {
	asked := module.And(p.arrived, module.EthDst.Is(append(p.macs(), frames.Broadcast)...))
	before := len(l.rules)
	for _, a := range r.answers {
		if a.on(p.iface) {
			l.addQuiet(a.id, module.And(asked, a.match), answering.Set(stateAsked), a.edits, module.Next)
		}
	}
	answers := len(l.rules) > before
	for _, o := range r.openings {
		if o.listener != "" && o.on(p.iface) {
			l.addQuiet(o.id, module.And(asked, o.match), module.Controller)
		}
	}
	if !answers {
		return nil
	}
	then := &ruleList{stage: stageAnswer, prefix: l.prefix, origin: l.origin}
	then.addQuiet("answered", module.And(p.arrived, answering.Is(stateAnswered)),
		module.EthDst.Copy(module.EthSrc), module.EthSrc.Set(p.claims[0].mac), r.sendBack())
	then.addQuiet("unanswered", module.And(p.arrived, answering.Is(stateAsked)), module.Drop)
	return then.rules
}

// filterRules returns the services' filters, in the stages from stageFilter on.
func (r *instance) filterRules() []module.Rule {
	crossing := map[*iface]module.Match{}
	rules := make([]module.Rule, len(r.filters))
	for i, f := range r.filters {
		matches := []module.Match{module.Always}
		if f.scope != nil {
			matches = nil
		}
		for _, l := range f.scope {
			if crossing[l] == "" {
				crossing[l] = r.crossing(l)
			}
			matches = append(matches, crossing[l])
		}
		rules[i] = f.Rule
		rules[i].Match = module.And(module.Or(matches...), f.Match)
		// A host other than the gateway never sees some of a router's traffic, so a rule may rightly be idle there.
		rules[i].Quiet = f.Quiet || !r.isGateway
	}
	return rules
}

// crossing matches what is routed from an interface or to it.
func (r *instance) crossing(l *iface) module.Match {
	from := module.Never
	if p := r.localInterface(l); p != nil {
		from = p.arrived
	}
	return module.Or(from, among(module.Family.Dst, prefixesOf(r.beyond(l))))
}
