package cli

import (
	"errors"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/cli/sarif"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/offline"
	"github.com/flowpact/flowpact/internal/offline/ovn"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// checkGCPercent has the collector run less often: most of what a check
// allocates lives until it exits.
const checkGCPercent = 400

var checkFormats = []string{"text", "json", "sarif"}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Judge transaction files or flow dumps, with no controller",
		Long: `Judge files with no controller and no switch. Transaction files (YAML or JSON) are
judged together, as one change to an empty controller. Each dump of ovs-ofctl
flows, or of OVN's logical flows, is judged alone. "-" is standard input, and a
directory stands for its .yaml, .yml and .json files.`,
		Example: `  flowpact check firewall.yaml router.yaml
  ovs-ofctl dump-flows br-int | flowpact check -
  ovn-sbctl lflow-list | flowpact check -
  flowpact check --format sarif policy/ > flowpact.sarif`,
		Args: takes(1, -1, `at least one file, or "-" for standard input`),
	}
	format := command.Flags().String("format", "text", "text, json, or sarif for code review tools")
	command.RunE = func(command *cobra.Command, paths []string) error {
		switch {
		case !slices.Contains(checkFormats, *format):
			return usageError(command, "--format takes text, json or sarif")
		case a.json && command.Flags().Changed("format") && *format != "json":
			return usageError(command, "--json and --format "+*format+" exclude each other")
		}
		a.json = a.json || *format == "json"
		verdict, err := a.checkPaths(paths)
		if *format == "sarif" {
			return a.showSARIF(verdict, err)
		}
		if err != nil {
			return err
		}
		return showVerdict(a, verdict, render.Printer.Check)
	}
	return command
}

// showSARIF prints a log even of bad input, so that a review shows those lines too.
func (a *app) showSARIF(verdict *client.Report, failure error) error {
	if failure != nil {
		_ = printJSON(a.Out, sarif.OfProblem(version(), problem.Of(failure))) // The failure matters more.
		return failure
	}
	if err := printJSON(a.Out, sarif.OfReport(version(), verdict)); err != nil || verdict.Accepted {
		return err
	}
	return errRejected
}

func (a *app) checkPaths(paths []string) (*client.Report, error) {
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(checkGCPercent))
	}
	files, err := a.readFiles(paths)
	if err != nil {
		return nil, err
	}
	defer a.startProgress("judging the rules").stop()
	return a.check(files)
}

func (a *app) check(files []policy.File) (*client.Report, error) {
	var transactions []policy.File
	formats := make([]paste.Format, len(files))
	for i, file := range files {
		if formats[i] = paste.FormatOf(file.Content); formats[i] == paste.Documents {
			transactions = append(transactions, file)
		}
	}
	change, proposal, err := a.judge(transactions)
	if err != nil {
		return nil, err
	}
	if proposal.Accepted {
		if err := proposal.Fits(); err != nil {
			return nil, err
		}
	}
	verdict := report.Verdict(change, proposal)
	for i, file := range files {
		if checker := offlineCheckers[formats[i]]; checker != nil {
			err = errors.Join(err, checker.addTo(verdict, file))
		}
	}
	return verdict, err
}

// An offlineChecker judges a file of another program's flows.
type offlineChecker func(file string, data []byte) (*client.Report, error)

var offlineCheckers = map[paste.Format]offlineChecker{paste.Dump: offline.Check, paste.Listing: ovn.Check}

func (check offlineChecker) addTo(verdict *client.Report, file policy.File) error {
	judged, err := check(file.Name, file.Content)
	if err != nil {
		return unreadable(file.Name, err)
	}
	if line, unknown, nothing := offline.NothingRead(judged); nothing {
		return &document.Error{File: file.Name, Line: line, Message: "no flow of the file could be read: " + unknown}
	}
	report.Add(verdict, judged)
	return nil
}

// judge proposes files to a controller that has nothing else.
func (a *app) judge(files []policy.File) (policy.Change, *policy.Proposal, error) {
	entries, err := policy.Read(a.registry, files)
	if err != nil {
		return policy.Change{}, nil, err
	}
	change := policy.Change{Put: entries}
	proposal, err := policy.Empty().Propose(change)
	return change, proposal, err
}
