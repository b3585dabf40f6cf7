package neutron_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

type object = neutrontest.Object

const (
	unknownID = "00000000-0000-4000-8000-000000000000"

	malformed  = "400 HTTPBadRequest"
	badRequest = "400 BadRequest"
	invalid    = "400 InvalidInput"
)

type api struct {
	*neutrontest.API
	t testing.TB
}

func start(t *testing.T) api {
	t.Parallel()
	return api{neutrontest.New(t, e2e.Start(t)), t}
}

// refuses checks the status and type of a refusal, and that it has changed nothing.
func (a api) refuses(want, method, path, body string, args ...any) (message string) {
	a.t.Helper()
	before := a.revision()
	reply := a.Do(method, path, body, args...)
	refusal := reply.Body.Object("NeutronError")
	assert.Equal(a.t, want, reply.Outcome(), "%s %s %s: %s", method, path, fmt.Sprintf(body, args...), refusal.Text("message"))
	assert.Contains(a.t, refusal, "detail")
	assert.NotEmpty(a.t, refusal.Text("message"))
	assert.Equal(a.t, before, a.revision(), "a refusal changed something")
	return refusal.Text("message")
}

func (a api) revision() uint64 {
	reply, err := a.Client.CompactSync(a.t.Context())
	require.NoError(a.t, err)
	return reply.Revision
}

func (a api) noCreate(want, collection, attributes string, args ...any) (message string) {
	a.t.Helper()
	return a.refuses(want, http.MethodPost, collection, neutrontest.Wrap(collection, attributes), args...)
}

func (a api) noUpdate(want, collection string, o object, attributes string, args ...any) {
	a.t.Helper()
	a.refuses(want, http.MethodPut, collection+"/"+o.String(), neutrontest.Wrap(collection, attributes), args...)
}

func (a api) noRemove(want, collection string, o object) {
	a.t.Helper()
	a.refuses(want, http.MethodDelete, collection+"/"+o.String(), "")
}

// has checks that an object has some attributes, written as JSON without the braces.
func (a api) has(o object, attributes string, args ...any) {
	a.t.Helper()
	var want map[string]any
	require.NoError(a.t, json.Unmarshal(fmt.Appendf(nil, "{"+attributes+"}", args...), &want))
	got := map[string]any{}
	for key := range want {
		if value, present := o[key]; present {
			got[key] = value
		}
	}
	assert.Equal(a.t, want, got)
}

// column returns one attribute of each object.
func column(objects []object, key string) (values []string) {
	for _, o := range objects {
		values = append(values, fmt.Sprint(o[key]))
	}
	return values
}
