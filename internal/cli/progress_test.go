package cli

import (
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProgress(t *testing.T) {
	for name, c := range map[string]struct {
		terminal         bool
		sending, judging time.Duration
		want             string
	}{
		"quick on a terminal": {true, 0, 400 * time.Millisecond, ""},
		"quick in a log":      {false, 0, 9 * time.Second, ""},
		"slow on a terminal":  {true, 550 * time.Millisecond, 100 * time.Millisecond, "\r\x1b[K| sending (1s)\r\x1b[K/ judging (1s)\r\x1b[K"},
		"slow in a log":       {false, 11 * time.Second, 10 * time.Second, "flowpact: still sending (10s)\nflowpact: still judging (20s)\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				p := startProgress(&out, c.terminal, "sending")
				ctx := p.onceSent(t.Context(), "judging")
				time.Sleep(c.sending)
				httptrace.ContextClientTrace(ctx).WroteRequest(httptrace.WroteRequestInfo{})
				time.Sleep(c.judging)
				p.stop()
				require.Equal(t, c.want, out.String())
			})
		})
	}
}
