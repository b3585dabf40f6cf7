package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

// A trialTime is the value of --confirm.
type trialTime time.Duration

func (t *trialTime) Type() string { return "duration" }

func (t *trialTime) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *trialTime) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second || d > 24*time.Hour {
		return errors.New("it is a time from 1s to 24h, such as 5m")
	}
	*t = trialTime(d)
	return nil
}

func confirmFlag(command *cobra.Command, how *submission) {
	command.Flags().Var(&how.confirm, "confirm", `undo the change unless "flowpact confirm" comes within this time`)
}

func (a *app) confirmCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "confirm [REVISION]",
		Short: "Keep a change that was made with --confirm",
		Long: `Keep the changes that your token has made with --confirm, so that they are not undone.
Given a revision, keep that one, whoever made it.`,
		Example: `  flowpact apply --confirm 5m -f firewall.yaml
  flowpact confirm`,
		Args: takes(0, 1, "at most one revision"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			var revision uint64
			if len(args) > 0 {
				if revision, err = parseRevision(command, args[0]); err != nil {
					return err
				}
			}
			return query(a, render.Printer.Confirmed, func(c *client.Client) (*client.Report, error) { return c.Confirm(command.Context(), revision) })
		},
	}
}
