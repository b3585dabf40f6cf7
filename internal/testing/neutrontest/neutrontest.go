// Package neutrontest calls the Neutron API of a test's controller over plain
// HTTP. A body is a format for [fmt.Sprintf], in which an [Object] is its id.
package neutrontest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
)

// An API follows its controller through restarts.
type API struct {
	*e2e.Controller
	// Header is sent with each request.
	Header http.Header
	t      testing.TB
}

// New returns the API of a controller.
func New(t testing.TB, c *e2e.Controller) *API { return &API{c, http.Header{}, t} }

// An Object is decoded JSON.
type Object map[string]any

// String returns the id.
func (o Object) String() string { return o.Text("id") }

// Text returns a string, or "" if the key has none.
func (o Object) Text(key string) string {
	text, _ := o[key].(string)
	return text
}

// Object returns the object at a key, or nil.
func (o Object) Object(key string) Object {
	object, _ := o[key].(map[string]any)
	return object
}

// List returns the objects at a key.
func (o Object) List(key string) (objects []Object) {
	list, _ := o[key].([]any)
	for _, item := range list {
		objects = append(objects, item.(map[string]any))
	}
	return objects
}

// Address returns the first fixed IP of a port.
func (o Object) Address() string { return o.List("fixed_ips")[0].Text("ip_address") }

// Tap returns the name of a port's interface.
func (o Object) Tap() string { return "tap" + o.String()[:11] }

// A Reply is a status and a body.
type Reply struct {
	Status int
	Body   Object
}

// Outcome returns the status, with the type of a refusal: "201", "409 PortInUse".
func (r Reply) Outcome() string {
	return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Body.Object("NeutronError").Text("type")))
}

// Do makes a request of a path under /v2.0/.
func (a *API) Do(method, path, body string, args ...any) Reply {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.URL+"/v2.0/"+path, strings.NewReader(fmt.Sprintf(body, args...)))
	require.NoError(a.t, err)
	request.Header = a.Header.Clone()
	if request.Header["X-Auth-Token"] == nil {
		request.Header.Set("X-Auth-Token", a.Server.Token())
	}
	response, err := a.Client.HTTP.Do(request)
	require.NoError(a.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(a.t, err)
	require.NoError(a.t, response.Body.Close())
	reply := Reply{Status: response.StatusCode}
	if len(text) > 0 {
		require.NoError(a.t, json.Unmarshal(text, &reply.Body), "%s", text)
	}
	return reply
}

// Must is Do, for a request that must have some status.
func (a *API) Must(status int, method, path, body string, args ...any) Object {
	a.t.Helper()
	reply := a.Do(method, path, body, args...)
	require.Equal(a.t, status, reply.Status, "%s %s: %v", method, path, map[string]any(reply.Body))
	return reply.Body
}

// plural returns the key of a collection's list.
func plural(collection string) string { return strings.ReplaceAll(path.Base(collection), "-", "_") }

func singular(collection string) string { return strings.TrimSuffix(plural(collection), "s") }

// Wrap puts attributes, without their braces, in the envelope of a collection.
func Wrap(collection, attributes string) string {
	return `{"` + singular(collection) + `": {` + attributes + `}}`
}

// Create makes a resource, as in Create("ports", `"network_id": %q`, network).
func (a *API) Create(collection, attributes string, args ...any) Object {
	a.t.Helper()
	return a.Must(http.StatusCreated, http.MethodPost, collection, Wrap(collection, attributes), args...).Object(singular(collection))
}

// Update changes attributes of a resource.
func (a *API) Update(collection string, o Object, attributes string, args ...any) Object {
	a.t.Helper()
	return a.Must(http.StatusOK, http.MethodPut, collection+"/"+o.String(), Wrap(collection, attributes), args...).Object(singular(collection))
}

// Get reads a resource again.
func (a *API) Get(collection string, o Object) Object {
	a.t.Helper()
	return a.Must(http.StatusOK, http.MethodGet, collection+"/"+o.String(), "").Object(singular(collection))
}

// List lists resources. The query has no "?".
func (a *API) List(collection, query string) []Object {
	a.t.Helper()
	return a.Must(http.StatusOK, http.MethodGet, collection+"?"+query, "").List(plural(collection))
}

// Remove deletes a resource.
func (a *API) Remove(collection string, o Object) {
	a.t.Helper()
	a.Must(http.StatusNoContent, http.MethodDelete, collection+"/"+o.String(), "")
}

// Subnet makes a subnet with the default gateway and pool.
func (a *API) Subnet(network Object, cidr string) Object {
	a.t.Helper()
	version := 4
	if strings.Contains(cidr, ":") {
		version = 6
	}
	return a.Create("subnets", `"network_id": %q, "cidr": %q, "ip_version": %d`, network, cidr, version)
}

// Port makes a port with an address, in the default group.
func (a *API) Port(network Object, address string) Object {
	a.t.Helper()
	return a.Create("ports", `"network_id": %q, "fixed_ips": [{"ip_address": %q}]`, network, address)
}

// Join gives a router an interface on a subnet.
func (a *API) Join(router, subnet Object) Object {
	a.t.Helper()
	return a.Must(http.StatusOK, http.MethodPut, "routers/"+router.String()+"/add_router_interface", `{"subnet_id": %q}`, subnet)
}

// Forwardings returns the collection under a floating IP.
func Forwardings(floating Object) string {
	return "floatingips/" + floating.String() + "/port_forwardings"
}

// A Base is two networks and a router between them.
type Base struct {
	// External is 203.0.113.0/24 on the physical network "uplink". It hands out .100 to .199.
	External, ExternalSubnet Object
	// Network is 10.0.0.0/24, with A, B and C at .11, .12 and .13, in the default group.
	Network, Subnet, A, B, C Object
	Router                   Object
	// F is the unassociated floating IP 203.0.113.10.
	F Object
}

// Base makes a [Base], whose router has some further attributes.
func (a *API) Base(router string) (b Base) {
	a.t.Helper()
	b.External = a.Create("networks", `"name": "public", "router:external": true, "provider:physical_network": "uplink"`)
	b.ExternalSubnet = a.Create("subnets", `"network_id": %q, "cidr": "203.0.113.0/24", "ip_version": 4, "enable_dhcp": false,
		"allocation_pools": [{"start": "203.0.113.100", "end": "203.0.113.199"}]`, b.External)
	b.Network = a.Create("networks", `"name": "private"`)
	b.Subnet = a.Subnet(b.Network, "10.0.0.0/24")
	b.A, b.B, b.C = a.Port(b.Network, "10.0.0.11"), a.Port(b.Network, "10.0.0.12"), a.Port(b.Network, "10.0.0.13")
	b.Router = a.Create("routers", strings.TrimSuffix(`"external_gateway_info": {"network_id": %q},`+router, ","), b.External)
	a.Join(b.Router, b.Subnet)
	b.F = a.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": "203.0.113.10"`, b.External)
	return b
}
