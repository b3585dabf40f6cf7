package ovstest

import "cmp"

// Tool returns the path of a program that [Need] has found, for exec.Command.
func Tool(name string) string { return cmp.Or(findTool(name), name) }
