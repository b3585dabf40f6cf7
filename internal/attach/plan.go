package attach

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
)

// A plan is what attaching a bridge takes. Making one changes nothing.
type plan struct {
	Report
	// before, tables and oldRecord are the bridge as it is now.
	before    settings
	tables    *tables
	oldRecord string
	// known is set if the controller knows the switch now.
	known bool

	after  settings
	record *record
	// l2 is empty unless the chain is to get one.
	l2 client.File
}

func (b *bridge) plan(ctx context.Context, c *client.Client, targets []string) (*plan, error) {
	description, err := b.describe(ctx)
	if err != nil {
		return nil, err
	}
	if err := ofconn.CheckVersion(description); err != nil {
		return nil, fmt.Errorf("%s cannot be attached: %w", b.Name, err)
	}
	if len(targets) == 0 {
		if targets, err = targetsOf(ctx, c, b.runDir); err != nil {
			return nil, err
		}
	}
	targets = slices.Compact(slices.Sorted(slices.Values(targets)))
	ports, err := b.readPorts(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{Report: b.newReport(), before: b.settings(), oldRecord: b.ExternalIDs[recordKey]}
	if err := p.planRecord(ctx, b, c, targets); err != nil {
		return nil, err
	}
	if err := p.planChain(ctx, b, c, ports); err != nil {
		return nil, err
	}
	p.planSettings(b, targets, ports)
	return p, nil
}

// planRecord saves the bridge, unless an earlier attach has, and finds what it holds of others'.
func (p *plan) planRecord(ctx context.Context, b *bridge, c *client.Client, targets []string) (err error) {
	if p.record, err = b.record(); err != nil {
		return err
	}
	if p.tables, err = b.readTables(ctx); err != nil {
		return err
	}
	sw, err := findSwitch(ctx, c, b.id())
	if err != nil {
		return err
	}
	held := p.before.targets()
	if sw != nil && sw.Connected && len(held) == 0 {
		return problem(http.StatusBadRequest, fmt.Sprintf(
			"another switch is connected with the datapath id of %s, %s; set other_config:datapath-id to one of its own", b.Name, b.id()))
	}
	p.known = sw != nil && sw.ForeignFlows == 0
	// The flows are the controller's own if it has the bridge, or was given it by an earlier attach.
	ours, controlled := append([]string{nobody}, targets...), p.known && sw.Connected
	if p.record != nil {
		ours = append(ours, p.record.Targets...)
		controlled = controlled || slices.ContainsFunc(held, func(target string) bool { return slices.Contains(ours, target) })
	} else {
		p.record = &record{Format: recordFormat, Settings: p.before, Tables: *p.tables, Known: p.known, Forwarded: !controlled && len(p.tables.allFlows()) > 0}
		p.Steps = append(p.Steps, fmt.Sprintf("save its settings, %v in external_ids:%s", p.tables, recordKey))
		if err := p.tables.check(ctx); err != nil {
			return fmt.Errorf("the flows of %s could not be put back, so it is left as it is: %w", b.Name, err)
		}
	}
	p.record.Targets = targets

	for _, target := range held {
		if !slices.Contains(ours, target) {
			p.Losses = append(p.Losses, "its controller "+target)
		}
	}
	if !controlled {
		p.Losses = append(p.Losses, lostTables(p.tables)...)
	}
	return nil
}

// planChain gives an l2 to a bridge that forwarded, if its chain would forward nothing.
func (p *plan) planChain(ctx context.Context, b *bridge, c *client.Client, ports []port) error {
	list, err := c.Transactions(ctx)
	if err != nil {
		return err
	}
	runs := chainOf(list, b.id(), b.description())
	p.Chain = runs.names()
	switch {
	case runs.hasL2():
	case runs.forwardsNothing() && p.record.Forwarded:
		p.l2 = newL2(list, runs, b.Name, b.id())
		p.Chain = append(p.Chain, p.l2.Name)
		p.Steps = append(p.Steps, fmt.Sprintf("apply %s, which switches as the NORMAL action does", p.l2.Name))
		return submitL2(ctx, c.Plan, p.l2)
	case runs.forwardsNothing():
		p.Notes = append(p.Notes, b.Name+" forwards nothing, as before, until an l2 or a router is applied")
	case slices.ContainsFunc(p.tables.allFlows(), usesNormal.MatchString) && p.oldRecord == "" && p.record.Forwarded:
		p.Losses = append(p.Losses, b.lostWithoutL2(ports)...)
		p.Notes = append(p.Notes, "the chain has no l2, so frames that it does not forward itself are dropped; apply one to keep them switched")
	}
	return nil
}

// planSettings turns in-band control off, as its hidden flows go around the chain. Only a
// bridge that is itself the way to its controller needs it, to get there after a restart.
func (p *plan) planSettings(b *bridge, targets []string, ports []port) {
	p.after = p.before.withProtocol(openFlow13).withKey("datapath-id", b.id())
	p.after.FailMode, p.after.Controllers = secure, nil
	var inBand []string
	for _, target := range targets {
		through := leadsTo(ports, target)
		p.after.Controllers = append(p.after.Controllers, newController(target, through))
		if through {
			inBand = append(inBand, target)
		}
	}
	if len(inBand) == 0 {
		p.after = p.after.withKey("disable-in-band", "true")
	} else {
		p.after = p.after.withKey("disable-in-band", "")
	}
	changes := p.before.changesTo(p.after)
	if p.Steps = append(p.Steps, changes...); len(inBand) > 0 && len(changes) > 0 {
		p.Losses = append(p.Losses, "the chain's hold on every packet: the way to "+strings.Join(inBand, " and ")+
			" leads through the bridge, which takes in-band control, whose hidden flows pass every filter")
	}
}
