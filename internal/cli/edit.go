package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/document"
)

func (a *app) editCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "edit NAME",
		Short: "Edit a document, and apply it unless it has changed meanwhile",
		Long: `Open a document in the editor that VISUAL or EDITOR names, or else in vi, and apply
what you save. If that is refused for any reason, your text stays in a file that
the message names. To give up, leave the file as it is, or empty it.`,
		Example: `  flowpact edit fw
  EDITOR='code --wait' flowpact edit fw`,
		Args: takes(1, 1, "the name of one document"),
		RunE: func(command *cobra.Command, args []string) error { return a.edit(command.Context(), args[0]) },
	}
}

func (a *app) edit(ctx context.Context, name string) error {
	txn, err := ask(func(c *client.Client) (*client.TransactionDetail, error) { return c.Transaction(ctx, name) })
	switch {
	case err != nil:
		return err
	case txn.Owner != "":
		return problem.New(http.StatusUnprocessableEntity, fmt.Sprintf("%s has no document: it changes only with the resources of %s", name, txn.Owner))
	case txn.Redacted:
		return problem.New(http.StatusForbidden, "this token may not change "+name)
	}
	// Only the user can enter the directory, as a document may hold secrets.
	dir, err := os.MkdirTemp("", "flowpact-edit-")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, filepath.Base(name)+".yaml")
	original := []byte(document.WithRevision(txn.Document, txn.Revision))
	if err := os.WriteFile(path, original, 0o600); err != nil {
		return err
	}

	editorErr := a.runEditor(path)
	file, err := a.readFile(path)
	notes := a.printer(a.Err, a.Err)
	if err == nil && (bytes.Equal(file.Content, original) || len(bytes.TrimSpace(file.Content)) == 0) {
		notes.Line("Nothing was edited.")
		return cmp.Or(editorErr, os.RemoveAll(dir))
	}
	file.Name = filepath.Base(path) // Findings name the file long after the directory has gone.
	var content string
	if err = cmp.Or(editorErr, unreadable(path, err)); err == nil {
		content, err = asUTF8(file)
	}
	if err == nil {
		err = a.submit(ctx, applying, client.Change{Files: []client.File{{Name: file.Name, Content: content}}})
	}
	if err != nil {
		a.lastWords = fmt.Sprintf("Your edit is kept in %s; mend it there, and use \"flowpact apply -f\".", path)
		return err
	}
	return os.RemoveAll(dir)
}

// runEditor lets a shell split the editor's name from its arguments, as git does. An
// interrupt is the editor's to handle, so no context ends it.
func (a *app) runEditor(path string) error {
	name := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	editor := exec.Command("sh", "-c", name+` "$1"`, "sh", path) //nolint:noctx // see above
	editor.Stdin, editor.Stdout, editor.Stderr = a.In, a.Out, a.Err
	if err := editor.Run(); err != nil {
		return problem.New(http.StatusBadRequest, fmt.Sprintf("the editor %q failed, so nothing was applied: %v", name, err))
	}
	return nil
}
