package ovstest

import (
	"cmp"
	"os/exec"
)

// Tool returns the path of a program that [Need] has found, for exec.Command.
func Tool(name string) string { return cmp.Or(findTool(name), name) }

// Command is exec.Command for such a program, which will not outlive the test binary.
func Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(Tool(name), args...)
	cmd.SysProcAttr = DieWithParent()
	return cmd
}
