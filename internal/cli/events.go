package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

// followWait is how many seconds one request of --follow waits for an event, and followPause is the time between two.
const (
	followWait  = 2
	followPause = 100 * time.Millisecond
)

func (a *app) eventsCommand() *cobra.Command {
	var filter client.EventFilter
	command := &cobra.Command{
		Use:   "events",
		Short: "List the packets that logged and audited rules have met",
		Long: `List the recent packets of rules with "log: true", and those that a document with
"mode: audit" would have dropped. With --follow and --json, each event is one line.`,
		Example: `  flowpact events --rule fw --verdict audit
  flowpact events --follow --address 10.0.0.0/24 --port 22`,
		Args: noArguments,
	}
	flags := command.Flags()
	follow := flags.BoolP("follow", "f", false, "go on printing events as they come")
	flags.StringVar(&filter.Rule, "rule", "", "only those of this rule or transaction")
	flags.StringVar(&filter.Switch, "switch", "", switchUsage)
	flags.StringVar((*string)(&filter.Verdict), "verdict", "", "only pass, forward, drop, reject, audit or note")
	flags.StringVar(&filter.Address, "address", "", "only those from or to this address or prefix")
	flags.Uint16Var(&filter.Port, "port", 0, "only those from or to this TCP, UDP or SCTP port")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *follow {
			return a.followEvents(command.Context(), filter)
		}
		if a.all || a.json {
			filter.Limit = largestPage
		}
		return query(a, render.Printer.Events, func(c *client.Client) (*client.EventList, error) { return c.Events(command.Context(), filter) })
	}
	return command
}

func (a *app) followEvents(ctx context.Context, filter client.EventFilter) error {
	var metered uint64
	for {
		list, err := ask(func(c *client.Client) (*client.EventList, error) { return c.Events(ctx, filter) })
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		for _, event := range list.Events {
			if !a.json {
				a.printer(a.Out, a.Out).Event(&event)
			} else if err := json.NewEncoder(a.Out).Encode(event); err != nil {
				return err
			}
		}
		a.printer(a.Err, a.Err).LeftOut(list.Missed + list.Metered - min(metered, list.Metered))
		metered, filter.After, filter.WaitSeconds, filter.Limit = list.Metered, list.Next, followWait, largestPage
		select {
		case <-ctx.Done():
		case <-time.After(followPause):
		}
	}
}
