package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/neutron/rest"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// An admission lets requests in as there is memory for them. Changes have a pool of
// their own, so that no token that can only read makes one wait.
type admission struct{ changes, queries *memory.Pool }

// A demand is what is known of a request before its body is read.
type demand struct {
	changes bool
	// whole is set if its work follows the state, and not just its body. It is given its whole allowance at once.
	whole bool
	// json is set if the body is decoded into general values.
	json    bool
	maxBody int
}

// wholeRoutes are those that only read, and make a copy of much of the state.
var wholeRoutes = map[string]bool{"get-revision": true, "list-flows": true, "list-connections": true, "list-members": true}

// native admits the requests of the routes under /v1.
func (a admission) native(ctx huma.Context, next func(huma.Context)) {
	op := ctx.Operation()
	dryRun, _ := strconv.ParseBool(ctx.Query("dry_run"))
	reads := op.Method == http.MethodGet
	if reads && !wholeRoutes[op.OperationID] {
		next(ctx)
		return
	}
	d := demand{whole: reads || dryRun, maxBody: int(op.MaxBodyBytes)}
	d.changes = !d.whole && !strings.HasPrefix(op.Path, syncPath)
	d.json = op.RequestBody != nil && op.RequestBody.Content["application/json"] != nil
	r, w := humago.Unwrap(ctx)
	a.serve(w, r, d, func(meter *memory.Meter) { next(huma.WithContext(ctx, memory.With(ctx.Context(), meter))) })
}

// neutron admits those under /v2.0. Only the body is metered, as calls share the work of a change.
func (a admission) neutron(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d := demand{changes: r.Method != http.MethodGet && r.Method != http.MethodHead, json: true, maxBody: rest.MaxBodySize}
		a.serve(w, r, d, func(*memory.Meter) { next.ServeHTTP(w, r) })
	})
}

// serve calls handle once the request has its memory and its body has been read.
func (a admission) serve(w http.ResponseWriter, r *http.Request, d demand, handle func(*memory.Meter)) {
	pool := a.queries
	if d.changes {
		pool = a.changes
	}
	if d.maxBody <= 0 || d.maxBody > pool.MaxBody() {
		d.maxBody = pool.MaxBody()
	}
	if r.ContentLength > int64(d.maxBody) {
		Refuse(w, r, d.tooLarge())
		return
	}
	size := int(r.ContentLength)
	if size < 0 {
		size = 0 // Such a body is charged as it comes.
	}
	need := pool.Usual(size)
	if d.whole {
		need = pool.Allowance(size)
	}
	meter, err := pool.Admit(r.Context(), need)
	if err != nil {
		Refuse(w, r, err)
		return
	}
	defer meter.Close()
	if err := d.readBody(w, r, meter); err != nil {
		Refuse(w, r, err)
		return
	}
	handle(meter)
}

func (d demand) tooLarge() error {
	return problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB", d.maxBody>>20))
}

// readBody charges for the body, and leaves it to be read again.
func (d demand) readBody(w http.ResponseWriter, r *http.Request, meter *memory.Meter) error {
	if r.ContentLength == 0 {
		return nil
	}
	// A writer that has no deadlines has no slow client either.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body := &meteredBuffer{meter: meter}
	body.text.Grow(int(max(r.ContentLength, 0)))
	_, err := io.Copy(body, http.MaxBytesReader(w, r.Body, int64(d.maxBody)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return d.tooLarge()
	} else if body.refusal != nil {
		return body.refusal
	} else if err != nil {
		return problem.New(http.StatusBadRequest, "the body could not be read: "+err.Error())
	}
	_ = control.SetReadDeadline(time.Time{})
	if d.json {
		if err := meter.Take(countTokens(body.text.Bytes()) * memory.JSONToken); err != nil {
			return err
		}
	}
	r.Body = io.NopCloser(&body.text)
	return nil
}

type meteredBuffer struct {
	text    bytes.Buffer
	meter   *memory.Meter
	refusal error
}

func (b *meteredBuffer) Write(more []byte) (int, error) {
	b.meter.Allow(b.text.Len() + len(more))
	if b.refusal = b.meter.Take(len(more) * memory.BodyByte); b.refusal != nil {
		return 0, b.refusal
	}
	return b.text.Write(more)
}

// countTokens stops at a mistake, as any other decoder will.
func countTokens(text []byte) (count int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for ; ; count++ {
		if _, err := decoder.ReadToken(); err != nil {
			return count
		}
	}
}
