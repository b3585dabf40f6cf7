package attach

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
)

// tidyTimeout is how long a controller has to give up what it holds for a bridge that has left.
const tidyTimeout = 5 * time.Second

// Detach makes a bridge what it was before [Attach]. It calls connect only after that, to
// remove what attach left with the controller, and merely notes if that fails.
func Detach(ctx context.Context, connect func() (*client.Client, error), request Request) (*Report, error) {
	b, err := openBridge(ctx, request.RunDir, request.Bridge)
	if err != nil {
		return nil, err
	}
	defer b.close()
	saved, err := b.record()
	if err != nil {
		return nil, err
	}
	report := b.newReport()
	report.DryRun = request.DryRun
	if saved == nil {
		if targets := b.settings().targets(); len(targets) > 0 {
			return nil, problem(http.StatusBadRequest, fmt.Sprintf(
				"%s was given its controller, %s, by other means than \"flowpact attach\", so nothing is saved to put back", b.Name, targets[0]))
		}
		return &report, nil
	}
	if _, err := b.describe(ctx); err != nil {
		return nil, err
	}
	report.Steps = append(b.settings().changesTo(saved.Settings), "put back "+saved.Tables.String())
	if !request.DryRun {
		if err := b.putBack(context.WithoutCancel(ctx), saved.Settings, &saved.Tables, ""); err != nil {
			return nil, fmt.Errorf("%w\nWhat was saved is still in external_ids:%s, so detach can be run again", err, recordKey)
		}
	}
	if err := report.tidy(ctx, connect, saved); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("the controller was not told (%v). It keeps the switch %s, and any l2 that attach "+
			"made for it, until you delete them or attach again", err, report.ID))
	}
	return &report, nil
}

// tidy has the controller give up what it holds only because the bridge was attached.
func (r *Report) tidy(ctx context.Context, connect func() (*client.Client, error), saved *record) error {
	c, err := connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	names, err := leftovers(ctx, c, r.ID, saved.Known)
	if err == nil && !r.DryRun {
		err = remove(ctx, c, r.ID, names)
	}
	if err == nil && len(names) > 0 {
		r.Steps = append(r.Steps, "delete "+strings.Join(names, " and ")+" from the controller")
	}
	return err
}

// putBack gives the bridge its tables while no controller is connected, and then its settings and its record.
func (b *bridge) putBack(ctx context.Context, s settings, t *tables, record string) error {
	kept := b.ExternalIDs[recordKey]
	between := b.settings().withProtocol(openFlow13).withProtocol(t.Protocol)
	if len(t.Flows10) > 0 {
		between = between.withProtocol(openFlow10)
	}
	if len(between.Controllers) > 0 {
		between = between.parked()
	}
	if err := b.configure(ctx, between, kept); err != nil {
		return err
	}
	if len(s.Controllers) > 0 {
		between = between.parked()
	} else {
		between.Controllers, between.FailMode = nil, s.FailMode
	}
	if err := b.configureAndRefill(ctx, between, kept, t); err != nil {
		return err
	}
	return b.configure(ctx, s, record)
}
