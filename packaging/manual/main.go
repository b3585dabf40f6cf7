// Manual writes the manual pages and the shells' completions into a directory,
// laid out as under /usr/share. It is a program of its own to keep a Markdown
// converter out of the controller.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/flowpact/flowpact/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIRECTORY")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(share string) error {
	// The builder's home must not show as the default of --state.
	if err := errors.Join(os.Setenv("HOME", "~"), os.Unsetenv("XDG_STATE_HOME")); err != nil {
		return err
	}
	root, err := cli.Commands()
	if err != nil {
		return err
	}
	root.DisableAutoGenTag = true
	prepare(root)
	for path, generate := range map[string]func(string) error{
		"bash-completion/completions/flowpact":    func(path string) error { return root.GenBashCompletionFileV2(path, true) },
		"zsh/site-functions/_flowpact":            root.GenZshCompletionFile,
		"fish/vendor_completions.d/flowpact.fish": func(path string) error { return root.GenFishCompletionFile(path, true) },
		"man/man1/flowpact.1": func(path string) error {
			return doc.GenManTree(root, &doc.GenManHeader{Source: "flowpact", Manual: "flowpact manual"}, filepath.Dir(path))
		},
	} {
		path = filepath.Join(share, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), generate(path)); err != nil {
			return err
		}
	}
	return nil
}

// literal keeps plain text from being read as Markdown.
var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "\n  ", "\n    ")

// prepare turns the help of a command, and of those below it, into Markdown.
func prepare(command *cobra.Command) {
	command.Long = literal.Replace(command.Long)
	command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = literal.Replace(flag.Usage) })
	for _, below := range command.Commands() {
		prepare(below)
	}
	if !command.HasParent() {
		command.Long += listCommands(command)
	}
}

func listCommands(root *cobra.Command) string {
	var list strings.Builder
	list.WriteString("\n\n# COMMANDS\n")
	for _, command := range root.Commands() {
		list.WriteString("\n**" + command.Use + "**\n: " + command.Short + "\n")
	}
	return list.String()
}
