package neutron_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDiscovery(t *testing.T) {
	a := start(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, a.URL+"/", nil)
	require.NoError(t, err)
	request.Header.Set("Accept", "text/plain, application/json")
	response, err := a.Client.HTTP.Do(request)
	require.NoError(t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.JSONEq(t, `{"versions":[{"id":"v2.0","status":"CURRENT","links":[{"rel":"self","href":"`+a.URL+`/v2.0/"}]}]}`, string(text))

	index := a.Must(200, "GET", "", "").List("resources")
	a.has(index[0], `"name": "network", "collection": "networks"`)
	assert.Len(t, index, 8)
	for _, entry := range index {
		path := strings.TrimPrefix(entry.List("links")[0].Text("href"), a.URL+"/v2.0/")
		assert.IsType(t, []any{}, a.Must(200, "GET", path, "")[entry.Text("collection")], path)
	}

	assert.Subset(t, column(a.List("extensions", ""), "alias"), strings.Fields(`external-net provider net-mtu binding port-security
		allowed-address-pairs router ext-gw-mode extraroute extraroute-atomic dvr l3-ha router-admin-state-down-before-update
		floating-ip-port-forwarding floating-ip-port-forwarding-description floating-ip-port-forwarding-detail
		floating-ip-port-forwarding-port-ranges expose-port-forwarding-in-fip security-group stateful-security-group
		security-groups-normalized-cidr address-group security-groups-remote-address-group pagination sorting filter-validation
		sort-key-validation project-id revision-if-match standard-attr-description standard-attr-revisions standard-attr-timestamp standard-attr-tag`))
	a.has(a.Must(200, "GET", "extensions/dvr", "").Object("extension"), `"alias": "dvr", "links": []`)
	a.refuses("404 HTTPNotFound", "GET", "extensions/qos", "")
	a.refuses("404 HTTPNotFound", "GET", "trunks", "")
}

func TestToken(t *testing.T) {
	a := start(t)
	for _, token := range []string{"", "notused"} {
		a.Header.Set("X-Auth-Token", token)
		a.noCreate("401 HTTPUnauthorized", "networks", "")
		a.refuses("401 HTTPUnauthorized", "GET", "networks", "")
	}
	a.Header.Set("Authorization", "Bearer "+a.Server.Token())
	assert.Empty(t, a.List("networks", ""))
}

func TestFormOfRequests(t *testing.T) {
	a := start(t)
	network := a.Create("networks", `"name": "<b>é\"</b>", "shared": "True", "mtu": "1400"`)
	a.has(network, `"name": "<b>é\"</b>", "shared": true, "mtu": 1400, "project_id": "admin", "tenant_id": "admin", "description": "", "tags": [], "revision_number": 1`)
	assert.Regexp(t, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$`, network["created_at"])
	assert.Equal(t, network, a.Get("networks", network))
	a.has(a.Update("networks", network, `"description": "d"`), `"description": "d", "mtu": 1400, "revision_number": 2`)
	a.has(a.Create("networks", `"tenant_id": "p"`), `"project_id": "p", "tenant_id": "p"`)

	for _, body := range []string{
		``, `{`, `[]`, `null`, `{}`, `{"name": "n"}`, `{"network": null}`, `{"network": []}`, `{"network": {}} x`, `{"networks": []}`,
		`{"networks": [null]}`, `{"networks": [1]}`, `{"network": {"name": "a", "name": "b"}}`, "{\"network\": {\"name\": \"\xff\"}}",
	} {
		a.refuses(malformed, "POST", "networks", "%s", body)
	}
	for _, attributes := range []string{
		`"colour": 1`, `"key": 7`, `"serial": 7`, `"status": "DOWN"`, `"id": "` + unknownID + `"`, `"name": 5`, `"name": null`, `"shared": "maybe"`,
		`"mtu": 1.5`, `"name": "` + strings.Repeat("n", 256) + `"`, `"project_id": "a", "tenant_id": "b"`, `"availability_zone_hints": ["z"]`,
	} {
		a.noCreate(malformed, "networks", "%s", attributes)
	}
	a.noCreate(malformed, "ports", "")
	a.noCreate(malformed, "ports", `"network_id": "private"`)
	a.noUpdate(malformed, "networks", network, `"project_id": "other"`)
	a.refuses(malformed, "DELETE", "networks/"+network.String(), "{}")
	a.refuses("405 HTTPMethodNotAllowed", "PATCH", "networks/"+network.String(), "{}")
	a.refuses("413 HTTPRequestEntityTooLarge", "POST", "networks", "%s", strings.Repeat(" ", 16<<20+1))

	for collection, kind := range map[string]string{
		"networks": "Network", "subnets": "Subnet", "ports": "Port", "routers": "Router", "floatingips": "FloatingIP",
		"security-groups": "SecurityGroup", "security-group-rules": "SecurityGroupRule", "address-groups": "AddressGroup",
	} {
		a.refuses("404 "+kind+"NotFound", "GET", collection+"/a-name", "")
		a.noUpdate("404 "+kind+"NotFound", collection, object{"id": unknownID}, "")
		a.noRemove("404 "+kind+"NotFound", collection, object{"id": unknownID})
	}
}

func TestIfMatch(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	a.Header.Set("If-Match", "revision_number=1")
	a.Update("networks", network, `"name": "first"`)
	a.noUpdate("412 RevisionNumberConstraintFailed", "networks", network, `"name": "second"`)
	a.noRemove("412 RevisionNumberConstraintFailed", "networks", network)
	a.Header.Set("If-Match", "revision_number=two")
	a.noRemove(badRequest, "networks", network)
	a.Header.Set("If-Match", "revision_number=2")
	a.Remove("networks", network)
}

func TestBulkIsAllOrNothing(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	a.Subnet(network, "10.0.0.0/29")
	ports := func(n int) string {
		return `{"ports": [` + strings.Join(slices.Repeat([]string{fmt.Sprintf(`{"network_id": %q}`, network)}, n), ",") + `]}`
	}
	a.refuses("409 IpAddressGenerationFailure", "POST", "ports", "%s", ports(6))
	assert.Empty(t, a.List("ports", ""))
	var addresses []string
	for _, port := range a.Must(201, "POST", "ports", "%s", ports(5)).List("ports") {
		addresses = append(addresses, port.Address())
	}
	assert.Equal(t, []string{"10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5", "10.0.0.6"}, addresses)
}

func TestLists(t *testing.T) {
	a := start(t)
	made := a.Must(201, "POST", "networks", `{"networks": [{"name": "a", "mtu": 900, "tags": ["x"]}, {"name": "b", "mtu": 1000, "tags": ["x", "y"], "admin_state_up": false},
		{"name": "c", "mtu": 1000, "router:external": true, "tags": ["y"]}, {"name": "d", "mtu": 80}, {"name": "e", "mtu": 9000}]}`).List("networks")
	const byName = "&sort_key=name&sort_dir=asc"
	for query, want := range map[string]string{
		"name=a&name=c" + byName: "ac", "name=a&name=c&mtu=1000": "c", "router:external=True": "c", "status=DOWN": "b", "id=a": "", "name=": "",
		"tags=x,y": "b", "tags-any=x,y" + byName: "abc", "not-tags=x,y" + byName: "acde", "not-tags-any=x,y" + byName: "de",
		"sort_key=mtu&sort_dir=asc&sort_key=name&sort_dir=desc":                 "dacbe",
		"sort_key=status&sort_dir=desc" + byName:                                "bacde",
		"limit=0" + byName:                                                      "abcde",
		"limit=2&marker=" + made[0].String() + byName:                           "bc",
		"limit=2&page_reverse=True" + byName:                                    "de",
		"limit=2&page_reverse=True&marker=" + made[3].String() + byName:         "bc",
		"limit=2&marker=" + made[4].String() + byName:                           "",
		"mtu=1000&limit=1&marker=" + made[0].String() + "&fields=name" + byName: "b",
	} {
		assert.Equal(t, want, strings.Join(column(a.List("networks", query), "name"), ""), query)
	}
	assert.Equal(t, []object{{"id": made[0].String(), "name": "a"}}, a.List("networks", "name=a&fields=id&fields=name&fields=unknown"))

	for query, want := range map[string]string{
		"colour=red": malformed, "subnets=x": malformed, "key=1": malformed, "shared=maybe": malformed, "name=%zz": malformed, "sort_key=name": malformed,
		"sort_key=colour&sort_dir=asc": malformed, "sort_key=subnets&sort_dir=asc": malformed, "sort_key=name&sort_dir=up": malformed,
		"limit=-1": badRequest, "limit=many": badRequest, "limit=1&marker=" + unknownID: "404 NetworkNotFound",
	} {
		a.refuses(want, "GET", "networks?"+query, "")
	}

	// Ties in the sort key must neither lose nor repeat a resource.
	var paged []object
	pages := 0
	for path := "networks?limit=1&sort_key=shared&sort_dir=asc"; path != ""; pages++ {
		page := a.Must(200, "GET", path, "")
		paged, path = append(paged, page.List("networks")...), ""
		for _, link := range page.List("networks_links") {
			if link["rel"] == "next" {
				path = strings.TrimPrefix(link.Text("href"), a.URL+"/v2.0/")
			}
		}
	}
	assert.Equal(t, a.List("networks", ""), paged)
	assert.Equal(t, 6, pages, "a full page always has a next")
}

func TestTags(t *testing.T) {
	a := start(t)
	router := a.Create("routers", "")
	tags := "routers/" + router.String() + "/tags"
	a.has(a.Must(200, "PUT", tags, `{"tags": ["b", "a"]}`), `"tags": ["a", "b"]`)
	a.Must(201, "PUT", tags+"/c", "")
	a.Must(204, "GET", tags+"/c", "")
	a.Must(204, "DELETE", tags+"/a", "")
	a.has(a.Get("routers", router), `"tags": ["b", "c"], "revision_number": 4`)
	a.refuses("404 TagNotFound", "GET", tags+"/a", "")
	a.refuses(invalid, "PUT", tags, `{"tags": ["a", "a"]}`)
	a.refuses(invalid, "PUT", tags+"/%ff", "")
	a.refuses(malformed, "PUT", tags, `{}`)
	a.Must(204, "DELETE", tags, "")
	a.has(a.Must(200, "GET", tags, ""), `"tags": []`)

	group := a.Create("address-groups", "")
	assert.NotContains(t, group, "tags")
	a.refuses("404 HTTPNotFound", "PUT", "address-groups/"+group.String()+"/tags", `{"tags": []}`)
}
