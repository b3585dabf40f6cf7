package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
)

// maxDiff bounds the diff of one document, in bytes.
const maxDiff = 1 << 20

// describe words an event, without diffs.
func describe(event store.Event) client.Revision {
	revision := client.Revision{
		Revision: event.Revision, Time: event.Time, Author: event.Author, Rollback: event.Rollback,
		Deadline: event.Deadline, Confirms: event.Confirms, Undoes: event.Undoes,
		Owner: event.Owner, MoreResources: event.MoreRecords,
	}
	for _, change := range event.Documents {
		revision.Documents = append(revision.Documents, edit(change.Name, change.Before != nil, change.After != nil))
	}
	for _, change := range event.Records {
		if strings.Contains(change.Key, "/") { // Any other is the owner's bookkeeping.
			revision.Resources = append(revision.Resources, edit(change.Key, change.Before, change.After))
		}
	}
	for _, id := range event.Forgotten {
		revision.Forgotten = append(revision.Forgotten, policy.FormatID(id))
	}
	return revision
}

func edit(name string, before, after bool) client.Edit {
	return client.Edit{Op: report.Op(before, after), Name: name}
}

// textDiff returns the unified diff of a document, and whether it was cut short.
func textDiff(change store.DocumentChange, before, after []byte) (text string, more bool) {
	label := func(doc *store.Document) string {
		if doc == nil {
			return "/dev/null"
		}
		return fmt.Sprintf("%s@%d", change.Name, doc.Revision)
	}
	unified := diff.Diff(label(change.Before), inLines(before), label(change.After), inLines(after))
	_, unified, _ = bytes.Cut(unified, []byte("\n")) // The first line repeats the labels.
	if len(unified) > maxDiff {
		return string(unified[:bytes.LastIndexByte(unified[:maxDiff], '\n')+1]), true
	}
	return string(unified), false
}

// inLines breaks up JSON that is on one line, and makes nothing of how lines end.
func inLines(text []byte) []byte {
	text = bytes.TrimRight(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), "\n")
	if len(text) == 0 {
		return nil
	}
	var indented bytes.Buffer
	if !bytes.Contains(text, []byte("\n")) && json.Indent(&indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	return append(text, '\n')
}
