package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/store"
)

// A copied state is what backup and restore print.
type copied struct {
	Revision  uint64 `json:"revision"`
	Documents int    `json:"documents"`
	To        string `json:"to"`
}

func (a *app) showCopied(verb string, backup *store.Backup, to string) error {
	return show(a, &copied{backup.Revision, backup.Documents, to}, func(p render.Printer, c *copied) {
		p.Copied(verb, c.Revision, c.Documents, c.To)
	})
}

func badFile(name string, err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	return problem.BadInput(client.Mistake{File: name, Message: err.Error()})
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the running controller's whole state",
		Long: `Save the documents, Neutron's resources, the known switches, the history and the
hashes of the tokens, as they are at one moment. The file is replaced only once the
backup has been checked. "-" is standard output.`,
		Example: `  flowpact backup state.tar.gz`,
		Args:    takes(1, 1, `one file, or "-"`),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == "-" && isTerminal(a.Out) {
				return usageError(command, "a backup is not for a terminal: name a file")
			}
			file, err := ask(func(c *client.Client) (*bytes.Buffer, error) { return download(command.Context(), c) })
			if err != nil {
				return err
			}
			backup, err := store.ReadBackup(command.Context(), bytes.NewReader(file.Bytes()))
			if err != nil {
				return fmt.Errorf("the controller's backup was not saved: %w", err)
			}
			if args[0] == "-" {
				_, err := file.WriteTo(a.Out)
				return err
			}
			if err := server.WritePrivate(args[0], file.Bytes()); err != nil {
				return badFile(args[0], err)
			}
			return a.showCopied("Saved", backup, args[0])
		},
	}
}

func download(ctx context.Context, c *client.Client) (*bytes.Buffer, error) {
	body, err := c.Backup(ctx)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	_, err = file.ReadFrom(body)
	return &file, errors.Join(err, body.Close())
}

func (a *app) restoreCommand() *cobra.Command {
	var etcd server.Etcd
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a backup the state of a directory or of etcd",
		Long: `Write a backup into a state directory, or into etcd, whichever it came from. No
controller may be running on that state. "-" is standard input.`,
		Example: `  flowpact restore state.tar.gz --state /var/lib/flowpact
  flowpact restore state.tar.gz --store etcd://10.0.0.1:2379`,
		Args: takes(1, 1, `one file, or "-"`),
	}
	defaultDir, _ := client.DefaultStateDir() // Without one, a flag is required.
	dir := command.Flags().String("state", defaultDir, "the state directory, unless there is --store")
	replace := command.Flags().Bool("replace", false, "replace the state that is there")
	etcdFlags(command.Flags(), &etcd)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := etcd.Check(); err != nil {
			return usageError(command, err.Error())
		}
		if *dir == "" && etcd.URL == "" {
			return usageError(command, "restore needs --state DIR or --store")
		}
		ctx := command.Context()
		backup, err := a.readBackup(ctx, args[0])
		if err != nil {
			return badFile(args[0], err)
		}
		if etcd.URL == "" {
			err = backup.RestoreBolt(ctx, *dir, *replace)
		} else {
			err = restoreEtcd(ctx, backup, etcd, *replace)
		}
		switch {
		case errors.Is(err, store.ErrNotEmpty):
			return problem.New(http.StatusBadRequest, err.Error()+"; --replace replaces it")
		case errors.Is(err, store.ErrInUse):
			return fmt.Errorf("%w; stop that first", err)
		case err != nil:
			return err
		}
		return a.showCopied("Restored", backup, cmp.Or(etcd.URL, *dir))
	}
	return command
}

func (a *app) readBackup(ctx context.Context, path string) (*store.Backup, error) {
	if path == "-" {
		return store.ReadBackup(ctx, a.In)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return store.ReadBackup(ctx, bytes.NewReader(file))
}

func restoreEtcd(ctx context.Context, backup *store.Backup, etcd server.Etcd, replace bool) error {
	cluster, err := etcd.Dial(ctx)
	if err != nil {
		return err
	}
	return errors.Join(backup.RestoreEtcd(ctx, cluster, replace), cluster.Close())
}
