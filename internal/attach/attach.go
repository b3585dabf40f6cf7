// Package attach hands a bridge of the local Open vSwitch to a controller, and takes it back.
//
// The bridge gets a record of what it was before anything else is changed, and loses
// that last. So wherever either command is cut short, either can be run after it.
package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
)

// DefaultTimeout is how long a controller has to take a bridge.
const DefaultTimeout = 30 * time.Second

// A Request names a bridge.
type Request struct {
	// RunDir has the switch's sockets.
	RunDir, Bridge string
	DryRun         bool

	// The rest is for [Attach]. Force goes on in spite of losses.
	Force bool
	// Targets are the controllers, as ovs-vsctl takes them. The default is to ask.
	Targets []string
	Timeout time.Duration
}

// A Report says what was done to a bridge, or would be.
type Report struct {
	Bridge string `json:"bridge"`
	// ID is its datapath id.
	ID string `json:"id"`
	// Accepted is false if it was refused for its losses.
	Accepted bool `json:"accepted"`
	DryRun   bool `json:"dry_run,omitempty"`
	// Steps is empty if there is nothing to do.
	Steps []string `json:"steps"`
	// Losses are what the bridge has, and does without while it is attached.
	Losses []string `json:"losses,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	// Chain names the transactions that it runs once attached.
	Chain []string `json:"chain,omitempty"`
}

func (b *bridge) newReport() Report {
	return Report{Bridge: b.Name, ID: b.id(), Accepted: true, Steps: []string{}}
}

// Attach returns once the bridge runs its chain. If that fails, or ctx ends, it undoes its work.
func Attach(ctx context.Context, c *client.Client, request Request) (*Report, error) {
	b, err := openBridge(ctx, request.RunDir, request.Bridge)
	if err != nil {
		return nil, err
	}
	defer b.close()
	p, err := b.plan(ctx, c, request.Targets)
	if err != nil {
		return nil, err
	}
	p.DryRun, p.Accepted = request.DryRun, request.Force || len(p.Losses) == 0
	if p.DryRun || !p.Accepted {
		return &p.Report, nil
	}
	if p.l2.Name != "" {
		if err := submitL2(ctx, c.Apply, p.l2); err != nil {
			return nil, err
		}
	}
	// A step is never cut short, so that what there is to undo is known.
	steady := context.WithoutCancel(ctx)
	var sw *client.Switch
	if err = b.handOver(steady, c, p); err == nil {
		sw, err = b.awaitChain(ctx, c, request.Timeout)
	}
	if err != nil {
		return nil, b.undo(steady, c, p, err)
	}
	p.Chain = sw.Chain
	return &p.Report, nil
}

// handOver leaves the bridge with the flows that it had, until the controller replaces them in one bundle.
func (b *bridge) handOver(ctx context.Context, c *client.Client, p *plan) error {
	record := string(encode(p.record))
	if len(p.before.Controllers) == 0 {
		// New protocols close every OpenFlow connection, so they come before the wipe, which needs one.
		prepared := p.before.withProtocol(openFlow13).withKey("datapath-id", p.ID)
		if err := b.configure(ctx, prepared, record); err != nil {
			return err
		}
		if err := b.configureAndRefill(ctx, prepared.parked(), record, p.tables); err != nil {
			return err
		}
	} else if p.known && !slices.Equal(p.before.targets(), p.after.targets()) {
		// Its old connection must be seen to end, or that would pass for proof that the new targets work.
		if err := b.configure(ctx, p.before.parked(), record); err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, tidyTimeout)
		defer cancel()
		if err := awaitGone(waiting, c, p.ID); err != nil {
			return err
		}
	}
	return b.configure(ctx, p.after, record)
}

// undo returns the cause, with what has become of the bridge.
func (b *bridge) undo(ctx context.Context, c *client.Client, p *plan, cause error) error {
	// The controller's own error would hide the rest from whoever prints it.
	cause = errors.New(cause.Error())
	if len(p.before.changesTo(p.after)) > 0 || p.oldRecord == "" {
		if err := b.putBack(ctx, p.before, p.tables, p.oldRecord); err != nil {
			return fmt.Errorf("%w\nUndoing that failed too, so run \"flowpact detach %s\": %w", cause, b.Name, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	var names []string
	if p.l2.Name != "" {
		names = append(names, p.l2.Name)
	}
	if sw, _ := findSwitch(ctx, c, p.ID); sw != nil && !p.known && sw.ForeignFlows == 0 && sw.Name == "" && p.oldRecord == "" {
		names = append(names, p.ID)
	}
	if err := remove(ctx, c, p.ID, names); err != nil {
		return fmt.Errorf("%w\n%s is as it was, but the controller still has %s", cause, b.Name, names[0])
	}
	return fmt.Errorf("%w\n%s is as it was", cause, b.Name)
}
