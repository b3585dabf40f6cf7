package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens",
		Long: `Every token may read and plan. An admin's may change anything, and a limited one only
the transactions within its limits. Its name is the author of its changes.`,
		Example: `  flowpact token create monitor --read-only
  flowpact token list`,
		Args: takes(0, 0, "create, list or delete"),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.createTokenCommand(), &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: `  flowpact token list`,
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return query(a, render.Printer.Tokens, func(c *client.Client) (*client.TokenList, error) { return c.Tokens(command.Context()) })
		},
	}, &cobra.Command{
		Use:     "delete NAME",
		Short:   "Revoke a token",
		Example: `  flowpact token delete monitor`,
		Args:    takes(1, 1, "the name of one token"),
		RunE: func(command *cobra.Command, args []string) error {
			return query(a, render.Printer.TokenDeleted, func(c *client.Client) (*client.Token, error) {
				return c.DeleteToken(command.Context(), args[0])
			})
		},
	})
	return command
}

func (a *app) createTokenCommand() *cobra.Command {
	var token client.Token
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a token, and print its secret",
		Long: `Create a token, and print its secret. The controller keeps only a hash, so it cannot
be shown again. Give --admin, --read-only, or some limits, which must then all hold.`,
		Example: `  flowpact token create monitor --read-only
  flowpact token create web-team --transaction 'web-*' --module lb --priority 200-299`,
		Args: takes(1, 1, "the name of one token"),
	}
	flags := command.Flags()
	admin := flags.Bool("admin", false, "it may do anything")
	readOnly := flags.Bool("read-only", false, "it may only read and plan")
	flags.StringSliceVar(&token.Transactions, "transaction", nil, "limit it to these `names`; a * at the end stands for any rest")
	flags.StringSliceVar(&token.Modules, "module", nil, "limit it to these `modules`; switch and neutron are allowed only by name")
	flags.Func("priority", "limit it to the priorities `MIN-MAX`", func(text string) (err error) {
		token.Priorities, err = parsePriorities(text)
		return err
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		switch limited := len(token.Transactions)+len(token.Modules) > 0 || token.Priorities != nil; {
		case *admin && !*readOnly && !limited:
			token.Role = client.TokenAdmin
		case *readOnly && !*admin && !limited:
			token.Role = client.TokenReadOnly
		case limited && !*admin && !*readOnly:
			token.Role = client.TokenLimited
		default:
			return usageError(command, "a token is either --admin, --read-only, or limited by --transaction, --module and --priority")
		}
		token.Name = args[0]
		return query(a, func(p render.Printer, t *client.NewToken) { p.Line("%s", t.Secret) }, func(c *client.Client) (*client.NewToken, error) {
			return c.CreateToken(command.Context(), token)
		})
	}
	return command
}

func parsePriorities(text string) (*client.PriorityRange, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	least, badFrom := strconv.Atoi(from)
	most, badTo := strconv.Atoi(to)
	if badFrom != nil || badTo != nil {
		return nil, errors.New("expected MIN-MAX, or one priority")
	}
	return &client.PriorityRange{Min: least, Max: most}, nil
}
