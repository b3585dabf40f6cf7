package cli

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/textfile"
)

const fileUsage = `a transaction file, a directory of them, or "-" for standard input; repeatable`

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what apply would do, and change nothing",
		Long: `Judge files against the controller's transactions, and show how the documents
and their rules would differ, and the packets whose fate would change.`,
		Example: `  flowpact plan -f firewall.yaml
  flowpact plan --set site --exit-code -f policy/`,
	}
	how := planning
	command.Flags().BoolVar(&how.failOnChange, "exit-code", false, "exit with 4 if anything would change")
	return a.submitting(&how, command)
}

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or replace transactions, as one change",
		Long: `Create or replace the transactions in files: all of them, or none. It returns once
the connected switches have committed. Transactions that the files do not name stay.

A document with the key "revision", as get prints it, is refused if someone has
changed it since.`,
		Example: `  flowpact apply -f firewall.yaml -f router.yaml
  flowpact apply --set site --confirm 5m -f policy/`,
	}
	how := applying
	confirmFlag(command, &how)
	return a.submitting(&how, command)
}

// A submission is a way to send a change, and to show what comes of it.
type submission struct {
	send    func(*client.Client, context.Context, client.Change) (*client.Report, error)
	waiting string
	text    func(render.Printer, *client.Report)
	// failOnChange and confirm are --exit-code and --confirm.
	failOnChange bool
	confirm      trialTime
}

var (
	planning = submission{send: (*client.Client).Plan, waiting: "judging the change", text: render.Printer.Plan}
	applying = submission{send: (*client.Client).Apply, waiting: "judging and installing the change", text: render.Printer.Apply}
)

func (a *app) submit(ctx context.Context, how submission, change client.Change) error {
	change.ConfirmSeconds = int(time.Duration(how.confirm) / time.Second)
	progress := a.startProgress("sending the change")
	ctx = progress.onceSent(ctx, how.waiting)
	verdict, err := ask(func(c *client.Client) (*client.Report, error) { return how.send(c, ctx, change) })
	progress.stop()
	if err != nil {
		return err
	}
	if err = showVerdict(a, verdict, how.text); err == nil && how.failOnChange && verdict.Changes() {
		return errWouldChange
	}
	return err
}

func forceFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("force", false, "let a mere removal break the expectations of other documents, and --set take documents from another set")
}

// revisionFlag adds --if-revision, and returns what makes a submission heed it.
func revisionFlag(command *cobra.Command) func(submission) submission {
	const name = "if-revision"
	revision := command.Flags().Uint64(name, 0, "go ahead only if the document still has this `revision`")
	return func(how submission) submission {
		if send := how.send; command.Flags().Changed(name) {
			how.send = func(c *client.Client, ctx context.Context, change client.Change) (*client.Report, error) {
				return send(c.IfRevision(*revision), ctx, change)
			}
		}
		return how
	}
}

// submitting makes command send the files of its -f flags.
func (a *app) submitting(how *submission, command *cobra.Command) *cobra.Command {
	paths := command.Flags().StringArrayP("file", "f", nil, fileUsage)
	set := command.Flags().String("set", "", "make the files the whole of the set with this `name`, and delete its other documents")
	force := forceFlag(command)
	command.RunE = func(command *cobra.Command, more []string) error {
		if command.Flags().Changed("set") && *set == "" {
			return usageError(command, "--set takes a name")
		}
		// A shell turns "-f *.yaml" into one flag and more arguments.
		if *paths = append(*paths, more...); len(*paths) == 0 {
			return usageError(command, command.Name()+" takes at least one -f FILE")
		}
		files, err := a.readChange(*paths)
		if err != nil {
			return err
		}
		return a.submit(command.Context(), *how, client.Change{Files: files, Force: *force, Set: *set})
	}
	return command
}

// readChange reads files as a change carries them.
func (a *app) readChange(paths []string) ([]client.File, error) {
	files, err := a.readTransactions(paths)
	sent := make([]client.File, len(files))
	for i := 0; i < len(files) && err == nil; i++ {
		sent[i].Name = files[i].Name
		sent[i].Content, err = asUTF8(files[i])
	}
	return sent, err
}

// asUTF8 returns a file's text as JSON can carry it unharmed.
func asUTF8(file policy.File) (_ string, err error) {
	text := textfile.Decode(file.Content)
	if !utf8.Valid(text) {
		_, err = document.Read(file.Name, file.Content) // It fails, and says where.
	}
	return string(text), err
}

func (a *app) deleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Remove transactions or forget switches, as one change",
		Long: `Remove transactions. A removal is refused only if it breaks an expectation of another
document, and --force overrides that. An error that it uncovers stands until it is fixed.

A switch that is away is forgotten, with its ports, when you delete its switch
document, its datapath id or its dp-desc.`,
		Example: `  flowpact delete fw
  flowpact delete --dry-run fw lb`,
		Args: takes(1, -1, "the name of at least one transaction"),
	}
	dryRun := command.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	ifRevision, force, how := revisionFlag(command), forceFlag(command), applying
	confirmFlag(command, &how)
	command.RunE = func(command *cobra.Command, names []string) error {
		if *dryRun {
			how = planning
		}
		return a.submit(command.Context(), ifRevision(how), client.Change{Delete: names, Force: *force})
	}
	return command
}
