package txn

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
)

func editedFrom(revision uint64, request Request) Request {
	request.Files[0].Content = []byte(document.WithRevision(string(request.Files[0].Content), revision))
	return request
}

func TestEditorsInOneBatchDoNotEraseEachOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.batchWindow = time.Hour
	r.accepted(r.Apply(t.Context(), forward("doc", 5, "p1", "10.0.0.1")))
	answers := together(t, r.Writer,
		editedFrom(1, forward("doc", 5, "p1", "10.0.0.2")),
		editedFrom(1, forward("doc", 5, "p1", "10.0.0.3")),
		editedFrom(1, forward("doc", 5, "p1", "10.0.0.2")),
		Request{Delete: []string{"doc"}, Preconditions: []policy.Precondition{{Revisions: []uint64{1}}}})

	r.accepted(answers[0].verdict, answers[0].err)
	require.Equal(t, client.Unchanged, r.accepted(answers[2].verdict, answers[2].err).Transactions[0].Op)
	for _, late := range []answer{answers[1], answers[3]} {
		require.ErrorAs(t, late.err, new(*policy.StaleError))
		require.ErrorContains(t, r.queries.ExplainStale(late.err), "doc has changed since revision 1\n  revision 2: changed by flowpact at ")
	}
	r.restart()
	require.Equal(t, string(forward("doc", 5, "p1", "10.0.0.2").Files[0].Content), string(r.Policy().Entry("doc").Document.Source.Text))
}

// The revision that a document was once edited from is no part of what is later done to it.
func TestRevisionHoldsForOneSubmission(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.accepted(r.Apply(t.Context(), editedFrom(0, forward("doc", 5, "p1", "10.0.0.1"))))
	r.accepted(r.Append(t.Context(), "doc", policy.File{Content: []byte("{match: udp, actions: drop;}")}, false))
	r.accepted(r.Rollback(t.Context(), 1))
}
