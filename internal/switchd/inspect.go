package switchd

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// Inspect asks the reactors what they know, by the name of their transaction. The error names one that has not answered.
func (d *Datapath) Inspect(ctx context.Context) (map[string]module.Inspection, error) {
	found := map[string]module.Inspection{}
	var failure error
	reactors := d.view.Load().reactors
	for _, name := range slices.Sorted(maps.Keys(reactors)) {
		var answered bool
		if found[name], answered = reactors[name].inspect(ctx); !answered {
			failure = fmt.Errorf("the module of %s does not answer", name)
		}
	}
	return found, failure
}

func (r *reactor) inspect(ctx context.Context) (_ module.Inspection, answered bool) {
	if r.hangs() {
		return module.Inspection{}, false
	}
	answer := make(chan module.Inspection, 1)
	calls, ask := r.calls, func() {
		defer close(answer)
		if target, inspects := r.target.(module.Inspector); inspects {
			answer <- target.Inspect()
		}
	}
	for {
		select {
		case calls <- ask:
			calls = nil
		case inspection := <-answer:
			return inspection, true
		case <-r.life.Done():
			return module.Inspection{}, true
		case <-ctx.Done():
			return module.Inspection{}, false
		}
	}
}

// Traffic reads the counters of one rule, at a cost that does not depend on the others. It reports false if the rule has no flow here.
func (d *Datapath) Traffic(ctx context.Context, rule conflict.Ref) (_ compile.Traffic, installed bool, _ error) {
	program := d.view.Load().chain.Program
	e := program.Chain().Find(rule.Txn.Name, rule.Rule.ID)
	if e == nil {
		return compile.Traffic{}, false, nil
	}
	cookie, installed := program.Cookie(e)
	if !installed {
		return compile.Traffic{}, false, nil
	}
	flows, err := d.sw.FlowsWith(ctx, cookie)
	return program.Traffic(e, flows), err == nil, err
}

// Connections returns those that are tracked in the switch's zones.
func (d *Datapath) Connections(ctx context.Context) ([]switchport.Connection, error) {
	bridge, err := d.config.Databases.Switch(d.sw.ID())
	if err != nil {
		return nil, err
	}
	ours := map[uint16]bool{d.zone: true, d.zone + 1: true}
	for _, first := range d.view.Load().chain.Zones {
		ours[first], ours[first+1] = true, true
	}
	return bridge.Connections(ctx, func(zone uint16) bool { return ours[zone] })
}
