package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
)

// completionWait is how long a tab key may wait for the controller.
const completionWait = 2 * time.Second

// addCompletions tells the shell what each command's arguments and flags take.
func addCompletions(command *cobra.Command) {
	switch command.Name() {
	case "check", "plan", "apply", "import", "help": // Files, or cobra's own.
	case "get", "edit", "delete", "explain":
		command.ValidArgsFunction = fromController(documentNames)
	case "append":
		command.ValidArgsFunction = func(command *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(given) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return fromController(documentNames)(command, given, prefix)
		}
	case "adopt":
		command.ValidArgsFunction = fromController(switchNames)
	default:
		if command.ValidArgsFunction == nil && !strings.Contains(command.Use, "FILE") && !command.HasSubCommands() {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"switch":      fromController(switchNames),
		"transaction": fromController(documentNames),
		"format":      cobra.FixedCompletions(checkFormats, cobra.ShellCompDirectiveNoFileComp),
		"log-level":   cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
	} {
		_ = command.RegisterFlagCompletionFunc(flag, complete) // It fails where there is no such flag.
	}
}

// fromController offers the names that the controller has, or none if it does not answer.
func fromController(list func(context.Context, *client.Client) ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionWait)
		defer cancel()
		var names []string
		if c, err := client.FromEnvironment(); err == nil {
			names, _ = list(ctx, c)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(given, name) || strings.ContainsFunc(name, needsQuoting)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// needsQuoting keeps other people's text from a completion script, which may expand it.
func needsQuoting(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:", r)
}

func documentNames(ctx context.Context, c *client.Client) (names []string, err error) {
	list, err := c.Transactions(ctx)
	if err != nil {
		return nil, err
	}
	for _, txn := range list.Transactions {
		names = append(names, txn.Name)
	}
	for _, doc := range list.SwitchDocuments {
		names = append(names, doc.Name)
	}
	return names, nil
}

func switchNames(ctx context.Context, c *client.Client) (names []string, err error) {
	list, err := c.Switches(ctx)
	if err != nil {
		return nil, err
	}
	for _, sw := range list.Switches {
		names = append(names, cmp.Or(sw.Name, sw.Description, sw.ID))
	}
	return names, nil
}
