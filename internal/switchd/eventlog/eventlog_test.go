package eventlog_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/switchd/eventlog"
)

func TestReaderMissesNothingUntold(t *testing.T) {
	log, all := eventlog.New(), func(*client.Event) bool { return true }
	now, cancel := context.WithCancel(t.Context())
	cancel()
	start := log.List(now, 0, 10, all).Next
	for port := range uint16(eventlog.Size + 5) {
		log.Add(client.Event{SourcePort: port})
	}

	first := log.List(now, start, 2, all)
	require.EqualValues(t, 5, first.Missed)
	require.EqualValues(t, 5, first.Events[0].SourcePort)
	rest := log.List(now, first.Next, eventlog.Size, all)
	require.Zero(t, rest.Missed)
	require.Len(t, rest.Events, eventlog.Size-2)
	require.Equal(t, rest.Events[len(rest.Events)-3:], log.List(now, 0, 3, all).Events)
	require.Empty(t, log.List(now, rest.Next, 10, all).Events)
	require.Equal(t, first.Events, log.List(now, start-1000, 2, all).Events, "the id of an earlier controller")

	go log.Add(client.Event{SourcePort: 1})
	require.Len(t, log.List(t.Context(), rest.Next, 10, all).Events, 1)
}
