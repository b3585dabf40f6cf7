package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
)

// maxDiffLines caps the diff of one document.
const maxDiffLines = 200

// History writes one line for each change.
func (p Printer) History(history *client.History) {
	if len(history.Revisions) == 0 {
		p.Line("No changes.")
		return
	}
	rows := [][]string{{"REVISION", "TIME", "AUTHOR", "CHANGE"}}
	for _, r := range history.Revisions {
		rows = append(rows, []string{strconv.FormatUint(r.Revision, 10), r.Time.Format(time.RFC3339), r.Author, p.edits(r)})
	}
	p.table("", rows)
	if history.Next != 0 {
		p.in(faint).Line("... and earlier ones; --all shows them")
	} else if history.Earliest > 0 {
		p.in(faint).Line("A rollback can go back as far as revision %d.", history.Earliest)
	}
}

// edits sums a change up, as in "rollback to 3: changed fw; removed lb".
func (p Printer) edits(r client.Revision) string {
	var parts []string
	for _, op := range []client.Op{client.Added, client.Changed, client.Removed} {
		var names []string
		for _, edit := range slices.Concat(r.Documents, r.Resources) {
			if edit.Op == op {
				names = append(names, edit.Name)
			}
		}
		if names != nil {
			parts = append(parts, fmt.Sprintf("%s %s", op, p.names(names)))
		}
	}
	if r.MoreResources > 0 {
		parts = append(parts, count(r.MoreResources, "more resource"))
	}
	if len(r.Forgotten) > 0 {
		parts = append(parts, "forgot switch "+p.names(r.Forgotten))
	}
	switch text := strings.Join(parts, "; "); {
	case r.Rollback != nil:
		return fmt.Sprintf("rollback to %d: %s", *r.Rollback, text)
	case r.Confirms != nil:
		return "confirmed " + revisions(r.Confirms)
	case r.Undoes != 0:
		return fmt.Sprintf("undid %d, which was not confirmed: %s", r.Undoes, text)
	case r.Deadline != nil:
		return "on trial: " + text
	case r.Owner != "":
		return r.Owner + ": " + text
	default:
		return text
	}
}

// Revision writes a change with its diffs.
func (p Printer) Revision(r *client.Revision) {
	p.Line("Revision %d by %s at %s: %s", r.Revision, r.Author, r.Time.Format(time.RFC3339), p.edits(*r))
	for _, edit := range r.Documents {
		p.Line("")
		lines, left := head(p, strings.Split(strings.TrimSuffix(edit.Diff, "\n"), "\n"), maxDiffLines)
		p.Lines(strings.Join(lines, "\n"))
		p.more("", left, "line")
		if edit.More && left == 0 {
			p.in(faint).Line("... and more than the controller shows")
		}
	}
}

func revisions(numbers []uint64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
}

// Confirmed tells which trials have ended.
func (p Printer) Confirmed(r *client.Report) {
	p.in(green).Line("%s %s confirmed", choose(len(r.Confirmed) == 1, "revision", "revisions"), revisions(r.Confirmed))
	p.trials(r.Trials)
}

func (p Printer) trials(trials []client.Trial) {
	for _, t := range trials {
		p.in(yellow).Line(`revision %d (%s, by %s) is undone at %s unless "flowpact confirm" comes first`,
			t.Revision, p.names(t.Documents), t.Author, t.Deadline.Format(time.RFC3339))
	}
}

// Copied tells where a state has gone.
func (p Printer) Copied(verb string, revision uint64, documents int, to string) {
	p.Line("%s revision %d, with %s, to %s.", verb, revision, count(documents, "document"), to)
}
