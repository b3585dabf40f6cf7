package cli

import "github.com/spf13/cobra"

// stateCommands are the commands that look after the controller's state.
func (a *app) stateCommands() []*cobra.Command {
	return []*cobra.Command{a.historyCommand(), a.rollbackCommand(), a.confirmCommand(), a.backupCommand(), a.restoreCommand(), a.tokenCommand()}
}
