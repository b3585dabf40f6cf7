package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	// varying are the datapath ids, times and source ports, which differ from run to run.
	varying = regexp.MustCompile(`\b[0-9a-f]{16}\b|\d{4}-\d\d-\d\dT\S+|:\d{5}\b`)
	spaces  = regexp.MustCompile(` +`)
	// inTheLab are the commands that the tutorial may run. Those that only read are repeated until the switch has reported.
	inTheLab = regexp.MustCompile(`^(flowpact|on \w+ curl|sed) `)
	onlyRead = regexp.MustCompile(`^flowpact (events|show) `)
)

// matches reports whether some output is what a page shows, where "..." stands for any text or any lines.
func matches(shown, output string) bool {
	plain := func(text string) string { return spaces.ReplaceAllString(varying.ReplaceAllString(text, "X"), " ") }
	pattern := strings.NewReplacer(`\.\.\.`, `.*`).Replace(regexp.QuoteMeta(plain(shown)))
	pattern = regexp.MustCompile(`(?m)^\.\*\n`).ReplaceAllString(pattern, `(?:.*\n)*`)
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(plain(output))
}

func TestANewcomerFollowsTheTutorial(t *testing.T) {
	t.Parallel()
	ovstest.Need(t, "ovs-vswitchd", "ip", "ethtool", "curl")
	ovstest.NeedRoot(t)
	dir := t.TempDir()
	scratch, err := os.MkdirTemp("", "lab") // The other is too long for a socket's path.
	require.NoError(t, err)
	lab, backend := filepath.Join(scratch, "flowpact-"+filepath.Base(scratch)), filepath.Join(dir, "backend")
	output, err := exec.Command("go", "build", "-o", backend, checkout+"/examples/lab/backend").CombinedOutput()
	require.NoError(t, err, "%s", output)
	script := func(verb string) (string, error) {
		command := exec.Command(checkout+"/examples/lab/lab.sh", verb)
		command.Env = append(os.Environ(), "FLOWPACT="+ovstest.Tool("flowpact"), "BACKEND="+backend, "FLOWPACT_LAB="+lab, "HOME="+dir)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	t.Cleanup(func() {
		processes, _ := os.ReadFile(filepath.Join(lab, "processes"))
		said, err := script("down")
		assert.NoError(t, err, said)
		assert.NoError(t, os.Remove(scratch), "the lab left files behind")
		namespaces, _ := filepath.Glob("/run/netns/" + filepath.Base(lab) + "-*")
		assert.Empty(t, namespaces)
		for _, pid := range strings.Fields(string(processes)) {
			command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			assert.Empty(t, string(command), "a process of the lab is left")
		}
	})
	said, err := script("up")
	require.NoError(t, err, said)
	said, err = script("up")
	require.Error(t, err)
	require.Contains(t, said, "is there already")

	run := func(line string) string {
		require.Regexp(t, inTheLab, line)
		// A reader types slower than the switch's cache follows its tables.
		command := exec.Command("bash", "-c", `. "$0/env" && ovs-appctl revalidator/wait && `+line, lab)
		command.Dir = dir
		output, _ := command.CombinedOutput() // The page shows failures too.
		return string(output)
	}
	var others []string
	for _, b := range blocksOf(readPage(t, "docs/tutorial.md")) {
		if name := namedFile.FindStringSubmatch(b.text); name != nil {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name[1]), []byte(b.text), 0o600))
		} else if b.language == "sh" {
			others = append(others, strings.Split(b.text, "\n")...)
		}
		for _, exchange := range regexp.MustCompile(`(?m)^\$ `).Split(b.text, -1)[1:] {
			line, shown, _ := strings.Cut(exchange, "\n")
			if onlyRead.MatchString(line + " ") {
				ovstest.WaitFor(t, line+" to print\n"+shown, func() bool { return matches(shown, run(line)) })
			} else if output := run(line); !matches(shown, output) {
				t.Fatalf("the page shows\n%sbut %s prints\n%s", shown, line, output)
			}
		}
	}
	assert.True(t, slices.Contains(others, "make lab") && slices.Contains(others, "make lab-down"), "the page builds and removes the lab")
}
