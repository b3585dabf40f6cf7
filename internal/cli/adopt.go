package cli

import "github.com/spf13/cobra"

// switchCommands are the commands that act on a switch.
func (a *app) switchCommands() []*cobra.Command { return nil }
