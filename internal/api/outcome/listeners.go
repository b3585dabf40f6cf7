package outcome

import (
	"log/slog"
	"runtime/debug"
	"sync"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/module"
)

// maxWaiting is the bound that [module.Listener] promises.
const maxWaiting = 64

// listeners tells modules of their rejections. Whatever a module does when it is told,
// no change and no other module waits for it, and it holds one goroutine at most.
type listeners struct{ mailboxes map[string]*mailbox }

// listenersOf finds the listeners among a controller's modules.
func listenersOf(registry *build.Registry, log *slog.Logger) listeners {
	set := listeners{map[string]*mailbox{}}
	for _, name := range registry.Names() {
		if listener, is := registry.Module(name).(module.Listener); is {
			set.mailboxes[name] = &mailbox{listener: listener, log: log.With("module", name)}
		}
	}
	return set
}

// tell passes a verdict on to the modules that it rejects. It does not wait.
func (s listeners) tell(verdict *client.Report) {
	for name, box := range s.mailboxes {
		if rejection, concerned := report.Rejection(verdict, name); concerned {
			box.post(rejection)
		}
	}
}

type mailbox struct {
	listener module.Listener
	log      *slog.Logger

	mu      sync.Mutex
	busy    bool
	waiting []module.Rejection
}

func (b *mailbox) post(rejection module.Rejection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.busy:
		b.busy = true
		go b.deliver(rejection)
	case len(b.waiting) < maxWaiting:
		b.waiting = append(b.waiting, rejection)
	default:
		b.log.Warn("a module is not told of a rejection, as it is still busy with an earlier one")
	}
}

// deliver starts the next call from a deferred one, which also runs after [runtime.Goexit].
func (b *mailbox) deliver(rejection module.Rejection) {
	defer func() {
		if cause := recover(); cause != nil {
			b.log.Error("a module panicked when it was told of a rejection", "panic", cause, "stack", string(debug.Stack()))
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.busy = len(b.waiting) > 0; b.busy {
			go b.deliver(b.waiting[0])
			b.waiting[0], b.waiting = module.Rejection{}, b.waiting[1:]
		}
	}()
	b.listener.Rejected(rejection)
}
