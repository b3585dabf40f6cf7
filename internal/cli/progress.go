package cli

import (
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const (
	// A terminal gets one line that is redrawn, once a wait is long enough to notice.
	redrawAfter, redrawEvery = 500 * time.Millisecond, 100 * time.Millisecond
	// A log gets a line now and then.
	logEvery = 10 * time.Second
)

// A progress tells the user what a slow command is waiting for.
type progress struct {
	doing         atomic.Pointer[string]
	stopped, gone chan struct{}
}

// startProgress reports on standard error until it is stopped, which must come before any other output.
func (a *app) startProgress(doing string) *progress {
	if a.json {
		return startProgress(io.Discard, false, doing)
	}
	return startProgress(a.Err, takesControlCodes(a.Err), doing)
}

func startProgress(w io.Writer, redraw bool, doing string) *progress {
	p := &progress{stopped: make(chan struct{}), gone: make(chan struct{})}
	p.now(doing)
	go p.run(w, redraw)
	return p
}

func (p *progress) now(doing string) { p.doing.Store(&doing) }

// onceSent returns a context for a request, which moves on to doing when that has been sent.
func (p *progress) onceSent(ctx context.Context, doing string) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { p.now(doing) }})
}

func (p *progress) stop() {
	close(p.stopped)
	<-p.gone
}

func (p *progress) run(w io.Writer, redraw bool) {
	const spinner, eraseLine = `|/-\`, "\r\x1b[K"
	defer close(p.gone)
	start, pause := time.Now(), logEvery
	if redraw {
		pause = redrawAfter
	}
	for frame := 0; ; frame++ {
		select {
		case <-p.stopped:
			if redraw && frame > 0 {
				fmt.Fprint(w, eraseLine)
			}
			return
		case <-time.After(pause):
		}
		status := fmt.Sprintf("%s (%v)", *p.doing.Load(), time.Since(start).Round(time.Second))
		if redraw {
			fmt.Fprintf(w, "%s%c %s", eraseLine, spinner[frame%len(spinner)], status)
			pause = redrawEvery
		} else {
			fmt.Fprintf(w, "flowpact: still %s\n", status)
		}
	}
}
