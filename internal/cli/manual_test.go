package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/cli"
)

const checkout = "../.."

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(checkout, page))
	require.NoError(t, err)
	return string(text)
}

func allPages(t *testing.T) (pages []string) {
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "examples/*/README.md"} {
		found, err := filepath.Glob(filepath.Join(checkout, pattern))
		require.NoError(t, err)
		for _, path := range found {
			pages = append(pages, strings.TrimPrefix(path, checkout+"/"))
		}
	}
	return pages
}

// A block is code in a page, fenced or indented.
type block struct{ heading, language, text string }

var pagePart = regexp.MustCompile("(?ms)^#+ (?P<heading>[^\n]*)|^```(?P<language>\\w*)\n(?P<fenced>.*?)^```|\n\n(?P<indented>(?:    [^\n]*\n)*    [^\n]*)")

func blocksOf(page string) (blocks []block) {
	heading := ""
	for _, part := range pagePart.FindAllStringSubmatch(page, -1) {
		if part[1] != "" {
			heading = part[1]
		} else {
			blocks = append(blocks, block{heading, part[2], part[3] + strings.ReplaceAll("\n"+part[4], "\n    ", "\n")[1:]})
		}
	}
	return blocks
}

// invocation finds flowpact where a shell expects a command.
var invocation = regexp.MustCompile(`(?m)(?:^ *|^\$ |\| |&& |\$\(|<\()(?:sudo (?:-u \w+ )?|[A-Z_]+=\S+ )*(?:bin/)?flowpact ((?:'[^']*'|[^\n'|&;<>#)])*)`)

// parse takes a command line as far as flowpact would before it runs it.
func parse(line string, whole bool) error {
	args, err := shlex.Split(line)
	if err != nil {
		return err
	}
	root, _ := cli.Commands()
	command, args, err := root.Find(args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	if !whole {
		args = append(args, "value") // Prose may name a flag without one.
	}
	// No value is set, as it may be a placeholder.
	if err := command.Flags().ParseAll(args, func(*pflag.Flag, string) error { return nil }); err != nil || !whole {
		return err
	}
	return command.ValidateArgs(command.Flags().Args())
}

func TestEveryCommandLineInTheManualAndTheHelpIsValid(t *testing.T) {
	t.Parallel()
	checked := 0
	check := func(where, script string) {
		for _, found := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", ""), -1) {
			assert.NoError(t, parse(found[1], true), "%s: %s", where, found[0])
			checked++
		}
	}
	root, _ := cli.Commands()
	cli.Walk(root, func(command *cobra.Command) { check(command.CommandPath()+" --help", command.Example) })
	for _, page := range allPages(t) {
		text := readPage(t, page)
		blocks := blocksOf(text)
		for _, b := range blocks {
			check(page, b.text)
		}
		for _, found := range regexp.MustCompile("`flowpact ([^`]+)`").FindAllStringSubmatch(text, -1) {
			assert.NoError(t, parse(found[1], false), "%s: %s", page, found[0])
		}
	}
	require.Greater(t, checked, 50)
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	t.Parallel()
	var manual strings.Builder
	for _, page := range allPages(t) {
		manual.WriteString(readPage(t, page))
	}
	commands := readPage(t, "docs/cli.md")
	root, _ := cli.Commands()
	for _, command := range root.Commands() {
		assert.True(t, strings.Contains(commands, "| `"+command.Name()), "docs/cli.md has no row for %s", command.Name())
		if command.Name() == "completion" {
			continue // Its flags are cobra's.
		}
		cli.Walk(command, func(command *cobra.Command) {
			command.Flags().VisitAll(func(flag *pflag.Flag) {
				assert.True(t, strings.Contains(manual.String(), "--"+flag.Name), "no page has %s --%s", command.CommandPath(), flag.Name)
			})
		})
	}
}

func TestTheGuideToModulesQuotesItsExample(t *testing.T) {
	t.Parallel()
	source := readPage(t, "examples/custom-module/main.go")
	require.Less(t, strings.Count(source, "\n"), 80)
	files := map[string]string{"go": source + readPage(t, "examples/banlist/main.go"), "yaml": readPage(t, "examples/custom-module/ssh.yaml")}
	blocks := blocksOf(readPage(t, "docs/writing-modules.md"))
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.language == "sh" })
	require.NotEmpty(t, blocks)
	for _, b := range blocks {
		require.Contains(t, files[b.language], b.text)
	}
}
