// Package cli is the flowpact command.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/module"
)

// Exit codes.
const (
	exitDone        = 0
	exitConflict    = 1
	exitBadInput    = 2
	exitUnavailable = 3 // The server is unreachable or cannot start, or a switch refused.
	exitWouldChange = 4
)

// errRejected ends a command that has printed a rejection.
var errRejected = errors.New("rejected")

// errWouldChange ends "plan --exit-code" once it has printed a change.
var errWouldChange = errors.New("would change")

// Streams are the standard streams of a command.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// An app is what the commands of one run share.
type app struct {
	Streams
	registry *build.Registry
	// json and all are the flags of every command.
	json, all bool
	// flows is the flag of those that plan.
	flows bool
	// lastWords are printed after all else, an error included.
	lastWords string
}

// Run runs a command line, without the program's name, and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams, modules []module.Module) int {
	a := &app{Streams: streams}
	var err error
	if a.registry, err = build.NewRegistry(modules...); err != nil {
		return a.fail(err)
	}

	defer func() {
		if a.lastWords != "" {
			a.printer(a.Err, a.Err).Lines(a.lastWords)
		}
	}()
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errRejected):
		return exitConflict
	case errors.Is(err, errWouldChange):
		return exitWouldChange
	case !parsed:
		a.json = a.json || slices.Contains(args, "--json") // Parsing may have stopped short of it.
		return a.fail(usageError(command, err.Error()))
	}
	return a.fail(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "flowpact",
		Short: "An OpenFlow controller that checks its modules against each other before it installs",
		Long: `flowpact runs firewalls, routers and balancers together on Open vSwitch. It judges
every change against the rules that are already there, and refuses one that
would take another module's packets.

The commands that need a controller find it at FLOWPACT_SERVER (default ` + client.DefaultServer + `),
with the token in FLOWPACT_TOKEN (default: that of your own "flowpact serve").
For TLS, FLOWPACT_CA names the file of the authority to trust.

Exit codes: 0 done or accepted, 1 conflict or stale revision, 2 bad input, 3 server unreachable or switch refused.`,
		Example: `  flowpact check firewall.yaml router.yaml
  flowpact serve &
  flowpact apply -f firewall.yaml -f router.yaml`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")

	root.AddCommand(a.serveCommand(), a.importCommand(), a.getCommand(), a.schemaCommand(), a.versionCommand(), a.showCommand(), a.memberCommand())
	root.AddCommand(a.stateCommands()...)
	root.AddCommand(a.switchCommands()...)
	for _, command := range []*cobra.Command{
		a.checkCommand(), a.planCommand(), a.applyCommand(), a.editCommand(), a.appendCommand(), a.deleteCommand(),
		a.listCommand(), a.switchesCommand(), a.flowsCommand(), a.eventsCommand(), a.traceCommand(), a.explainCommand(),
	} {
		command.Flags().BoolVar(&a.all, "all", false, "cut no list or line short")
		root.AddCommand(command)
	}
	arrange(root)
	for _, command := range root.Commands() {
		if command.Name() == "plan" || command.Flags().Lookup("dry-run") != nil {
			command.Flags().BoolVar(&a.flows, "flows", false, "list the flows and groups in a plan")
		}
		addCompletions(command)
	}
	return root
}

// takes checks the number of a command's arguments; most is -1 for no limit.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || (most >= 0 && len(args) > most) {
			return errors.New(command.Name() + " takes " + what)
		}
		return nil
	}
}

var noArguments = takes(0, 0, "no argument")

func usageError(command *cobra.Command, message string) error {
	return problem.New(http.StatusBadRequest, message+"\nSee \""+command.CommandPath()+" --help\".")
}

// show prints a value as JSON, or as the text that is rendered from it.
func show[T any](a *app, value *T, text func(render.Printer, *T)) error {
	if a.json {
		return printJSON(a.Out, value)
	}
	out := bufio.NewWriterSize(a.Out, 64<<10)
	text(a.printer(out, a.Out), value)
	return out.Flush()
}

func printJSON[T any](w io.Writer, value *T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// showVerdict prints a report, and fails if it is a rejection.
func showVerdict(a *app, verdict *client.Report, text func(render.Printer, *client.Report)) error {
	if err := show(a, verdict, text); err != nil || verdict.Accepted {
		return err
	}
	return errRejected
}

// A failure is a problem in JSON. It has the keys of a report too, so that a
// script can test "accepted" whatever went wrong.
type failure struct {
	client.Report
	*client.Error
}

const staleAdvice = `"flowpact history REVISION" shows each change. Take those into your file and give it the new revision, or remove its "revision" to overwrite them.`

// fail prints an error and returns its exit code.
func (a *app) fail(err error) int {
	described := problem.Of(err)
	if described.Status == http.StatusUnauthorized {
		described.Detail += `; set FLOWPACT_TOKEN to the content of admin.token in the controller's state directory`
	}
	if len(described.Stale) > 0 {
		described.Detail += "\n" + staleAdvice
	}
	if !a.json || show(a, &failure{client.Report{Findings: []client.Finding{}}, described}, nil) != nil {
		a.printer(a.Err, a.Err).Problem(described)
	}
	switch described.Status {
	case http.StatusPreconditionFailed:
		return exitConflict
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return exitBadInput
	}
	return exitUnavailable
}
